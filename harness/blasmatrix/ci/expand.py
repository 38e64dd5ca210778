"""From the text of matrix.yaml to cells: multiply the axes, drop exclusions, layer the options."""

import itertools
import math
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from blasmatrix.ci.planned import PlannedCell
from blasmatrix.results.model import Cell
from blasmatrix.settings import APIS, BACKENDS
from blasmatrix.yamlfile import Document, unknown

MAX_CELLS = 10_000
AXES = ("backend", "queue", "api", "variant", "toolchain", "suite")
_LISTS = ("runner", "events", "routines", "cpu_flags", "device", "extras", "shapes")
_PLACEHOLDER = re.compile(rf"(?<!\$)\{{({'|'.join(AXES)})\}}")

Point = Mapping[str, str]
Place = tuple[str | int, ...]


def as_tuple(value: str | list[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def entries(document: Document, section: str) -> list[tuple[Place, dict[str, Any]]]:
    return [((section, i), entry) for i, entry in enumerate(document.data.get(section) or ())]


def expand(document: Document, event: str) -> tuple[list[PlannedCell], dict[Cell, str]]:
    """Every cell with its options for `event`, and the reason for each excluded one."""
    _check_names(document)
    defaults = _options(document, ("defaults",), document.data.get("defaults", {}), event)
    rules = [
        (rule["match"], _options(document, place, rule, event))
        for place, rule in entries(document, "rules")
    ]
    exclusions = [entry for _, entry in entries(document, "exclude")]
    cells: dict[Cell, list[PlannedCell]] = {}
    included: dict[Cell, Place] = {}
    excluded: dict[Cell, str] = {}
    total = 0
    for place, source in _sources(document):
        own = _options(document, place, source, event)
        for point in _points(document, place, source):
            cell = _cell(point)
            reason = next((each["reason"] for each in exclusions if _matches(each, point)), "")
            if reason:
                excluded[cell] = reason
            elif place[0] == "include" and included.setdefault(cell, place) != place:
                first = document.line(*included[cell])
                raise document.error(f"{cell.name} is already included on line {first}", *place)
            else:
                matched = [options for match, options in rules if _matches(match, point)]
                cells[cell] = _shards(document, place, point, [defaults, *matched, own])
            total += len(cells.get(cell, [cell]))
            if total > MAX_CELLS:
                raise document.error(f"more than the limit of {MAX_CELLS:,} cells", *place)
    planned = list(itertools.chain(*cells.values()))
    if len({each.cell.name for each in planned}) < len(planned):
        raise document.error("two cells have one name; rename a variant or toolchain", "include")
    return planned, excluded


def _sources(document: Document) -> list[tuple[Place, dict[str, Any]]]:
    data = document.data
    if "axes" not in data and "include" not in data:
        raise document.error("the file needs 'axes' or 'include'")
    axes: list[tuple[Place, dict[str, Any]]] = [(("axes",), data["axes"])] if "axes" in data else []
    return axes + entries(document, "include")


def _points(document: Document, place: Place, source: Mapping[str, Any]) -> Iterator[Point]:
    apis = document.data.get("axes", {}).get("api", APIS)
    unnamed = {"queue": "", "api": apis, "variant": "", "toolchain": "", "suite": "conformance"}
    values = [as_tuple(source[axis] if axis in source else unnamed[axis]) for axis in AXES]
    if math.prod(map(len, values)) > MAX_CELLS:
        raise document.error(f"more than the limit of {MAX_CELLS:,} cells", *place)
    for combination in itertools.product(*values):
        point = dict(zip(AXES, combination, strict=True))
        usual = document.data.get("default_queue", {}).get(point["backend"], "in_order")
        yield point | {"queue": point["queue"] or usual}


def _matches(selector: Mapping[str, Any], point: Point) -> bool:
    return all(point[axis] in as_tuple(selector[axis]) for axis in AXES if axis in selector)


def _cell(point: Point, shard: tuple[int, int] = (1, 1)) -> Cell:
    variant = "_".join(filter(None, (point["variant"], point["toolchain"])))
    suite = "" if point["suite"] == "conformance" else point["suite"]
    return Cell(point["backend"], point["queue"], point["api"], variant, suite, shard)


def _options(
    document: Document, place: Place, entry: Mapping[str, Any], event: str
) -> dict[str, Any]:
    """One entry's options, in the types that `PlannedCell` holds."""
    options = {key: value for key, value in entry.items() if key not in (*AXES, "match")}
    options |= {key: as_tuple(options[key]) for key in _LISTS if key in options}
    if isinstance(options.get("tier"), dict) and (tier := options.pop("tier").get(event)):
        options["tier"] = tier
    if "env" in options:
        options["env"] = {key: document.text(*place, "env", key) for key in options["env"]}
    if isinstance(args := options.get("args"), list):
        options["args"] = tuple(document.text(*place, "args", i) for i in range(len(args)))
    elif args is not None:
        try:
            options["args"] = tuple(shlex.split(args))
        except ValueError as error:
            raise document.error(f"'args': {error}", *place, "args") from None
    return options


def _fill(value: Any, point: Point) -> Any:
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda found: point[found[1]], value)
    if isinstance(value, dict):
        return {key: _fill(item, point) for key, item in value.items()}
    return tuple(_fill(item, point) for item in value) if isinstance(value, tuple) else value


def _shards(
    document: Document, place: Place, point: Point, layers: list[dict[str, Any]]
) -> list[PlannedCell]:
    options = {key: value for layer in layers for key, value in layer.items()}
    options["env"] = {key: text for layer in layers for key, text in layer.get("env", {}).items()}
    options = _fill(options, point)
    count = options.pop("shards", 1)
    name = _cell(point).name
    if point["suite"] == "gtest" and not options.get("binary"):
        raise document.error(f"{name} needs a 'binary'", *place)
    if point["suite"] != "gtest" and point["backend"] == "custom" and not options.get("library"):
        raise document.error(f"{name} needs a 'library'", *place)
    if point["suite"] == "perf":
        count = 1  # A verdict weighs all of a cell's timings together.
    root = document.path.absolute().parent
    return [PlannedCell(_cell(point, (i + 1, count)), root, **options) for i in range(count)]


def _check_names(document: Document) -> None:
    """Refuse a misspelt name, which would otherwise match nothing without a word."""
    backends = [*BACKENDS, *as_tuple(document.data.get("plugins", []))]
    known = {"backend": dict.fromkeys(backends), "variant": {}, "toolchain": {}}

    def check(axis: str, names: str | list[str], among: Any, *place: str | int) -> None:
        for index, name in enumerate(as_tuple(names)):
            if name not in among:
                raise document.error(unknown(axis, name, among), *place, index)

    for place, source in _sources(document):
        # A GoogleTest cell's backend is only a label.
        if as_tuple(source.get("suite", "")) != ("gtest",):
            check("backend", source["backend"], backends, *place, "backend")
        for axis, names in known.items():
            names |= dict.fromkeys(as_tuple(source.get(axis, [])))
    rules = [((*place, "match"), rule["match"]) for place, rule in entries(document, "rules")]
    for place, selector in rules + entries(document, "exclude"):
        for axis, names in known.items():
            check(axis, selector.get(axis, []), names, *place, axis)
    for place, change in entries(document, "changes"):
        check("backend", change.get("backends", []), known["backend"], *place, "backends")
    for name in document.data.get("default_queue", {}):
        check("backend", name, known["backend"], "default_queue", name)
