"""Everything the report says, worked out once for the Markdown, the JSON and the page."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from blasmatrix.report import compare, grid
from blasmatrix.report.causes import Cause, find_causes
from blasmatrix.report.inputs import Inputs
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
    compare.FLAKES: "Flaky",
    compare.FIXED: "Fixed",
    compare.KNOWN: "Known deviations",
}


@dataclass(frozen=True)
class Verdict:
    """`headline` holds only our own words. `problems` quote the inputs, and need escaping."""

    green: bool
    headline: str
    totals: dict[str, int]
    problems: list[str]

    @property
    def status(self) -> int:
        return 0 if self.green else 1


@dataclass
class Summary:
    verdict: Verdict
    commit: str
    # None without a baseline; empty if it names no commit.
    baseline_commit: str | None
    cells: list[grid.CellState]
    rows: list[grid.Row]
    counts: Counter[str]
    causes: list[Cause]
    changes: dict[str, list[compare.Change]]
    # Description -> cells.
    stale: dict[str, list[str]]
    speeds: list[Speed]
    vendors: Vendors
    notes: list[str]

    @property
    def results(self) -> list[CellResults]:
        return [cell.result for cell in self.cells if cell.result]

    @property
    def stale_lines(self) -> list[str]:
        return [f"{text} (in {listed(cells, 3)})" for text, cells in self.stale.items()]

    @property
    def tally(self) -> str:
        totals, calls = self.verdict.totals, sum(result.calls for result in self.results)
        parts = [f"{totals['passed']:,} passed", f"{totals['failed']:,} failed"]
        parts += [plural(totals["errors"], "error"), f"{totals['skipped']:,} skipped"]
        checked = f", with {plural(calls, 'checked call')}" if calls else ""
        return f"{', '.join(parts)} in {plural(len(self.cells), 'cell')}{checked}"

    @property
    def against_baseline(self) -> str:
        changed = [f"{self.counts[kind]:,} {kind}" for kind in compare.KINDS if self.counts[kind]]
        return ", ".join(changed) or "no change"


def summarise(
    inputs: Inputs,
    baseline: Inputs | None,
    plan: Mapping[Cell, bool],
    history: list[Run],
    *,
    allow_new_skips: bool,
    allow_empty: bool,
) -> Summary:
    results = inputs.results
    cells = grid.cell_states(inputs, plan)
    comparison = compare.Comparison(
        results, baseline.results if baseline else None, bool(plan) or allow_empty
    )
    causes = find_causes(results, comparison.still_failing)
    notes = [*_commit_notes(results), *comparison.notes, *inputs.notes]
    if baseline:
        notes += [f"in the baseline, {path}: {why}" for path, why in baseline.damaged.items()]
    stale: dict[str, list[str]] = {}
    for result in results:
        for description in result.run.stale:
            stale.setdefault(description, []).append(result.name)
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
        stale,
        timings,
        compare_vendors(results),
        [one_line(note) for note in notes],
    )


def _commit(results: list[CellResults]) -> str:
    latest = max(
        results, key=lambda result: (not result.imported, result.run.started), default=None
    )
    return latest.run.commit if latest else ""


def _commit_notes(results: list[CellResults]) -> list[str]:
    commits = sorted({result.run.commit[:12] for result in results} - {""})
    return [f"these results come from different commits: {listed(commits)}"] * (len(commits) > 1)


def _verdict(
    inputs: Inputs,
    cells: list[grid.CellState],
    causes: list[Cause],
    comparison: compare.Comparison,
    allow_new_skips: bool,
) -> Verdict:
    required = [cell for cell in cells if cell.required]
    results = {cell.result for cell in required if cell.result}
    excused = tuple(grid.file_of(cell.cell) for cell in cells if not cell.required)
    damaged = [path for path in inputs.damaged if not path.rpartition(".")[0].endswith(excused)]
    totals, counts = grid.add_up(required), comparison.counts
    slower = sum(timing.verdict == "slower" for result in results for timing in result.run.timings)
    red = [f"{plural(len(damaged), 'file')} unreadable"] * bool(damaged)
    states = Counter(cell.state for cell in required)
    red += [f"{plural(states[s], 'cell')} {s}" for s in grid.INCOMPLETE[1:] if states[s]]
    if failing := totals["failed"] + totals["errors"]:
        mine = [cause for cause in causes if any(f.result in results for f in cause.failures)]
        new = failing - sum(result in results for result, _ in comparison.still_failing)
        since = f" ({new:,} new)" if compare.NEW in counts else ""
        red.append(f"{plural(failing, 'test')} failing{since} from {plural(len(mine), 'cause')}")
    red += [f"{plural(slower, 'benchmark')} slower"] * bool(slower)
    skips = [f"{plural(counts[compare.NEWLY_SKIPPED], 'test')} newly skipped"]
    if comparison.regressed & results and not allow_new_skips:
        red += skips
    if not red and not any(cell.state == "passed" for cell in cells):
        red.append("no cell passed" if cells else "no results were found")
    asides = [
        f"{counts[k]:,} {k}"
        for k in (compare.NEWLY_SKIPPED, compare.GONE, compare.FLAKES)
        if counts[k]
    ]
    if optional := sum(not cell.required and cell.state != "passed" for cell in cells):
        asides.append(f"{plural(optional, 'optional cell')} not passing")
    kind = "cell" if len(required) == len(cells) else "required cell"
    passed = f"{plural(totals['passed'], 'test')} in {plural(len(required), kind)}"
    headline = f"Failed: {', '.join(red)}" if red else f"Passed: {'; '.join([passed, *asides])}"
    return Verdict(not red, headline, grid.add_up(cells), _problems(inputs, cells))


def _problems(inputs: Inputs, cells: list[grid.CellState]) -> list[str]:
    problems = [f"{path} is unreadable: {why}" for path, why in inputs.damaged.items()]
    for cell in sorted(cells, key=lambda cell: not cell.required):
        if cell.reason:
            facts = ["optional"] * (not cell.required) + (
                [cell.result.source] if cell.result else []
            )
            aside = f" ({', '.join(facts)})" if facts else ""
            problems.append(f"{cell.name} is {cell.state}: {cell.reason}{aside}")
    return [one_line(problem) for problem in problems]


def fitted(render: Callable[[float], str], budget: int) -> str:
    """Render with every list's allowance scaled down until the text fits `budget` bytes."""
    scale = 1.0
    while len((text := render(scale)).encode()) > budget and scale > 1e-4:
        scale /= 2
    return text
