"""From the text of matrix.yaml to cells: multiply the axes, drop exclusions, layer the options."""

import itertools
import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from blasmatrix.ci.layers import AXES, Layers, Point, Selectors
from blasmatrix.ci.planned import SUITES_OF, PlannedCell
from blasmatrix.errors import unknown
from blasmatrix.results.model import Cell
from blasmatrix.settings import APIS, BACKENDS
from blasmatrix.yamlfile import Document, as_tuple

MAX_CELLS = 10_000
_LISTS = ("runner", "events", "routines", "cpu_flags", "device", "extras", "shapes")
_PLACEHOLDER = re.compile(rf"(?<!\$)\{{({'|'.join(AXES)})\}}")

# The keys and indexes that lead to an entry of the file.
Place = tuple[str | int, ...]


class Expansion(NamedTuple):
    """Every cell of a file, the reason for each excluded one, and the options that do nothing."""

    cells: list[PlannedCell]
    excluded: dict[Cell, str]
    warnings: list[str]


def entries(document: Document, section: str) -> list[tuple[Place, dict[str, Any]]]:
    return [((section, i), entry) for i, entry in enumerate(document.data.get(section) or ())]


def expand(document: Document, event: str) -> Expansion:
    """The file's cells, with their options for `event`."""
    _check_names(document)
    points, excluded = _choose_points(document)
    # `defaults` is a rule that matches everything.
    rules = [(("defaults",), document.data.get("defaults", {})), *entries(document, "rules")]
    selectors = Selectors([rule.get("match", {}) for _, rule in rules])
    layers = [_options(document, place, rule, event) for place, rule in rules]
    options, variables = Layers(layers), Layers([layer.get("env", {}) for layer in layers])
    own = {place: _options(document, place, entry, event) for place, entry in _sources(document)}
    matched_in: defaultdict[str, int] = defaultdict(int)
    suites_at: defaultdict[Place, set[str]] = defaultdict(set)
    cells: list[PlannedCell] = []
    for cell, (place, point) in points.items():
        matched = selectors.matching(point)
        matched_in[cell.suite] |= matched
        suites_at[place].add(cell.suite)
        chosen = options.merged(matched) | own[place]
        chosen["env"] = variables.merged(matched) | own[place].get("env", {})
        cells += _shards(document, place, point, chosen)
        _check_count(document, len(cells), place)
    if len({each.cell.name for each in cells}) < len(cells):
        raise document.error("two cells have one name; rename a variant or toolchain", "include")
    for index, (place, _) in enumerate(rules):
        suites_at[place] = {suite for suite, bits in matched_in.items() if bits & (1 << index)}
    warnings = [
        warning
        for place, entry in rules + entries(document, "include")
        for warning in _unused_options(document, place, entry, suites_at[place])
    ]
    return Expansion(cells, excluded, warnings)


def _choose_points(document: Document) -> tuple[dict[Cell, tuple[Place, Point]], dict[Cell, str]]:
    """Each cell with the entry that names it last, and the reason for each excluded one."""
    # The first exclusion that matches gives the reason.
    exclusions = [entry for _, entry in reversed(entries(document, "exclude"))]
    selectors, reasons = Selectors(exclusions), Layers(exclusions)
    points: dict[Cell, tuple[Place, Point]] = {}
    excluded: dict[Cell, str] = {}
    count = 0
    for place, source in _sources(document):
        for point in _points(document, place, source):
            cell, count = _cell(point), count + 1
            _check_count(document, count, place)
            if matched := selectors.matching(point):
                excluded[cell] = reasons.merged(matched)["reason"]
            elif cell in points and points[cell][0] not in (("axes",), place):
                first = document.line(*points[cell][0])
                problem = f"{cell.name} is already included on line {first}"
                raise document.error(f"{problem}; to have both, give each a 'variant'", *place)
            else:
                points[cell] = place, point
    return points, excluded


def _check_count(document: Document, cells: int, place: Place) -> None:
    if cells > MAX_CELLS:
        raise document.error(f"more than the limit of {MAX_CELLS:,} cells", *place)


def _unused_options(
    document: Document, place: Place, entry: Mapping[str, Any], suites: set[str]
) -> Iterator[str]:
    """A warning for each option of an entry that none of the entry's cells can use."""
    for option in entry:
        if suites and suites.isdisjoint(SUITES_OF.get(option, suites)):
            users = " and ".join(suite or "conformance" for suite in SUITES_OF[option])
            message = f"'{option}' does nothing here: it is for {users} cells"
            yield str(document.error(message, *place, option))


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
    _check_count(document, math.prod(map(len, values)), place)
    for combination in itertools.product(*values):
        point = dict(zip(AXES, combination, strict=True))
        usual = document.data.get("default_queue", {}).get(point["backend"], "in_order")
        yield point | {"queue": point["queue"] or usual}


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
    document: Document, place: Place, point: Point, chosen: dict[str, Any]
) -> list[PlannedCell]:
    suite = _cell(point).suite
    usable = {key: value for key, value in chosen.items() if suite in SUITES_OF.get(key, [suite])}
    options = _fill(usable, point)
    count = options.pop("shards", 1)
    name = _cell(point).name
    if point["suite"] == "gtest" and not options.get("binary"):
        raise document.error(f"{name} needs a 'binary'", *place)
    if point["suite"] != "gtest" and point["backend"] == "custom" and not options.get("library"):
        raise document.error(f"{name} needs a 'library'", *place)
    root = document.path.absolute().parent
    shards = (_cell(point, (i + 1, count)) for i in range(count))
    return [PlannedCell(shard, root, point["toolchain"], **options) for shard in shards]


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
