"""The causes and failing tests that the page lists, searches and counts.

Every count is of tests, as in the summary. A test has one failure for each of its findings.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from blasmatrix.report.bug_report import bug_report
from blasmatrix.report.causes import Cause
from blasmatrix.report.failures import MAY_NOT_REPEAT, Failure
from blasmatrix.report.grid import CellState
from blasmatrix.report.pairing import TestRef
from blasmatrix.report.summary import Summary
from blasmatrix.report.vendors import column_of
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.names import split_routine
from blasmatrix.results.text import clipped, listed, one_line, plural, printable
from blasmatrix.routines import ROUTINES

# Links and filters must cut a long name alike.
NAME_LENGTH = 600
_TESTS = 6000
_TEST_CHARACTERS = 2_500_000
_UNLISTED_GROUPS = 6000
_LONGEST_REPRODUCER = 100_000
_LONGEST_BUG_REPORT = 6000
_PICTURE_SIDE = 48

_Record = dict[str, object]


class _Entry(NamedTuple):
    """A failure, with the index of its cause and its own index in that cause."""

    cause: int
    rank: int
    failure: Failure


def short_id(key: object) -> str:
    """The same in every report, so that a link outlives a re-run."""
    return hashlib.sha256(repr(key).encode()).hexdigest()[:10]


def shortened(value: object) -> object:
    return one_line(value, 200) if isinstance(value, str) else value


def failure_data(summary: Summary, allowed: Callable[[int], int]) -> _Record:
    causes = summary.causes[: allowed(1000)]
    entries: defaultdict[TestRef, list[_Entry]] = defaultdict(list)
    for number, cause in enumerate(summary.causes):
        for rank, failure in enumerate(cause.failures):
            entries[failure.test].append(_Entry(number, rank, failure))
    failing = [cell for cell in summary.cells if cell.failing][: allowed(2000)]
    cells = {cell.result: number for number, cell in enumerate(failing)}
    unlisted = {test: its for test, its in entries.items() if test[0] in cells}
    tests, characters = [], allowed(_TEST_CHARACTERS)
    for test in _in_turn(causes, allowed(_TESTS)):
        if test in unlisted:
            record = _listed_test(unlisted[test], cells[test[0]])
            if (size := len(str(record))) <= characters:
                characters -= size
                tests.append(record)
                del unlisted[test]
    groups = Counter(_Group.of(its, cells[test[0]]) for test, its in unlisted.items())
    tests += [group.record(count) for group, count in groups.most_common(allowed(_UNLISTED_GROUPS))]
    return {
        "compared": summary.baseline_commit is not None,
        "testCount": len(entries),
        "optionalCount": sum(cell.failing for cell in summary.cells if not cell.required),
        "causeCount": len(summary.causes),
        "causes": [_cause(cause) for cause in causes],
        "cells": [_cell(cell, cell.result) for cell in failing if cell.result],
        "tests": tests,
        "names": _names(summary)[: allowed(10_000)] if causes else [],
    }


def _cause(cause: Cause) -> _Record:
    """`facts` are shown and searched in the list of causes. `details` show once it is open."""
    facts = {"Trigger": cause.trigger, "Place": cause.place, "In": cause.where}
    calls = f"{plural(cause.calls, 'call')} in " if cause.calls else ""
    details = {
        "Fails": calls + plural(len(cause.cells), "cell"),
        "Every failing call has": cause.arguments,
        "Rules broken": listed(cause.rules),
    }
    return {
        "id": short_id((cause.title, cause.where, cause.cells)),
        "title": shortened(cause.title),
        "tests": cause.tests,
        "statuses": list(cause.statuses.items()),
        "facts": _pairs(facts),
        "details": _pairs(details),
        "bugReport": _bug_report(cause),
    }


def _bug_report(cause: Cause) -> str:
    """That of its best example, if a run diagnosed it and the text is short."""
    example = cause.failures[0]
    if not (cause.finding and example.finding):
        return ""
    text = bug_report(example.finding, example.result.run.properties)
    return text if len(text) <= _LONGEST_BUG_REPORT else ""


def _pairs(facts: dict[str, str]) -> list[tuple[object, object]]:
    stated = ((shortened(name), one_line(value, 600)) for name, value in facts.items() if value)
    return list(islice(stated, 40))


def _cell(cell: CellState, result: CellResults) -> _Record:
    return {
        "name": one_line(cell.name, NAME_LENGTH),
        "whole": one_line(cell.whole_name, NAME_LENGTH),
        "backend": one_line(column_of(result), NAME_LENGTH),
        "names": _cell_names(cell),
        "problem": one_line(f"{cell.state}: {cell.reason}", 400) if cell.reason else "",
    }


def _cell_names(state: CellState) -> list[str]:
    cell = state.cell
    parts = cell.backend, cell.queue, cell.api, cell.variant, cell.suite, state.whole_name
    return [one_line(part, 100).lower() for part in parts if part]


def _routine_names(routine: str) -> list[str]:
    return [one_line(name, 100).lower() for name in (routine, split_routine(routine)[0]) if name]


def _names(summary: Summary) -> list[str]:
    """The words that a search takes as names, whether or not anything of that name fails."""
    routines = {subject.routine for result in summary.results for subject, _ in result.tally}
    names = {name for routine in routines | set(ROUTINES) for name in _routine_names(routine)}
    names.update(name for cell in summary.cells for name in _cell_names(cell))
    return sorted(names, key=lambda name: (len(name), name))


def _in_turn(causes: list[Cause], count: int) -> list[TestRef]:
    """So many tests, taken in turn from each cause, and within it from each routine and cell."""
    turns: list[tuple[int, int, Failure]] = []
    for number, cause in enumerate(causes):
        seen: set[object] = set()
        firsts: list[Failure] = []
        repeats: list[Failure] = []
        for failure in cause.failures:
            key = (failure.result, failure.subject.routine)
            (repeats if key in seen else firsts).append(failure)
            seen.add(key)
        turns += [(turn, number, f) for turn, f in enumerate((firsts + repeats)[:count])]
    turns.sort(key=lambda turn: turn[:2])
    return list(dict.fromkeys(failure.test for _, _, failure in turns))[:count]


class _Group(NamedTuple):
    """Tests that no filter tells apart. Those that the page has no room for are still counted."""

    cell: int
    routine: str
    status: str
    causes: tuple[int, ...]

    @classmethod
    def of(cls, entries: list[_Entry], cell: int) -> "_Group":
        failure, causes = entries[0].failure, tuple(entry.cause for entry in entries)
        return cls(cell, failure.subject.routine, failure.status, causes)

    def record(self, count: int) -> _Record:
        return {
            "cell": self.cell,
            "routine": one_line(self.routine, NAME_LENGTH),
            "status": self.status,
            "count": count,
            "failures": [{"cause": cause} for cause in self.causes],
        }


def _listed_test(entries: list[_Entry], cell: int) -> _Record:
    first = entries[0].failure
    return _Group.of(entries, cell).record(1) | {
        "name": one_line(first.name, 400),
        "names": _routine_names(first.subject.routine),
        "failures": [_failure(entry) for entry in entries],
    }


def _failure(entry: _Entry) -> _Record:
    failure, finding = entry.failure, entry.failure.finding
    call = (finding.call_id, finding.symptom) if finding else ()
    record: _Record = {
        "id": short_id((failure.result.name, failure.name, call)),
        "cause": entry.cause,
        "rank": entry.rank,
        "message": clipped(printable(failure.message), 4000),
        "command": one_line(failure.command, 2000),
    }
    if 0 < len(failure.reproducer) <= _LONGEST_REPRODUCER:
        record["reproducer"] = failure.reproducer
    elif finding:
        record["noFile"] = _why_no_file(failure)
    if not failure.repeats:
        record["caution"] = f"It did not fail every time that it was tried. {MAY_NOT_REPEAT}"
    if finding:
        record |= {
            "call": one_line(finding.call_id, 400),
            "symptom": shortened(finding.symptom),
            "rule": shortened(finding.rule),
            "calls": finding.count,
            "arguments": _pairs(finding.arguments),
            "picture": [row[:_PICTURE_SIDE] for row in finding.picture[:_PICTURE_SIDE]],
        }
    return record


def _why_no_file(failure: Failure) -> str:
    if failure.reproducer:
        return "Its C file is too long for this page. The run's JSON file holds it."
    if not failure.result.detailed:
        return "Only a run's JSON file holds C files, and this report was not given it."
    if not failure.repeats:
        return "It has no C file, since no single call was found that always fails."
    return (
        "It has no C file: a run keeps one only for a small wrong call, among its first failures. "
        "If the command is “blasmatrix repro”, it writes one."
    )
