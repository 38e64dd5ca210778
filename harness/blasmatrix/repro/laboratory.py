"""Makes the calls that a diagnosis asks for, within a budget, and remembers what each showed."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blasmatrix.cases import terms
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.faults import COSTLY, Sign, named
from blasmatrix.errors import LeftOutError
from blasmatrix.oracle.evidence import Evidence
from blasmatrix.oracle.expectations import Deviation, covered, explanations, naming_their_calls
from blasmatrix.repro.conditions import Clause, Table, holds, terms_of
from blasmatrix.repro.experiments import effort_of_calls, effort_of_deaths
from blasmatrix.repro.variation import valid_part
from blasmatrix.rules import Symptom

# A call with one of these has left no output to judge.
CUT_SHORT = {Symptom.CRASH, Symptom.EXIT, Symptom.HANG, Symptom.REFUSED, Symptom.UNIMPLEMENTED}


@dataclass(frozen=True, eq=False)
class Observation:
    """Calls that all showed these `signs`. Those of a test may have shown others too."""

    calls: Calls
    signs: frozenset[Sign]

    @cached_property
    def table(self) -> Table:
        return tabulate(self.calls)

    def take(self, rows: Column) -> "Observation":
        return Observation(self.calls.take(rows), self.signs)


def tabulate(calls: Calls) -> Table:
    return _LazyTable(calls)


class _LazyTable(dict[str, Column]):
    """Works each term out when it is first asked for."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    def __missing__(self, term: str) -> Column:
        self[term] = terms.values(self._calls, term)
        return self[term]


def joined(observations: Sequence[Observation], like: Observation) -> Table:
    """One table with every term of the observations, of which there may be none."""
    return {
        term: np.concatenate([like.table[term][:0], *(each.table[term] for each in observations)])
        for term in terms_of(like.calls.routine)
    }


class Laboratory:
    """Checks calls until `effort` is spent or the clock passes `deadline`.

    Calls that one of `known` or of `deadly` says may die are not made. A failure that one of
    `known` explains is dropped.
    """

    def __init__(
        self, checker: Checker, known: Sequence[Deviation], effort: float, deadline: float
    ) -> None:
        self.checker, self.known, self.effort, self._deadline = checker, known, effort, deadline
        self.observations: list[Observation] = []
        self.deadly: list[Clause] = []

    @property
    def spent(self) -> bool:
        return self.effort <= 0 or time.monotonic() > self._deadline

    def usable(self, calls: Calls) -> Column:
        """Which of the calls can be made, and would not take most of the effort."""
        backend = self.checker.backend
        usable = valid_part(calls) & backend.supports(calls) & ~np.asarray(backend.is_slow(calls))
        usable &= self.efforts(calls) < self.effort / 2
        for clause in self.deadly:
            usable &= ~holds(clause, tabulate(calls))
        return np.asarray(usable & ~covered(naming_their_calls(self.known), calls, COSTLY))

    def efforts(self, calls: Calls) -> Column:
        return effort_of_calls(self.checker, calls)

    def observe(
        self, calls: Calls, groups: Column | None = None, deaths: int = 1
    ) -> list[Observation]:
        """Make usable calls. The rest of one of their `groups` is dropped after so many deaths."""
        groups = np.zeros(len(calls), int) if groups is None else groups
        died: Counter[int] = Counter()
        found = []
        for block in self.checker.blocks(calls.having(group=groups)):
            block = block.take(np.array([died[each] < deaths for each in block["group"].tolist()]))
            if len(block) and not self.spent:
                found += self._check(block, died, deaths)
        return found

    def _check(self, block: Calls, died: Counter[int], deaths: int) -> list[Observation]:
        checker, groups = self.checker, block["group"]
        block = named(checker, self.known, block.without("group"))

        def after_accident(accident: Evidence) -> Column | bool:
            if accident.symptom in COSTLY:
                died[int(groups[accident.calls[0]])] += 1
            if accident.symptom is Symptom.HANG:
                checker.note_hang(block)
            self.effort -= effort_of_deaths(checker, 0, accident.symptom is Symptom.HANG)
            if checker.backend.device != "host" and accident.symptom in COSTLY:
                return False
            return np.isin(groups, [each for each in died if died[each] >= deaths], invert=True)

        try:
            result = checker.check(block, lambda found: after_accident(found) & (not self.spent))
        except LeftOutError:
            return []
        self.effort -= self.efforts(block)[result.ran].sum()
        self.effort -= effort_of_deaths(checker, result.deaths, blocks=1)
        return list(self._sorted(block, result.ran.copy(), result.evidence))

    def _sorted(self, block: Calls, ran: Column, evidence: list[Evidence]) -> Iterable[Observation]:
        signs: defaultdict[int, set[Sign]] = defaultdict(set)
        for each in evidence:
            failing = block.take(each.calls)
            knowns = explanations(
                self.known, failing, each.symptom, each.about, each.slight, each.frame
            )
            for index, known in zip(each.calls.tolist(), knowns, strict=True):
                ran[index] &= known is None
                signs[index].add(Sign(each.symptom, each.about, each.frame))
        rows: defaultdict[frozenset[Sign], list[int]] = defaultdict(list)
        for index in np.flatnonzero(ran).tolist():
            rows[frozenset(signs.get(index, ()))].append(index)
        return (Observation(block.take(own), shown) for shown, own in rows.items())
