"""The report for other programs: summary.json and failures.csv."""

import csv
import io
import json
from dataclasses import asdict

import msgspec

from blasmatrix.report import baseline, remarks
from blasmatrix.report.causes import Cause
from blasmatrix.report.compare import KINDS, KNOWN
from blasmatrix.report.escape import csv_cell
from blasmatrix.report.grid import CellState
from blasmatrix.report.summary import Summary
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.manifest import REPORT_FORMAT
from blasmatrix.results.model import Run

_COLUMNS = "cause status cell test routine layout message command rule repeats"


def summary_json(summary: Summary) -> str:
    document = {
        "kind": baseline.KIND,
        "format": REPORT_FORMAT,
        **asdict(summary.verdict),
        "commit": summary.commit,
        "baseline_commit": summary.baseline_commit,
        "counts": {kind.replace(" ", "_"): summary.counts[kind] for kind in (*KINDS, KNOWN)},
        "cells": [_cell(cell) for cell in summary.cells],
        "causes": [_cause(cause) for cause in summary.causes],
        "changes": {kind.replace(" ", "_"): rows for kind, rows in summary.changes.items()},
        "not_compared": summary.remarks[remarks.NOT_COMPARED],
        "not_run": summary.remarks[remarks.NOT_RUN],
        "stale_expectations": summary.remarks[remarks.STALE],
        "timings": [{"cell": speed.cell, **asdict(speed.timing)} for speed in summary.speeds],
        "kernels": summary.kernels,
        "notes": summary.notes,
        "outcomes": baseline.outcomes_of(summary.results),
    }
    return json.dumps(msgspec.to_builtins(document), indent=1) + "\n"


def _cell(state: CellState) -> dict[str, object]:
    result = state.result or CellResults(Run(state.cell, attempt=0), state.cell)
    entries = result.run.expectations
    return {
        "name": state.name,
        **asdict(state.cell),
        "state": state.state,
        "reason": state.reason,
        "required": state.required,
        "imported": result.imported,
        "source": result.source,
        "commit": result.run.commit,
        "attempt": result.run.attempt,
        "totals": state.totals,
        "properties": result.run.properties,
        "narrowed": result.work.narrowing,
        "left_out": [asdict(omission) for omission in result.run.left_out],
        "printed": result.run.printed,
        "expectations": None if entries is None else [asdict(entry) for entry in entries],
    }


def _cause(cause: Cause) -> dict[str, object]:
    example = cause.failures[0]
    fields = ("title", "where", "arguments", "rules", "tests", "new", "calls", "routines", "cells")
    return {name: getattr(cause, name) for name in (*fields, "trigger", "place")} | {
        "test": example.name,
        "message": example.message,
        "command": example.command,
        "repeats": example.repeats,
    }


def failures_csv(summary: Summary) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS.split())
    for number, cause in enumerate(summary.causes, 1):
        for each in cause.failures:
            status = "failing" if summary.baseline_commit is None else each.status
            texts = (each.result.name, each.name, *each.subject, each.message, each.command)
            repeats = "yes" if each.repeats else "maybe not"
            writer.writerow((number, status, *map(csv_cell, (*texts, each.rule)), repeats))
    return text.getvalue()
