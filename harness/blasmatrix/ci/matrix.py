"""matrix.yaml: the one list of cells, read by nox, the workflows and the report."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from blasmatrix import yamlfile
from blasmatrix.ci.expand import as_tuple, entries, expand
from blasmatrix.ci.planned import PlannedCell
from blasmatrix.errors import UsageError
from blasmatrix.results.model import Cell

DEFAULT_FILE = Path("matrix.yaml")
SCHEMA_FILE = Path(__file__).with_name("matrix.schema.json")


@dataclass(frozen=True)
class Matrix:
    """`cells` run for this event and these changes; `idle` are the file's other cells."""

    cells: list[PlannedCell]
    idle: list[PlannedCell]
    excluded: dict[Cell, str]

    def find(self, name: str) -> PlannedCell:
        """The cell of that name, idle or not."""
        by_name = {planned.cell.name: planned for planned in self.cells + self.idle}
        if name in by_name:
            return by_name[name]
        for cell, reason in self.excluded.items():
            if cell.name == name:
                raise UsageError(f"{name} is excluded from the matrix: {reason}")
        raise UsageError(yamlfile.unknown("cell", name, by_name))


def load(
    path: Path = DEFAULT_FILE, event: str = "pull_request", changed: Sequence[str] = ()
) -> Matrix:
    """Read the matrix. With `changed` paths, keep what its `changes` section selects for them."""
    document = yamlfile.load(path, json.loads(SCHEMA_FILE.read_bytes()))
    everything, excluded = expand(document, event)
    changes = _triggered([entry for _, entry in entries(document, "changes")], changed)
    cells, idle = [], []
    for planned in everything:
        if event in planned.events and (narrowed := _narrow(planned, changes)):
            cells.append(narrowed)
        else:
            idle.append(planned)
    return Matrix(cells, idle, excluded)


def as_plan(cells: Sequence[PlannedCell]) -> str:
    """A matrix file that names just these cells, for `blasmatrix report --matrix`."""
    include = []
    for planned in cells:
        cell = planned.cell
        if cell.shard[0] == 1:
            entry = {"backend": cell.backend, "queue": cell.queue, "api": cell.api}
            optional = {"variant": cell.variant, "suite": cell.suite}
            optional |= {"library": planned.library, "binary": planned.binary}
            entry |= {key: value for key, value in optional.items() if value}
            include.append({**entry, "shards": cell.shard[1], "required": planned.required})
    names = sorted({planned.cell.backend for planned in cells})
    plan = {"format": 1, "include": include} | ({"plugins": names} if names else {})
    return json.dumps(plan, indent=1, ensure_ascii=False) + "\n"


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
    backend = planned.cell.backend
    mine = [each for each in changes if backend in as_tuple(each.get("backends", backend))]
    if not mine:
        return None
    # A cell's own `routines` may be all that it can run, so a change never replaces them.
    if planned.routines or not all(each.get("routines") for each in mine):
        return planned
    routines = dict.fromkeys(name for each in mine for name in as_tuple(each["routines"]))
    return replace(planned, routines=tuple(routines))
