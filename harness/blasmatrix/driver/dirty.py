"""Makes calls from a dirty caller, which checks the calling convention."""

import os
from collections.abc import Sequence

from blasmatrix.dispatch.callers import float_arguments
from blasmatrix.dispatch.rt import ffi
from blasmatrix.driver.jobs import Jobs, callers_library
from blasmatrix.messages import BlockRan, Dirty
from blasmatrix.rules import Symptom


def run(jobs: Jobs, dirty: Dirty, chosen: Sequence[int]) -> BlockRan:
    library, code = jobs.library, callers_library(dirty.code)
    before = code.function("before_dirty_call", "void(uintptr_t, int, int)")
    after = code.function("after_dirty_call", "char *(void)")
    stand_in, floats = code.address("dirty_call"), float_arguments(jobs.block.prototype)
    library.backend.set_threads(1)
    ran = BlockRan(jobs.bound.refusals, state_symptom=Symptom.REGISTER_CHANGED)
    for index in chosen:
        library.progress[0] = index
        call = jobs.call(jobs.row(index))
        before(call.redirect(stand_in), floats, dirty.upward[index])
        status, _ = call(0)
        if changed := ffi.string(after()):
            ran.float_state = f"it did not leave as they were: {os.fsdecode(changed)}"
        jobs.note(index, status)
    return ran
