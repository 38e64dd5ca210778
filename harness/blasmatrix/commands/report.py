"""`blasmatrix report`."""

import argparse
from pathlib import Path

from blasmatrix.ci.planned import EVENTS
from blasmatrix.report import build_report
from blasmatrix.report.escape import log_line
from blasmatrix.results.model import Cell

PROBLEMS_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="result files, folders or zip archives")
    add("--out", type=Path, default=Path("reports"), metavar="DIR", help="default: reports")
    add("--baseline", type=Path, metavar="PATH", help="results, or an earlier report, to compare")
    add("--matrix", type=Path, metavar="FILE", help="expect the cells that this matrix names")
    add(
        "--event",
        choices=EVENTS,
        default=EVENTS[0],
        help="which of the matrix's cells to expect (default: pull_request)",
    )
    add(
        "--history",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="earlier performance runs for the page's history chart; may be repeated",
    )
    add(
        "--allow-new-skips",
        action="store_true",
        help="stay green when a test that passed in the baseline is now skipped",
    )


def execute(args: argparse.Namespace) -> int:
    plan = _plan(args.matrix, args.event) if args.matrix else {}
    verdict = build_report(
        args.paths,
        args.out,
        baseline=args.baseline,
        expected=[cell for cell, required in plan.items() if required],
        optional=[cell for cell, required in plan.items() if not required],
        history=args.history,
        allow_new_skips=args.allow_new_skips,
        allow_empty=bool(args.matrix) and not plan,
    )
    print(verdict.headline)
    for problem in verdict.problems[:PROBLEMS_SHOWN]:
        print(f"  {log_line(problem)}")
    if hidden := len(verdict.problems[PROBLEMS_SHOWN:]):
        print(f"  and {hidden:,} more")
    print(f"Wrote {args.out / 'summary.md'} and {args.out / 'index.html'}")
    return verdict.status


def _plan(path: Path, event: str) -> dict[Cell, bool]:
    from blasmatrix.ci import matrix  # Its YAML and schema libraries are slow to import.

    return {planned.cell: planned.required for planned in matrix.load(path, event).cells}
