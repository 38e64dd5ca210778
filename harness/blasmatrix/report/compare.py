"""What changed since the baseline, and what could not be compared with it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from blasmatrix.report.expectations import widened
from blasmatrix.report.failures import gist
from blasmatrix.report.pairing import Shards, TestRef, by_cell, pair_cells, pair_tests
from blasmatrix.report.remarks import Remarks
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Cell
from blasmatrix.results.names import Subject, interface_of, subject_of
from blasmatrix.results.parsed import DEVIATES, FAILING, FLAKY, PASSED, PASSING, SKIPPED
from blasmatrix.results.text import listed, one_line
from blasmatrix.rules import Symptom

NEW, WORSE, STILL, NO_BASELINE = "newly failing", "worse", "still failing", "no baseline"
# How a failing test compares with the baseline.
STATUSES = (NEW, WORSE, STILL, NO_BASELINE)
NEWLY_SKIPPED, FIXED, GONE, FLAKES = "newly skipped", "fixed", "gone", "flaky"
KNOWN, NEWLY_KNOWN = "known deviations", "new known deviations"
ANSWERS, CELLS_GONE, WIDENED = "changed answers", "cells gone", "new or wider expectations"
KINDS = (*STATUSES, FIXED, FLAKES, NEWLY_SKIPPED, GONE, CELLS_GONE, WIDENED, NEWLY_KNOWN, ANSWERS)
_SINGULAR = {
    NEWLY_KNOWN: "new known deviation",
    ANSWERS: "changed answer",
    CELLS_GONE: "cell gone",
    WIDENED: "new or wider expectation",
}
_WORDING = {NO_BASELINE: "failing with no baseline"}
_TESTS_KEPT = 1000
# The aspects of a run's work that decide which tests it has. The others only change their calls.
_SELECTING = ("symbols", "tier", "routines", "without", "filter", "args", "shapes")


def counted(kind: str, count: int) -> str:
    wording = _WORDING.get(kind, kind)
    return f"{count:,} {_SINGULAR.get(kind, wording) if count == 1 else wording}"


@dataclass
class Change:
    """Tests that changed in the same way, for the same reason, in the same cells."""

    reason: str
    cells: list[str]
    subjects: list[str] = field(default_factory=list)
    tests: int = 0


class Comparison:
    """The flaky tests and known deviations of some results and, after `against`, their changes."""

    def __init__(self, results: list[CellResults]) -> None:
        self.counts: Counter[str] = Counter()
        # For each kind of change, its first tests with their reasons.
        self.tests: defaultdict[str, list[tuple[TestRef, str]]] = defaultdict(list)
        # The cells with a test that passed and is now skipped.
        self.regressed: set[CellResults] = set()
        # For each cell, the tests that passed and are gone with their routine or interface.
        self.lost: Counter[CellResults] = Counter()
        self.not_compared: Remarks = {}
        self.notes: list[str] = []
        self._results = results
        self._statuses: dict[TestRef, str] = {}
        self._rows: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        for result in results:
            for kind, state in ((FLAKES, FLAKY), (KNOWN, DEVIATES)):
                for index in result.where(bytes([state])):
                    self._note_test(kind, (result, index), _headline((result, index)))

    def against(
        self, baseline: list[CellResults], planned: Collection[Cell], idle: Collection[Cell]
    ) -> None:
        """Compare each cell with itself in the baseline. The matrix left `idle` cells out."""
        now = by_cell(result for result in self._results if not result.run.obstacle)
        before = by_cell(result for result in baseline if not result.run.obstacle)
        asked = {cell.whole for cell in planned}
        asked |= {result.run.cell.whole for result in self._results}
        unselected = {cell.whole for cell in idle}
        for shards, earlier in pair_cells(now, before):
            if not earlier:
                self._cannot_compare(shards, "the baseline has no run of the cell")
                self._statuses |= dict.fromkeys(_failing(shards), NO_BASELINE)
            elif shards:
                self._compare_cell(shards, earlier)
            elif earlier[0].run.cell.whole in asked:
                self._cannot_compare(earlier, "the cell has no results now")
            elif earlier[0].run.cell.whole not in unselected:
                why = "the matrix no longer has it" if planned or idle else "no results were given"
                self._note(CELLS_GONE, _name(earlier), "all", why)
        self.counts.update(self.statuses(self._results))
        # One entry applies to many cells.
        self.counts[WIDENED] = len({reason for kind, reason, _ in self._rows if kind == WIDENED})

    def status(self, test: TestRef) -> str:
        """One of `STATUSES`, for a failing test."""
        return self._statuses.get(test, NEW)

    def statuses(self, results: Iterable[CellResults]) -> dict[str, int]:
        found = Counter(map(self.status, _failing(results)))
        return {status: found[status] for status in STATUSES}

    def changes(self, kind: str) -> list[Change]:
        rows: dict[object, Change] = {}
        for (its_kind, reason, subject), cells in sorted(self._rows.items()):
            if its_kind == kind:
                row = rows.setdefault((reason, frozenset(cells)), Change(reason, sorted(cells)))
                row.subjects.append(subject)
                row.tests += cells.total()
        return sorted(rows.values(), key=lambda row: -row.tests)

    def _note(self, kind: str, cell: str, subject: str, reason: str) -> None:
        self.counts[kind] += 1
        self._rows[kind, one_line(reason, 300), subject][cell] += 1

    def _note_test(self, kind: str, test: TestRef, reason: str = "") -> None:
        result, index = test
        self._note(kind, result.name, _routine(test) or result.names()[index], reason)
        if len(self.tests[kind]) < _TESTS_KEPT:
            self.tests[kind].append((test, reason))

    def _cannot_compare(self, shards: Shards, why: str) -> None:
        self.not_compared.setdefault(why, []).append(_name(shards))

    def _compare_cell(self, shards: Shards, earlier: Shards) -> None:
        less_now, less_before = _shortfall(shards, earlier), _shortfall(earlier, shards)
        for who, shortfall in (("this run", less_now), ("the baseline", less_before)):
            if shortfall:
                self._cannot_compare(shards, f"{who} holds less: {'; '.join(shortfall.values())}")
        if less_before:
            # This stands for the tests that the baseline turns out not to have.
            self._statuses |= dict.fromkeys(_failing(shards), NO_BASELINE)
        absent, fixed, known_before = self._compare_tests(shards, earlier)
        if absent and less_now.keys() <= {"tier", "routines"}:
            self._note_gone(absent, shards, same_tier="tier" not in less_now)
        known = [(result, index) for result in shards for index in result.where(bytes([DEVIATES]))]
        newly_known = [test for test in known if test not in known_before]
        if not less_before:
            for test in newly_known:
                self._note_test(NEWLY_KNOWN, test, _headline(test))
            self._note_unimplemented(newly_known, earlier)
        # A test also passes once its failing calls are excused.
        excused = {_routine(test) for test in newly_known}
        for test, was in fixed.items():
            if _routine(test) not in excused:
                self._note_test(FIXED, test, was)
        self._compare_expectations(shards, earlier)
        self._compare_answers(shards, earlier)

    def _compare_tests(
        self, shards: Shards, earlier: Shards
    ) -> tuple[list[TestRef], dict[TestRef, str], set[TestRef]]:
        """The tests that ran and are absent, those that now pass, and those that still deviate."""
        absent, fixed, still_known = [], {}, set()
        for old, new in pair_tests(earlier, shards):
            before = _state(old)
            if new is None:
                if before not in (SKIPPED, DEVIATES):
                    absent.append(old)
            elif before in FAILING and _state(new) in FAILING:
                self._statuses[new] = WORSE if _worse(old, new) else STILL
            elif _state(new) in FAILING:
                self._statuses[new] = NEW
            elif before == _state(new) == DEVIATES:
                if not _worse(old, new):
                    still_known.add(new)
            elif before in (*FAILING, DEVIATES) and _state(new) == PASSED:
                fixed[new] = _former_symptom(old)
            elif before != SKIPPED and _state(new) == SKIPPED:
                self._note_test(NEWLY_SKIPPED, new, new[0].messages.get(new[1], ""))
                if before in PASSING:
                    self.regressed.add(new[0])
        return absent, fixed, still_known

    def _note_unimplemented(self, newly_known: list[TestRef], earlier: Shards) -> None:
        """Calls that the library now declines are newly skipped, though their test passes."""
        declined = [t for t in newly_known if Symptom.UNIMPLEMENTED in t[0].symptoms.get(t[1], ())]
        served, then = set(_reached(earlier) if declined else ()), earlier[0].work
        for result, index in declined:
            name = result.names()[index]
            # Another seed or tier may be the first to ask for them.
            same = result.work.seed == then.seed and result.work.tier == then.tier
            if same and (subject_of(name), interface_of(name)) in served:
                self._note_test(NEWLY_SKIPPED, (result, index), _headline((result, index)))
                self.regressed.add(result)

    def _note_gone(self, absent: list[TestRef], shards: Shards, *, same_tier: bool) -> None:
        """Note the absent tests that were selected. A lower tier lacks tests, but no routine."""
        reached = set(_reached(shards))
        routines = {subject.routine for subject, _ in reached}
        for test in absent:
            name, routine = test[0].names()[test[1]], _routine(test)
            if routine and not all(result.work.selects(routine) for result in shards):
                continue
            subject, interface = subject_of(name), interface_of(name)
            if subject.routine and _state(test) in PASSING and (subject, interface) not in reached:
                through = " ".join(filter(None, (interface, subject.layout)))
                what = f"its {through} interface" if subject.routine in routines else "the routine"
                self._note_test(GONE, test, f"{what} is no longer tested")
                self.lost[shards[0]] += 1
            elif same_tier:
                self._note_test(GONE, test)

    def _compare_expectations(self, shards: Shards, earlier: Shards) -> None:
        now = [entry for result in shards for entry in result.run.expectations or []]
        if now and any(result.run.expectations is None for result in earlier):
            self._cannot_compare(shards, "the baseline does not record its expectations")
            return
        before = [entry for result in earlier for entry in result.run.expectations or []]
        reasons = {entry.reason for entry in before}
        found = {
            (f"{'wider' if e.reason in reasons else 'new'}: {e.origin}: {e.reason}", routine)
            for e, routines in widened(now, before)
            for routine in routines
        }
        for reason, routine in found:
            self._note(WIDENED, _name(shards), routine, reason)

    def _compare_answers(self, shards: Shards, earlier: Shards) -> None:
        """Note the answers that changed where BLAS is silent, and a change of version."""
        before = {asked: answer for result in earlier for asked, answer in result.answers()}
        for result in shards:
            for (routine, question), (asked, answer) in zip(
                result.behaviour, result.answers(), strict=True
            ):
                if before.get(asked, answer) != answer:
                    reason = f"{question} gave {before[asked]}, now {answer}"
                    self._note(ANSWERS, result.name, routine, reason)
        then, now = earlier[0].work.version, shards[0].work.version
        if then and now and then != now:
            self.notes.append(f"{_name(shards)} is {now}, and was {then} in the baseline")


def _name(shards: Shards) -> str:
    return shards[0].name_as(shards[0].cell.whole)


def _state(test: TestRef) -> int:
    return test[0].states[test[1]]


def _routine(test: TestRef) -> str:
    return test[0].subjects[test[1]].routine


def _headline(test: TestRef) -> str:
    """The first line of a test's message. The others describe one call, and would split rows."""
    return test[0].messages.get(test[1], "").partition("\n")[0]


def _failing(results: Iterable[CellResults]) -> Iterator[TestRef]:
    return ((result, index) for result in results for index in result.where(FAILING))


def _former_symptom(test: TestRef) -> str:
    """A baseline that is a summary.json has the symptoms of findings, and no messages."""
    result, index = test
    symptom = listed(sorted(result.symptoms.get(index, ()))) or gist(result.messages.get(index, ""))
    was = "was a known deviation" if _state(test) == DEVIATES else "was failing"
    return f"{was}: {symptom}" if symptom else was


def _shortfall(shards: Shards, other: Shards) -> dict[str, str]:
    """Why a cell's run may lack tests that the other run has, by aspect."""
    found = {}
    if len(shards) < shards[0].cell.shard[1]:
        found["shards"] = "a shard is missing"
    for result in shards:
        if result.cut_off:
            found["end"] = "it was cut off"
        lacking = result.work.lacks(replace(other[0].work, unrecorded=()))
        found |= {aspect: how for aspect, how in lacking.items() if aspect in _SELECTING}
        if {"routines", "shapes"} & set(result.work.unrecorded):
            found["record"] = "it does not record what was selected"
    return found


def _reached(shards: Shards) -> Iterator[tuple[Subject, str]]:
    """The routine, layout and interface of each test that was not skipped."""
    for result in shards:
        for name, state in zip(result.names(), result.states, strict=True):
            if state != SKIPPED:
                yield subject_of(name), interface_of(name)


def _worse(old: TestRef, new: TestRef) -> bool:
    """Whether a test now has another symptom or, of the same calls, more that fail."""
    before, after = old[0].symptoms.get(old[1]), new[0].symptoms.get(new[1])
    if not before or not after:
        return False
    then, now = old[0].work, new[0].work
    if then.seed != now.seed or then.tier != now.tier:
        return not after.keys() <= before.keys()
    return any(calls > before.get(symptom, 0) for symptom, calls in after.items())
