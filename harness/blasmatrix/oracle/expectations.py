"""Known deviations: faults of a library that are reported, with their reason, and do not fail."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from blasmatrix import yamlfile
from blasmatrix.cases import ids
from blasmatrix.cases.calls import KERNELS, Calls, Column
from blasmatrix.errors import UsageError, unknown
from blasmatrix.oracle import requirements
from blasmatrix.results.model import Expectation
from blasmatrix.routines import select
from blasmatrix.rules import Symptom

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
        "launches": _WORDS,
        "when": {"type": "object", "additionalProperties": _WORDS},
        "versions": {"type": "string"},
        "seen": {"type": "string"},
        "where": {"type": "object", "additionalProperties": _WORDS},
        "sometimes": {"type": "boolean"},
        "example": {"type": "string"},
    },
}
SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "minProperties": 1,
    "properties": {
        "deviations": {"type": "array", "items": _ENTRY},
        "required": requirements.SCHEMA,
    },
}
_REMAINDER = re.compile(r"(\w+) *% *([1-9]\d{0,8})")
_RANGE = re.compile(r"(-?\d+)?\.\.(-?\d+)?")


@dataclass(frozen=True, eq=False)
class Deviation:
    """One entry of an expectations file. `origin` is its file and line.

    It is `unconfirmed` on a version on which nobody has seen its fault. Neither such an entry nor
    one that shows only `sometimes` is ever called stale.
    """

    origin: str
    reason: str
    routines: frozenset[str]
    symptoms: frozenset[str]
    when: Mapping[str, Sequence[Any]]
    sometimes: bool = False
    example: str = ""
    about: frozenset[str] = frozenset()
    unconfirmed: bool = False
    launches: tuple[str, ...] = ()

    def explains(self, symptom: str, about: str = "", slight: bool = False) -> bool:
        """Whether it names this symptom. `lost precision` stands for any slight error."""
        named = symptom in self.symptoms or (slight and Symptom.IMPRECISE in self.symptoms)
        return named and (not self.about or about in self.about)

    def covers(self, calls: Calls) -> Column:
        """Which calls have the arguments that this entry names, and launch one of its kernels."""
        covered = np.full(len(calls), calls.routine.name in self.routines)
        for name, wanted in self.when.items():
            if not covered.any():
                break
            if name == "invalid":
                invalid = calls.setup.invalid
                covered &= invalid in wanted or any((each,) in wanted for each in invalid)
            else:
                covered &= np.any([_matches(_column(calls, name), v) for v in wanted], axis=0)
        if self.launches and covered.any():
            kernels = calls.columns.get(KERNELS, np.full(len(calls), ""))
            covered &= np.array(list(map(self._names_one_of, kernels)))
        return covered

    def _names_one_of(self, kernels: str) -> bool:
        return any(fnmatchcase(name, each) for name in kernels.split() for each in self.launches)

    def recorded(self) -> Expectation:
        """The entry as a run's results hold it."""
        when = {
            name: list(dict.fromkeys(map(_spell, values))) for name, values in self.when.items()
        }
        if self.launches:
            when["launches"] = list(self.launches)
        routines, symptoms, about = map(sorted, (self.routines, self.symptoms, self.about))
        return Expectation(
            self.origin, self.reason, routines, symptoms, when, about, self.unconfirmed
        )


def explanations(
    deviations: Sequence[Deviation],
    calls: Calls,
    symptom: str,
    about: str = "",
    slight: bool = False,
) -> list[Deviation | None]:
    """For each call, the first entry that accounts for a symptom in it."""
    found = np.full(len(calls), None)
    for deviation in reversed(deviations):
        if deviation.explains(symptom, about, slight):
            found[deviation.covers(calls)] = deviation
    return list(found)


def covered(deviations: Sequence[Deviation], calls: Calls, symptoms: Set[str]) -> Column:
    """Which calls are known to show any of these symptoms."""
    found = np.zeros(len(calls), bool)
    for deviation in deviations:
        if deviation.symptoms & symptoms:
            found |= deviation.covers(calls)
    return found


def load(path: Path, properties: Mapping[str, str] | None) -> list[Deviation]:
    """The entries of a file that apply to a library with these properties, or all of them."""
    document = yamlfile.load(path, SCHEMA)
    found = []
    for index, entry in enumerate(document.data.get("deviations", [])):
        try:
            origin = f"{path.name}:{document.line('deviations', index)}"
            deviation = _read(entry, origin, not _has_version(properties or {}, entry.get("seen")))
            if _applies(entry, properties or {}) or properties is None:
                found.append(deviation)
        except (UsageError, InvalidSpecifier) as error:
            raise document.error(str(error), "deviations", index) from None
    return found


def inherited(entries: Sequence[Deviation], interface: str) -> list[Deviation]:
    """A library's entries as they hold for a layer that calls it through one interface.

    The layer may avoid a fault, so none of them is ever stale.
    """
    found = []
    for entry in entries:
        when = dict(entry.when)
        if interface in when.pop("interface", [interface]):
            found.append(replace(entry, when=when, sometimes=True))
    return found


def _read(entry: Mapping[str, Any], origin: str, unconfirmed: bool) -> Deviation:
    routines = select(",".join(map(str, _listed(entry["routines"]))))
    symptoms = [str(symptom) for symptom in _listed(entry["symptom"])]
    for symptom in set(symptoms) - set(Symptom):
        raise UsageError(unknown("symptom", symptom, list(Symptom)))
    when = {}
    for key, values in entry.get("when", {}).items():
        name, modulus = _split(key)
        owners = [r for r in routines if name in (*ids.names(r), *r.derived, "lines")]
        if not owners:
            raise UsageError(unknown("argument", name, ids.names(routines[0])))
        if modulus and not isinstance(ids.parse_value(owners[0], name, "0"), int):
            raise UsageError(f"{name} is no whole number, so it has no remainder")
        when[f"{name} % {modulus}" if modulus else name] = [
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
        unconfirmed,
        tuple(map(str, _listed(entry.get("launches", [])))),
    )


def _applies(entry: Mapping[str, Any], properties: Mapping[str, str]) -> bool:
    return _has_version(properties, entry.get("versions")) and all(
        any(
            fnmatchcase(properties.get(name, "").lower(), str(p).lower()) for p in _listed(patterns)
        )
        for name, patterns in entry.get("where", {}).items()
    )


def _has_version(properties: Mapping[str, str], specifier: str | None) -> bool:
    if specifier is None:
        return True
    wanted = SpecifierSet(specifier)
    version = re.search(r"\d+(\.\d+)*", properties.get("library_version", ""))
    return version is not None and Version(version.group()) in wanted


def _split(key: str) -> tuple[str, int]:
    """A key of `when` as a name and a modulus, which is 0 if it has none."""
    remainder = _REMAINDER.fullmatch(str(key))
    return (remainder[1], int(remainder[2])) if remainder else (key, 0)


def _column(calls: Calls, key: str) -> Column:
    name, modulus = _split(key)
    return ids.column(calls, name) % modulus if modulus else ids.column(calls, name)


def _spell(value: Any) -> str:
    if isinstance(value, slice):
        return "..".join("" if end is None else str(end) for end in (value.start, value.stop))
    return ids.spell(value)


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
