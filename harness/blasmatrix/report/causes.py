"""Grouping failures, so that one bug seen in many tests and cells is one entry."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from blasmatrix.report.scope import Coverage, footprint, shared_arguments
from blasmatrix.results.cases import FAILING
from blasmatrix.results.model import Finding
from blasmatrix.results.names import Subject, gtest_name, split_routine
from blasmatrix.results.readers.gtest import UNFINISHED
from blasmatrix.results.sheet import Sheet
from blasmatrix.results.text import listed, one_line

# A symptom as vague as "wrong value" is one cause across families only when this many have it.
WIDESPREAD = 8
_LOCATION = re.compile(r"(?:\S+[:(]\d+\)?:?|unknown file:?)(?: Failure| error:)?")
_NUMBER = re.compile(r"0x[0-9a-f]+|[-+]?\b(?:\d[\d.]*(?:e[-+]?\d+)?|nan\b|inf\b)", re.IGNORECASE)
_REPRO = re.compile(r"\bblasmatrix (?:repro|run|bench) .*")
_VAGUE = re.compile(rf"$|Failed$|Timeout$|Exception: \w+$|{re.escape(UNFINISHED)}")


@dataclass(slots=True, eq=False)
class Failure:
    """A failing test, or one of its findings."""

    sheet: Sheet
    index: int
    name: str
    subject: Subject
    finding: Finding | None
    new: bool

    @property
    def message(self) -> str:
        return self.finding.message if self.finding else self.sheet.messages.get(self.index, "")

    @property
    def command(self) -> str:
        if self.finding and self.finding.command:
            return self.finding.command
        cell, runner = self.sheet.run.cell, self.sheet.runner
        if not self.sheet.foreign and cell.suite != "gtest":
            match = _REPRO.search(self.sheet.messages.get(self.index, ""))
            return match[0] if match else ""
        name = self.name[:1000]
        if runner == "ctest":
            pattern = re.sub(r"[][^$.*+?()|\\]", r"\\\g<0>", name)
            return f"ctest --output-on-failure -R {shlex.quote(f'^{pattern}')}"
        if runner == "gtest" or cell.suite == "gtest":
            binary = shlex.quote(f"./test_main_blas_{cell.api}") if cell.api else "BINARY"
            return f"{binary} --gtest_filter={shlex.quote(gtest_name(name))}"
        return ""


@dataclass(eq=False)
class Cause:
    symptom: str
    # New ones first.
    failures: list[Failure]
    where: str
    arguments: str

    @cached_property
    def routines(self) -> list[str]:
        return sorted({failure.subject.routine for failure in self.failures} - {""})

    @cached_property
    def cells(self) -> list[str]:
        return sorted({sheet.name for sheet in {failure.sheet for failure in self.failures}})

    @cached_property
    def tests(self) -> int:
        return len({(failure.sheet, failure.index) for failure in self.failures})

    @cached_property
    def new(self) -> int:
        return len({(failure.sheet, failure.index) for failure in self.failures if failure.new})

    @property
    def calls(self) -> int:
        return sum(failure.finding.count for failure in self.failures if failure.finding)

    @property
    def title(self) -> str:
        subject = listed(self.routines, 4) or one_line(self.failures[0].name, 120)
        return f"{subject}: {self.symptom}" if self.symptom else subject


def find_causes(sheets: list[Sheet], still_failing: Collection[tuple[Sheet, int]]) -> list[Cause]:
    """By symptom and routine family; then families that fail alike in the same places merge."""
    alike: defaultdict[tuple[str, str], list[Failure]] = defaultdict(list)
    for failure in _failures(sheets, still_failing):
        symptom = _NUMBER.sub("#", _symptom(failure))
        family = split_routine(failure.subject.routine)[0]
        # Without a routine or a message, only the test's suite is left to go by.
        suite = failure.name.rpartition(".")[0] if _VAGUE.match(symptom) else ""
        alike[symptom, family or suite].append(failure)
    coverage = Coverage(sheets)
    placed: defaultdict[tuple[bool, str, object], list[list[Failure]]] = defaultdict(list)
    for (symptom, _), failures in alike.items():
        for group in _by_backends(failures):
            vague = bool(_VAGUE.match(symptom) or group[0].finding)
            placed[vague, symptom, footprint({failure.sheet for failure in group})].append(group)
    causes = []
    for (vague, _, _), groups in placed.items():
        merged = [[failure for group in groups for failure in group]]
        for failures in groups if vague and len(groups) < WIDESPREAD else merged:
            failures.sort(key=lambda failure: not failure.new)
            where = coverage.describe((f.sheet, f.subject) for f in failures)
            arguments = shared_arguments([f.finding for f in failures if f.finding])
            causes.append(Cause(_symptom(failures[0]), failures, where, arguments))
    return sorted(causes, key=lambda cause: (not cause.new, -cause.tests, cause.title))


def _failures(sheets: list[Sheet], old: Collection[tuple[Sheet, int]]) -> Iterator[Failure]:
    for sheet in sheets:
        indexes = sorted(sheet.where(FAILING))
        names = sheet.names() if indexes else []
        for index in indexes:
            new = (sheet, index) not in old
            for finding in sheet.findings.get(index) or (None,):
                yield Failure(sheet, index, names[index], sheet.subjects[index], finding, new)


def _symptom(failure: Failure) -> str:
    """Ours is stated. Another tool's is its first line that is more than a source location."""
    if failure.finding:
        return one_line(failure.finding.symptom, 160)
    lines = (line.strip()[:300] for line in failure.message.split("\n", 8)[:8])
    return one_line(
        next((line for line in lines if line and not _LOCATION.fullmatch(line)), ""), 160
    )


def _by_backends(failures: list[Failure]) -> list[list[Failure]]:
    """Backends that fail in none of the same routines have different bugs."""
    by_backend: defaultdict[str, list[Failure]] = defaultdict(list)
    for failure in failures:
        by_backend[failure.sheet.run.cell.backend].append(failure)
    groups: list[tuple[set[str], list[Failure]]] = []
    for own in by_backend.values():
        routines = {failure.subject.routine for failure in own}
        if match := next((group for group in groups if group[0] & routines), None):
            match[0].update(routines)
            match[1].extend(own)
        else:
            groups.append((routines, own))
    return [members for _, members in groups]
