"""Makes calls on hollow operands: untouched zero pages, into which a small core is copied."""

import math
import mmap
import struct
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from blasmatrix import linux
from blasmatrix.driver.jobs import Jobs, callers_library, new_pages, require_address_space
from blasmatrix.messages import BlockRan, Hollow, HollowOperand

_GUARD = 16 << 20
_HUGE_PAGE = 2 << 20
# Seconds between two looks at a running call.
_TICK = 0.004
_SETTLING_SECONDS, _MOST_GAPS = 0.3, 256


class _Operand:
    """One operand's pages, between inaccessible ones. An input's are read-only."""

    def __init__(self, jobs: Jobs, plan: HollowOperand) -> None:
        self._jobs, self.plan = jobs, plan
        # A page on each side keeps this apart from the tests of what lies just outside.
        self._size = -(-(plan.size + 2 * mmap.PAGESIZE) // _HUGE_PAGE) * _HUGE_PAGE
        self._pages = new_pages(self._size + 2 * _GUARD + _HUGE_PAGE)
        mapping = linux.address_of(self._pages)
        self._start = _GUARD + -mapping % _HUGE_PAGE
        self._first, self._origin = mapping + self._start, self._start + mmap.PAGESIZE + plan.lead
        self.address = mapping + self._origin
        with suppress(OSError):
            self._pages.madvise(mmap.MADV_HUGEPAGE if plan.dense else mmap.MADV_NOHUGEPAGE)
        for home, place in plan.core:
            self._pages[self._element(place)] = jobs.memory[home : home + plan.width]
        linux.protect(mapping, self._start, 0)
        linux.protect(self._first + self._size, _GUARD, 0)
        if not plan.written:
            linux.protect(self._first, self._size, mmap.PROT_READ)

    def bring_back(self, hollow: Hollow) -> None:
        """Return the core to the arena, and note there the first other number that is not zero."""
        plan, memory = self.plan, self._jobs.memory
        for home, place in plan.core:
            memory[home : home + plan.width] = self._pages[self._element(place)]
            self._pages[self._element(place)] = bytes(plan.width)
        with suppress(OSError):
            self._pages.madvise(mmap.MADV_HUGEPAGE)
        signature = "int64_t(uintptr_t, size_t, size_t)"
        search = callers_library(hollow.code).function("first_not_zero", signature)
        if (found := search(self._first, self._size, plan.part)) >= 0:
            place = (self._first + found - self.address) // plan.width
            struct.pack_into("qq", memory, plan.report, 1, place)

    def _element(self, place: int) -> slice:
        return slice(self._origin + place, self._origin + place + self.plan.width)


def placed(jobs: Jobs, hollow: Hollow, index: int) -> tuple[list[Any], list[_Operand]]:
    """What one call is passed, and the operands that must live until it returns."""
    require_address_space()
    row, operands = jobs.row(index), [_Operand(jobs, plan) for plan in hollow.operands[index]]
    for operand in operands:
        row[operand.plan.column] = operand.address
    return row, operands


def run(jobs: Jobs, hollow: Hollow, chosen: Sequence[int]) -> BlockRan:
    """A call that is cut off goes on running, so the process is then of no further use."""
    ran = BlockRan(jobs.bound.refusals, spent=hollow.fenced)
    for number, index in enumerate(chosen):
        row, operands = placed(jobs, hollow, index)
        caller = _Caller(jobs, index, row, operands, hollow)
        if reason := _watch(caller, hollow):
            ran.declined, ran.spent = dict.fromkeys(chosen[number:], reason), True
            break
        for operand in operands:
            if operand.plan.written:
                operand.bring_back(hollow)
    return ran


class _Caller(threading.Thread):
    """Makes one call, and keeps its operands for as long as it runs.

    `began` is the CPU time that the process had used when the call began.
    """

    def __init__(
        self, jobs: Jobs, index: int, row: list[Any], operands: list[_Operand], hollow: Hollow
    ) -> None:
        super().__init__(daemon=True)
        self._jobs, self._index, self._row = jobs, index, row
        self._operands, self._hollow = operands, hollow
        self.began = math.inf
        self.error: Exception | None = None

    def run(self) -> None:
        jobs = self._jobs
        excuse = callers_library(self._hollow.code).function("excuse_starvation", "void(int)")
        try:
            jobs.library.backend.set_threads(jobs.block.threads)
            self._fence = _fence() if self._hollow.fenced else []
            self.began = time.process_time()
            excuse(1)
            jobs.make(self._index, self._row)
            excuse(0)
        except Exception as error:
            self.error = error


def _fence() -> list[mmap.mmap]:
    """Inaccessible pages, so laid that the next large buffer which is mapped ends at one of them.

    Its overrun would else land in some other thread's buffer, and might not show. Linux maps from
    the top down, into the first gap that fits, so this fills the gaps and ends below all else.
    """
    deadline = time.monotonic() + _SETTLING_SECONDS
    while _others_are_running() and time.monotonic() < deadline:
        time.sleep(_TICK)  # New threads are still taking buffers of their own.
    pages = [new_pages(64 * _GUARD)]
    while len(pages) < _MOST_GAPS and linux.address_of(pages[-1]) >= linux.address_of(pages[0]):
        pages.append(new_pages(_GUARD))
    for each in pages:
        linux.protect(linux.address_of(each), len(each), 0)
    return pages


def _others_are_running() -> bool:
    running = 0
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            running += (task / "stat").read_text().rpartition(") ")[2].startswith("R")
    return running > 1


def _watch(caller: _Caller, hollow: Hollow) -> str:
    """Start the call and wait for it. Say why, if it was cut off."""
    own, resident = time.thread_time(), linux.resident_bytes()
    has_starved = callers_library(hollow.code).function("has_starved", "int(void)")
    caller.start()
    caller.join(_TICK)
    while caller.is_alive():
        if has_starved():
            return "the library asked for more memory than there is"
        # This thread's own time does not count, or a call that sleeps for ever would be cut off.
        if 0 < hollow.seconds < time.process_time() - caller.began - (time.thread_time() - own):
            return "each was cut off after its share of CPU time, so only a crash would have shown"
        if linux.resident_bytes() - resident > hollow.memory:
            return "each was cut off at its share of memory, so only a crash would have shown"
        caller.join(_TICK)
    if caller.error:
        raise caller.error
    return ""
