"""One finding for each bug: the tests' findings, merged by their diagnoses, the worst first."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from blasmatrix.results.conditions import Range, allowed_and_barred, parse_range
from blasmatrix.results.model import Diagnosis, Finding
from blasmatrix.results.names import split_routine
from blasmatrix.results.text import listed
from blasmatrix.rules import Symptom

Item = TypeVar("Item")
# The symptoms that one wrong sum can show, depending on the data.
WRONG_VALUES = (Symptom.WRONG, Symptom.NOT_FINITE, Symptom.NAN_LOST, Symptom.IMPRECISE)
# The worst first. Any other symptom comes after these.
_SEVERITY = (
    *(Symptom.WRONG, Symptom.STRAY_WRITE, Symptom.CRASH, Symptom.HANG, Symptom.EXIT),
    *(Symptom.NOT_FINITE, Symptom.INPUT_CHANGED, Symptom.UNORDERED, Symptom.SANITIZER),
    *(Symptom.REFUSED, Symptom.MODE_CHANGED, Symptom.NAN_LOST, Symptom.IMPRECISE),
)
# So many families with one symptom and one trigger share some code, and so one bug.
WIDESPREAD_FAMILIES = 8
_SHOWN_CLAUSES = 4


def kind_of(symptom: str) -> str:
    """The symptom, or the one that stands for all wrong values."""
    return str(Symptom.WRONG if symptom in WRONG_VALUES else symptom)


def severity(symptom: str) -> int:
    return _SEVERITY.index(Symptom(symptom)) if symptom in _SEVERITY else len(_SEVERITY)


@dataclass(eq=False)
class MergedFinding:
    """The findings of one bug, in all the tests that it fails."""

    findings: list[Finding]

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        """Each once. The one that most fresh calls have confirmed comes first."""
        found = {repr(f.diagnosis): f.diagnosis for f in self.findings if f.diagnosis}
        return sorted(found.values(), key=lambda each: (-each.agreed, each.routines))

    @cached_property
    def example(self) -> Finding:
        """One that repeats, is described by the trigger, is bad and is short."""

        def order(each: Finding) -> tuple[object, ...]:
            leads = not self.diagnoses or each.diagnosis == self.diagnoses[0]
            shown = not each.reproducer, severity(each.symptom), len(each.call_id), each.call_id
            return not each.repeats, not leads, *shown

        return min(self.findings, key=order)

    @cached_property
    def routines(self) -> list[str]:
        found = {name for diagnosis in self.diagnoses for name in diagnosis.routines}
        return sorted(found | {finding.routine for finding in self.findings})

    @cached_property
    def symptoms(self) -> list[str]:
        return sorted(
            {finding.symptom for finding in self.findings}, key=lambda s: (severity(s), s)
        )

    @property
    def calls(self) -> int:
        return sum(finding.count for finding in self.findings)

    @property
    def title(self) -> str:
        return f"{listed(self.routines, 4)}: {listed(self.symptoms, 3)}"

    @property
    def place(self) -> str:
        """The functions in which it crashes, or the kernels of its example."""
        places = sorted({diagnosis.place for diagnosis in self.diagnoses} - {""})
        functions = sorted({name for each in self.diagnoses for name in each.functions})
        if len(places) == 1:
            return places[0]
        return listed(functions or self.example.kernels, 3)

    @property
    def trigger(self) -> str:
        """In words, with the routines for which it was found if those are not all."""
        if not self.diagnoses or not (text := trigger_text(lead := self.diagnoses[0])):
            return ""
        is_general = lead.routines == self.routines or all(
            each.trigger == lead.trigger for each in self.diagnoses
        )
        return text if is_general else f"in {listed(lead.routines, 4)}, {text}"

    @property
    def order(self) -> tuple[object, ...]:
        """The worst first: one that repeats, in the plainest setting, with the worst symptom."""
        example = self.example
        special = example.arguments.keys() & {"place", "invalid", "data", "skew"}
        return (
            not example.repeats,
            bool(special),
            severity(self.symptoms[0]),
            -self.calls,
            self.title,
        )


def merge(findings: Iterable[Finding]) -> list[MergedFinding]:
    """One finding for each bug, the worst first.

    Findings merge when they have one diagnosis or one failing call, and across routines when they
    have one place. Without a diagnosis, one symptom in one family is taken for one bug.
    """
    groups: defaultdict[object, list[Finding]] = defaultdict(list)
    findings = list(findings)
    # Trials are not diagnosed. One can meet a bug that shows only sometimes, or a spoilt heap.
    erratic: dict[object, Diagnosis] = {}
    for finding in findings:
        if finding.diagnosis and finding.diagnosis.overruns:
            erratic[finding.routine] = finding.diagnosis
        elif finding.diagnosis and finding.diagnosis.sometimes:
            erratic[finding.routine, kind_of(finding.symptom)] = finding.diagnosis
    for finding in findings:
        # To an ordering trial, a value that is wrong now and then looks like a call out of order.
        symptom = Symptom.WRONG if finding.symptom == Symptom.UNORDERED else finding.symptom
        met = erratic.get((finding.routine, kind_of(symptom)))
        diagnosis = finding.diagnosis or met or erratic.get(finding.routine)
        family = split_routine(finding.routine)[0]
        key = diagnosis.id if diagnosis else (family, kind_of(finding.symptom))
        groups[key].append(finding)
    merged = [MergedFinding(group) for group in groups.values()]
    owners: defaultdict[object, list[int]] = defaultdict(list)
    for number, each in enumerate(merged):
        for link in _links(each):
            owners[link].append(number)
    pairs = (pair for link, own in owners.items() for pair in _linked(link, own, merged))
    parts = _components(len(merged), pairs)
    whole = [
        MergedFinding([f for number in part for f in merged[number].findings]) for part in parts
    ]
    return sorted(whole, key=lambda each: each.order)


def _links(merged: MergedFinding) -> set[tuple[object, ...]]:
    """What it may have in common with another finding of the same bug."""
    links: set[tuple[object, ...]] = set()
    for finding in merged.findings:
        kind, diagnosis = kind_of(finding.symptom), finding.diagnosis
        if diagnosis:
            links.add(("call", kind, finding.call_id))
            links.update(("place", name) for name in diagnosis.functions)
        if finding.kernels:
            links.add(("place", kind, *finding.kernels))
        if not (diagnosis and diagnosis.functions):
            links.add(("spread", kind, finding.rule, str(diagnosis and diagnosis.trigger)))
    return links


def _linked(
    link: object, numbers: list[int], merged: list[MergedFinding]
) -> Iterable[tuple[int, int]]:
    """The pairs that a link joins."""
    assert isinstance(link, tuple)
    if link[0] == "place":
        # Within one routine, the experiments have already told bugs apart.
        routines = [set(merged[number].routines) for number in numbers]
        if all(each & routines[0] for each in routines):
            return []
    if link[0] == "spread":
        families = {split_routine(name)[0] for n in numbers for name in merged[n].routines}
        if len(families) < WIDESPREAD_FAMILIES:
            return []
    return [(numbers[0], number) for number in numbers[1:]]


def connected(items: Sequence[Item], are_linked: Callable[[Item, Item], bool]) -> list[list[Item]]:
    """The items in groups, such that two that are linked are in the same one."""
    pairs = ((i, j) for j in range(len(items)) for i in range(j) if are_linked(items[i], items[j]))
    return [[items[number] for number in part] for part in _components(len(items), pairs)]


def _components(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    part_of = [[number] for number in range(count)]
    for one, other in pairs:
        larger, smaller = sorted((part_of[one], part_of[other]), key=len, reverse=True)
        if larger is not smaller:
            larger += smaller
            for number in smaller:
                part_of[number] = larger
    return [sorted(part) for part in {id(part): part for part in part_of}.values()]


def trigger_text(diagnosis: Diagnosis) -> str:
    """A trigger as a person reads it, and how far fresh calls have borne it out."""
    clauses = [" and ".join(map(_condition_text, when.items())) for when in diagnosis.trigger]
    if clauses[_SHOWN_CLAUSES:]:
        clauses[_SHOWN_CLAUSES:] = [f"{len(clauses) - _SHOWN_CLAUSES} more"]
    text = "; or ".join(clauses)
    if diagnosis.sometimes:
        return " and ".join(filter(None, (text, "other calls, or chance")))
    if not diagnosis.tried:
        return f"{text} (not confirmed)" if text else ""
    return (
        f"{text or 'any call'} (right for {diagnosis.agreed:,} of {diagnosis.tried:,} fresh calls)"
    )


def _condition_text(condition: tuple[str, Sequence[str]]) -> str:
    term, values = condition
    allowed, barred = allowed_and_barred(values)
    first, _, second = term.partition(" - ")
    if second and "%" not in term:
        relation = {"0": "=", "1..": ">", "0..": "≥", "..-1": "<", "..0": "≤", "not 0": "≠"}
        if len(values) == 1 and values[0] in relation:
            return f"{first} {relation[values[0]]} {second}"
    parts = [f"{term} ≠ {value or 'none'}" for value in barred]
    if len(allowed) == 1 and (span := parse_range(allowed[0])):
        parts.insert(0, _range_text(term, span))
    elif len(allowed) == 1:
        parts.insert(0, f"{term} = {allowed[0] or 'none'}")
    elif allowed:
        parts.insert(0, f"{term} in {{{', '.join(value or 'none' for value in allowed)}}}")
    return " and ".join(parts)


def _range_text(term: str, span: Range) -> str:
    """Each end is written beside its even neighbour: `n > 10,000`, not `n ≥ 10,001`."""
    low, high = span.low, span.high
    if math.isinf(low):
        return f"{term} < {high + 1:,}" if high % 2 else f"{term} ≤ {high:,}"
    if math.isinf(high):
        return f"{term} > {low - 1:,}" if low % 2 or low == 2 else f"{term} ≥ {low:,}"
    return f"{low:,} ≤ {term} ≤ {high:,}"
