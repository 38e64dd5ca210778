"""Everything the report says, worked out once for the Markdown, the JSON and the page."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from blasmatrix.report import compare, grid
from blasmatrix.report.causes import Cause, find_causes
from blasmatrix.report.inputs import Inputs
from blasmatrix.report.kernels import KernelRow, kernel_remarks, kernel_rows
from blasmatrix.report.pairing import TestRef
from blasmatrix.report.plan import ExpectedCell
from blasmatrix.report.remarks import NOT_COMPARED, NOT_RUN, Remarks, remarks_of
from blasmatrix.report.speed import Speed, speeds
from blasmatrix.report.vendors import Vendors, compare_vendors
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Cell, Run
from blasmatrix.results.text import listed, one_line, plural

# The changes that are listed row by row, with their headings. Failures have their causes.
LISTS = {
    compare.ANSWERS: "Changed answers where BLAS is silent",
    compare.NEWLY_SKIPPED: "Newly skipped",
    compare.GONE: "Gone",
    compare.CELLS_GONE: "Cells that are gone",
    compare.WIDENED: "New or wider expectations",
    compare.NEWLY_KNOWN: "Known deviations that are new or cover more calls",
    compare.FLAKES: "Flaky",
    compare.FIXED: "Fixed",
    compare.KNOWN: "Known deviations",
}
# The changes that a green headline mentions.
_ASIDES = (
    compare.NEWLY_SKIPPED,
    compare.GONE,
    compare.CELLS_GONE,
    compare.WIDENED,
    compare.NEWLY_KNOWN,
    compare.FLAKES,
)
_PREDICATES = {"unavailable": "could not run here", "failed": "failed"}


@dataclass(frozen=True)
class Verdict:
    """Whether the results are green, and why not.

    `headline` holds only our own words. `problems` quote the inputs, and need escaping.
    """

    green: bool
    headline: str
    totals: dict[str, int]
    problems: list[str]

    @property
    def status(self) -> int:
        return 0 if self.green else 1


@dataclass
class Summary:
    """All that the report's files show."""

    verdict: Verdict
    commit: str
    # None without a baseline; empty if it names no commit.
    baseline_commit: str | None
    cells: list[grid.CellState]
    rows: list[grid.Row]
    counts: Counter[str]
    causes: list[Cause]
    changes: dict[str, list[compare.Change]]
    # The first tests of each kind of change, with their reasons.
    changed_tests: Mapping[str, list[tuple[TestRef, str]]]
    # By heading.
    remarks: dict[str, Remarks]
    speeds: list[Speed]
    vendors: Vendors
    kernels: list[KernelRow]
    notes: list[str]

    @property
    def results(self) -> list[CellResults]:
        return [cell.result for cell in self.cells if cell.result]

    @property
    def tally(self) -> str:
        """The headline counts the required cells, so the optional ones are counted apart."""
        required = [cell for cell in self.cells if cell.required]
        text = _tally(required, "cell" if len(required) == len(self.cells) else "required cell")
        if optional := [c for c in self.cells if not c.required and any(c.totals.values())]:
            text += f"; {_tally(optional, 'optional cell')}"
        return text

    @property
    def is_incomplete(self) -> bool:
        """Whether the verdict has other problems than optional cells that could not run here."""
        others = any(cell.state not in ("passed", "unavailable") for cell in self.cells)
        return bool(self.verdict.problems) and (others or not self.verdict.green)

    @property
    def against_baseline(self) -> str:
        parts = _changes(self.counts, compare.KINDS) + _not_compared(self.remarks[NOT_COMPARED])
        return ", ".join(parts) or "no change"


def summarise(
    inputs: Inputs,
    baseline: Inputs | None,
    plan: Mapping[Cell, ExpectedCell],
    idle: Mapping[Cell, str],
    history: list[Run],
    *,
    allow_new_skips: bool,
    allow_empty: bool,
) -> Summary:
    """Judge the inputs. `idle` gives the reason for each cell that was not meant to run."""
    cells = grid.cell_states(inputs, plan)
    results = [cell.result for cell in cells if cell.result]
    comparison = compare.Comparison(results)
    if baseline:
        comparison.against(baseline.results, plan, idle)
    causes = find_causes(results, comparison.status)
    notes = [*_commit_notes(results), *comparison.notes, *inputs.notes]
    if baseline:
        notes += [f"in the baseline, {path}: {why}" for path, why in baseline.damaged.items()]
    not_run: Remarks = {}
    for cell in sorted(idle.keys() - {result.run.cell for result in results}):
        not_run.setdefault(idle[cell], []).append(cell.name)
    kernels = kernel_rows(results, baseline.results if baseline else [])
    remarks = {NOT_COMPARED: comparison.not_compared, **remarks_of(results), NOT_RUN: not_run}
    timings = speeds(results, history, notes)
    verdict = _verdict(inputs, cells, causes, comparison, allow_new_skips)
    if allow_empty and not cells and not inputs.damaged:
        verdict = replace(verdict, green=True, headline="Nothing to test: no cell was planned")
    return Summary(
        verdict,
        _commit(results),
        _commit(baseline.results) if baseline else None,
        cells,
        grid.grid(cells),
        comparison.counts,
        causes,
        {kind: comparison.changes(kind) for kind in LISTS},
        {kind: comparison.tests[kind] for kind in LISTS},
        remarks | kernel_remarks(kernels),
        timings,
        compare_vendors(results),
        kernels,
        [one_line(note) for note in notes],
    )


def _tally(cells: list[grid.CellState], noun: str) -> str:
    totals, calls = grid.add_up(cells), sum(cell.result.calls for cell in cells if cell.result)
    parts = [f"{totals['passed']:,} passed", f"{totals['failed']:,} failed"]
    parts += [plural(totals["errors"], "error"), f"{totals['skipped']:,} skipped"]
    checked = f", with {plural(calls, 'checked call')}" if calls else ""
    return f"{', '.join(parts)} in {plural(len(cells), noun)}{checked}"


def _commit(results: list[CellResults]) -> str:
    latest = max(
        results, key=lambda result: (not result.imported, result.run.started), default=None
    )
    return latest.run.commit if latest else ""


def _commit_notes(results: list[CellResults]) -> list[str]:
    commits = sorted({result.run.commit[:12] for result in results} - {""})
    return [f"these results come from different commits: {listed(commits)}"] if commits[1:] else []


def _changes(counts: Counter[str], kinds: Iterable[str]) -> list[str]:
    return [compare.counted(kind, counts[kind]) for kind in kinds if counts[kind]]


def _not_compared(remarks: Remarks) -> list[str]:
    cells = {name for names in remarks.values() for name in names}
    return [f"{plural(len(cells), 'cell')} not fully compared"] if cells else []


def _verdict(
    inputs: Inputs,
    cells: list[grid.CellState],
    causes: list[Cause],
    comparison: compare.Comparison,
    allow_new_skips: bool,
) -> Verdict:
    required = [cell for cell in cells if cell.required]
    results = {cell.result for cell in required if cell.result}
    red = _incomplete(inputs, cells) + _failing(required, causes, comparison)
    if not allow_new_skips:
        if comparison.regressed & results:
            red.append(f"{plural(comparison.counts[compare.NEWLY_SKIPPED], 'test')} newly skipped")
        if lost := sum(comparison.lost[result] for result in results):
            red.append(f"{plural(lost, 'test')} gone with a routine or an interface")
    if not red and not any(cell.state == "passed" for cell in cells):
        red.append("no cell passed" if cells else "no results were found")
    kind = "cell" if len(required) == len(cells) else "required cell"
    passed = f"{plural(grid.add_up(required)['passed'], 'test')} in {plural(len(required), kind)}"
    asides = _asides(cells, comparison)
    headline = f"Failed: {', '.join(red)}" if red else f"Passed: {'; '.join([passed, *asides])}"
    return Verdict(not red, headline, grid.add_up(cells), _problems(inputs, cells))


def _incomplete(inputs: Inputs, cells: list[grid.CellState]) -> list[str]:
    """The damaged files and the required cells that gave no answer, counted."""
    optional = {cell.cell.file for cell in cells if not cell.required}
    optional -= {cell.cell.file for cell in cells if cell.required}
    parts = []
    if damaged := sum(grid.result_file(path) not in optional for path in inputs.damaged):
        parts.append(f"{plural(damaged, 'file')} unreadable")
    states = Counter(cell.state for cell in cells if cell.required)
    for state in grid.INCOMPLETE:
        if states[state] and state != "unreadable":
            parts.append(f"{plural(states[state], 'cell')} {_PREDICATES.get(state, state)}")
    return parts


def _failing(
    required: list[grid.CellState], causes: list[Cause], comparison: compare.Comparison
) -> list[str]:
    """The required cells' failing tests and slower benchmarks, counted."""
    results = {cell.result for cell in required if cell.result}
    parts = []
    if failing := sum(cell.failing for cell in required):
        mine = [cause for cause in causes if any(f.result in results for f in cause.failures)]
        since = _since(comparison.statuses(results)) if compare.NEW in comparison.counts else ""
        parts.append(f"{plural(failing, 'test')} failing{since} from {plural(len(mine), 'cause')}")
    # A slower benchmark is usually a failing test too, and is then not counted again.
    findings = (f.finding for cause in causes for f in cause.failures if f.result in results)
    tested = sum(finding.symptom == "slower" for finding in findings if finding)
    if tested:
        parts.append(f"including {plural(tested, 'slower benchmark')}")
    if (untested := sum(result.slower for result in results) - tested) > 0:
        parts.append(f"{plural(untested, 'benchmark')} slower")
    return parts


def _since(statuses: Mapping[str, int]) -> str:
    words = {compare.NEW: "new", compare.WORSE: "worse", compare.NO_BASELINE: "with no baseline"}
    parts = [f"{statuses[status]:,} {word}" for status, word in words.items() if statuses[status]]
    return f" ({', '.join(parts) or '0 new'})"


def _asides(cells: list[grid.CellState], comparison: compare.Comparison) -> list[str]:
    """What a reader of a green headline should still know."""
    parts = _changes(comparison.counts, _ASIDES) + _not_compared(comparison.not_compared)
    if narrowed := sum(cell.narrowed for cell in cells):
        parts.append(f"{plural(narrowed, 'cell')} narrowed")
    optional = Counter(cell.state for cell in cells if not cell.required)
    if unavailable := optional.pop("unavailable", 0):
        parts.append(f"{plural(unavailable, 'cell')} could not run here")
    if not_passing := optional.total() - optional["passed"]:
        parts.append(f"{plural(not_passing, 'optional cell')} not passing")
    return parts


def _problems(inputs: Inputs, cells: list[grid.CellState]) -> list[str]:
    problems = [f"{path} is unreadable: {why}" for path, why in inputs.damaged.items()]
    # A backend that lacks its device cannot run a dozen cells, all for one reason.
    unavailable: dict[tuple[str, str], list[str]] = {}
    for cell in sorted(cells, key=lambda cell: not cell.required):
        if cell.state == "unavailable" and not cell.required:
            unavailable.setdefault((cell.cell.backend, cell.reason), []).append(cell.name)
        elif cell.reason:
            facts = [] if cell.required else ["optional"]
            if cell.result:
                facts.append(cell.result.source)
            aside = f" ({', '.join(facts)})" if facts else ""
            predicate = _PREDICATES.get(cell.state, f"is {cell.state}")
            problems.append(f"{cell.name} {predicate}: {cell.reason}{aside}")
    for (_, reason), names in unavailable.items():
        problems.append(f"{listed(names, 1)} could not run here: {reason}")
    return [one_line(problem) for problem in problems]


def fitted(render: Callable[[float], str], budget: int) -> str:
    """Render with every list's allowance scaled down until the text fits `budget` bytes."""
    scale = 1.0
    while len((text := render(scale)).encode()) > budget and scale > 1e-4:
        scale /= 2
    return text
