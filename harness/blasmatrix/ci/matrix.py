"""matrix.yaml: the one list of cells, read by nox, the workflows and the report."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from blasmatrix import yamlfile
from blasmatrix.ci.expand import entries, expand
from blasmatrix.ci.git import changed_paths
from blasmatrix.ci.planned import EVENTS, PlannedCell
from blasmatrix.errors import UsageError, unknown
from blasmatrix.results.model import Cell
from blasmatrix.results.text import printable
from blasmatrix.yamlfile import as_tuple

DEFAULT_FILE = Path("matrix.yaml")
SCHEMA_FILE = Path(__file__).with_name("matrix.schema.json")


@dataclass(frozen=True)
class Matrix:
    """A file's cells: `cells` run for this event and these changes, and `idle` ones say why not."""

    cells: list[PlannedCell]
    idle: list[PlannedCell]
    excluded: dict[Cell, str]
    changes: list[Mapping[str, Any]]

    def find(self, name: str) -> PlannedCell:
        """The cell of that name, idle or not."""
        by_name = {planned.cell.name: planned for planned in self.cells + self.idle}
        if name in by_name:
            return by_name[name]
        for cell, reason in self.excluded.items():
            if cell.name == name:
                raise UsageError(f"{name} is excluded from the matrix: {reason}")
        raise UsageError(unknown("cell", name, by_name))

    def select(self, names: Sequence[str], suite: str) -> list[PlannedCell]:
        """The cells of one suite that these names and patterns choose, idle or not, each once."""
        of_suite = [each for each in self.cells + self.idle if each.cell.suite == suite]
        chosen: dict[Cell, PlannedCell] = {}
        for name in names:
            matching = [each for each in of_suite if fnmatchcase(each.cell.name, name)]
            if not matching and set(name) & set("*?["):
                kind = suite or "conformance"
                raise UsageError(f"no {kind} cell matches {name!r}; blasmatrix matrix lists them")
            if not matching:
                command = self.find(name).command()[0]
                raise UsageError(f"{name} is of another suite: use blasmatrix {command}")
            chosen |= {each.cell: each for each in matching}
        return list(chosen.values())

    def routines_after_changes(self, planned: PlannedCell) -> set[str]:
        """The routines to which any changed paths could narrow a cell."""
        narrowed = filter(None, (_narrow(planned, [change]) for change in self.changes))
        return {name for each in narrowed for name in each.routines}


def load(
    path: Path = DEFAULT_FILE, event: str = "pull_request", changed: Sequence[str] = ()
) -> Matrix:
    """Read the matrix. With `changed` paths, keep what its `changes` section selects for them."""
    document = yamlfile.load(path, json.loads(SCHEMA_FILE.read_bytes()))
    everything, excluded, warnings = expand(document, event)
    for warning in warnings:
        print(f"blasmatrix: warning: {warning}", file=sys.stderr)
    listed: list[Mapping[str, Any]] = [entry for _, entry in entries(document, "changes")]
    changes = _triggered(listed, changed)
    cells, idle = [], []
    for planned in everything:
        if planned.skipped:
            idle.append(planned)
        elif event not in planned.events:
            idle.append(replace(planned, skipped=f"kept for {', '.join(planned.events)} runs"))
        elif narrowed := _narrow(planned, changes):
            cells.append(narrowed)
        else:
            idle.append(replace(planned, skipped="the changed paths do not select it"))
    return Matrix(cells, idle, excluded, listed)


def load_since(path: Path, event: str, base: str | None) -> Matrix:
    """Read the matrix, and keep what the changes since the commit `base` select."""
    return load(path, event, changed_paths(path.absolute().parent, base) if base else ())


def as_plan(cells: Sequence[PlannedCell]) -> str:
    """A matrix file for `blasmatrix report --matrix`: these cells, and the work asked of each."""
    include = [_plan_entry(planned) for planned in cells if planned.cell.shard[0] == 1]
    plan: dict[str, object] = {"format": 1, "include": include}
    if backends := sorted({planned.cell.backend for planned in cells}):
        plan["plugins"] = backends
    return json.dumps(plan, indent=1, ensure_ascii=False) + "\n"


def _plan_entry(planned: PlannedCell) -> dict[str, object]:
    def from_here(path: str) -> str:
        """A plan travels without its matrix, so its paths start where the cells' commands do."""
        if not path or Path(path).is_absolute():
            return printable(path)
        return printable(os.path.relpath(planned.root / path))

    cell, work = planned.cell, planned.work()
    names_a_file = "/" in planned.against or ".so" in planned.against
    entry = {
        "backend": cell.backend,
        "queue": cell.queue,
        "api": cell.api,
        "variant": cell.variant,
        "suite": cell.suite,
        "shards": cell.shard[1] if cell.shard[1] > 1 else None,
        "library": from_here(planned.library),
        "binary": from_here(planned.binary),
        "arch": planned.arch,
        "cpu": planned.cpu,
        "tier": work.get("tier"),
        "routines": planned.routines,
        "without": planned.without,
        "args": planned.args,
        "env": {"GTEST_FILTER": work["filter"]} if "filter" in work else None,
        "shapes": planned.shapes,
        "against": from_here(planned.against) if names_a_file else planned.against,
    }
    if planned.skipped and EVENTS[0] not in planned.events:
        entry["events"] = planned.events  # Reading the plan finds the same reason again.
    else:
        entry["skipped"] = planned.skipped
    return {key: value for key, value in entry.items() if value} | {"required": planned.required}


def _triggered(
    changes: Sequence[Mapping[str, Any]], changed: Sequence[str]
) -> list[Mapping[str, Any]]:
    """The first entry that each path matches. A path that none matches selects everything."""
    found = {}
    for path in changed:
        for index, change in enumerate(changes):
            if any(fnmatchcase(path, pattern) for pattern in as_tuple(change["paths"])):
                found[index] = change
                break
        else:
            return [{}]
    return [found[index] for index in sorted(found)] or [{}]


def _narrow(planned: PlannedCell, changes: Sequence[Mapping[str, Any]]) -> PlannedCell | None:
    """The cell with just the routines that the changes select, or None if they leave it out."""
    backend = planned.cell.backend
    mine = [each for each in changes if backend in as_tuple(each.get("backends", backend))]
    if not mine:
        return None
    # A cell's own `routines` or `shapes` may be all that it can run, so a change leaves them.
    if planned.routines or planned.shapes or not all(each.get("routines") for each in mine):
        return planned
    routines = dict.fromkeys(name for each in mine for name in as_tuple(each["routines"]))
    return replace(planned, routines=tuple(routines))
