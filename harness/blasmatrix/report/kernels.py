"""The GPU kernels that each cell checked, that it only saw, and that its baseline had not seen."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from blasmatrix.report.remarks import Remarks
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Cell
from blasmatrix.results.text import listed, plural


@dataclass(frozen=True)
class KernelRow:
    """One routine's kernels in one cell, with all its shards."""

    cell: str
    routine: str
    checked: int
    unchecked: list[str]
    new: list[str]


def kernel_rows(results: list[CellResults], baseline: list[CellResults]) -> list[KernelRow]:
    """Those with new kernels first, and then those with the most."""
    before, rows = _gathered(baseline), []
    for (cell, routine), (checked, seen) in _gathered(results).items():
        _, earlier = before.get((cell, routine), (seen, seen))
        unchecked, new = sorted(seen - checked), sorted(seen - earlier)
        rows.append(KernelRow(cell.name, routine, len(checked), unchecked, new))
    return sorted(rows, key=lambda row: (not row.new, -row.checked, row.cell, row.routine))


def _gathered(results: Iterable[CellResults]) -> dict[tuple[Cell, str], tuple[set[str], set[str]]]:
    found: dict[tuple[Cell, str], tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for result in results:
        for routine, kernels in result.run.kernels.items():
            checked, seen = found[result.run.cell.whole, routine]
            checked.update(kernels.checked)
            seen.update(kernels.checked, kernels.unchecked)
    return dict(found)


def kernel_remarks(rows: list[KernelRow]) -> dict[str, Remarks]:
    new: Remarks = {}
    totals: Remarks = {}
    for row in (row for row in rows if row.new):
        line = f"{row.routine}: {plural(len(row.new), 'kernel')}: {listed(row.new, 3)}"
        new.setdefault(line, []).append(row.cell)
    for cell in sorted({row.cell for row in rows}):
        own = [row for row in rows if row.cell == cell]
        checked, unchecked = sum(r.checked for r in own), sum(len(r.unchecked) for r in own)
        line = f"{checked:,} checked and {unchecked:,} only seen, in {plural(len(own), 'routine')}"
        totals.setdefault(line, []).append(cell)
    return {"Kernels that the baseline had not seen": new, "Kernels": totals}
