"""`blasmatrix matrix`."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from blasmatrix.ci import matrix
from blasmatrix.ci.planned import EVENTS, PlannedCell
from blasmatrix.errors import UsageError
from blasmatrix.results.model import A_BASELINE
from blasmatrix.shell import shell_line

MAX_GITHUB_JOBS = 256


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--file", type=Path, default=matrix.DEFAULT_FILE, help="default: %(default)s")
    add("--github", action="store_true", help="print the JSON for strategy.matrix")
    add("--event", choices=EVENTS, default=EVENTS[0], help="default: %(default)s")
    add("--base", metavar="COMMIT", help="keep what the changes since this commit select")
    add("--plan", type=Path, metavar="FILE", help="write these cells for report --matrix")
    add("--offline", default="", metavar="LABELS", help="with --github, start no job on these")
    add("--schema", action="store_true", help="print the JSON Schema of matrix.yaml")


def execute(args: argparse.Namespace) -> int:
    if args.schema:
        print(matrix.SCHEMA_FILE.read_text(), end="")
        return 0
    changed = []
    if args.base:
        from blasmatrix.ci.build import changed_paths

        changed = changed_paths(args.file.absolute().parent, args.base)
    found = matrix.load(args.file, args.event, changed)
    if args.github and len(found.cells) > MAX_GITHUB_JOBS:
        count = len(found.cells)
        raise UsageError(f"{args.file}: {count} cells, but GitHub runs {MAX_GITHUB_JOBS} at most")
    if args.plan:
        from blasmatrix.results.files import write_atomically

        cells = [
            replace(each, against=A_BASELINE) if _compares_with(args.base, each) else each
            for each in found.cells
        ]
        write_atomically(args.plan, matrix.as_plan(cells + found.idle))
    if args.github:
        offline = set(args.offline.lower().replace(",", " ").split())
        started = [each for each in found.cells if offline.isdisjoint(map(str.lower, each.runner))]
        print(json.dumps({"include": [_job(each, args.file, args.base) for each in started]}))
    else:
        _show(found)
    return 0


def _compares_with(base: str | None, planned: PlannedCell) -> bool:
    """Whether the cell's job also builds the base commit, and times both."""
    return bool(base and planned.cell.suite == "perf" and planned.build and not planned.against)


def _job(planned: PlannedCell, file: Path, base: str | None) -> dict[str, Any]:
    cell, command = planned.cell, planned.command()
    if _compares_with(base, planned):
        command += ["--base", str(base)]
    if file != matrix.DEFAULT_FILE:
        command.append(f"--matrix={file}")
    return {
        "name": cell.name,
        "backend": cell.backend,
        "queue": cell.queue,
        "api": cell.api,
        "runner": planned.runner,
        "required": planned.required,
        "timeout_minutes": planned.timeout_minutes,
        "extras": ",".join(planned.extras),
        "setup": planned.setup,
        "command": shell_line(command),
    }


def _show(found: matrix.Matrix) -> None:
    rows = [("CELL", "TIER", "REQUIRED", "RUNNER", "ROUTINES")] + [
        (
            planned.cell.name,
            "-" if planned.cell.suite else planned.tier,
            "yes" if planned.required else "no",
            ",".join(planned.runner),
            ",".join(planned.routines) or "all",
        )
        for planned in found.cells
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if found.idle:
        print(f"\n{len(found.idle)} more for another event or other changes.")
    by_reason: dict[str, dict[str, None]] = {}
    for cell, reason in found.excluded.items():
        by_reason.setdefault(reason, {})[cell.folder] = None
    for reason, folders in by_reason.items():
        print(f"\nLeft out: {reason.strip()}\n  {', '.join(folders)}")
