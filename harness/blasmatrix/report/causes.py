"""Grouping failures, so that one bug seen in many tests and cells is one entry."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from blasmatrix.report.compare import NEW, STATUSES, STILL
from blasmatrix.report.failure_extent import Coverage, footprint, shared_arguments
from blasmatrix.report.failures import Failure, failures_of, symptom_of
from blasmatrix.report.pairing import TestRef
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.findings import WIDESPREAD_FAMILIES, MergedFinding, merge
from blasmatrix.results.names import split_routine
from blasmatrix.results.readers.gtest import UNFINISHED
from blasmatrix.results.text import listed, one_line

_NUMBER = re.compile(r"0x[0-9a-f]+|[-+]?\b(?:\d[\d.]*(?:e[-+]?\d+)?|nan\b|inf\b)", re.IGNORECASE)
_VAGUE = re.compile(rf"$|Failed$|Timeout$|Exception: \w+$|{re.escape(UNFINISHED)}")


@dataclass(eq=False)
class Cause:
    """The failures of one bug: those of a `finding`, or else those that only seem alike."""

    symptom: str
    # The best example first.
    failures: list[Failure]
    where: str
    arguments: str
    finding: MergedFinding | None = None

    @property
    def trigger(self) -> str:
        return self.finding.trigger if self.finding else ""

    @property
    def place(self) -> str:
        return self.finding.place if self.finding else ""

    @cached_property
    def routines(self) -> list[str]:
        return sorted({failure.subject.routine for failure in self.failures} - {""})

    @cached_property
    def rules(self) -> list[str]:
        return sorted({failure.rule for failure in self.failures} - {""})

    @cached_property
    def cells(self) -> list[str]:
        return sorted({result.name for result in {failure.result for failure in self.failures}})

    @cached_property
    def tests(self) -> int:
        return len({failure.test for failure in self.failures})

    @cached_property
    def statuses(self) -> dict[str, int]:
        """Its tests, by how they compare with the baseline."""
        found = Counter({failure.test: failure.status for failure in self.failures}.values())
        return {status: found[status] for status in STATUSES if found[status]}

    @property
    def new(self) -> int:
        return self.statuses.get(NEW, 0)

    @property
    def unchanged(self) -> bool:
        return self.statuses.keys() == {STILL}

    @property
    def calls(self) -> int:
        return sum(failure.finding.count for failure in self.failures if failure.finding)

    @property
    def title(self) -> str:
        subject = listed(self.routines, 4) or one_line(self.failures[0].name, 120)
        return f"{subject}: {self.symptom}" if self.symptom else subject


def find_causes(results: list[CellResults], status_of: Callable[[TestRef], str]) -> list[Cause]:
    """Those that differ from the baseline first. Findings come before the rest, the worst first."""
    failures, coverage = list(failures_of(results, status_of)), Coverage(results)
    # A run's failures merge here as they did at its end. Other results have no diagnosis.
    diagnosed = {f.result for f in failures if f.finding and f.finding.diagnosis}
    own = {id(f.finding): f for f in failures if f.finding and f.result in diagnosed}
    causes = []
    for merged in merge(failure.finding for failure in own.values() if failure.finding):
        members = [own[id(finding)] for finding in merged.findings]
        members.sort(key=lambda each: (*_example_order(each), each.finding is not merged.example))
        where = coverage.describe((failure.result, failure.subject) for failure in members)
        causes.append(Cause(listed(merged.symptoms, 3), members, where, "", merged))
    guessed = _guessed_causes([f for f in failures if id(f.finding) not in own], coverage)
    causes += sorted(guessed, key=lambda cause: (-cause.tests, cause.title))
    return sorted(causes, key=lambda cause: cause.unchanged)


def _guessed_causes(all_failures: list[Failure], coverage: Coverage) -> list[Cause]:
    """Group the failures by symptom and family, then merge families that fail in the same cells."""
    alike: defaultdict[tuple[str, str], list[Failure]] = defaultdict(list)
    for failure in all_failures:
        symptom = _NUMBER.sub("#", symptom_of(failure))
        family = split_routine(failure.subject.routine)[0]
        # Without a routine or a message, only the test's suite is left to go by.
        suite = failure.name.rpartition(".")[0] if _VAGUE.match(symptom) else ""
        alike[symptom, family or suite].append(failure)
    placed: defaultdict[tuple[bool, str, object], list[list[Failure]]] = defaultdict(list)
    for (symptom, _), failures in alike.items():
        for group in _by_backends(failures):
            vague = bool(_VAGUE.match(symptom) or group[0].finding)
            placed[vague, symptom, footprint({failure.result for failure in group})].append(group)
    families = {split_routine(routine)[0] for routine in coverage.ran}
    # A symptom as vague as "wrong value" is one cause across families only when many have it.
    widespread = max(WIDESPREAD_FAMILIES, len(families) // 3)
    grouped = []
    for (vague, _, _), groups in placed.items():
        apart = vague and len(groups) < widespread
        grouped += groups if apart else [[failure for group in groups for failure in group]]
    return [_cause(groups, coverage) for groups in _same_tests(grouped)]


def _cause(groups: list[list[Failure]], coverage: Coverage) -> Cause:
    failures = sorted((f for group in groups for f in group), key=_example_order)
    return Cause(
        listed(list(dict.fromkeys(symptom_of(group[0]) for group in groups)), 3),
        failures,
        coverage.describe((failure.result, failure.subject) for failure in failures),
        shared_arguments([failure.finding for failure in failures if failure.finding]),
    )


def _example_order(failure: Failure) -> tuple[bool, bool, bool]:
    """The best example fails when repeated, differs from the baseline, and has a C file."""
    return not failure.repeats, failure.status == STILL, not failure.reproducer


def _same_tests(groups: list[list[Failure]]) -> list[list[list[Failure]]]:
    """Join each group to a larger one that shares half of its tests: a bug has several symptoms."""
    merged: list[list[list[Failure]]] = []
    sizes: list[int] = []
    owner: dict[tuple[CellResults, int], int] = {}
    for group in sorted(groups, key=len, reverse=True):
        tests = {failure.test for failure in group}
        overlaps = Counter(owner[test] for test in tests if test in owner)
        hosts = [host for host, shared in overlaps.items() if 2 * shared >= sizes[host]]
        if hosts:
            merged[min(hosts)].append(group)
        else:
            owner |= {test: len(merged) for test in tests if test not in owner}
            merged.append([group])
            sizes.append(len(tests))
    return merged


def _by_backends(failures: list[Failure]) -> list[list[Failure]]:
    """Split the failures between backends that fail in none of the same routines."""
    by_backend: defaultdict[str, list[Failure]] = defaultdict(list)
    for failure in failures:
        by_backend[failure.result.cell.backend].append(failure)
    groups: list[tuple[set[str], list[Failure]]] = []
    for own in by_backend.values():
        routines = {failure.subject.routine for failure in own}
        linked = [group for group in groups if group[0] & routines]
        groups = [group for group in groups if not group[0] & routines]
        host = linked.pop(0) if linked else (set(), [])
        for more_routines, members in (*linked, (routines, own)):
            host[0].update(more_routines)
            host[1].extend(members)
        groups.append(host)
    return [members for _, members in groups]
