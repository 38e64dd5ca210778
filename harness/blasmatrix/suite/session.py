"""One cell's run from start to end: claim its folder, plan it, and write what was recorded."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from blasmatrix import backends
from blasmatrix.execute import turns
from blasmatrix.oracle import expectations
from blasmatrix.results import store
from blasmatrix.routines import select
from blasmatrix.settings import Settings
from blasmatrix.suite.cell import Plan
from blasmatrix.suite.recorder import Recorder


@contextmanager
def session(settings: Settings, write: bool = True) -> Iterator[Recorder]:
    """A mistyped option loses nothing. If the library cannot run, its last result is withdrawn."""
    backends.kind(settings.backend_name)
    select(settings.routines)
    if settings.expectations:
        expectations.load(settings.expectations, None)
    cell = settings.cell
    with ExitStack() as stack:
        if earlier := write and store.run_path(cell, settings.out).exists():
            stack.enter_context(store.claim(cell, settings.out))
        recorder = Recorder(Plan.make(settings, sweeping=True), store.new_run(cell))
        if write and not earlier:
            stack.enter_context(store.claim(cell, settings.out))
        stack.enter_context(turns.sharing(recorder.plan.target.backend.device))
        yield recorder
        if write:
            store.write_run(recorder.run, settings.out)
