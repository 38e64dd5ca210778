"""Makes calls in circumstances that BLAS does not speak of, and says what was measured."""

import mmap
import os
import resource
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from blasmatrix import linux
from blasmatrix.driver import hollow
from blasmatrix.driver.jobs import NO_ROOM, Jobs, JobTable, callers_library, new_pages
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.errors import LeftOutError
from blasmatrix.messages import Base, Hollow, Observe, Observed
from blasmatrix.rules import Circumstance, Symptom

# What is left of the address space when memory runs out.
_SPARE_BYTES = 1 << 20
# The functions that shut a library down and start it again, for those that export them.
_RESTARTS = (("bli_finalize", "bli_init"), ("MKL_Free_Buffers",), ("blas_thread_shutdown_",))


def observe(library: LoadedLibrary, request: Observe) -> Observed:
    block = request.block
    jobs = Jobs(library, block, library.arena.view(block.size)[: block.size])
    library.backend.set_threads(block.threads)
    observed = _OBSERVERS[request.circumstance](jobs, request) or Observed()
    return Observed(Symptom.REFUSED) if jobs.bound.refusals else observed


def _make_all(jobs: Jobs) -> None:
    for index in range(jobs.block.count):
        jobs.make(index)


def _warm_up(jobs: Jobs) -> None:
    """Have the library start its threads and take its buffers, and put the arena back."""
    image = jobs.memory.tobytes()
    _make_all(jobs)
    jobs.memory[:] = image


def _in_child(jobs: Jobs, _: Observe) -> Observed:
    _warm_up(jobs)
    return Observed(_forked(lambda: _make_all(jobs)))


def _after_fork(jobs: Jobs, _: Observe) -> None:
    _warm_up(jobs)
    _forked(lambda: None)
    _make_all(jobs)


def _forked(work: Callable[[], None]) -> Symptom:
    """How the child ended, if not by finishing the work. One that hangs hangs this process too."""
    finished, said = os.pipe()
    if (child := os.fork()) == 0:
        try:
            linux.die_with_parent()
            work()
            os.write(said, b".")
        finally:
            os._exit(0)
    os.close(said)
    _, status = os.waitpid(child, 0)
    with os.fdopen(finished, "rb", buffering=0) as pipe:
        if os.WIFSIGNALED(status):
            return Symptom.CRASH
        return Symptom.NONE if pipe.read(1) else Symptom.EXIT


def _restarted(jobs: Jobs, _: Observe) -> None:
    library = jobs.library.backend.library
    symbols = next((each for each in _RESTARTS if all(map(library.address, each))), ())
    if not symbols:
        raise LeftOutError("it exports no way to shut down")
    _warm_up(jobs)
    for symbol in symbols:
        library.function(symbol, "void(void)")()
    _make_all(jobs)


def _without_memory(jobs: Jobs, _: Observe) -> None:
    call, limits = jobs.call(jobs.row(0)), resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    jobs.library.progress[0] = 0
    try:
        resource.setrlimit(resource.RLIMIT_AS, (used + _SPARE_BYTES, limits[1]))
        with suppress(OSError):
            mmap.mmap(-1, 4 * _SPARE_BYTES).close()
            raise LeftOutError("the address space cannot be limited here")
        jobs.note(0, call(0)[0])
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def _misaligned(jobs: Jobs, request: Observe) -> None:
    """Vectors and matrices lie in a copy of the arena that is `shift` bytes off."""
    block, pages = jobs.block, new_pages(len(jobs.memory) + request.shift)
    pages[request.shift :] = jobs.memory
    distance = linux.address_of(pages) + request.shift - jobs.address
    for index in range(block.count):
        row = jobs.row(index)
        for at, (base, _) in enumerate(block.columns):
            if base == Base.DEVICE_ARENA:
                row[at] += distance
        jobs.make(index, row)
    jobs.memory[block.split :] = pages[request.shift + block.split :]


def _measure(jobs: Jobs, request: Observe, function: str, result: str) -> list[int]:
    """What a function of `callers.c` says of each call."""
    measure = callers_library(request.code).function(function, f"{result}(uintptr_t)")
    measured = []
    for index in range(jobs.block.count):
        row = jobs.row(index)
        if isinstance(jobs.block.context, Hollow):
            row, _operands = hollow.placed(jobs, jobs.block.context, index)
        table, jobs.library.progress[0] = JobTable([jobs.call(row)]), index
        measured.append(measure(table.address))
    return measured


def _stack(jobs: Jobs, request: Observe) -> Observed:
    _warm_up(jobs)  # A library may load its kernels in its first call.
    needed = _measure(jobs, request, "stack_needed", "long")
    if min(needed) < 0:
        raise LeftOutError(NO_ROOM)
    return Observed(measured=needed)


def _flags(jobs: Jobs, request: Observe) -> Observed:
    return Observed(measured=_measure(jobs, request, "flags_raised", "int"))


_OBSERVERS: dict[Circumstance, Callable[[Jobs, Observe], Observed | None]] = {
    Circumstance.IN_CHILD: _in_child,
    Circumstance.AFTER_FORK: _after_fork,
    Circumstance.RESTARTED: _restarted,
    Circumstance.NO_MEMORY: _without_memory,
    Circumstance.MISALIGNED: _misaligned,
    Circumstance.STACK: _stack,
    Circumstance.FLAGS: _flags,
}
