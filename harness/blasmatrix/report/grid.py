"""The state of each cell, planned or found, and the backend × queue × API grid."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from blasmatrix.report.inputs import Inputs
from blasmatrix.report.pairing import by_cell
from blasmatrix.report.plan import ExpectedCell, assign
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Cell
from blasmatrix.settings import QUEUE_MODES

# The states of a cell that gave no answer to trust, and then all states, worst first.
INCOMPLETE = ("unreadable", "missing", "unavailable", "cut off", "stale", "partial", "empty")
STATES = (*INCOMPLETE, "failed", "passed")
OUTCOMES = ("passed", "failed", "errors", "skipped")
_STILL_COUNTS = "no later run has repeated its work: repeat it, or delete its files"


@dataclass
class CellState:
    """A cell as the report judges it. It has no `result` if none arrived."""

    cell: Cell
    name: str
    state: str
    required: bool = True
    reason: str = ""
    result: CellResults | None = None
    totals: dict[str, int] = field(default_factory=lambda: dict.fromkeys(OUTCOMES, 0))

    @property
    def whole_name(self) -> str:
        """The name that it shares with its cell's other shards."""
        return self.result.name_as(self.cell.whole) if self.result else self.cell.whole.name

    @property
    def failing(self) -> int:
        return self.totals["failed"] + self.totals["errors"]

    @property
    def narrowed(self) -> bool:
        return bool(self.result and self.result.work.narrowing and not self.result.run.obstacle)


@dataclass
class Tile:
    """One place in the grid. The shards of a cell share it."""

    api: str
    state: str
    text: str
    required: bool
    narrowed: bool
    # The tests that failed or had an error, in all shards.
    failing: int
    # The shard that gives the tile its state.
    worst: CellState


@dataclass
class Row:
    """One backend's tiles, by queue mode."""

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


def result_file(path: str) -> str:
    """What `Cell.file` is for the cell that wrote `path`, if a cell did."""
    return "/".join(path.rpartition(".")[0].split("/")[-2:]) + ".json"


def cell_states(inputs: Inputs, plan: Mapping[Cell, ExpectedCell]) -> list[CellState]:
    """Judge every run that counts, and every planned cell for which none arrived."""
    chosen = assign(inputs.results, plan)
    damaged = set(map(result_file, inputs.damaged))
    from_ci = [r.run for r in inputs.results if r.run.cell in plan and not r.imported]
    commit = max(from_ci, key=lambda run: run.started).commit if from_ci else ""
    latest = {r.run.cell: r for r in sorted(inputs.results, key=lambda r: r.run.started)}
    states = []
    for shards in by_cell(inputs.results):
        for result in shards:
            cell = result.cell
            if chosen.get(cell) is result:
                state, reason = _judge(result, shards, plan[cell], commit)
                required = plan[cell].required
            else:
                state, reason = _judge(result, shards, ExpectedCell(), "")
                expected = plan.get(result.run.cell) if not result.foreign else None
                required = (expected or ExpectedCell()).required and not result.run.never_ran
            if not result.imported and result.run.cell.file in damaged:
                state, reason = "unreadable", ""
            elif not result.green and not result.imported and latest[result.run.cell] is not result:
                reason = "; ".join(filter(None, (reason, _STILL_COUNTS)))
            totals = result.totals()
            states.append(CellState(cell, result.name, state, required, reason, result, totals))
    for cell in plan.keys() - chosen.keys():
        absent = CellState(cell, cell.name, "missing", plan[cell].required, "no results arrived")
        if cell.file in damaged:
            absent.state, absent.reason = "unreadable", ""
        states.append(absent)
    return sorted(states, key=lambda state: (state.cell, state.name))


def _judge(
    result: CellResults, shards: list[CellResults], expected: ExpectedCell, commit: str
) -> tuple[str, str]:
    """One run's state, and the reason for an incomplete one."""
    run, totals = result.run, result.totals()
    if run.obstacle:
        withdrawn = "" if run.never_ran else "; its earlier result was withdrawn"
        return "unavailable", run.obstacle + withdrawn
    if result.cut_off:
        return "cut off", result.cut_off
    if commit and run.commit and run.commit != commit and not result.imported:
        return "stale", f"it ran at commit {run.commit[:12]}, not {commit[:12]}"
    if lacking := expected.lacking(result):
        return "partial", "; ".join(lacking.values())
    if totals["failed"] or totals["errors"] or result.slower:
        return "failed", ""
    if not result.green:
        return "empty", "every test was skipped" if totals["skipped"] else "it holds no tests"
    if not totals["passed"] and not any(shard.totals()["passed"] for shard in shards):
        return "empty", "none of the cell's shards passed a test"
    return "passed", ""


def grid(cells: list[CellState]) -> list[Row]:
    places: defaultdict[tuple[bool, Cell], list[CellState]] = defaultdict(list)
    for each in cells:
        imported = bool(each.result and each.result.imported)
        places[imported, each.cell.whole].append(each)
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
    worst = min(shards, key=lambda shard: STATES.index(shard.state))
    state, totals = worst.state, add_up(shards)
    failing = sum(shard.failing for shard in shards)
    texts = {
        "passed": f"{totals['passed']:,} passed",
        "failed": f"{failing:,} failed" if failing else "slower",
        "unavailable": "could not run here",
    }
    required = any(shard.required for shard in shards)
    narrowed = any(shard.narrowed for shard in shards)
    return Tile(api, state, texts.get(state, state), required, narrowed, failing, worst)
