"""Repeats a call, and looks for anything that keeps growing."""

import gc
import sys
import time
from itertools import pairwise

from blasmatrix import linux
from blasmatrix.driver.bound import BoundBlock, upload
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.messages import Problem, TrialResult, TryLeaks
from blasmatrix.queues.base import Handle
from blasmatrix.queues.modes import Graph
from blasmatrix.rules import Rule, Symptom

_ROUNDS = 10
# A round that would last longer, as where each call allocates on a shared GPU, gets so few calls.
_ROUND_SECONDS, _FEWEST = 2.0, 1000
# Submissions that cost a graph or a thread's turn carry this many calls each.
_BURST = 100
_RESIDENT, _ALLOCATED, _DEVICE = "bytes of memory", "bytes from malloc", "bytes of device memory"
_MEASURES = {"resident": linux.resident_bytes, "mapped": linux.mapped_bytes}


def try_leaks(library: LoadedLibrary, request: TryLeaks) -> TrialResult:
    """A cache fills once, but a leak shows round after round, and again on a second try."""
    block, calls = request.block, request.times // _ROUNDS
    memory = library.arena.view(block.size)[: block.size]
    address = upload(library.device, memory, block.tables)
    bound = BoundBlock(library, block, memory, address).placed()
    if problems := _growth(bound, calls):
        problems = _growth(bound, calls)
    for status in bound.refusals.values():
        message = f"the library answered: {status}"
        problems.append(Problem(Rule.VALID_ACCEPTED, Symptom.REFUSED, message))
    return TrialResult(problems)


def _growth(bound: BoundBlock, calls: int) -> list[Problem]:
    """What grows in rounds of so many calls and one short-lived queue."""
    library, queue = bound.library, bound.library.queue
    burst = _BURST if queue.path != "native" or isinstance(queue, Graph) else 1

    def work(handle: Handle) -> None:
        call = bound.caller(handle)
        for _ in range(burst):
            call(0)

    def repeat(count: int) -> float:
        library.progress[0] += 1
        event, began = None, time.perf_counter()
        for _ in range(count // burst):
            event = queue.submit(work, [event] if event and not queue.ordered else ())
        queue.wait()
        return time.perf_counter() - began

    # One slow try proves nothing: it may have compiled kernels, or the machine stood still.
    tries = (repeat(_FEWEST) * calls / _FEWEST for _ in range(3))
    if calls > _FEWEST and all(seconds > _ROUND_SECONDS for seconds in tries):
        calls = _FEWEST
    usage, seconds = [], 0.0
    for _ in range(_ROUNDS + 1):
        seconds = repeat(calls)
        passing = type(queue)(library.device, library.backend.handle)
        passing.submit(work)
        passing.wait()
        passing.close()
        usage.append(_usage(library))
    # Less than this in a round is the allocators' own drift.
    drift = max(64 << 10, 8 * calls)
    floors = {_RESIDENT: drift, _ALLOCATED: drift, "Python objects": calls / burst / 2 + 30}
    problems = []
    for what in usage[0]:
        steps = sorted(after[what] - before[what] for before, after in pairwise(usage))
        # Other processes take device memory too, now and then, so there every round must grow.
        step = steps[0 if what == _DEVICE else _ROUNDS // 2 - 1]
        if step < floors.get(what, 1) or (what == _DEVICE and _others_grow(library, seconds)):
            continue
        message = f"{step} more {what} for each {calls} calls and one queue"
        problems.append(Problem(Rule.NO_LEAK, Symptom.LEAK, message, what))
    return problems


def _others_grow(library: LoadedLibrary, seconds: float) -> bool:
    """Whether the device's memory also fills in rounds without a call, as others load kernels."""
    used = [library.device.memory_in_use()]
    for _ in range(_ROUNDS):
        library.progress[0] += 1
        time.sleep(seconds)
        used.append(library.device.memory_in_use())
    return sum(after > before for before, after in pairwise(used)) >= _ROUNDS // 2


def _usage(library: LoadedLibrary) -> dict[str, int]:
    gc.collect()  # A closed queue may leave cycles, and those are no leak.
    measure = _MEASURES.get(library.memory_measure)
    return {
        _RESIDENT: measure() if measure else 0,
        # A small leak first fills what a kernel compiler has freed, and that is resident already.
        _ALLOCATED: linux.allocated_bytes(),
        "Python objects": sys.getallocatedblocks(),
        "open files": linux.open_files(),
        "threads": linux.threads(),
        _DEVICE: library.device.memory_in_use(),
    }
