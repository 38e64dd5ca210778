"""Drafts an expectations file with one entry for each finding, from its trigger."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from blasmatrix.cases import ids
from blasmatrix.engine.faults import HEAP_SIGNAL
from blasmatrix.oracle.expectations import WITH_A_FUNCTION
from blasmatrix.results.findings import WRONG_VALUES, MergedFinding, merge, severity
from blasmatrix.results.model import Diagnosis, Finding, Run, When
from blasmatrix.results.names import split_routine
from blasmatrix.results.text import one_line
from blasmatrix.rules import Symptom

_HEADING = """\
# Drafted by `blasmatrix expect`: one entry for each finding, limited to its trigger.
# Write the real reasons. Where a trigger was not confirmed, fit `when` to the fault's cause.
"""
# A trial's few calls say nothing of the arguments that these depend on.
_OF_THE_ROUTINE = (Symptom.LEAK, Symptom.UNORDERED, Symptom.BLOCKS)


def draft(runs: Iterable[Run]) -> str:
    failures = (finding for run in runs for test in run.failures for finding in test.findings)
    # No entry can excuse a slower benchmark.
    findings = merge(finding for finding in failures if finding.symptom in list(Symptom))
    return _HEADING + yaml.safe_dump(
        {"deviations": [entry for finding in findings for entry in _entries(finding)]},
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=100,
    )


def _entries(merged: MergedFinding) -> Iterator[dict[str, Any]]:
    """One entry or, where its crashes go by their function, another for its other symptoms."""
    symptoms = {symptom for finding in merged.findings for symptom in _symptoms(finding)}
    functions = sorted({name for each in merged.diagnoses for name in each.functions})
    if functions and len({split_routine(name)[0] for name in merged.routines}) > 1:
        yield _entry(merged, symptoms & WITH_A_FUNCTION, functions)
        symptoms -= WITH_A_FUNCTION
    if others := [finding for finding in merged.findings if _symptoms(finding) & symptoms]:
        yield _entry(MergedFinding(others), symptoms, [])


def _symptoms(finding: Finding) -> set[str]:
    symptoms = {finding.symptom, *(finding.diagnosis.symptoms if finding.diagnosis else ())}
    if Symptom.WRONG in symptoms:  # Other data turns a wrong value into any of these.
        symptoms |= set(map(str, WRONG_VALUES))
    return symptoms


def _entry(merged: MergedFinding, symptoms: set[str], functions: list[str]) -> dict[str, Any]:
    diagnoses, example = merged.diagnoses, merged.example
    found = f" Trigger: {merged.trigger}" if merged.trigger else ""
    entry: dict[str, Any] = {
        "reason": one_line(f"Not yet explained: {example.message}.{found}", 600),
        "routines": _values(merged.routines),
        "symptom": sorted(symptoms, key=lambda symptom: (severity(symptom), symptom)),
    }
    whens = _whens(merged)
    if functions:
        # Each routine comes to that code under conditions of its own, and others may come too.
        entry["function"] = _patterns(functions)
        whens = [{}]
        if all("place" in finding.arguments for finding in merged.findings):
            entry["routines"], whens = "*", [{"place": ["not packed"]}]
    elif all(each.kernels for each in merged.findings) and not any(d.tried for d in diagnoses):
        # A device's crashes get no trigger. Their kernels and their pages are what is known.
        entry["launches"] = _patterns(sorted({k for each in merged.findings for k in each.kernels}))
        places = sorted({each.arguments.get("place", "packed") for each in merged.findings})
        whens = [{} if "packed" in places else {"place": places}]
    if symptoms == {Symptom.CRASH} and any(each.overruns for each in diagnoses):
        entry["about"] = [HEAP_SIGNAL, "SIGSEGV"]
    if {} not in whens:
        spelled = [{term: _values(values) for term, values in when.items()} for when in whens]
        entry["when"] = spelled if len(spelled) > 1 else spelled[0]
    if any(each.sometimes for each in diagnoses):
        entry["sometimes"] = True
    return entry | {"example": example.call_id.partition(ids.THEN)[0]}


def _whens(merged: MergedFinding) -> list[When]:
    """The alternatives of the entry, each for the routines in which it was found."""
    found: dict[str, tuple[When, set[str]]] = {}
    has_overruns = any(each.overruns for each in merged.diagnoses)
    for finding in merged.findings:
        diagnosis = finding.diagnosis
        if diagnosis or not has_overruns:
            routines = diagnosis.routines if diagnosis else [finding.routine]
            for when in _alternatives(finding, diagnosis):
                found.setdefault(repr(when), (when, set()))[1].update(routines)
    return [
        when if routines == set(merged.routines) else {"routine": sorted(routines), **when}
        for when, routines in found.values()
    ]


def _alternatives(finding: Finding, diagnosis: Diagnosis | None) -> list[When]:
    if diagnosis and (diagnosis.tried or diagnosis.sometimes or any(diagnosis.trigger)):
        return diagnosis.trigger
    if finding.symptom in _OF_THE_ROUTINE:
        return [{}]
    return [{name: values for name, values in finding.spread.items() if values != [""]}]


def _patterns(names: list[str]) -> list[str]:
    """Shell patterns that match just these names."""
    return [re.sub(r"[\[*?]", r"[\g<0>]", name) for name in names]


def _values(words: list[str]) -> object:
    values = [int(word) if re.fullmatch(r"-?\d{1,18}", word) else word for word in words]
    return values[0] if len(values) == 1 else values
