"""What the page's scripts need: failures to search, and points to chart."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict
from itertools import islice

from blasmatrix.report.causes import Cause
from blasmatrix.report.failures import MAY_NOT_REPEAT, Failure
from blasmatrix.report.summary import Summary
from blasmatrix.report.vendors import column_of
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.text import clipped, one_line, printable

_FAILURES = 6000
_FAILURE_CHARACTERS = 2_500_000
_LONGEST_REPRODUCER = 100_000
_PICTURE_SIDE = 48


def page_data(summary: Summary, allowed: Callable[[int], int]) -> dict[str, object]:
    causes = summary.causes[: allowed(1000)]
    return {
        "compared": summary.baseline_commit is not None,
        "causes": [_cause(cause) for cause in causes],
        "failures": _sample(causes, allowed(_FAILURES), allowed(_FAILURE_CHARACTERS)),
        "failureCount": sum(len(cause.failures) for cause in summary.causes),
        "accuracy": _accuracy(summary.results, allowed(40_000)),
        "speeds": [
            {"cell": speed.cell, "history": speed.history[-allowed(100) :]}
            | {name: _short(value) for name, value in asdict(speed.timing).items()}
            for speed in summary.speeds[: allowed(1000)]
        ],
    }


def _short(value: object) -> object:
    return one_line(value, 200) if isinstance(value, str) else value


def _cause(cause: Cause) -> dict[str, object]:
    fields = ("title", "where", "arguments", "tests", "new", "calls")
    return {name: _short(getattr(cause, name)) for name in fields} | {"cells": len(cause.cells)}


def _sample(causes: list[Cause], count: int, characters: int) -> list[dict[str, object]]:
    """The failures that fit the page, taken in turn from each cause, routine and cell."""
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
    records = []
    for _, number, failure in sorted(turns, key=lambda turn: turn[:2])[:count]:
        record = _failure(number, failure)
        if (characters := characters - len(str(record))) < 0:
            break
        records.append(record)
    return records


def _failure(number: int, failure: Failure) -> dict[str, object]:
    finding, cell = failure.finding, failure.result.name
    call = (finding.call_id, finding.symptom) if finding else ()
    record: dict[str, object] = {
        # The same in every report, so that a link to a failure outlives a re-run.
        "id": hashlib.sha256(repr((cell, failure.name, call)).encode()).hexdigest()[:10],
        "cause": number,
        "cell": one_line(cell, 600),
        "backend": one_line(column_of(failure.result), 600),
        "test": one_line(failure.name, 400),
        "routine": one_line(failure.subject.routine, 600),
        "new": failure.new,
        "message": clipped(printable(failure.message), 4000),
        "command": one_line(failure.command, 2000),
    }
    if not failure.repeats:
        record["caution"] = MAY_NOT_REPEAT
    if finding:
        record |= {
            "symptom": _short(finding.symptom),
            "rule": _short(finding.rule),
            "calls": finding.count,
            "arguments": [[_short(k), _short(v)] for k, v in islice(finding.arguments.items(), 40)],
            "picture": [row[:_PICTURE_SIDE] for row in finding.picture[:_PICTURE_SIDE]],
        }
        if len(finding.reproducer) <= _LONGEST_REPRODUCER:
            record["reproducer"] = finding.reproducer
    return record


def _accuracy(
    results: list[CellResults], points: int
) -> list[tuple[str, str, list[tuple[int, float]]]]:
    """The accuracy chart's lines as (routine, backend, points), those nearest the bound first."""
    lines: dict[tuple[str, str], dict[int, float]] = {}
    for result in results:
        backend = one_line(column_of(result), 100)
        for (routine, size), ratio in result.accuracy.items():
            line = lines.setdefault((routine[:100], backend), {})
            line[size] = max(min(ratio, 1e30), line.get(size, 0.0))
    kept = []
    for (routine, backend), line in sorted(lines.items(), key=lambda item: -max(item[1].values())):
        if (points := points - len(line)) >= 0:
            kept.append((routine, backend, [(n, float(f"{line[n]:.3g}")) for n in sorted(line)]))
    return kept
