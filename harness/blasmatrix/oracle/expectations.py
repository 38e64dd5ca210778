"""Known deviations: faults of a library that are reported, with their reason, and do not fail."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from blasmatrix import yamlfile
from blasmatrix.cases import ids, terms
from blasmatrix.cases.calls import KERNELS, Calls, Column
from blasmatrix.errors import UsageError, unknown
from blasmatrix.oracle import requirements
from blasmatrix.oracle.evidence import Frame
from blasmatrix.results.conditions import Range, allowed_and_barred, negated, parse_range
from blasmatrix.results.model import Expectation
from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Symptom
from blasmatrix.yamlfile import as_tuple

_WORD = {"type": ["string", "number"]}
_WORDS = {"type": ["string", "number", "array"], "items": _WORD, "minItems": 1}
_WHEN = {"type": "object", "additionalProperties": _WORDS}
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
        "function": _WORDS,
        "when": {**_WHEN, "type": ["object", "array"], "items": _WHEN, "minItems": 1},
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
# The symptoms whose place is known. An entry's `function` limits no other.
WITH_A_FUNCTION = {str(Symptom.CRASH), str(Symptom.SANITIZER)}


class Values(NamedTuple):
    """A term must have one of the `allowed` values or ranges, if any, and none of the `barred`."""

    allowed: list[Any]
    barred: list[Any]

    def spelt(self) -> list[str]:
        texts = [*map(_spell, self.allowed), *map(negated, map(_spell, self.barred))]
        return list(dict.fromkeys(texts))


@dataclass(frozen=True, eq=False)
class Deviation:
    """One entry of an expectations file, with one of its `when`s. `origin` is its file and line.

    It is `unconfirmed` on a version on which nobody has seen its fault, and `sometimes` if that
    need not show in this run. Neither kind is ever called stale.
    """

    origin: str
    reason: str
    routines: frozenset[str]
    symptoms: frozenset[str]
    when: Mapping[str, Values]
    sometimes: bool = False
    example: str = ""
    about: frozenset[str] = frozenset()
    unconfirmed: bool = False
    launches: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()

    def explains(self, symptom: str, about: str, slight: bool, frame: Frame | None) -> bool:
        """Whether it names this symptom. `lost precision` stands for any slight error."""
        named = symptom in self.symptoms or (slight and Symptom.IMPRECISE in self.symptoms)
        if self.functions and symptom in WITH_A_FUNCTION:
            named &= any(frame and fnmatchcase(frame.function, each) for each in self.functions)
        return named and (not self.about or about in self.about)

    def fits(self, calls: Calls) -> Column:
        """Which calls have the routine and the arguments that this entry names."""
        if calls.routine.name not in self.routines:
            return np.zeros(len(calls), bool)
        if self._condition not in calls.met:  # Cells that run together ask the same.
            calls.met[self._condition] = meets(calls, self.when)
        return calls.met[self._condition].copy()

    def covers(self, calls: Calls) -> Column:
        """Which calls fit this entry, and launch one of its kernels."""
        covered = self.fits(calls)
        if self.launches and covered.any():
            kernels = calls.columns.get(KERNELS, np.full(len(calls), ""))
            covered &= np.array(list(map(self._names_one_of, kernels)))
        return covered

    @cached_property
    def _condition(self) -> str:
        return repr(self.when)

    def _names_one_of(self, kernels: str) -> bool:
        return any(fnmatchcase(name, each) for name in kernels.split() for each in self.launches)

    def recorded(self) -> Expectation:
        """The entry as a run's results hold it."""
        when = {term: values.spelt() for term, values in self.when.items()}
        if self.launches:
            when["launches"] = list(self.launches)
        if self.functions:
            when["function"] = list(self.functions)
        routines, symptoms, about = map(sorted, (self.routines, self.symptoms, self.about))
        return Expectation(
            self.origin, self.reason, routines, symptoms, when, about, self.unconfirmed
        )


def meets(calls: Calls, when: Mapping[str, Values]) -> Column:
    """Which calls have, for each term, one of the values that it allows and none that it bars."""
    met = np.full(len(calls), True)
    for term, (allowed, barred) in when.items():
        if not met.any():
            break
        if allowed:
            met &= _has_any(calls, term, allowed)
        if barred:
            met &= ~_has_any(calls, term, barred)
    return met


def parse_when(when: Mapping[str, Any], routines: Sequence[Routine]) -> dict[str, Values]:
    """A `when` as a file or a trigger spells it, in the form that `meets` takes."""
    return {term: _values(term, texts, routines) for term, texts in when.items()}


def explanations(
    deviations: Sequence[Deviation],
    calls: Calls,
    symptom: str,
    about: str = "",
    slight: bool = False,
    frame: Frame | None = None,
) -> list[Deviation | None]:
    """For each call, the first entry that accounts for a symptom in it."""
    found = np.full(len(calls), None)
    for deviation in reversed(deviations):
        if deviation.explains(symptom, about, slight, frame):
            found[deviation.covers(calls)] = deviation
    return list(found)


def covered(deviations: Sequence[Deviation], calls: Calls, symptoms: Set[str]) -> Column:
    """Which calls are known to show any of these symptoms."""
    found = np.zeros(len(calls), bool)
    for deviation in deviations:
        if deviation.symptoms & symptoms:
            found |= deviation.covers(calls)
    return found


def naming_their_calls(deviations: Sequence[Deviation]) -> list[Deviation]:
    """The entries less those that go by a `function` alone.

    Those cover every call of their routines, though few fail, so they are no reason to avoid any.
    """
    return [each for each in deviations if each.when or not each.functions]


def load(path: Path, properties: Mapping[str, str] | None) -> list[Deviation]:
    """The entries of a file that apply to a library with these properties, or all of them."""
    document = yamlfile.load(path, SCHEMA)
    found = []
    for index, entry in enumerate(document.data.get("deviations", [])):
        read = _read(document, index, properties or {})
        with document.reading("deviations", index, "versions"):
            if _applies(entry, properties or {}) or properties is None:
                found += read
    return found


def inherited(entries: Sequence[Deviation], interface: str) -> list[Deviation]:
    """A library's entries as they hold for a layer that calls it through one interface.

    The layer may avoid a fault, so none of them is ever stale.
    """
    found = []
    for entry in entries:
        when = dict(entry.when)
        allowed, barred = when.pop("interface", Values([], []))
        if interface in (allowed or [interface]) and interface not in barred:
            found.append(replace(entry, when=when, sometimes=True))
    return found


def _read(
    document: yamlfile.Document, index: int, properties: Mapping[str, str]
) -> list[Deviation]:
    """One entry of a file, once for each of its `when`s."""
    entry = document.data["deviations"][index]
    reading = partial(document.reading, "deviations", index)
    with reading("routines"):
        routines = select(",".join(map(str, as_tuple(entry["routines"]))))
    symptoms = [str(symptom) for symptom in as_tuple(entry["symptom"])]
    with reading("symptom"):
        for symptom in set(symptoms) - set(Symptom):
            raise UsageError(unknown("symptom", symptom, list(Symptom)))
    with reading("seen"):
        unconfirmed = not _has_version(properties, entry.get("seen"))
    deviation = Deviation(
        f"{document.path.name}:{document.line('deviations', index)}",
        entry["reason"],
        frozenset(routine.name for routine in routines),
        frozenset(symptoms),
        {},
        entry.get("sometimes", False),
        entry.get("example", ""),
        frozenset(map(str, as_tuple(entry.get("about", [])))),
        unconfirmed,
        tuple(map(str, as_tuple(entry.get("launches", [])))),
        tuple(map(str, as_tuple(entry.get("function", [])))),
    )
    found, whens = [], entry.get("when", {})
    for number, when in enumerate(as_tuple(whens)):
        place = ("when", number) if isinstance(whens, list) else ("when",)
        conditions: dict[str, Values] = {}
        for term, texts in when.items():
            with reading(*place, term):
                conditions |= parse_when({term: texts}, routines)
        found.append(replace(deviation, when=conditions))
    return found


def _applies(entry: Mapping[str, Any], properties: Mapping[str, str]) -> bool:
    return _has_version(properties, entry.get("versions")) and all(
        any(
            fnmatchcase(properties.get(name, "").lower(), str(p).lower())
            for p in as_tuple(patterns)
        )
        for name, patterns in entry.get("where", {}).items()
    )


def _has_version(properties: Mapping[str, str], specifier: str | None) -> bool:
    if specifier is None:
        return True
    try:
        wanted = SpecifierSet(specifier)
    except InvalidSpecifier as error:
        raise UsageError(str(error)) from None
    version = re.search(r"\d+(\.\d+)*", properties.get("library_version", ""))
    return version is not None and Version(version.group()) in wanted


def _values(term: str, texts: Any, routines: Sequence[Routine]) -> Values:
    # Each precision rounds a scalar in its own way.
    owners = {each.element: each for each in routines if terms.applies_to(term, each)}.values()
    if not owners:
        raise UsageError(unknown("argument", term, ids.names(routines[0])))

    def parsed(words: list[str]) -> list[Any]:
        if term == terms.ROUTINE:
            return [routine.name for word in words for routine in select(word)]
        return [_parse(routine, term, word) for word in words for routine in owners]

    allowed, barred = allowed_and_barred(map(str, as_tuple(texts)))
    return Values(parsed(allowed), parsed(barred))


def _parse(routine: Routine, term: str, text: str) -> Any:
    if terms.names(term) != [term]:
        _check_operands(routine, term)
    if re.match("[<>=!≤≥≠]", text):
        raise UsageError(
            f"{term} cannot be {text!r}: write a value, a range such as 1.. or ..64, or 'not 0'"
        )
    if span := parse_range(text):
        if span.low > span.high:
            raise UsageError(f"the range {text} is empty")
        return span
    if terms.names(term) == [term]:
        return ids.parse_value(routine, term, text)
    try:
        return float(text) if terms.takes_fractions(term) else int(text)
    except ValueError:
        raise UsageError(f"{term} cannot be {text!r}") from None


def _check_operands(routine: Routine, term: str) -> None:
    for name in terms.names(term):
        value = name if name == terms.ROUTINE else ids.parse_value(routine, name, "0")
        if not isinstance(value, int | float | complex):
            raise UsageError(f"{name} is no number, so {term} means nothing")
        if "%" in term and not isinstance(value, int):
            raise UsageError(f"{name} is no whole number, so it has no remainder")


def _has_any(calls: Calls, term: str, values: Sequence[Any]) -> Column:
    if term == "invalid":
        invalid = calls.setup.invalid
        return np.full(len(calls), invalid in values or any((each,) in values for each in invalid))
    column = terms.values(calls, term)
    return np.asarray(reduce(np.logical_or, (_matches(column, value) for value in values)))


def _spell(value: Any) -> str:
    return str(value) if isinstance(value, Range) else ids.spell(value)


def _matches(column: Column, wanted: Any) -> Column:
    if isinstance(wanted, Range) and column.dtype.kind != "U":
        return np.asarray((wanted.low <= column.real) & (column.real <= wanted.high))
    return np.asarray(column == wanted)
