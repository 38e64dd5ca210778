"""Known deviations: faults of a library that are reported, with their reason, and do not fail."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from blasmatrix import yamlfile
from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.errors import UsageError
from blasmatrix.oracle.symptoms import Symptom
from blasmatrix.routines import select

_WORD = {"type": ["string", "number"]}
_WORDS = {"type": ["string", "number", "array"], "items": _WORD, "minItems": 1}
_ENTRY = {
    "type": "object",
    "additionalProperties": False,
    "required": ["reason", "routines", "symptom"],
    "properties": {
        "reason": {"type": "string", "minLength": 1},
        "routines": _WORDS,
        "symptom": _WORDS,
        "about": _WORDS,
        "when": {"type": "object", "additionalProperties": _WORDS},
        "versions": {"type": "string"},
        "where": {"type": "object", "additionalProperties": _WORDS},
        "sometimes": {"type": "boolean"},
        "example": {"type": "string"},
    },
}
SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "required": ["deviations"],
    "properties": {"deviations": {"type": "array", "items": _ENTRY}},
}
_RANGE = re.compile(r"(-?\d+)?\.\.(-?\d+)?")


@dataclass(frozen=True, eq=False)
class Deviation:
    """One entry. `origin` is its file and line. `sometimes` keeps it from being called stale."""

    origin: str
    reason: str
    routines: frozenset[str]
    symptoms: frozenset[str]
    when: Mapping[str, Sequence[Any]]
    sometimes: bool = False
    example: str = ""
    about: frozenset[str] = frozenset()

    def explains(self, symptom: str, about: str = "") -> bool:
        return symptom in self.symptoms and (not self.about or about in self.about)

    def covers(self, calls: Calls) -> Column:
        """Which calls have the arguments that this entry names."""
        covered = np.full(len(calls), calls.routine.name in self.routines)
        for name, wanted in self.when.items() if covered.any() else ():
            if name == "invalid":
                invalid = calls.setup.invalid
                covered &= not {invalid, *invalid.split("+")}.isdisjoint(wanted)
            else:
                covered &= np.any([_matches(ids.column(calls, name), v) for v in wanted], axis=0)
        return covered


def explaining(
    deviations: Sequence[Deviation], calls: Calls, index: int, symptom: str, about: str = ""
) -> Deviation | None:
    """The first entry that accounts for one call's symptom."""
    fitting = (deviation for deviation in deviations if deviation.explains(symptom, about))
    return next((deviation for deviation in fitting if deviation.covers(calls)[index]), None)


def load(path: Path, properties: Mapping[str, str] | None) -> list[Deviation]:
    """The entries of a file that apply to a library with these properties, or all of them."""
    document = yamlfile.load(path, SCHEMA)
    found = []
    for index, entry in enumerate(document.data["deviations"]):
        try:
            deviation = _read(entry, f"{path.name}:{document.line('deviations', index)}")
            if _applies(entry, properties or {}) or properties is None:
                found.append(deviation)
        except (UsageError, InvalidSpecifier) as error:
            raise document.error(str(error), "deviations", index) from None
    return found


def _read(entry: Mapping[str, Any], origin: str) -> Deviation:
    routines = select(",".join(map(str, _listed(entry["routines"]))))
    symptoms = [str(symptom) for symptom in _listed(entry["symptom"])]
    for symptom in set(symptoms) - set(Symptom):
        raise UsageError(yamlfile.unknown("symptom", symptom, list(Symptom)))
    when = {}
    for name, values in entry.get("when", {}).items():
        owners = [routine for routine in routines if name in ids.names(routine)]
        if not owners:
            raise UsageError(yamlfile.unknown("argument", name, ids.names(routines[0])))
        when[name] = [
            _span(text) if _RANGE.fullmatch(text) else ids.parse_value(routine, name, text)
            for text in map(str, _listed(values))
            # Each precision rounds a scalar in its own way.
            for routine in {routine.element: routine for routine in owners}.values()
        ]
    return Deviation(
        origin,
        entry["reason"],
        frozenset(routine.name for routine in routines),
        frozenset(symptoms),
        when,
        entry.get("sometimes", False),
        entry.get("example", ""),
        frozenset(map(str, _listed(entry.get("about", [])))),
    )


def _applies(entry: Mapping[str, Any], properties: Mapping[str, str]) -> bool:
    if "versions" in entry:
        wanted = SpecifierSet(entry["versions"])
        version = re.search(r"\d+(\.\d+)*", properties.get("library_version", ""))
        if not version or Version(version.group()) not in wanted:
            return False
    return all(
        any(
            fnmatchcase(properties.get(name, "").lower(), str(p).lower()) for p in _listed(patterns)
        )
        for name, patterns in entry.get("where", {}).items()
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _span(text: str) -> slice:
    low, high = (int(end) if end else None for end in text.split(".."))
    if low is not None and high is not None and low > high:
        raise UsageError(f"the range {text} is empty")
    return slice(low, high)


def _matches(column: Column, wanted: Any) -> Column:
    if isinstance(wanted, slice) and column.dtype.kind != "U":
        return np.asarray(column.real == np.clip(column.real, wanted.start, wanted.stop))
    return np.asarray(column == wanted)
