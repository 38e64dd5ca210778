"""The one object that opens a library and checks calls: for the suites, `repro` and `bench`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from blasmatrix import linux
from blasmatrix.cases.calls import Calls, Column, Data
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.engine import marshal
from blasmatrix.engine.block_run import AfterAccident, BlockRun
from blasmatrix.engine.marshal import PreparedBlock
from blasmatrix.engine.process import DriverProcess
from blasmatrix.engine.target import Target
from blasmatrix.oracle.evidence import Evidence
from blasmatrix.oracle.judge import judge
from blasmatrix.routines.arguments import Scalar
from blasmatrix.rules import Symptom

_REMEMBERED_BLOCKS = 1000
_PRINTED_LINES = 20


@dataclass(frozen=True)
class BlockResult:
    """What a block showed. `ran` marks the calls that were made, `judged` those that returned.

    `history(index)` gives, in blocks, what the same driver had been given before that call.
    """

    ran: Column
    judged: Column
    evidence: list[Evidence]
    accuracy: list[tuple[int, float]]
    history: Callable[[int], tuple[Calls, ...]]


class Checker:
    """Checks blocks of calls in a driver of its own. Close it, or use it in a `with` block."""

    def __init__(
        self,
        target: Target,
        worker: int = 0,
        *,
        checks_heap: bool = False,
        shuffle_addresses: bool = False,
    ) -> None:
        self.target, self.backend, self._worker = target, target.backend, worker
        self.variables = linux.heap_checking() if checks_heap else {}
        self.driver = DriverProcess(target, worker, self.variables, shuffle_addresses)
        self._hanging: set[str] = set()
        self._printed: dict[str, None] = {}
        # The latest blocks that the driver with this pid has been given.
        self._history: tuple[Calls, ...] = ()
        self._history_pid = 0
        self._image = linux.SharedMemory()
        linux.keep_freed_memory()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if vars(self).get("heap_checker", self) is not self:
            self.heap_checker.close()
        self.driver.close()
        self._image.close()

    @cached_property
    def heap_checker(self) -> "Checker":
        """A checker in whose driver an overrun of the heap ends the very call that made it."""
        if self.backend.device != "host":
            return self
        checker = Checker(self.target, self._worker, checks_heap=True)
        checker._hanging = self._hanging
        return checker

    def prototype(self, calls: Calls) -> Prototype:
        return self.backend.prototype(calls.routine, calls.setup.interface)

    def timeout(self, calls: Calls, expect_hang: bool = False) -> float:
        """Seconds after which the slowest of these calls has hung."""
        usual = self.target.timeout
        if calls.setup.invalid:  # There is nothing to compute.
            usual = max(usual / 10, min(usual, 1))
        if expect_hang or _hang_key(calls) in self._hanging:
            usual = min(usual, self.target.timeout / (30 if calls.setup.invalid else 10))
        return usual + self.backend.allowance(calls)

    def note_hang(self, calls: Calls) -> None:
        """The run is red for such calls already, so from now on they get a shorter wait."""
        self._hanging.add(_hang_key(calls))

    def prepare(
        self,
        calls: Calls,
        prototype: Prototype | None = None,
        added: Mapping[str, int] | None = None,
    ) -> PreparedBlock:
        """Lay a block out. It lasts until the next is prepared."""
        memory = partial(_bytes, self._image)
        return marshal.prepare(calls, prototype or self.prototype(calls), memory, added)

    def share(self, image: Column, offset: int = 0) -> Column:
        """Copy an arena to where the driver sees it, and return that copy."""
        shared = _bytes(self.driver.arena, offset + len(image))[offset:][: len(image)]
        shared[:] = image
        return shared

    def stage(self, calls: Calls) -> tuple[PreparedBlock, Column]:
        """Prepare a block and share it, for a request other than `check`'s."""
        prepared = self.prepare(calls)
        return prepared, self.share(prepared.arena.contents)

    def check(
        self,
        calls: Calls,
        after_accident: AfterAccident = lambda _: True,
        *,
        expect_hang: bool = False,
        prototype: Prototype | None = None,
        added: Mapping[str, int] | None = None,
    ) -> BlockResult:
        """Make one block of calls, and judge them."""
        prepared = self.prepare(calls, prototype, added)
        shared = self.share(prepared.arena.contents)
        same_driver = self.driver.alive and self.driver.pid == self._history_pid
        earlier = self._history if same_driver else ()
        timeout = partial(self.timeout, calls, expect_hang)
        run = BlockRun(self.driver, prepared, shared, timeout, after_accident)
        run.complete()
        self.note_printed(run.printed)
        evidence = list(run.accidents.values())
        for found in judge(prepared.arena, prepared.answers, shared):
            if (blamed := found.calls[run.returned[found.calls]]).size:
                evidence.append(replace(found, calls=blamed))
        ran = run.returned.copy()
        ran[list(run.accidents)] = True
        accuracy = prepared.answers.accuracy() if run.returned.all() else []
        history = partial(_history, earlier, calls, run.returned, run.ends)
        self._history, self._history_pid = (
            history(len(calls))[-_REMEMBERED_BLOCKS:],
            self.driver.pid,
        )
        evidence = [part for found in evidence for part in self._sorted_by_size(calls, found)]
        return BlockResult(ran, run.returned, evidence, accuracy, history)

    def note_printed(self, texts: Iterable[str]) -> None:
        for line in (line for text in texts for line in text.splitlines()):
            if line.strip() and len(self._printed) < _PRINTED_LINES:
                self._printed[line[:300]] = None

    def take_printed(self) -> list[str]:
        """The first distinct lines that the library has printed since this was last asked."""
        self.note_printed([self.driver.greeting])
        lines, self._printed = list(self._printed), {}
        return lines

    def _sorted_by_size(self, calls: Calls, found: Evidence) -> Iterator[Evidence]:
        """A slight error is lost precision only where the same call is right on small integers."""
        if found.symptom is not Symptom.IMPRECISE:
            yield found
            return
        wrong = np.zeros(len(found.calls), bool)
        for plain in self.check(_on_small_integers(calls.take(found.calls))).evidence:
            wrong[plain.calls] |= plain.symptom in (Symptom.WRONG, Symptom.NOT_FINITE)
        for symptom, chosen in ((Symptom.WRONG, wrong), (Symptom.IMPRECISE, ~wrong)):
            if chosen.any():
                yield replace(found, symptom=symptom, calls=found.calls[chosen])


def _hang_key(calls: Calls) -> str:
    """A library that hangs on one routine's invalid arguments mostly does so on all."""
    return "invalid" if calls.setup.invalid else calls.routine.name


def _history(
    earlier: tuple[Calls, ...], block: Calls, returned: Column, ends: list[int], index: int
) -> tuple[Calls, ...]:
    first = max((end + 1 for end in ends if end < index), default=0)
    made = first + np.flatnonzero(returned[first:index])
    own = block if len(made) == len(block) else block.take(made)
    return (own,) if first else (*earlier, own)


def _bytes(memory: linux.SharedMemory, size: int) -> Column:
    return np.frombuffer(memory.view(size), np.uint8)


def _on_small_integers(calls: Calls) -> Calls:
    scalars = {
        scalar.name: np.where(np.isin(calls[scalar.name], (0, 1, -1)), calls[scalar.name], 2)
        for scalar in calls.routine.of_kind(Scalar)
    }
    focus = calls.setup.focus if calls.setup.guarded else ""
    return calls.having(**scalars).under(data=Data.EXACT, focus=focus)
