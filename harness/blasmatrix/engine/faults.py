"""Runs one test's calls, and sorts what they show into new faults and known deviations."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from blasmatrix.cases.calls import KERNELS, Calls, Column
from blasmatrix.engine.checker import BlockResult, Checker
from blasmatrix.errors import LeftOutError
from blasmatrix.oracle.evidence import Detail, Evidence, Frame
from blasmatrix.oracle.expectations import Deviation, covered, explanations
from blasmatrix.rules import Symptom

# Each of these costs a process. Past so many in one test, which has failed by then, it stops.
_COSTLY = {
    Symptom.CRASH: 250,
    Symptom.EXIT: 250,
    Symptom.SANITIZER: 5,
    Symptom.MODE_CHANGED: 5,
    Symptom.REGISTER_CHANGED: 5,
    Symptom.HANG: 2,
}
COSTLY = frozenset(_COSTLY)
# It stops sooner, at this many, if they are a third or more of its calls so far.
_MOSTLY_DYING = 10
# So many deaths from one known deviation are spent in a test. See `_worth_running`.
_KNOWN_DEATHS = 3
# After those, a CPU takes a block up again at so many places.
_RESUMPTIONS = 8
# A new process costs a device seconds, so there a test spends one known death and three others.
_DEVICE_DEATHS = 3
# What the C library raises when it finds its heap overwritten.
HEAP_SIGNAL = "SIGABRT"
_DISTURBING = {Symptom.HANG, Symptom.CRASH, Symptom.STRAY_WRITE}


class Sign(NamedTuple):
    """How a call failed: its symptom, what that was `about`, and where it crashed."""

    symptom: Symptom
    about: str = ""
    frame: Frame | None = None


@dataclass
class Fault:
    """The `calls` of one test that have one symptom. `detail` describes the `smallest` of them.

    `earlier` holds the blocks that the same driver was given before that call. `signs` has one
    entry for each of `calls`.
    """

    symptom: Symptom
    known: Deviation | None
    smallest: Calls
    detail: Detail
    earlier: tuple[Calls, ...]
    calls: list[Calls] = field(default_factory=list)
    signs: list[Sign] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(map(len, self.calls))


class CallRunner:
    """Checks calls, and keeps count.

    `exercised` holds the deviations that covered a call whose outputs were judged. `dropped`
    counts, by reason, the calls that were not made. `kernels` are those that calls which name
    their kernels have run.
    """

    def __init__(self, checker: Checker, deviations: Sequence[Deviation] = ()) -> None:
        self._checker, self._deviations = checker, deviations
        self._on_host = checker.backend.device == "host"
        self._deaths: Counter[Symptom | Deviation] = Counter()
        self._faults: dict[tuple[Symptom, Deviation | None, str], Fault] = {}
        # The deviations whose other calls are left out, in this block or in all.
        self._spent: set[Deviation] = set()
        self._resumed_at = 0
        # Once a call has spoilt the heap, the others are made where that ends the guilty one.
        self._spoils_heap = False
        self.checked = 0
        self.gave_up = False
        self.dropped: Counter[str] = Counter()
        self.accuracy: dict[int, float] = {}
        self.exercised: set[Deviation] = set()
        self.kernels: set[str] = set()

    @property
    def faults(self) -> list[Fault]:
        return list(self._faults.values())

    def run(self, generated: Iterable[Calls]) -> None:
        backend = self._checker.backend
        for calls in generated:
            self._spare_deaths(calls)
            wanted = np.broadcast_to(backend.supports(calls), len(calls))
            self._drop(f"{backend.name} does not claim to take them", ~wanted)
            if self._checker.target.settings.tier != "full":
                slow = wanted & backend.is_slow(calls)
                self._drop(f"each takes {backend.name} long, so they are for the full tier", slow)
                wanted = wanted & ~slow
            # Kernels cannot be asked for in the middle of a block, where deaths are explained.
            early = [each for each in self._deviations if each.symptoms & (_DISTURBING | COSTLY)]
            calls = named(self._checker, early, self._checker.sharing.taken(calls, wanted))
            # Calls that are known to die or to write astray are kept away from the others.
            apart = covered(self._deviations, calls, _DISTURBING)
            for part in self._checker.sharing.parted(calls, apart):
                concerning = [each for each in self._deviations if each.covers(part).any()]
                for block in self._checker.blocks(part):
                    self._check(block, concerning)

    def _spare_deaths(self, calls: Calls) -> None:
        """Below the full tier, a device shows a known death only in its example's routine.

        Queue modes that take a sample of the search show none.
        """
        settings = self._checker.target.settings
        if self._on_host or settings.tier == "full":
            return
        shown = f"{calls.routine.name}:"
        for each in self._deviations:
            is_shown = settings.searches_whole and each.example.startswith(shown)
            if each.example and not is_shown and each.symptoms & {Symptom.CRASH, Symptom.HANG}:
                self._spent.add(each)

    def _check(self, block: Calls, concerning: Sequence[Deviation]) -> None:
        """`concerning` holds every deviation that covers any of these calls."""
        if self._checker.target.sequential:
            # There a death is cheap, so each block runs until its first. Hangs are never cheap.
            self._spent = {each for each in self._spent if Symptom.HANG in each.symptoms}
        if (self._spent or self.gave_up) and not (worth := self._worth_running(block)).all():
            self._note_dropped(block, ~worth)
            if not len(block := block.take(worth)):
                return
        covering = [each for each in concerning if each.covers(block).any()]
        expect_hang = bool(covering and covered(covering, block, {Symptom.HANG}).all())
        crashing = [each for each in covering if Symptom.CRASH in each.symptoms]
        doomed = bool(crashing)
        checks_heap = self._spoils_heap or any(HEAP_SIGNAL in each.about for each in crashing)
        checker = self._checker.heap_checker if checks_heap else self._checker
        was_spoiling = self._spoils_heap
        try:
            after_accident = partial(self._after_accident, block)
            result = checker.check(
                block, after_accident, expect_hang=expect_hang, singly=doomed and not self._on_host
            )
        except LeftOutError as error:
            self.dropped[str(error)] += len(block)
            return
        if self._on_host and doomed:
            # An overrun that happens not to crash has spoilt the heap for some later call.
            checker.driver.discard()
        self.checked += (made := int(np.count_nonzero(result.ran)))
        if KERNELS in block.columns:
            self.kernels.update(" ".join(set(block[KERNELS][result.ran])).split())
        for length, ratio in result.accuracy:
            self.accuracy[length] = max(ratio, self.accuracy.get(length, 0))
        self.exercised.update(d for d in covering if d.covers(block)[result.judged].any())
        for evidence in result.evidence:
            self._sort(block, result, evidence)
        if made == len(block):
            return
        self.dropped.update(result.declined.values())
        left = ~result.ran
        left[list(result.declined)] = False
        if self._spoils_heap and not was_spoiling and left.any():
            self._check(block.take(left), covering)
        else:
            self._note_dropped(block, left)

    def _worth_running(self, calls: Calls) -> Column:
        wanted = np.full(len(calls), not self.gave_up)
        for deviation in self._spent:
            wanted &= ~deviation.covers(calls)
        return wanted

    def _after_accident(self, block: Calls, accident: Evidence) -> Column | bool:
        symptom, index = accident.symptom, int(accident.calls[0])
        if symptom not in _COSTLY:
            return True
        (known,) = explanations(
            self._deviations, block.take([index]), symptom, accident.about, frame=accident.frame
        )
        self._deaths[known or symptom] += 1
        is_cheap = self._on_host and symptom is not Symptom.HANG
        if known and (not is_cheap or self._deaths[known] >= _KNOWN_DEATHS):
            self._spent.add(known)
            # Where some of its calls return, the entry could hide another fault among them.
            some_return = known in self.exercised or index not in (0, self._resumed_at)
            if is_cheap and some_return and self._checker.target.sequential:
                self._resumed_at = index + 1 + len(block) // _RESUMPTIONS
                return self._worth_running(block) | (np.arange(len(block)) >= self._resumed_at)
        if not known:
            if symptom is Symptom.CRASH:
                self._checker.locate_crashes()
            if symptom is Symptom.HANG:
                self._checker.note_hang(block)
                self.gave_up |= bool(block.setup.invalid)
            mostly = max(_MOSTLY_DYING, (self.checked + index) / 3)
            most = min(mostly if self._on_host else _DEVICE_DEATHS, _COSTLY[symptom])
            self.gave_up |= self._deaths[symptom] >= most
            if accident.about == HEAP_SIGNAL and self._on_host and not self._spoils_heap:
                self._spoils_heap = True
                return False
        return self._worth_running(block)

    def _note_dropped(self, block: Calls, left: Column) -> None:
        for deviation in sorted(self._spent, key=lambda each: each.origin):
            own = left & deviation.covers(block)
            self._drop(f"each may end the process, as {deviation.origin} says", own)
            left = left & ~own
        self._drop("the library had died too often before them", left)

    def _drop(self, reason: str, calls: Column) -> None:
        if count := int(np.count_nonzero(calls)):
            self.dropped[reason] += count

    def _sort(self, block: Calls, result: BlockResult, evidence: Evidence) -> None:
        symptom = evidence.symptom
        failing = named(self._checker, self._deviations, block.take(evidence.calls))
        knowns = explanations(
            self._deviations, failing, symptom, evidence.about, evidence.slight, evidence.frame
        )
        # Crashes at different operands' protected pages are different faults.
        operand = block.setup.focus if symptom is Symptom.CRASH and block.setup.guarded else ""
        for known in dict.fromkeys(knowns):
            own = evidence.calls[[each is known for each in knowns]]
            index = int(own[block.multiply_adds()[own].argmin()])
            key, smallest = (symptom, known, operand), block.take([index]).without(KERNELS)
            fault = self._faults.get(key)
            if fault is None or smallest.multiply_adds()[0] < fault.smallest.multiply_adds()[0]:
                detail, earlier = evidence.describe(index), result.history(index)
                seen = (fault.calls, fault.signs) if fault else ([], [])
                fault = self._faults[key] = Fault(symptom, known, smallest, detail, earlier, *seen)
            fault.calls.append(block.take(own))
            fault.signs.append(Sign(symptom, evidence.about, evidence.frame))


def named(checker: Checker, deviations: Sequence[Deviation], calls: Calls) -> Calls:
    """The calls with their kernels, if those decide whether an entry covers any of them."""
    if KERNELS in calls.columns:
        return calls
    if any(each.launches and each.fits(calls).any() for each in deviations):
        return checker.with_kernels(calls)
    return calls
