"""What changed since the baseline. A test is compared only with itself in the same cell."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Cell
from blasmatrix.results.names import identity
from blasmatrix.results.parsed import DEVIATES, FAILING, FLAKY, PASSED, PASSING, SKIPPED
from blasmatrix.results.text import one_line

NEW, STILL = "newly failing", "still failing"
NEWLY_SKIPPED, FIXED, GONE, FLAKES = "newly skipped", "fixed", "gone", "flaky"
KNOWN = "known deviations"
ANSWERS = "changed answers"
KINDS = (NEW, STILL, FIXED, FLAKES, NEWLY_SKIPPED, GONE, ANSWERS)

_Test = tuple[CellResults, int]


@dataclass
class Change:
    """Tests that changed in the same way, for the same reason, in the same cells."""

    reason: str
    cells: list[str]
    subjects: list[str] = field(default_factory=list)
    tests: int = 0


class Comparison:
    def __init__(
        self, results: list[CellResults], baseline: list[CellResults] | None, planned: bool
    ) -> None:
        """With a plan, the plan and not the baseline says which cells should have run."""
        self.counts: Counter[str] = Counter()
        self.still_failing: set[_Test] = set()
        # The cells with a test that passed and is now skipped.
        self.regressed: set[CellResults] = set()
        self.notes: list[str] = []
        self._tally: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        for result in results:
            for kind, state in ((FLAKES, FLAKY), (KNOWN, DEVIATES)):
                for index in result.where(bytes([state])):
                    # The lines after the reason describe one call, and would keep rows apart.
                    reason = result.messages.get(index, "").partition("\n")[0]
                    self._note(kind, (result, index), reason)
        if baseline is not None:
            self._against(results, baseline, planned)

    def changes(self, kind: str) -> list[Change]:
        rows: dict[object, Change] = {}
        for (its_kind, reason, subject), cells in sorted(self._tally.items()):
            if its_kind == kind:
                row = rows.setdefault((reason, frozenset(cells)), Change(reason, sorted(cells)))
                row.subjects.append(subject)
                row.tests += cells.total()
        return sorted(rows.values(), key=lambda row: -row.tests)

    def _note(self, kind: str, test: _Test, reason: str = "") -> None:
        result, index = test
        subject = result.subjects[index].routine or result.names()[index]
        self.counts[kind] += 1
        self._tally[kind, one_line(reason, 300), subject][result.name] += 1

    def _against(
        self, results: list[CellResults], baseline: list[CellResults], planned: bool
    ) -> None:
        now, then = _by_cell(results), _by_cell(baseline)
        arrived, left = now.keys() - then.keys(), then.keys() - now.keys()
        # `report head.xml --baseline base.xml`: the names differ, and the intent is plain.
        if (
            len(now) == len(then) == len(arrived) == 1
            and results[0].foreign
            and baseline[0].foreign
        ):
            then[arrived.pop()] = then.pop(left.pop())
        for key, shards in now.items():
            self._cell(shards, then.get(key, []))
            if key not in then:
                self.notes.append(f"{shards[0].name} is not in the baseline")
        for result in (result for key in left for result in then[key] if not planned):
            self.counts[GONE] += len(result.states)
            self._tally[GONE, "the cell did not run", "all"][result.name] += len(result.states)
        failing = sum(result.states.count(state) for result in results for state in FAILING)
        self.counts[STILL] = len(self.still_failing)
        self.counts[NEW] = failing - len(self.still_failing)

    def _cell(self, shards: list[CellResults], earlier: list[CellResults]) -> None:
        whole = len(shards) == shards[0].run.cell.shard[1] and not any(s.cut_off for s in shards)
        if earlier and _selection(earlier[0]) != _selection(shards[0]):
            whole = False
            self.notes.append(
                f"{shards[0].name} ran another tier or other routines than its baseline, "
                "so tests that are gone are not listed"
            )
        self._answers(shards, earlier)
        for old, new in _pairs(earlier, shards):
            if new is None:
                if whole:
                    self._note(GONE, old)
                continue
            before, after = old[0].states[old[1]], new[0].states[new[1]]
            if before in FAILING and after in FAILING:
                if not _worse(old, new):
                    self.still_failing.add(new)
            elif before in (*FAILING, DEVIATES) and after == PASSED:
                self._note(FIXED, new)
            elif before != SKIPPED and after == SKIPPED:
                self._note(NEWLY_SKIPPED, new, new[0].messages.get(new[1], ""))
                if before in PASSING:
                    self.regressed.add(new[0])

    def _answers(self, shards: list[CellResults], earlier: list[CellResults]) -> None:
        """Where BLAS is silent nothing fails, yet an upgrade that answers otherwise is news."""
        before = {question: answer for result in earlier for question, answer in result.behaviour}
        for result in shards:
            for question, answer in result.behaviour:
                if before.get(question, answer) != answer:
                    routine, _, asked = question.partition(": ")
                    reason = one_line(f"{asked} gave {before[question]}, now {answer}", 300)
                    self.counts[ANSWERS] += 1
                    self._tally[ANSWERS, reason, routine][result.name] += 1
        then, now = (
            s[0].run.properties.get("library_version") for s in (earlier or shards, shards)
        )
        if then != now:
            self.notes.append(f"{shards[0].name} is {now}, and was {then} in the baseline")


def _worse(old: _Test, new: _Test) -> bool:
    """A test is a batch of calls, so an old failure in it must not hide a new one."""
    before, after = old[0].symptoms.get(old[1]), new[0].symptoms.get(new[1])
    if not before or not after:
        return False
    seeds = {result.run.properties.get("seed") for result in (old[0], new[0])}
    if len(seeds) > 1 or _selection(old[0]) != _selection(new[0]):
        return not after.keys() <= before.keys()
    return any(calls > before.get(symptom, 0) for symptom, calls in after.items())


def _selection(result: CellResults) -> list[str | None]:
    return [result.run.properties.get(name) for name in ("tier", "routines", "filter")]


def _by_cell(results: list[CellResults]) -> dict[tuple[Cell, bool], list[CellResults]]:
    """Shards are put together, since a test may move from one to another."""
    cells: dict[tuple[Cell, bool], list[CellResults]] = {}
    for result in results:
        cells.setdefault((replace(result.run.cell, shard=(1, 1)), result.imported), []).append(
            result
        )
    return cells


def _pairs(
    before: list[CellResults], after: list[CellResults]
) -> Iterator[tuple[_Test, _Test | None]]:
    """Each earlier test with its successor: by name, else by name without device and addresses."""
    if [result.packed_names for result in before] == [result.packed_names for result in after]:
        for old, new in zip(before, after, strict=True):
            for index, (then, now) in enumerate(zip(old.states, new.states, strict=True)):
                if then != now or now in FAILING:
                    yield (old, index), (new, index)
        return
    waiting, offered = list(_named(before)), list(_named(after)) if before else []
    for key in (str, identity):
        by_key: defaultdict[str, list[tuple[str, _Test]]] = defaultdict(list)
        for name, test in reversed(offered):
            by_key[key(name)].append((name, test))
        unmatched = []
        for name, test in waiting:
            if candidates := by_key.get(key(name)):
                yield test, candidates.pop()[1]
            else:
                unmatched.append((name, test))
        waiting, offered = unmatched, [each for rest in by_key.values() for each in reversed(rest)]
    yield from ((test, None) for _, test in waiting)


def _named(results: Iterable[CellResults]) -> Iterator[tuple[str, _Test]]:
    return ((name, (result, i)) for result in results for i, name in enumerate(result.names()))
