"""Runs one test's calls and sorts what they show into new faults and known deviations."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from blasmatrix.cases.blocks import blocks
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.execute.checker import Checker
from blasmatrix.oracle.expectations import Deviation, explaining
from blasmatrix.oracle.judge import Evidence
from blasmatrix.oracle.symptoms import Detail, Symptom

# Each of these costs a process. Past so many in one test, which has failed by then, it stops.
_COSTLY = {Symptom.CRASH: 250, Symptom.EXIT: 250, Symptom.MODE_CHANGED: 5, Symptom.HANG: 2}
# It stops sooner, at this many, if they are a third or more of its calls so far.
_MOSTLY_DYING = 25
# Past so many deaths from one known deviation in one test, the calls that it covers are left out.
# One hang counts as all of them.
_KNOWN_DEATHS = 3
_DISTURBING = {Symptom.HANG, Symptom.CRASH, Symptom.STRAY_WRITE}


@dataclass
class Fault:
    """The calls of one test that have one symptom. `detail` describes the smallest, `first`."""

    symptom: Symptom
    known: Deviation | None
    first: Calls
    detail: Detail
    calls: list[Calls] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(map(len, self.calls))


class Tally:
    """`exercised` holds the deviations that covered a call whose outputs were judged."""

    def __init__(self, checker: Checker, deviations: Sequence[Deviation] = ()) -> None:
        self._checker, self._deviations = checker, deviations
        self._deaths: Counter[Symptom | Deviation] = Counter()
        self.checked = 0
        self.gave_up = False
        self.faults: dict[tuple[Symptom, Deviation | None, str], Fault] = {}
        self.accuracy: dict[int, float] = {}
        self.exercised: set[Deviation] = set()

    def add(self, plan: Iterable[Calls]) -> None:
        checker = self._checker
        for calls in plan:
            wanted = checker.backend.supports(calls) & self._worth_running(calls)
            # Calls that are known to die or to write astray are kept away from the others.
            apart = np.zeros(len(calls), bool)
            for deviation in self._deviations:
                if deviation.symptoms & _DISTURBING:
                    apart |= deviation.covers(calls)
            for chosen in (wanted & ~apart, wanted & apart):
                for block in blocks(calls if chosen.all() else calls.take(chosen)):
                    if self._worth_running(block).any():
                        self._check(block)

    def _check(self, block: Calls) -> None:
        covered = {deviation: deviation.covers(block) for deviation in self._deviations}
        hasty = any(Symptom.HANG in d.symptoms and calls.all() for d, calls in covered.items())
        verdict = self._checker.check(block, triage=partial(self._triage, block), hasty=hasty)
        fatal = any(Symptom.CRASH in d.symptoms and calls.any() for d, calls in covered.items())
        if fatal and self._checker.backend.device == "host":
            # An overrun that happens not to crash has spoilt the heap for some later call.
            self._checker.supervisor.discard()
        self.checked += int(verdict.ran.sum())
        for length, ratio in verdict.accuracy:
            self.accuracy[length] = max(ratio, self.accuracy.get(length, 0))
        self.exercised |= {d for d, calls in covered.items() if calls[verdict.judged].any()}
        for evidence in verdict.evidence:
            self._sort(block, evidence)

    def _worth_running(self, calls: Calls) -> Column:
        wanted = np.full(len(calls), not self.gave_up)
        for deviation in self._deviations:
            if self._deaths[deviation] >= _KNOWN_DEATHS:
                wanted &= ~deviation.covers(calls)
        return wanted

    def _triage(self, block: Calls, symptom: Symptom, index: int) -> Column | bool:
        if symptom not in _COSTLY:
            return True
        cause = explaining(self._deviations, block, index, symptom) or symptom
        self._deaths[cause] += _KNOWN_DEATHS if cause != symptom == Symptom.HANG else 1
        if cause is Symptom.HANG:
            self._checker.lose_patience(block)
        deaths = self._deaths[symptom]
        mostly = deaths >= max(_MOSTLY_DYING, (self.checked + index) / 3)
        self.gave_up |= mostly or deaths >= _COSTLY[symptom]
        return self._worth_running(block)

    def _sort(self, block: Calls, evidence: Evidence) -> None:
        left = evidence.calls
        for known in (
            *(d for d in self._deviations if d.explains(evidence.symptom, evidence.about)),
            None,
        ):
            covered = known.covers(block)[left] if known else np.ones(len(left), bool)
            own, left = left[covered], left[~covered]
            if not own.size:
                continue
            smallest = int(own[block.work()[own].argmin()])
            # Crashes at different operands' protected pages are different faults.
            guarded = evidence.symptom is Symptom.CRASH and block.setup.place != "packed"
            first = block.take([smallest])
            key = evidence.symptom, known, block.setup.focus if guarded else ""
            fault = self.faults.get(key)
            if fault is None or first.work()[0] < fault.first.work()[0]:
                earlier = fault.calls if fault else []
                fault = self.faults[key] = Fault(
                    *key[:2], first, evidence.describe(smallest), earlier
                )
            fault.calls.append(block.take(own))
