"""Makes a failing call again: to confirm it in a fresh process, or to find the call to blame."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.faults import Sign, named
from blasmatrix.oracle.evidence import Detail, Evidence, Frame
from blasmatrix.oracle.expectations import Deviation, explanations
from blasmatrix.rules import Symptom

Item = TypeVar("Item")
# Effort is counted in elements handled, not in seconds, so that every run finds the same call.
_PER_BLOCK, _PER_PROCESS, _PER_HANG = 100_000, 1_000_000, 10_000_000
# In a diagnosis a device's process, which takes seconds to start, and a hang cost what they take.
_PER_DEVICE_PROCESS, _PER_HANG_IN_FULL = 200_000_000, 50_000_000
_MOST_ROUNDS, _ROUND_ELEMENTS = 4096, 8_000_000
_LONGEST_SEQUENCE = 8
_TILED_SPEED_UP = 1000


@dataclass(frozen=True)
class Counterexample:
    """A call that shows a symptom in a fresh process, after the `earlier` calls if there are any.

    With several `rounds` it is made so many times, on two sets of data in turn. With `heap_checked`
    it needs the C library's checks of the heap. As a question, `Symptom.NONE` stands for any.
    """

    call: Calls
    symptom: Symptom = Symptom.NONE
    detail: Detail = field(default_factory=lambda: Detail(""))
    earlier: tuple[Calls, ...] = ()
    rounds: int = 1
    heap_checked: bool = False
    about: str = ""
    frame: Frame | None = None

    @property
    def calls(self) -> tuple[Calls, ...]:
        return (*self.earlier, self.call)

    @property
    def sign(self) -> Sign:
        return Sign(self.symptom, self.about, self.frame)

    @property
    def id(self) -> str:
        return ids.THEN.join(map(ids.format_id, self.calls))


def repeated(call: Calls, rounds: int) -> Calls:
    calls = call.take(np.zeros(rounds, int))
    return calls.having(salt=calls["salt"] + np.arange(rounds) % 2)


def effort_of_calls(checker: Checker, calls: Calls) -> Column:
    """What each call adds to the effort of its block."""
    elements: Column = calls.footprint() + calls.multiply_adds() // 200
    return elements / _TILED_SPEED_UP if len(calls) and checker.tiles(calls) else elements


def effort_of_deaths(checker: Checker, deaths: int, hangs: int = 0, blocks: int = 0) -> int:
    each = _PER_PROCESS if checker.backend.device == "host" else _PER_DEVICE_PROCESS
    return deaths * each + hangs * _PER_HANG_IN_FULL + blocks * _PER_BLOCK


class Experiments:
    """Tries counterexamples until `effort` is spent.

    A symptom that one of `known` explains does not count, lest one fault turn into another.
    `declined` says why the latest call was not judged, if the library had a right to leave it.
    """

    def __init__(self, checker: Checker, effort: int, known: Sequence[Deviation] = ()) -> None:
        self._checker, self.effort, self._known = checker, effort, known
        self.declined = ""

    def attempt(self, example: Counterexample, fresh: bool = True) -> Counterexample | None:
        """The example with what it showed, or None if it passed."""
        checker = self._checker.heap_checker if example.heap_checked else self._checker
        if not all(np.all(checker.backend.supports(calls)) for calls in example.calls):
            return None
        if fresh or example.earlier:
            checker.driver.discard()
        for calls in example.earlier:
            self._check(checker, calls)
        for found in self._check(checker, repeated(example.call, example.rounds)):
            call = named(checker, self._known, example.call)
            (known,) = explanations(
                self._known, call, found.symptom, found.about, found.slight, found.frame
            )
            if example.symptom in (Symptom.NONE, found.symptom) and not known:
                detail = found.describe(int(found.calls[0]))
                return replace(
                    example,
                    symptom=found.symptom,
                    detail=detail,
                    about=found.about,
                    frame=found.frame,
                )
        return None

    def confirm(self, example: Counterexample) -> Counterexample | None:
        """Try it as it is, then with checks of the heap, then many times over."""
        found = self.attempt(example)
        may_be_overrun = (found or example).symptom in (Symptom.NONE, Symptom.CRASH)
        if may_be_overrun and self._checker.heap_checker is not self._checker:
            # Whether an overrun crashes by itself is luck. These checks make it certain.
            checked = self.attempt(replace(example, symptom=Symptom.CRASH, heap_checked=True))
            if checked and (checked.about == "SIGABRT" or not found):
                return checked
        if found or example.call.setup.invalid or example.symptom is Symptom.HANG:
            return found
        rounds = self._affordable_rounds(example.call)
        return self.attempt(replace(example, rounds=rounds)) if rounds > 1 else None

    def trace(self, victim: Counterexample, history: Sequence[Calls]) -> Counterexample | None:
        """Find what, among the blocks that came before it, made a sound call fail."""
        history = [block for block in history if len(block)]
        return self._overrun_in(history) or self._state_from(history, victim)

    def _affordable_rounds(self, call: Calls) -> int:
        fitting = min(_MOST_ROUNDS, _ROUND_ELEMENTS // (call.footprint()[0] + 1))
        if fitting < 2:
            return 1
        began = time.monotonic()
        self._check(self._checker, call)
        return int(min(fitting, 2 * self._checker.target.timeout / (time.monotonic() - began)))

    def _overrun_in(self, history: Sequence[Calls]) -> Counterexample | None:
        checker = self._checker.heap_checker
        if checker is self._checker:
            return None
        checker.driver.discard()
        for block in reversed(history):
            if self.effort <= 0:
                break
            for found in self._check(checker, block):
                suspect = Counterexample(block.take(found.calls[:1]), Symptom.CRASH)
                if found.symptom is Symptom.CRASH and (guilty := self.confirm(suspect)):
                    return guilty
        return None

    def _state_from(self, history: list[Calls], victim: Counterexample) -> Counterexample | None:
        def fails_after(blocks: Sequence[Calls]) -> bool:
            return self.effort > 0 and bool(self.attempt(replace(victim, earlier=tuple(blocks))))

        count = 1
        while not fails_after(history[-count:]):  # Most damage is recent.
            if count >= len(history):
                return None
            count *= 4
        blocks = _fewest(history[-count:], fails_after)
        for at, block in enumerate(blocks):

            def fails_with(rows: list[int], at: int = at, block: Calls = block) -> bool:
                return fails_after([*blocks[:at], block.take(rows), *blocks[at + 1 :]])

            blocks[at] = block.take(_fewest(list(range(len(block))), fails_with))
        if not 0 < sum(map(len, blocks)) < _LONGEST_SEQUENCE:
            return None
        earlier = tuple(block.take([row]) for block in blocks for row in range(len(block)))
        return self.attempt(replace(victim, earlier=earlier))

    def _check(self, checker: Checker, calls: Calls) -> list[Evidence]:
        self.effort -= _PER_BLOCK + int(effort_of_calls(checker, calls).sum())
        if not checker.driver.alive:
            self.effort -= _PER_PROCESS * (1 if checker.backend.device == "host" else 4)
        result = checker.check(calls, lambda _: False)
        self.declined = next(iter(result.declined.values()), "")
        if any(found.symptom is Symptom.HANG for found in result.evidence):
            self.effort -= _PER_HANG
        return result.evidence


def _fewest(items: list[Item], fails: Callable[[list[Item]], bool]) -> list[Item]:
    """Drop halves, then quarters and so on, for as long as what is left still fails."""
    size = len(items)
    while size > 1:
        size, start = -(-min(size, len(items)) // 2), 0
        while start < len(items):
            rest = items[:start] + items[start + size :]
            if rest and fails(rest):
                items = rest
            else:
                start += size
    return items
