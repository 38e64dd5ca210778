"""Turns a fault into a finding for the report."""

import shlex
from collections.abc import Sequence

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls
from blasmatrix.execute.checker import Checker
from blasmatrix.execute.tally import Fault
from blasmatrix.oracle.expectations import Deviation
from blasmatrix.oracle.symptoms import Symptom
from blasmatrix.repro.shrink import Failure, Shrinker
from blasmatrix.results.model import Finding
from blasmatrix.settings import Settings

_EFFORT = 30_000_000
# Larger reproducers are left to `blasmatrix repro`, which keeps reports small.
_EMBEDDED_ELEMENTS = 4000
_LISTED_VALUES = 12


def explain(
    fault: Fault,
    checker: Checker,
    settings: Settings,
    thorough: bool,
    known: Sequence[Deviation] = (),
) -> Finding:
    """`thorough` makes more calls, to confirm the fault alone and shrink it."""
    failure, note, source = Failure(fault.first, fault.symptom, fault.detail), "", ""
    if thorough:
        shrinker = Shrinker(checker, _EFFORT, known)
        certain = fault.symptom is Symptom.HANG
        if confirmed := failure if certain else shrinker.confirm(fault.first, fault.symptom):
            failure = shrinker.shrink(confirmed)
            note = " (only when the call is repeated)" * (failure.rounds > 1)
            if failure.call.footprint()[0] <= _EMBEDDED_ELEMENTS:
                from blasmatrix.repro.source import reproducer

                source = reproducer(failure, checker)
        else:
            note = " (seen among other calls, and not again alone)"
    call_id = ids.format_id(failure.call)
    return Finding(
        call_id,
        failure.call.routine.name,
        str(fault.symptom),
        failure.detail.message + note,
        ids.arguments(failure.call),
        fault.count,
        command(settings, "repro", call_id),
        source,
        failure.detail.picture,
        spread([*fault.calls, failure.call]),
    )


def spread(groups: Sequence[Calls]) -> dict[str, list[str]]:
    """For each argument, the values that these calls have, or the range of its many sizes."""
    found = {}
    for name in ids.names(groups[0].routine):
        values = np.unique(np.concatenate([ids.column(calls, name) for calls in groups]))
        unused = name == "scale" and not values.any()
        if unused or name.endswith("_offset") or name in ("salt", "at", "tie"):
            continue
        if len(values) <= _LISTED_VALUES:
            found[name] = [ids.spell(value) for value in values]
        elif values.dtype.kind == "i":
            found[name] = [f"{values[0]}..{values[-1]}"]
    return found


def unrepeatable(calls: Calls, symptom: Symptom, message: str, settings: Settings) -> Finding:
    """A fault in one of these calls that only its own test shows, and `repro` would not."""
    name = calls.routine.name
    finding = Finding(ids.format_id(calls), name, str(symptom), message, ids.arguments(calls))
    finding.command = command(settings, "run", "--routines", name)
    finding.spread = spread([calls])
    return finding


def command(settings: Settings, *action: str) -> str:
    """The shell command that does something again as this cell did it."""
    words = ["blasmatrix", *action]
    for name in ("backend", "library", "queue", "api"):
        if (value := getattr(settings, name)) != getattr(Settings, name):
            words += [f"--{name}", str(value)]
    variables = [f"{name}={value}" for name, value in settings.env.items()]
    return shlex.join(["env", *variables, *words] if variables else words)
