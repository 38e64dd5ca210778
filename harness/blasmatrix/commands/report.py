"""`blasmatrix report`."""

import argparse
from pathlib import Path

from blasmatrix.ci.planned import EVENTS, PlannedCell
from blasmatrix.report import build_report
from blasmatrix.report.escape import log_line
from blasmatrix.results.text import printable
from blasmatrix.results.work import Work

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
        help="stay green when a test that passed in the baseline is skipped or its routine gone",
    )


def execute(args: argparse.Namespace) -> int:
    cells, idle = _planned(args.matrix, args.event) if args.matrix else ([], [])
    verdict = build_report(
        args.paths,
        args.out,
        baseline=args.baseline,
        expected=[planned.cell for planned in cells if planned.required],
        optional=[planned.cell for planned in cells if not planned.required],
        work={planned.cell: _work(planned) for planned in cells},
        idle={planned.cell: planned.skipped for planned in idle},
        history=args.history,
        allow_new_skips=args.allow_new_skips,
        allow_empty=bool(args.matrix) and not cells,
    )
    print(verdict.headline)
    for problem in verdict.problems[:PROBLEMS_SHOWN]:
        print(f"  {log_line(problem)}")
    if hidden := len(verdict.problems[PROBLEMS_SHOWN:]):
        print(f"  and {hidden:,} more")
    print(printable(f"Wrote {args.out / 'summary.md'} and {args.out / 'index.html'}"))
    return verdict.status


def _planned(path: Path, event: str) -> tuple[list[PlannedCell], list[PlannedCell]]:
    """The matrix's cells for the event, and its idle ones."""
    from blasmatrix.ci import matrix  # Its YAML and schema libraries are slow to import.

    loaded = matrix.load(path, event)
    return loaded.cells, loaded.idle


def _work(planned: PlannedCell) -> Work:
    return Work.stated(planned.cell.suite, planned.work() | {"directory": str(planned.root)})
