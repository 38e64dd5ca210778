"""`blasmatrix repro`."""

import argparse
from pathlib import Path

from blasmatrix.options import CELL_OPTIONS, add_options, to_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("calls", nargs="+", metavar="CALL_ID", help="as a failure gives it")
    add_options(parser, CELL_OPTIONS)
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("reports"),
        help="for the C files (default: reports)",
    )
    parser.add_argument("--no-shrink", action="store_true", help="keep the call as it is given")
    parser.add_argument(
        "--bug-report",
        action="store_true",
        help="find the trigger too, and print a report in Markdown for the library's makers",
    )


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.repro.rerun import rerun
    from blasmatrix.results.text import printable

    failed = False
    for result in rerun(args.calls, to_settings(vars(args)), not args.no_shrink, args.bug_report):
        failed |= bool(result.symptom)
        if result.bug_report:
            print(result.bug_report)
            continue
        outcome = "FAILED" if result.symptom else "left out" if result.left_out else "passed"
        lines = [f"{outcome} {result.given}", f"  library: {result.library}"]
        if result.left_out:
            lines.append(f"  {result.left_out}")
        if result.call_id != result.given:
            lines.append(f"  smallest: {result.call_id}")
        if result.symptom:
            lines.append(f"  {result.symptom}: {result.message}")
        lines.append(f"  reproducer: {result.path or 'this backend cannot be driven from plain C'}")
        print(printable("\n".join(lines)))
    return int(failed)
