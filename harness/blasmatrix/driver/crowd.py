"""Makes a block's calls from many callers at once: held, in an OpenMP region, or beside others."""

import re
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from blasmatrix import linux
from blasmatrix.dispatch.rt import Library
from blasmatrix.driver.jobs import (
    NO_ROOM,
    Jobs,
    JobTable,
    callers_library,
    new_pages,
    require_address_space,
)
from blasmatrix.errors import LeftOutError, UsageError
from blasmatrix.messages import BlockRan, Companion, Crowd, Span

_FEW_CALLERS = 16
# For few callers, and for many: a table of buffers may overflow only as a crowd keeps coming back.
_ROUNDS, _MORE_ROUNDS = 2, 4
# A copy of an operand keeps its offset from a multiple of so many bytes.
_ALIGNMENT = 512
_OPENMP_RUNTIME = re.compile(r"/lib[gi]?omp[^/]*$")
# The bytes of each output of a call.
Result = tuple[bytes, ...]


class _Copies:
    """Pages for copies of operands."""

    def __init__(self, jobs: Jobs, spans: Sequence[Span]) -> None:
        self._jobs, self._used = jobs, 0
        self.pages = new_pages(sum(end - start + 2 * _ALIGNMENT for _, start, end in spans) + 1)
        self.address = linux.address_of(self.pages)

    def add(self, span: Span) -> slice:
        start = self._used + span.start % _ALIGNMENT
        place = slice(start, start + span.end - span.start)
        self._used = -(-place.stop // _ALIGNMENT) * _ALIGNMENT
        self.fill(span, place)
        return place

    def fill(self, span: Span, place: slice) -> None:
        self.pages[place] = self._jobs.memory[span.start : span.end]

    def redirect(self, row: list[Any], span: Span, place: slice) -> None:
        row[span.column] += self.address + place.start - self._jobs.address - span.start


class _Caller:
    """One caller's call, with outputs of its own."""

    def __init__(
        self, jobs: Jobs, index: int, row: list[Any], spans: Sequence[Span], outputs: _Copies
    ) -> None:
        self.index, self._outputs = index, outputs
        self._places = {span: outputs.add(span) for span in spans}
        for span, place in self._places.items():
            outputs.redirect(row, span, place)
        self.call = jobs.call(row)

    def take_results(self) -> Result:
        """Its outputs, which then start afresh."""
        results = tuple(self._outputs.pages[place] for place in self._places.values())
        for span, place in self._places.items():
            self._outputs.fill(span, place)
        return results


class _Companion:
    """A caller of another routine, in an arena of its own. Its results are not judged."""

    def __init__(self, beside: Jobs, companion: Companion) -> None:
        self._image, self._pages = companion.image, new_pages(len(companion.image))
        self.start_afresh()
        jobs = Jobs(beside.library, companion.block, memoryview(self._pages))
        self.call = jobs.call(jobs.row(0))

    def start_afresh(self) -> None:
        self._pages[:] = self._image


def run(jobs: Jobs, crowd: Crowd, chosen: Sequence[int]) -> BlockRan:
    count = jobs.block.callers
    if count > _FEW_CALLERS:
        require_address_space()
    companions = []
    if crowd.beside:
        companions = [_Companion(jobs, crowd.beside) for _ in range(count // 2)]
    own = count - len(companions)
    for first in range(0, len(chosen), own):
        indexes = chosen[first : first + own]
        results = _in_rounds(jobs, crowd, list(islice(cycle(indexes), own)), companions)
        for index, distinct in results.items():
            _leave_odd_result(jobs, index, crowd.outputs[index], distinct)
    # So many callers leave a library with as many buffers, which later calls have no use for.
    return BlockRan(jobs.bound.refusals, spent=count > _FEW_CALLERS)


def _leave_odd_result(jobs: Jobs, index: int, spans: Sequence[Span], results: set[Result]) -> None:
    """Put a result in the arena: if callers disagree, one that the call alone does not give."""
    if len(results) > 1:
        jobs.make(index)
        results.discard(tuple(jobs.memory[span.start : span.end].tobytes() for span in spans))
    for span, content in zip(spans, min(results), strict=True):
        jobs.memory[span.start : span.end] = content


def _in_rounds(
    jobs: Jobs, crowd: Crowd, indexes: Sequence[int], companions: Sequence[_Companion]
) -> dict[int, set[Result]]:
    """Give each caller the call of its index, and gather the results that they get."""
    rows = {index: jobs.row(index) for index in indexes}
    held = outputs = _Copies(jobs, [span for index in indexes for span in crowd.outputs[index]])
    if crowd.inputs:
        held = _Copies(jobs, [crowd.inputs[index] for index in rows])
        for index, row in rows.items():
            held.redirect(row, crowd.inputs[index], held.add(crowd.inputs[index]))
    callers = [_Caller(jobs, i, rows[i].copy(), crowd.outputs[i], outputs) for i in indexes]
    results: dict[int, set[Result]] = {index: set() for index in rows}
    for number in range(_MORE_ROUNDS if jobs.block.callers > _FEW_CALLERS else _ROUNDS):
        # Progress names a call, and shows that the rounds go on.
        jobs.library.progress[number] = indexes[0]
        # Threads tend to start in one order, so every other round reverses it.
        order = -1 if number % 2 else 1
        calls = [each.call for each in callers] + [each.call for each in companions]
        table = JobTable(calls[::order])
        _start_together(jobs, crowd, table, held)
        for caller, status in zip(callers, table.statuses[::order], strict=False):
            jobs.note(caller.index, status)
            results[caller.index].add(caller.take_results())
        for companion in companions:
            companion.start_afresh()
    return results


def _start_together(jobs: Jobs, crowd: Crowd, table: JobTable, held: _Copies) -> None:
    block, backend, code = jobs.block, jobs.library.backend, callers_library(crowd.code)
    backend.set_threads(block.threads)
    if crowd.context == "openmp":
        in_openmp = code.function("in_openmp", "void(uintptr_t, int, uintptr_t)")
        in_openmp(table.address, block.callers, _openmp_runtime().address("GOMP_parallel"))
        return
    if crowd.context == "held":
        code.function("hold", "void(uintptr_t, size_t)")(held.address, len(held.pages))
    setter = backend.library.address(crowd.thread_setter) if crowd.thread_setter else 0
    in_threads = code.function("in_threads", "int(uintptr_t, int, uintptr_t, int)")
    if in_threads(table.address, block.callers, setter, block.threads) < block.callers:
        raise LeftOutError(NO_ROOM)


def _openmp_runtime() -> Library:
    """The one that the library has loaded, as a program that links to both would have, or GCC's."""
    loaded = sorted(filter(_OPENMP_RUNTIME.search, linux.loaded_files()))
    try:
        return Library(Path(loaded[0] if loaded else "libgomp.so.1"))
    except UsageError:
        raise LeftOutError("they need an OpenMP runtime, such as libgomp.so.1") from None
