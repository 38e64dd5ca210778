"""Finds by experiment what makes calls fail in one way: guess, try fresh calls, and guess again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blasmatrix.cases import terms
from blasmatrix.cases.calls import Calls, Column, Data, Placement, Setup
from blasmatrix.engine.faults import Sign
from blasmatrix.repro.conditions import Clause, Condition, Kind, Table, holds, terms_of
from blasmatrix.repro.laboratory import CUT_SHORT, Laboratory, Observation, joined, tabulate
from blasmatrix.repro.separate import Sample, separate, shared_by_failures
from blasmatrix.repro.variation import Variations, changed, shortcuts
from blasmatrix.routines.routine import Routine

_MOST_ROUNDS, _CALM_ROUNDS = 10, 2
# The failures of the tests join the sample so many at a time, those that are unexplained first.
_ADMITTED = 120
# Data can hide a fault, so a call that should fail gets so many other sets of data.
_OTHER_SALTS = 2
# So many passes at one special value are enough to believe in a condition.
_SHORTCUT_CALLS = 5
# These kinds of data hide most wrong values, so that a pass with one of them proves nothing.
_HIDING = {Data.NAN, Data.INF, Data.SPARSE}


@dataclass(frozen=True)
class Quota:
    """How many calls a round makes from one parent: `inside` a clause, and `beside` each condition.

    Each of those groups ends after so many `deaths`. So many other `setups` are tried too.
    """

    candidates: int
    inside: int
    beside: int
    deaths: int
    setups: int
    is_costly: bool = False


CHEAP_FAILURES = Quota(candidates=900, inside=80, beside=40, deaths=2, setups=8)
COSTLY_FAILURES = Quota(candidates=900, inside=4, beside=40, deaths=1, setups=2, is_costly=True)
_OTHER_SETUP = Quota(candidates=80, inside=6, beside=6, deaths=1, setups=0)
_INVALID_CALLS = Quota(candidates=200, inside=3, beside=2, deaths=1, setups=4)


class TriggerSearch:
    """The search for the clauses of the failures that `matches` picks out.

    `seen` holds those of the tests. After `run`, `checked` has the fresh calls that each clause was
    tried on after it had been found.
    """

    def __init__(
        self,
        laboratory: Laboratory,
        variations: Variations,
        routines: Sequence[Routine],
        matches: Callable[[Routine, Sign], bool],
        seen: Sequence[Observation],
        quota: Quota,
    ) -> None:
        self._laboratory, self._variations, self._routines = laboratory, variations, routines
        self._matches, self._seen, self._quota = matches, seen, quota
        self._random, self._kinds = variations.random, terms_of(routines[0])
        self._hiding = _HIDING if {each.calls.setup.data for each in seen} - _HIDING else set()
        self._is_of_invalid_calls = any(each.calls.setup.invalid for each in seen)
        self._admitted: list[Observation] = []
        self._setups_tried: list[tuple[Routine, Setup]] = []
        self._shortcuts_tried: set[object] = set()
        self._mirrored: list[Clause] = []
        self.clauses: list[Clause] = []
        self.checked: dict[Clause, list[Observation]] = {}

    def run(self) -> None:
        self._guess()
        # For each clause, the fresh calls of each round that has left it as it is.
        rounds: dict[Clause, list[list[Observation]]] = {}
        for _ in range(_MOST_ROUNDS):
            unsettled = [
                each for each in self.clauses if not self._is_settled(each, rounds.get(each, []))
            ]
            if not unsettled or self._laboratory.spent:
                break
            for clause in unsettled:
                self._sharpen(clause)
                first = len(self._laboratory.observations)
                self._try(clause)
                if fresh := self._laboratory.observations[first:]:
                    rounds.setdefault(clause, []).append(fresh)
            self._guess()
        for number, clause in enumerate(self.clauses):
            self.clauses[number] = rounded = self._rounded(clause)
            self.checked[rounded] = [each for fresh in rounds.get(clause, ()) for each in fresh]

    def agreement(self, clause: Clause) -> tuple[int, int]:
        """How many fresh calls the clause was tried on, and for how many it was right."""
        return self._agreement(clause, self.checked[clause])

    def _is_settled(self, clause: Clause, rounds: list[list[Observation]]) -> bool:
        """A clause that is often wrong gets more rounds, in which a better one may show."""
        tried, agreed = self._agreement(clause, [each for fresh in rounds for each in fresh])
        return len(rounds) >= _CALM_ROUNDS * (1 if agreed >= 0.97 * tried else 2)

    def _agreement(self, clause: Clause, fresh: list[Observation]) -> tuple[int, int]:
        tried = agreed = 0
        for each in fresh:
            if (fails := self.fails(each)) or self.passes(each):
                said = holds(clause, each.table)
                own = said | ~self._covered(each.table)
                tried += int(own.sum())
                agreed += int((own & (said == fails)).sum())
        return tried, agreed

    def fails(self, observation: Observation) -> bool:
        return any(self._matches(observation.calls.routine, sign) for sign in observation.signs)

    def passes(self, observation: Observation) -> bool:
        cut_short = any(sign.symptom in CUT_SHORT for sign in observation.signs)
        setup = observation.calls.setup
        hidden = setup.data in self._hiding or (setup.invalid and not self._is_of_invalid_calls)
        return not (cut_short or hidden or self.fails(observation))

    def failures(self, clause: Clause) -> list[Observation]:
        """The failing calls that a clause covers, those of the tests among them."""
        found = (*self._seen, *filter(self.fails, self._laboratory.observations))
        parts = ((each, holds(clause, each.table)) for each in found)
        return [each if rows.all() else each.take(rows) for each, rows in parts if rows.any()]

    def sample(self) -> Sample:
        made, like = self._laboratory.observations, self._seen[0]
        failing = [*self._admitted, *filter(self.fails, made)]
        passing = list(filter(self.passes, made))
        return Sample(
            self._kinds, joined(failing, like), joined(passing, like), tuple(self.clauses)
        )

    def _guess(self) -> None:
        """Take in some of the tests' failures that no clause explains, and fit the clauses anew."""
        unexplained = [(each, np.flatnonzero(~self._covered(each.table))) for each in self._seen]
        step = 1 + sum(len(rows) for _, rows in unexplained) // _ADMITTED
        self._admitted += [each.take(rows[::step]) for each, rows in unexplained if rows.size]
        self._sample = self.sample()
        self.clauses = separate(self._sample)

    def _covered(self, table: Table) -> Column:
        covered = np.full(len(table[terms.ROUTINE]), False)
        for clause in self.clauses:
            covered |= holds(clause, table)
        return covered

    def _try(self, clause: Clause) -> None:
        """Make calls that the clause says fail, and calls that miss it by one condition."""
        if self._laboratory.spent or not (parents := self._parents(clause)):
            return
        variations, first = self._variations, parents[0]
        held = {name for condition in clause for name in terms.names(condition.term)}
        quota = _INVALID_CALLS if first.setup.invalid else self._quota
        candidates = variations.near(first, first.routine, first.setup, held, quota.candidates)
        self._make(self._likeliest_first(candidates, clause), clause, quota)
        if not first.setup.invalid:
            self._try_shortcuts(first, clause)
        few = replace(_OTHER_SETUP, inside=min(_OTHER_SETUP.inside, quota.inside // 4))
        for parent, routine, setup in self._other_setups(parents, quota.setups):
            self._make(variations.near(parent, routine, setup, held, few.candidates), clause, few)
        if self._mirrored.count(clause) < _CALM_ROUNDS:
            self._mirrored.append(clause)
            self._mirror(first, quota)

    def _try_shortcuts(self, parents: Calls, clause: Clause) -> None:
        """Give the parents each special value that the clause allows, once in each layout."""
        parents = parents.take(self._random.randint(0, len(parents), _SHORTCUT_CALLS))
        for name, value in shortcuts(parents):
            calls = changed(parents, name, np.full(len(parents), value))
            rows = self._affordable(calls, holds(clause, tabulate(calls)), len(calls))
            key = name, value, parents.setup.layout, len(self.clauses)
            if rows.size and key not in self._shortcuts_tried and (parents[name] != value).any():
                self._shortcuts_tried.add(key)
                self._observe(calls, [rows], deaths=1)

    def _likeliest_first(self, candidates: Calls, clause: Clause) -> Calls:
        """Outside the clause, those that are like its failures in most other ways come first.

        If a condition only stands in for another, such calls are the ones that fail.
        """
        table, sample = tabulate(candidates), self._sample
        own = sample.of_failures(holds(clause, sample.failing))
        misses = sum(~each.holds(table[each.term]) for each in shared_by_failures(own))
        ranks = np.argsort(np.argsort(misses, kind="stable"))
        at_random = holds(clause, table) | (self._random.rand(len(candidates)) < 0.5)
        return candidates.take(
            np.argsort(np.where(at_random, np.arange(len(ranks)), ranks), kind="stable")
        )

    def _parents(self, clause: Clause) -> list[Calls]:
        """Blocks of failing calls to start from: the cheap ones, with a large one of them first."""
        blocks = [each.calls for each in self.failures(clause)]
        efforts = [self._laboratory.efforts(block) for block in blocks]
        limit = 20 * min((effort.min() for effort in efforts), default=0) + 5000
        cheap = [
            b.take(e <= limit) for b, e in zip(blocks, efforts, strict=True) if e.min() <= limit
        ]
        # A plain setup shows most, and the weight of the others lets them have a turn.
        weights = [len(b) ** 0.5 * (8 if b.setup.data == "exact" else 1) for b in cheap]
        order = np.argsort(self._random.exponential(size=len(cheap)) / weights)
        return [cheap[index] for index in order]

    def _other_setups(
        self, parents: list[Calls], count: int
    ) -> Iterator[tuple[Calls, Routine, Setup]]:
        """The routines and setups beside the first parent's that have been tried least."""
        first = parents[0]
        others = [(first, routine, first.setup) for routine in self._routines]
        setups = self._variations.setups(first, with_suites=not self._quota.is_costly)
        others += [(first, first.routine, setup) for setup in setups]
        others += [(parent, parent.routine, parent.setup) for parent in parents[1:3]]
        others = [each for each in others if each[1:] != (first.routine, first.setup)]
        others.sort(key=lambda each: self._setups_tried.count(each[1:]))
        if first.setup.guarded:  # The other side of the same operand tells `place` from `focus`.
            side = Placement.START if first.setup.place is Placement.END else Placement.END
            others.insert(0, (first, first.routine, replace(first.setup, place=side)))
        # Each is tried in the first rounds, since a condition on a setup shows in no other way.
        untried = sum(each[1:] not in self._setups_tried for each in others)
        for each in others[: count if self._setups_tried else max(count, untried)]:
            self._setups_tried.append(each[1:])
            if self._variations.can_make(*each[1:]):
                yield each

    def _mirror(self, parents: Calls, quota: Quota) -> None:
        """Look for the same fault under other options and in the other layout."""
        chosen = parents.take(self._random.randint(0, len(parents), 2 * quota.beside))
        for calls in self._variations.mirrored(chosen):
            if self._variations.can_make(calls.routine, calls.setup):
                covered = self._covered(tabulate(calls))
                groups = [self._affordable(calls, ~covered, len(calls))]
                if calls.setup.layout is not parents.setup.layout:
                    groups.append(self._affordable(calls, covered, quota.beside))
                self._observe(calls, groups, 2 * quota.deaths)

    def _make(self, candidates: Calls, clause: Clause, quota: Quota) -> None:
        table = tabulate(candidates)
        missed = np.array([~each.holds(table[each.term]) for each in clause] or [], bool)
        missed = missed.reshape(len(clause), len(candidates))
        misses, elsewhere = missed.sum(axis=0), self._covered(table)
        groups = [self._affordable(candidates, misses == 0, quota.inside)]
        for row in missed:
            beside = row & (misses == 1) & ~elsewhere
            groups.append(self._affordable(candidates, beside, quota.beside))
        if not clause:  # Nothing is known to matter yet, so passes are what is sought.
            groups = np.array_split(self._affordable(candidates, misses == 0, quota.beside), 4)
        # The calls inside are spread over groups, so that a death does not end them.
        self._observe(candidates, [*np.array_split(groups[0], 4), *groups[1:]], quota.deaths)

    def _affordable(self, calls: Calls, wanted: Column, count: int) -> Column:
        """The rows of up to so many of the wanted calls, for a small part of the effort left."""
        rows = np.flatnonzero(wanted)
        efforts, allowed = self._laboratory.efforts(calls)[rows], self._laboratory.effort / 300
        if rows.size and efforts[:count].sum() > allowed:
            # The cheapest one is worth making even alone, unless it costs far more.
            order = np.argsort(efforts, kind="stable")
            fitting = int(np.searchsorted(np.cumsum(efforts[order]), allowed))
            rows = rows[order[: max(fitting, int(efforts.min() < 12 * allowed))]]
            rows = self._random.permutation(rows)
        return rows[:count]

    def _observe(self, candidates: Calls, groups: Sequence[Column], deaths: int) -> None:
        rows = np.concatenate(groups)
        if rows.size and not self._laboratory.spent:
            calls = candidates.take(rows)
            labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
            usable = self._laboratory.usable(calls)
            self._record(self._laboratory.observe(calls.take(usable), labels[usable], deaths))

    def _record(self, observations: list[Observation], salts: int = _OTHER_SALTS) -> None:
        """Keep what calls showed. Those that passed against the clauses first get other data."""
        for each in observations:
            doubted = self._covered(each.table) & bool(salts and self.passes(each))
            # Where most of them pass, it is the clauses that are wrong.
            doubted &= np.cumsum(doubted) <= self._quota.inside // 4
            if not doubted.all():
                self._laboratory.observations.append(each.take(~doubted) if doubted.any() else each)
            if doubted.any():
                calls = each.calls.take(doubted)
                again = self._laboratory.observe(calls.having(salt=calls["salt"] + 1), deaths=2)
                self._record(again, salts - 1)

    def _bounds(self, clause: Clause) -> Iterator[tuple[Condition, int, int]]:
        """Each bound, its value, and the nearest value beyond it that is known to pass."""
        passing = self.sample().passing
        for condition in clause:
            if condition.is_bound and self._kinds[condition.term] in (Kind.SIZE, Kind.PRODUCT):
                others = tuple(each for each in clause if each != condition)
                column = passing[condition.term][holds(others, passing)]
                if (beyond := column[~condition.holds(column)]).size:
                    if condition.low is not None:
                        yield condition, condition.low, int(beyond.max())
                    elif condition.high is not None:
                        yield condition, condition.high, int(beyond.min())

    def _sharpen(self, clause: Clause) -> None:
        """Halve the gap at each bound of a size, between the calls that fail and that pass."""
        for condition, failing, passing in list(self._bounds(clause)):
            name, others = condition.term, tuple(each for each in clause if each != condition)
            if self._kinds[name] is Kind.PRODUCT or abs(failing - passing) < 2:
                continue
            blocks = [each.calls for each in self.failures(clause)]
            blocks = [block for block in blocks if block.setup.data == "exact"] or blocks
            block = min(blocks, key=lambda block: self._laboratory.efforts(block).min())
            parent = block.take([self._laboratory.efforts(block).argmin()])
            while call := self._between(parent, name, failing, passing, others):
                shown = self._laboratory.observe(call.having(salt=call["salt"] + 1))
                if not shown or not (self.fails(shown[0]) or self.passes(shown[0])):
                    break
                self._laboratory.observations += shown
                if self.fails(shown[0]):
                    failing = int(call[name][0])
                else:
                    passing = int(call[name][0])

    def _between(
        self, parent: Calls, name: str, one: int, other: int, clause: Clause
    ) -> Calls | None:
        """The parent with a size between two values, if the clause holds for one."""
        low, high = sorted((one, other))
        middle = (low + high) // 2
        if high - low > 16:  # Thresholds are mostly round numbers, and gaps may be vast.
            middle = int(np.sqrt((low + 1.0) * high)) if high > 4 * low else middle
            middle = _roundest((low + middle) // 2 + 1, (middle + high) // 2)
            middle = next((v for v in (low + 1, high - 1) if _is_round(v, low, high)), middle)
        sizes = np.arange(max(low + 1, middle - 512), min(high, middle + 513))
        sizes = sizes[np.argsort(abs(sizes - middle), kind="stable")]
        calls = changed(parent.take(np.zeros(len(sizes), int)), name, sizes)
        call = calls.take(np.flatnonzero(holds(clause, tabulate(calls)))[:1])
        return call if len(call) and self._laboratory.usable(call).all() else None

    def _rounded(self, clause: Clause) -> Clause:
        """The clause with each bound moved to the roundest number that the calls allow."""
        moved = {}
        for condition, failing, passing in self._bounds(clause):
            if failing < 16:
                continue
            if condition.low is not None and failing > passing + 1:
                edge = _roundest(passing, failing)
                moved[condition] = replace(condition, low=edge if edge == failing else edge + 1)
            elif condition.high is not None and passing > failing + 1:
                edge = _roundest(failing, passing)
                moved[condition] = replace(condition, high=edge if edge == failing else edge - 1)
        return tuple(moved.get(condition, condition) for condition in clause)


def _roundness(number: int) -> int:
    """The largest power of 2, or of 10 from 100 on, that divides it."""
    tens = len(str(number)) - len(str(number).rstrip("0"))
    return max(number & -number, 10**tens if tens > 1 else 1) if number > 0 else 0


def _roundest(low: int, high: int) -> int:
    steps = [base**power for base in (2, 10) for power in range(30) if base**power <= high]
    multiples = [high // step * step for step in steps]
    return max((each for each in multiples if each >= low), key=_roundness, default=high)


def _is_round(size: int, low: int, high: int) -> bool:
    """Whether a size that is next to an end of the gap is next to a round number."""
    end = low if size == low + 1 else high
    return _roundness(end) * 16 >= end > 0 and _roundness(end) >= high - low
