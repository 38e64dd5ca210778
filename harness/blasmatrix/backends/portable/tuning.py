"""The tuning table: how to launch each routine, by target and by the bytes that a call reads."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from blasmatrix import yamlfile
from blasmatrix.backends.portable.kernels import MOST_CONTRIBUTORS, REDUCTIONS
from blasmatrix.backends.portable.runtime import DeviceModel
from blasmatrix.errors import UsageError
from blasmatrix.results.files import write_atomically

FORMAT = 1
SHIPPED = Path(__file__).with_name("tuning.yaml")
VARIABLE = "BLASMATRIX_PORTABLE_TUNING"
TUNED = tuple(dict.fromkeys(reduction.tuned_as for reduction in REDUCTIONS.values()))
KEYS = [REDUCTIONS[name].tuning_key(contiguous) for name in TUNED for contiguous in (True, False)]
GROUP_SIZES = [1 << power for power in range(11)]
UNROLLS = [1, 2, 4, 8]
CPU_GROUP_BYTES = 16 << 10


class Shape(NamedTuple):
    """`unroll` counts the 16-byte loads that a work-item has in flight for each operand."""

    group_size: int
    groups: int
    unroll: int
    local_memory: bool

    def fits(self, target: DeviceModel) -> bool:
        teams = 1 if self.local_memory else self.group_size // target.lanes
        return (
            target.lanes <= self.group_size <= target.largest_group
            and self.groups * teams <= MOST_CONTRIBUTORS
        )


Rows = dict[int, Shape]
"""A row serves calls of up to that many bytes; the last also serves all larger ones."""
Table = dict[str, dict[str, Rows]]

_ROW = {
    "bytes": {"type": "integer", "minimum": 1},
    "group_size": {"type": "integer", "enum": GROUP_SIZES},
    "groups": {"type": "integer", "minimum": 1, "maximum": MOST_CONTRIBUTORS},
    "unroll": {"type": "integer", "enum": UNROLLS},
    "local_memory": {"type": "boolean"},
}
_CLOSED = {"type": "object", "additionalProperties": False}
_ROWS = {"type": "array", "items": {**_CLOSED, "properties": _ROW, "required": list(_ROW)}}
_SCHEMA = {
    **_CLOSED,
    "required": ["format", "targets"],
    "properties": {
        "format": {
            "type": "integer",
            "maximum": FORMAT,
            "errorMessage": f"is newer than {FORMAT}, which this version reads: upgrade blasmatrix",
        },
        "targets": {
            "type": "object",
            "additionalProperties": {**_CLOSED, "properties": dict.fromkeys(KEYS, _ROWS)},
        },
    },
}


def read(path: Path) -> Table:
    def shape(row: Mapping[str, int]) -> Shape:
        size, groups, unroll, local_memory = (int(row[name]) for name in Shape._fields)
        return Shape(size, groups, unroll, bool(local_memory))

    return {
        target: {name: {row["bytes"]: shape(row) for row in rows} for name, rows in tuned.items()}
        for target, tuned in yamlfile.load(path, _SCHEMA).data["targets"].items()
    }


def write(path: Path, table: Table) -> None:
    targets = {
        target: {
            name: [{"bytes": size, **rows[size]._asdict()} for size in sorted(rows)]
            for name, rows in tuned.items()
        }
        for target, tuned in table.items()
    }
    text = yaml.safe_dump(
        {"format": FORMAT, "targets": targets}, default_flow_style=None, sort_keys=False, width=100
    )
    write_atomically(path, "# Written by `blasmatrix tune`.\n" + text)


def files() -> list[Path]:
    """The shipped table, then the user's own if there is one."""
    return [SHIPPED, *map(Path, filter(None, [os.environ.get(VARIABLE)]))]


def in_use(target: DeviceModel) -> dict[str, Rows]:
    """The shipped rows of a target, with those of the user's own table laid over them."""
    own = [item for path in files()[1:] for item in _rows(path, target).items()]
    return _shipped(target) | dict(own)


@cache
def _shipped(target: DeviceModel) -> dict[str, Rows]:
    return _rows(SHIPPED, target)


def _rows(path: Path, target: DeviceModel) -> dict[str, Rows]:
    tuned = read(path).get(target.name, {})
    for name, rows in tuned.items():
        for size, shape in rows.items():
            if not shape.fits(target):
                raise UsageError(
                    f"{path}: {target.name} cannot launch the row of {name} for {size} bytes: it "
                    f"takes groups of {target.lanes} to {target.largest_group} work-items, and at "
                    f"most {MOST_CONTRIBUTORS * target.lanes} in all without local memory"
                )
    return {name: dict(sorted(rows.items())) for name, rows in tuned.items()}


def choose(rows: Rows | None, target: DeviceModel, size: int) -> Shape:
    """The shape for a call that reads `size` bytes. Without rows, one that suits any device."""
    if rows:
        return rows[next((limit for limit in rows if size <= limit), None) or max(rows)]
    if target.is_cpu:
        return Shape(1, min(1 + size // CPU_GROUP_BYTES, MOST_CONTRIBUTORS // 4), 4, False)
    return Shape(min(256, target.largest_group), min(4 * target.units, MOST_CONTRIBUTORS), 2, True)
