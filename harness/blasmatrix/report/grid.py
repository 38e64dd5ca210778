"""The state of each cell, planned or found, and the backend × queue × API grid."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from blasmatrix.report.inputs import Inputs
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Cell
from blasmatrix.settings import QUEUE_MODES

# Worst first. The first five mean that the cell gave no answer to trust.
STATES = ("unreadable", "missing", "cut off", "stale", "empty", "failed", "passed")
INCOMPLETE = STATES[:5]
OUTCOMES = ("passed", "failed", "errors", "skipped")


@dataclass
class CellState:
    cell: Cell
    name: str
    state: str
    required: bool = True
    reason: str = ""
    result: CellResults | None = None
    totals: dict[str, int] = field(default_factory=lambda: dict.fromkeys(OUTCOMES, 0))


@dataclass
class Tile:
    """One place in the grid. The shards of a cell share it."""

    api: str
    state: str
    text: str
    required: bool
    cells: list[str]


@dataclass
class Row:
    label: str
    imported: bool
    tiles: dict[str, list[Tile]]

    @property
    def worst(self) -> int:
        return min(STATES.index(tile.state) for tiles in self.tiles.values() for tile in tiles)


def add_up(cells: Iterable[CellState]) -> dict[str, int]:
    total = Counter(dict.fromkeys(OUTCOMES, 0))
    for cell in cells:
        total.update(cell.totals)
    return dict(total)


def label_of(cell: Cell) -> str:
    return "-".join(filter(None, (cell.backend, cell.variant, cell.suite)))


def file_of(cell: Cell) -> str:
    return f"{cell.folder}/test_main_blas_{cell.api}"


def cell_states(inputs: Inputs, plan: Mapping[Cell, bool]) -> list[CellState]:
    """`plan` says of each planned cell whether it is required."""
    damaged = {"/".join(path.rpartition(".")[0].split("/")[-2:]) for path in inputs.damaged}
    planned = [s.run for s in inputs.results if s.run.cell in plan and not s.imported]
    commit = max(planned, key=lambda run: run.started).commit if planned else ""
    states = []
    for result in inputs.results:
        cell = result.run.cell
        state, reason = _judge(result, commit if cell in plan and not result.imported else "")
        if file_of(cell) in damaged and not result.imported:
            state, reason = "unreadable", ""
        required = plan.get(cell, True)
        states.append(
            CellState(cell, result.name, state, required, reason, result, result.totals())
        )
    for cell in plan.keys() - {result.run.cell for result in inputs.results}:
        if file_of(cell) in damaged:
            states.append(CellState(cell, cell.name, "unreadable", plan[cell]))
        else:
            states.append(CellState(cell, cell.name, "missing", plan[cell], "no results arrived"))
    return sorted(states, key=lambda state: (state.cell, state.name))


def _judge(result: CellResults, commit: str) -> tuple[str, str]:
    totals = result.totals()
    if result.cut_off:
        return "cut off", result.cut_off
    if commit and result.run.commit and result.run.commit != commit:
        return "stale", f"it ran at commit {result.run.commit[:12]}, not {commit[:12]}"
    slower = any(timing.verdict == "slower" for timing in result.run.timings)
    if totals["failed"] or totals["errors"] or slower:
        return "failed", ""
    if not totals["passed"]:
        return "empty", "every test was skipped" if totals["skipped"] else "it holds no tests"
    return "passed", ""


def grid(cells: list[CellState]) -> list[Row]:
    places: defaultdict[tuple[bool, Cell], list[CellState]] = defaultdict(list)
    for each in cells:
        imported = bool(each.result and each.result.imported)
        places[imported, replace(each.cell, shard=(1, 1))].append(each)
    rows: dict[tuple[str, bool], Row] = {}
    for (imported, cell), shards in places.items():
        row = rows.setdefault((label_of(cell), imported), Row(label_of(cell), imported, {}))
        row.tiles.setdefault(cell.queue, []).append(_tile(cell.api, shards))
    return [rows[key] for key in sorted(rows)]


def queues_of(rows: list[Row]) -> list[str]:
    found = {queue for row in rows for queue in row.tiles}
    known = [queue for queue in (*QUEUE_MODES, "") if queue in found]
    return known + sorted(found - set(known))[: len(QUEUE_MODES)]


def _tile(api: str, shards: list[CellState]) -> Tile:
    state, totals = min((shard.state for shard in shards), key=STATES.index), add_up(shards)
    failing = totals["failed"] + totals["errors"]
    texts = {
        "passed": f"{totals['passed']:,} passed",
        "failed": f"{failing:,} failed" if failing else "slower",
    }
    required = any(shard.required for shard in shards)
    return Tile(api, state, texts.get(state, state), required, [shard.name for shard in shards])
