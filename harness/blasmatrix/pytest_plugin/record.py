"""What a test tells the recorder. It travels as JSON, since the two may be different processes."""

import json
from dataclasses import dataclass, field

import msgspec

from blasmatrix.results.model import Finding

_PROPERTY = "blasmatrix"


@dataclass
class Record:
    """All that a test found, beyond its outcome. Deviations are named by their origin.

    `findings` are its own routine's. `from_earlier` are those of other routines, whose damage it
    met, and `unconfirmed` those that no fresh process showed again. A search has `shrunk` if the
    device's memory limited its calls.
    """

    routine: str = ""
    layout: str = ""
    calls: int = 0
    findings: list[Finding] = field(default_factory=list)
    from_earlier: list[Finding] = field(default_factory=list)
    unconfirmed: list[Finding] = field(default_factory=list)
    known: list[tuple[str, Finding]] = field(default_factory=list)
    exercised: list[str] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    printed: list[str] = field(default_factory=list)
    accuracy: list[tuple[int, float]] = field(default_factory=list)
    behaviour: dict[str, str] = field(default_factory=dict)
    checked_kernels: list[str] = field(default_factory=list)
    seen_kernels: list[str] = field(default_factory=list)
    algorithms: list[tuple[int, ...]] = field(default_factory=list)
    shrunk: bool = False
    # The packed calls behind the findings that have some, by `key_of` each.
    sightings: dict[str, str] = field(default_factory=dict)

    def as_property(self) -> tuple[str, str]:
        return _PROPERTY, json.dumps(msgspec.to_builtins(self))


def key_of(finding: Finding) -> str:
    return f"{finding.symptom}: {finding.call_id}"


def from_properties(properties: list[tuple[str, object]]) -> Record | None:
    found = dict(properties).get(_PROPERTY)
    return msgspec.convert(json.loads(str(found)), Record) if found else None
