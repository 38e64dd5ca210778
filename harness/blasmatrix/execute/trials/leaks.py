"""Repeats a call, and looks for anything that keeps growing."""

import ctypes
import gc
import mmap
import os
import sys
import time
from itertools import pairwise
from pathlib import Path

from blasmatrix.dispatch.rt import LIBC
from blasmatrix.execute import runner
from blasmatrix.execute.program import Program
from blasmatrix.execute.site import Site
from blasmatrix.execute.trials.ordering import Outcome
from blasmatrix.oracle.symptoms import Symptom
from blasmatrix.queues.base import Handle
from blasmatrix.queues.modes import Graph

_ROUNDS = 10
# A round that would last longer, as where each call allocates on a shared GPU, gets so few calls.
_ROUND_SECONDS, _FEWEST = 2.0, 1000
# Submissions that cost a graph or a thread's turn carry this many calls each.
_BURST = 100
_RESIDENT, _ALLOCATED, _DEVICE = "bytes of memory", "bytes from malloc", "bytes of device memory"


class _Heap(ctypes.Structure):
    """glibc's `struct mallinfo`. Its counts wrap at 4 GiB, which spoils one round at most."""

    _fields_ = (
        ("before", ctypes.c_uint * 7),
        ("uordblks", ctypes.c_uint),
        ("after", ctypes.c_uint * 2),
    )


def examine(site: Site, program: Program, total: int) -> Outcome:
    """A cache fills once, but a leak shows round after round, and again on a second try."""
    outcome = Outcome()
    for _ in range(2):
        outcome.problems = _grown(site, program, total // _ROUNDS, outcome)
        if not outcome.problems:
            break
    return outcome


def _grown(site: Site, program: Program, calls: int, outcome: Outcome) -> dict[str, Symptom]:
    (queue,), function = site.queues(), site.function(program.prototype)
    burst = _BURST if queue.path != "native" or isinstance(queue, Graph) else 1
    refusals: set[str] = set()

    def work(handle: Handle) -> None:
        call = handle.bind(function, program.interface)
        for _ in range(burst):
            if status := call(*row):
                refusals.add(site.backend.describe_status(status))

    def repeat(count: int) -> float:
        site.progress[0] += 1
        event, began = None, time.perf_counter()
        for _ in range(count // burst):
            event = queue.submit(work, [event] if event and not queue.ordered else ())
        queue.wait()
        return time.perf_counter() - began

    usage = []
    with runner.on_device(site, program) as address:
        (row,) = runner.arguments(site, program, address, [0])
        # One slow try proves nothing: it may have compiled kernels, or the machine stood still.
        tries = (repeat(_FEWEST) * calls / _FEWEST for _ in range(3))
        if calls > _FEWEST and all(seconds > _ROUND_SECONDS for seconds in tries):
            calls = _FEWEST
        for _ in range(_ROUNDS + 1):
            repeat(calls)
            passing = type(queue)(site.device, site.backend.handle)
            passing.submit(work)
            passing.wait()
            passing.close()
            usage.append(_usage(site))
            outcome.calls += calls
    # Less than this in a round is the allocators' own drift.
    drift = max(64 << 10, 8 * calls)
    floors = {_RESIDENT: drift, _ALLOCATED: drift, "Python objects": calls / burst / 2 + 30}
    problems = {f"the library answered: {status}": Symptom.REFUSED for status in refusals}
    for what in usage[0]:
        steps = sorted(after[what] - before[what] for before, after in pairwise(usage))
        # Other processes take device memory too, now and then, so there every round must grow.
        step = steps[0 if what == _DEVICE else _ROUNDS // 2 - 1]
        if step >= floors.get(what, 1):
            text = f"{step} more {what} for each {calls} calls and one queue"
            problems[text], outcome.about[text] = Symptom.LEAK, what
    return problems


def _usage(site: Site) -> dict[str, int]:
    gc.collect()  # A closed queue may leave cycles, and those are no leak.
    return {
        _RESIDENT: int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE,
        # A small leak first fills what a kernel compiler has freed, and that is resident already.
        _ALLOCATED: ctypes.CFUNCTYPE(_Heap)(("mallinfo", LIBC))().uordblks,
        "Python objects": sys.getallocatedblocks(),
        "open files": len(os.listdir("/proc/self/fd")),  # noqa: PTH208
        "threads": len(os.listdir("/proc/self/task")),  # noqa: PTH208
        _DEVICE: site.device.memory_in_use(),
    }
