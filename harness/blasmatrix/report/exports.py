"""summary.json and failures.csv, and reading a summary back as the next report's baseline."""

import csv
import io
import json
import zlib
from dataclasses import asdict, replace
from pathlib import Path

import msgspec

from blasmatrix.errors import UsageError
from blasmatrix.report.causes import Cause
from blasmatrix.report.compare import KINDS, KNOWN
from blasmatrix.report.escape import csv_cell
from blasmatrix.report.grid import CellState
from blasmatrix.report.inputs import Inputs, read_inputs
from blasmatrix.report.summary import Summary
from blasmatrix.results.cell_results import CellResults, digest, inflate
from blasmatrix.results.manifest import REPORT_FORMAT, Header, decode
from blasmatrix.results.model import Cell, Run
from blasmatrix.results.parsed import STATES, ParsedFile
from blasmatrix.results.readers import text_of
from blasmatrix.results.readers.documents import joined
from blasmatrix.results.sources import UNREADABLE, find

KIND = "blasmatrix-report"


class _Outcomes(msgspec.Struct):
    """Every test of one cell. The bytes are zlib streams, which JSON holds as base64."""

    cell: Cell
    properties: dict[str, str]
    commit: str
    imported: bool
    foreign: bool
    # An index into `names`: cells with the same tests share one list.
    names: int
    states: bytes
    symptoms: dict[int, dict[str, int]]
    answers: list[tuple[str, str]]


class _Baseline(msgspec.Struct):
    names: list[bytes]
    cells: list[_Outcomes]


class _Document(msgspec.Struct):
    outcomes: _Baseline


def summary_json(summary: Summary) -> str:
    names: dict[bytes, int] = {}
    outcomes = [
        _Outcomes(
            *(
                result.run.cell,
                result.run.properties,
                result.run.commit,
                result.imported,
                result.foreign,
            ),
            names.setdefault(result.packed_names, len(names)),
            zlib.compress(result.states, 1),
            result.symptoms,
            list(result.behaviour),
        )
        for result in summary.results
    ]
    document = {
        "kind": KIND,
        "format": REPORT_FORMAT,
        **asdict(summary.verdict),
        "commit": summary.commit,
        "baseline_commit": summary.baseline_commit,
        "counts": {kind.replace(" ", "_"): summary.counts[kind] for kind in (*KINDS, KNOWN)},
        "cells": [_cell(cell) for cell in summary.cells],
        "causes": [_cause(cause) for cause in summary.causes],
        "changes": {kind.replace(" ", "_"): rows for kind, rows in summary.changes.items()},
        "stale_expectations": summary.stale,
        "timings": [{"cell": speed.cell, **asdict(speed.timing)} for speed in summary.speeds],
        "notes": summary.notes,
        "outcomes": _Baseline(list(names), outcomes),
    }
    return json.dumps(msgspec.to_builtins(document), indent=1) + "\n"


def _cell(state: CellState) -> dict[str, object]:
    result = state.result or CellResults(Run(state.cell, attempt=0))
    return {
        "name": state.name,
        **asdict(state.cell),
        "state": state.state,
        "required": state.required,
        "imported": result.imported,
        "source": result.source,
        "commit": result.run.commit,
        "attempt": result.run.attempt,
        "totals": state.totals,
        "properties": result.run.properties,
    }


def _cause(cause: Cause) -> dict[str, object]:
    example = cause.failures[0]
    fields = ("title", "where", "arguments", "tests", "new", "calls", "routines", "cells")
    return {name: getattr(cause, name) for name in fields} | {
        "test": example.name,
        "message": example.message,
        "command": example.command,
    }


def failures_csv(summary: Summary) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("cause", "status", "cell", "test", "routine", "layout", "message", "command"))
    ages = ("still failing", "newly failing") if summary.baseline_commit is not None else ()
    for number, cause in enumerate(summary.causes, 1):
        for each in cause.failures:
            texts = (each.result.name, each.name, *each.subject, each.message, each.command)
            writer.writerow((number, ages[each.new] if ages else "failing", *map(csv_cell, texts)))
    return text.getvalue()


def read_baseline(path: Path) -> Inputs:
    """The results at `path` or, where it has none, the summary.json of an earlier report."""
    inputs = read_inputs([path])
    if inputs.results:
        return inputs
    for source in find([path]):
        if source.named or source.path.endswith("/summary.json"):
            try:
                with source.open() as stream:
                    text = joined(text_of(stream))
                if KIND in text[:200]:
                    return Inputs(_results(text, source.path))
            except UNREADABLE as error:
                raise UsageError(f"cannot read the baseline {source.path}: {error}") from None
    reasons = "".join(f"; {name}: {why}" for name, why in list(inputs.damaged.items())[:1])
    raise UsageError(f"the baseline {path} holds no results and no earlier report{reasons}")


def _results(text: str, source: str) -> list[CellResults]:
    decode(text, Header).require(REPORT_FORMAT)
    baseline, results = decode(text, _Document).outcomes, []
    for stored in baseline.cells:
        if not 0 <= stored.names < len(baseline.names):
            raise UsageError("a cell points at no list of tests")
        states = bytearray(inflate(stored.states))
        names = inflate(baseline.names[stored.names]).decode().split("\0") if states else []
        if len(names) != len(states) or states.translate(None, STATES):
            raise UsageError("a cell's outcomes do not fit its tests")
        run = Run(stored.cell, stored.properties, stored.commit, completed=True)
        result = digest(ParsedFile(names, states), run, source)
        result.behaviour.update({answer: set() for answer in stored.answers})
        results.append(
            replace(
                result, imported=stored.imported, foreign=stored.foreign, symptoms=stored.symptoms
            )
        )
    return results
