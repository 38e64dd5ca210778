"""Turns a fault into a finding for the report."""

from collections.abc import Callable, Sequence

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls
from blasmatrix.engine.checker import Checker, kernel_names
from blasmatrix.engine.faults import Fault
from blasmatrix.oracle.citation import broken_rule
from blasmatrix.oracle.expectations import Deviation
from blasmatrix.repro.experiments import Counterexample, Experiments
from blasmatrix.repro.shrink import shrink
from blasmatrix.repro.sighting import Sighting
from blasmatrix.results.findings import trigger_text
from blasmatrix.results.model import Finding
from blasmatrix.results.text import listed
from blasmatrix.rules import Rule
from blasmatrix.settings import Settings

_SHRINKING_EFFORT, _TRACING_EFFORT = 30_000_000, 1_000_000_000
# Each step of tracing needs a new process, which takes a device seconds. This pays for 25.
_TRACING_EFFORT_ON_A_DEVICE = 100_000_000
# Larger reproducers are left to `blasmatrix repro`, which keeps reports small.
_EMBEDDED_ELEMENTS = 4000
_LISTED_VALUES = 12


def sighted(
    fault: Fault, checker: Checker, known: Sequence[Deviation], traces: bool, shrinks: bool
) -> tuple[Finding, Sighting] | None:
    """The finding and the calls behind it, if a fresh process shows the fault too.

    Where it `traces` a sound call's failure to an earlier call, the finding is that call's. Only
    what it `shrinks` has a C file.
    """
    seen = Counterexample(fault.smallest, fault.symptom, fault.detail)
    example = Experiments(checker, 0, known).confirm(seen)
    is_own = example is not None
    if not example and traces and seen.call.setup.callers == 1:
        on_host = checker.backend.device == "host"
        effort = _TRACING_EFFORT if on_host else _TRACING_EFFORT_ON_A_DEVICE
        example = Experiments(checker, effort, known).trace(seen, fault.earlier)
    if not example:
        return None
    shrinks = shrinks or bool(example.earlier)
    finding, example = finding_of(example, checker, known, thorough=shrinks)
    if is_own:
        finding.count, finding.spread = fault.count, spread([*fault.calls, example.call])
    failing = list(zip(fault.calls, fault.signs, strict=True)) if is_own else []
    return finding, Sighting(example, finding.repeats and not example.earlier, failing, shrinks)


def finding_of(
    example: Counterexample,
    checker: Checker,
    known: Sequence[Deviation],
    allowed: Callable[[Calls], bool] = bool,
    thorough: bool = True,
) -> tuple[Finding, Counterexample]:
    """The finding of a confirmed example, and that example shrunk through `allowed` calls."""
    certain = True
    if thorough:
        example, certain = shrink(example, Experiments(checker, _SHRINKING_EFFORT, known), allowed)
    finding = plain_finding(example, [example.calls[0]], 1, checker.target.settings)
    finding.repeats = certain and example.rounds == example.call.setup.callers == 1
    finding.kernels = list(kernel_names(checker.launches(example.calls[0])[0]))
    if thorough and sum(call.footprint()[0] for call in example.calls) <= _EMBEDDED_ELEMENTS:
        from blasmatrix.repro.source import reproducer

        finding.reproducer = reproducer(example, checker)
    return finding, example


def as_seen(fault: Fault, settings: Settings) -> Finding:
    """The finding of a fault that has not been tried again."""
    example = Counterexample(fault.smallest, fault.symptom, fault.detail)
    return plain_finding(example, fault.calls, fault.count, settings)


def plain_finding(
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
    facts = {
        "rule": finding.rule,
        "kernels": listed(finding.kernels, 4),
        "call": finding.call_id,
        "repeat": finding.command,
    }
    if diagnosis := finding.diagnosis:
        facts |= {"trigger": trigger_text(diagnosis), "place": diagnosis.place}
    lines = [f"{finding.routine}: {finding.symptom}{others}: {finding.message}"]
    lines += [f"  {name}: {text}" for name, text in facts.items() if text]
    if not finding.repeats:
        lines.append("  It did not fail every time, so that may pass.")
    return "\n".join(lines)
