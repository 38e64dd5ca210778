"""Gives the tests' findings the diagnoses of the bugs that explain them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import KERNELS, Calls, Column, Layout, Setup
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.faults import Sign
from blasmatrix.oracle.expectations import Deviation
from blasmatrix.repro.conditions import as_when, holds
from blasmatrix.repro.experiments import Counterexample, Experiments, effort_of_calls
from blasmatrix.repro.family import Family
from blasmatrix.repro.finding import finding_of
from blasmatrix.repro.laboratory import Observation, tabulate
from blasmatrix.repro.likeness import Bug, kinds_of
from blasmatrix.repro.sighting import Sighting
from blasmatrix.results.findings import kind_of, severity
from blasmatrix.results.model import Diagnosis, Finding, When
from blasmatrix.results.text import listed
from blasmatrix.routines import ROUTINES
from blasmatrix.rules import Symptom

_OF_A_BROKEN_ROUTINE = (Symptom.CRASH, Symptom.WRONG, Symptom.STRAY_WRITE, Symptom.INPUT_CHANGED)
_EXAMPLES_TRIED = 3
# The fields of a setup that a failure may have by chance, if it cannot be shrunk.
_INCIDENTAL = ("interface", "layout", "data", "focus", "place", "case")


@dataclass(eq=False)
class Case:
    """One finding of a test, with the calls behind it.

    After the diagnosis, `findings` has one for each bug that those calls show.
    """

    sighting: Sighting
    findings: list[Finding]

    @property
    def call(self) -> Calls:
        return self.sighting.example.calls[0]


def attribute(
    cases: list[Case], family: Family, checker: Checker, known: Sequence[Deviation]
) -> None:
    """Diagnose each case's finding, and add one for each other bug that its calls show."""
    diagnosed = [(bug, _diagnosis(bug, family)) for bug in family.bugs]
    for case in cases:
        diagnosis = _explaining(case, diagnosed) or _likeliest(case, diagnosed, family)
        case.findings[0].diagnosis = diagnosis or _without_experiments(case, cases, family)
    examples = _Examples(checker, known, family)
    for bug, diagnosis in diagnosed:
        own = [case for case in cases if case.findings[0].diagnosis is diagnosis]
        examples.shrink_one(bug, own)
        counts = [(case, _explained_calls(bug, case)) for case in cases if case not in own]
        others = [(case, count) for case, count in counts if count]
        if own and not others:
            continue
        findings = sorted((case.findings[0] for case in own), key=lambda each: not each.reproducer)
        if finding := findings[0] if findings else examples.find(bug):
            # A bug that only the experiments have met goes to a test that led to them.
            for case, count in others or [(cases[0], 0)]:
                case.findings[0].count = max(case.findings[0].count - count, 1)
                case.findings.append(replace(finding, count=max(count, 1), diagnosis=diagnosis))


def _diagnosis(bug: Bug, family: Family) -> Diagnosis:
    signs = {sign for each in bug for sign in each.signs}
    if family.is_broken:  # It may die anywhere, even in kernels that are sound.
        signs = set(map(Sign, [*_OF_A_BROKEN_ROUTINE, *(sign.symptom for sign in signs)]))
    routines = sorted({name for each in bug for name in each.routines})
    diagnosis = _described(routines, signs, _trigger(bug, routines))
    diagnosis.overruns = family.overruns and Symptom.CRASH in diagnosis.symptoms
    for each in bug:
        tried, agreed = each.search.agreement(each.clause)
        diagnosis.tried += tried
        diagnosis.agreed += agreed
    return diagnosis


def _trigger(bug: Bug, routines: list[str]) -> list[When]:
    """The bug's clauses, less what goes without saying."""
    whens = [as_when(each.clause) for each in bug]
    trigger: list[When] = []
    for when in whens:
        needless = ["routine"] if when.get("routine") == routines else []
        if all(when | {"layout": [str(layout)]} in whens for layout in Layout):
            needless.append("layout")
        plain = {term: values for term, values in when.items() if term not in needless}
        if plain not in trigger:
            trigger.append(plain)
    # A clause that only adds conditions to another covers nothing more.
    return [when for when in trigger if not any(each.items() < when.items() for each in trigger)]


def _described(routines: list[str], signs: set[Sign], trigger: list[When]) -> Diagnosis:
    symptoms = sorted({str(sign.symptom) for sign in signs})
    frames = [sign.frame for sign in signs if sign.frame]
    functions = sorted({frame.function for frame in frames})
    kinds = sorted(set(map(kind_of, symptoms)))
    identity = ROUTINES[routines[0]].family, kinds, sorted(map(str, trigger))
    return Diagnosis(
        hashlib.sha256(repr(identity).encode()).hexdigest()[:12],
        routines,
        symptoms,
        trigger,
        functions=functions,
        place=listed(sorted(set(map(str, frames))), 3),
    )


def _explained(bug: Bug, calls: Calls, sign: Sign) -> int:
    """How many of some calls that show one sign the bug explains."""
    if sign.symptom is Symptom.CRASH and not sign.frame:
        own = [each for each in bug if Symptom.CRASH in each.symptoms]
    else:
        own = [each for each in bug if each.search.fails(Observation(calls, frozenset([sign])))]
    table = tabulate(calls)
    return int(np.any([holds(each.clause, table) for each in own], axis=0).sum())


def _explained_calls(bug: Bug, case: Case) -> int:
    failing = case.sighting.failing if case.sighting.stands_alone else []
    return sum(_explained(bug, calls, sign) for calls, sign in failing)


def _explaining(case: Case, diagnosed: list[tuple[Bug, Diagnosis]]) -> Diagnosis | None:
    example = case.sighting.example
    found = (diagnosis for bug, diagnosis in diagnosed if _explained(bug, case.call, example.sign))
    return None if example.earlier else next(found, None)


def _likeliest(
    case: Case, diagnosed: list[tuple[Bug, Diagnosis]], family: Family
) -> Diagnosis | None:
    """What only shows among other calls is most likely the work of a bug that has been found."""
    example = case.sighting.example
    is_its_own = bool(example.earlier) or case.call.setup.callers > 1
    for _, diagnosis in diagnosed:
        is_alike = kind_of(example.symptom) in map(kind_of, diagnosis.symptoms) and not is_its_own
        if is_alike or family.is_broken or diagnosis.overruns:
            return diagnosis
    return None


def _without_experiments(case: Case, cases: list[Case], family: Family) -> Diagnosis:
    """What the tests alone say of the failures that are like this one."""

    def likeness(other: Case) -> object:
        example, is_explained = other.sighting.example, family.bugs and other.sighting.stands_alone
        return kind_of(example.symptom), example.frame and example.frame.function, is_explained

    alike = [other.sighting for other in cases if likeness(other) == likeness(case)]
    examples = [sighting.example for sighting in alike]
    signs = {example.sign for example in examples}
    signs |= {s for each in alike for _, s in each.failing if s.frame == each.example.frame}
    routines = sorted({example.calls[0].routine.name for example in examples})
    diagnosis = _described(routines, signs, [_shared_setup(examples)])
    diagnosis.sometimes = not all(sighting.stands_alone for sighting in alike)
    return diagnosis


def _shared_setup(examples: Sequence[Counterexample]) -> When:
    """The fields, such as `callers`, that none of the examples has at its default."""
    when = {}
    for field in fields(Setup):
        values = {getattr(example.calls[0].setup, field.name) for example in examples}
        if field.name in _INCIDENTAL or field.default in values:
            continue
        if isinstance(field.default, int):
            when[field.name] = [f"{field.default + 1}.."]
        else:
            when[field.name] = sorted(map(ids.spell, values))
    return when


class _Examples:
    """Makes the shrunk example, with its reproducer, of a bug that no test has made one of."""

    def __init__(self, checker: Checker, known: Sequence[Deviation], family: Family) -> None:
        self._checker, self._known, self._family = checker, known, family

    def shrink_one(self, bug: Bug, cases: list[Case]) -> None:
        cases = [case for case in cases if case.sighting.stands_alone]
        if cases and not any(case.sighting.is_shrunk for case in cases):
            case = min(cases, key=lambda case: severity(case.sighting.example.symptom))
            old, new = case.findings[0], self._shrunk(case.sighting.example, bug)
            new.count, new.spread, new.diagnosis = old.count, old.spread, old.diagnosis
            case.findings[0] = new

    def find(self, bug: Bug) -> Finding | None:
        """A cheap call that no other bug explains, if a fresh process shows that it fails."""
        candidates = []
        for explanation in bug:
            for each in explanation.failures:
                efforts = effort_of_calls(self._checker, each.calls)
                efforts = np.where(self._is_only_in(bug, each.calls), efforts, np.inf)
                call = each.calls.take([efforts.argmin()]).without(KERNELS)
                symptom = min(sign.symptom for sign in each.signs & explanation.signs)
                checks_heap = self._family.overruns and symptom is Symptom.CRASH
                candidates.append(
                    (efforts.min(), Counterexample(call, symptom, heap_checked=checks_heap))
                )
        for _, given in sorted(candidates, key=lambda each: each[0])[:_EXAMPLES_TRIED]:
            if example := Experiments(self._checker, 0, self._known).attempt(given):
                return self._shrunk(example, bug)
        return None

    def _shrunk(self, example: Counterexample, bug: Bug) -> Finding:
        def is_allowed(call: Calls) -> bool:
            return bool(self._is_only_in(bug, call).all())

        return finding_of(example, self._checker, self._known, is_allowed)[0]

    def _is_only_in(self, bug: Bug, calls: Calls) -> Column:
        """Which calls meet the bug's trigger, and that of no other bug with such a symptom."""
        table, kinds = tabulate(calls), kinds_of(*bug)
        rivals = [
            e
            for other in self._family.bugs
            if other is not bug
            for e in other
            if kinds_of(e) & kinds
        ]
        inside = np.any([holds(each.clause, table) for each in bug], axis=0)
        return np.asarray(inside & ~np.any([holds(each.clause, table) for each in rivals], axis=0))
