"""Turns a fault into a finding for the report."""

from collections.abc import Sequence

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls
from blasmatrix.engine.checker import Checker, kernel_names
from blasmatrix.engine.faults import Fault
from blasmatrix.oracle.citation import broken_rule
from blasmatrix.oracle.expectations import Deviation
from blasmatrix.repro.experiments import Counterexample, Experiments
from blasmatrix.repro.shrink import shrink
from blasmatrix.results.model import Finding
from blasmatrix.results.text import listed
from blasmatrix.rules import Rule
from blasmatrix.settings import Settings

_SHRINKING_EFFORT, _TRACING_EFFORT = 30_000_000, 1_000_000_000
# Larger reproducers are left to `blasmatrix repro`, which keeps reports small.
_EMBEDDED_ELEMENTS = 4000
_LISTED_VALUES = 12


def confirmed(
    fault: Fault, checker: Checker, known: Sequence[Deviation] = (), thorough: bool = True
) -> Finding | None:
    """The finding, if a fresh process shows the fault too. It may be that of an earlier call.

    Only a `thorough` one is shrunk, gets a reproducer, and is traced to earlier calls.
    """
    seen = Counterexample(fault.smallest, fault.symptom, fault.detail)
    example = Experiments(checker, 0, known).confirm(seen)
    is_own = example is not None
    if not example and thorough and seen.call.setup.callers == 1:
        example = Experiments(checker, _TRACING_EFFORT, known).trace(seen, fault.earlier)
    if not example:
        return None
    certain = True
    if thorough:
        example, certain = shrink(example, Experiments(checker, _SHRINKING_EFFORT, known))
    failing = [*fault.calls, example.call] if is_own else [example.calls[0]]
    finding = _finding(example, failing, fault.count if is_own else 1, checker.target.settings)
    finding.repeats = certain and example.rounds == example.call.setup.callers == 1
    finding.kernels = list(kernel_names(checker.launches(example.calls[0])[0]))
    if thorough and sum(call.footprint()[0] for call in example.calls) <= _EMBEDDED_ELEMENTS:
        from blasmatrix.repro.source import reproducer

        finding.reproducer = reproducer(example, checker)
    return finding


def as_seen(fault: Fault, settings: Settings) -> Finding:
    """The finding of a fault that has not been tried again."""
    example = Counterexample(fault.smallest, fault.symptom, fault.detail)
    return _finding(example, fault.calls, fault.count, settings)


def _finding(
    example: Counterexample, failing: Sequence[Calls], count: int, settings: Settings
) -> Finding:
    guilty, message = example.calls[0], example.detail.message
    rule = broken_rule(example.call, example.symptom)
    if example.earlier:
        victim = example.call.routine.name
        rule, message = Rule.INDEPENDENT, f"it spoils a later call of {victim}: {message}"
    if example.rounds > 1:
        message += " (only when the call is repeated)"
    return Finding(
        example.id,
        guilty.routine.name,
        str(example.symptom),
        message,
        ids.arguments(guilty),
        count,
        settings.command("repro", example.id),
        picture=example.detail.picture,
        spread=spread(failing),
        rule=str(rule),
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


def describe(finding: Finding) -> str:
    """A finding as the terminal and the log show it."""
    others = f" ({finding.count} calls)" if finding.count > 1 else ""
    doubt = "" if finding.repeats else "\n  It did not fail every time, so that may pass."
    kernels = f"  kernels: {listed(finding.kernels, 4)}\n" if finding.kernels else ""
    return (
        f"{finding.routine}: {finding.symptom}{others}: {finding.message}\n"
        f"  rule: {finding.rule}\n{kernels}"
        f"  call: {finding.call_id}\n"
        f"  repeat: {finding.command}{doubt}"
    )
