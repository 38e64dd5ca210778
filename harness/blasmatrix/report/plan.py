"""What the matrix expects of each cell, and which of the runs that arrived stands for it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from blasmatrix.report.inputs import distinct_tails, with_variant
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Cell
from blasmatrix.results.work import Work


@dataclass(frozen=True)
class ExpectedCell:
    """A cell of the plan. With no `work`, any run of the cell fills it."""

    required: bool = True
    work: Work | None = None

    def lacking(self, result: CellResults) -> dict[str, str]:
        return result.work.lacks(self.work) if self.work else {}


def assign(
    results: list[CellResults], plan: Mapping[Cell, ExpectedCell]
) -> dict[Cell, CellResults]:
    """Choose the run that stands for each planned cell, and give every run a name of its own."""
    # Another tool's log names no suite, and can only be a run of a GoogleTest binary.
    gtest_cells = {
        name: cell
        for cell in plan
        if cell.suite == "gtest"
        for name in (cell.name, replace(cell, suite="").name)
    }
    candidates: defaultdict[Cell, list[CellResults]] = defaultdict(list)
    namesakes: defaultdict[tuple[Cell, bool], list[CellResults]] = defaultdict(list)
    for result in results:
        if not result.foreign:
            candidates[result.cell].append(result)
            namesakes[result.cell, result.imported].append(result)
        elif result.runner and result.cell.name in gtest_cells:
            candidates[gtest_cells[result.cell.name]].append(result)
    chosen = {}
    for cell in plan.keys() & candidates.keys():
        chosen[cell] = max(candidates[cell], key=lambda result: _fitness(result, plan[cell]))
        chosen[cell].cell = cell
    for (cell, _), runs in namesakes.items():
        if len(runs) > 1:
            _name_apart(runs, chosen.get(cell))
    return chosen


def _fitness(result: CellResults, expected: ExpectedCell) -> tuple[object, ...]:
    """The best run is one that began, lacks nothing, came from CI and is the latest."""
    lacking = expected.lacking(result)
    return (
        not result.run.obstacle,
        not lacking,
        not result.imported,
        "library" not in lacking,
        result.run.started,
    )


def _name_apart(runs: list[CellResults], planned: CellResults | None) -> None:
    """Add its library to each run's name where they differ, and a number where they do not."""
    libraries = sorted({result.work.library for result in runs} - {""})
    tails = dict(zip(libraries, distinct_tails(libraries), strict=True)) if libraries[1:] else {}
    taken = set()
    numbered = enumerate(sorted(runs, key=lambda result: result.run.started), 1)
    for number, result in sorted(numbered, key=lambda pair: (pair[1] is not planned, -pair[0])):
        if result is not planned:
            result.cell = with_variant(result.cell, tails.get(result.work.library, ""))
        if result.cell in taken:
            result.cell = with_variant(result.cell, f"run{number}")
        taken.add(result.cell)
