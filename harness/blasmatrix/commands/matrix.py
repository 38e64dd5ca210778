"""`blasmatrix matrix`."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from blasmatrix.ci import matrix
from blasmatrix.ci.jobs import jobs_of
from blasmatrix.ci.planned import EVENTS, PlannedCell, seed_for
from blasmatrix.errors import UsageError
from blasmatrix.results.files import write_atomically
from blasmatrix.results.model import A_BASELINE
from blasmatrix.routines import select

MAX_GITHUB_JOBS = 256


def add_selection_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--file", "--matrix", type=Path, default=matrix.DEFAULT_FILE, help="default: %(default)s")
    add("--event", choices=EVENTS, default=EVENTS[0], help="default: %(default)s")
    add("--base", metavar="COMMIT", help="keep what the changes since this commit select")


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection_options(parser)
    add = parser.add_argument
    add("--github", action="store_true", help="print the jobs, as JSON for strategy.matrix")
    add(
        "--outputs",
        type=Path,
        metavar="FILE",
        help="append the jobs to $GITHUB_OUTPUT, as the matrices `required` and `optional`",
    )
    add("--offline", default="", metavar="LABELS", help="leave out the jobs for these runners")
    add("--plan", type=Path, metavar="FILE", help="write these cells for report --matrix")
    add("--schema", action="store_true", help="print the JSON Schema of matrix.yaml")


def execute(args: argparse.Namespace) -> int:
    if args.schema:
        print(matrix.SCHEMA_FILE.read_text(), end="")
        return 0
    found = matrix.load_since(args.file, args.event, args.base)
    _check_work(found, args.file)
    jobs = _strategy(found, args) if args.github or args.outputs else []
    if args.plan:
        cells = [
            replace(each, against=A_BASELINE) if args.base and each.compares_with_base else each
            for each in found.cells
        ]
        write_atomically(args.plan, matrix.as_plan(cells + found.idle))
    if args.outputs:
        with args.outputs.open("a") as file:
            for name, required in (("required", True), ("optional", False)):
                include = [job for job in jobs if job["required"] == required]
                print(f"{name}={json.dumps({'include': include})}", file=file)
    if args.github:
        print(json.dumps({"include": jobs}))
    else:
        _show(found)
    return 0


def _check_work(found: matrix.Matrix, file: Path) -> None:
    """Refuse the misspelt names that would otherwise show only when their cell runs."""
    # One cell stands for all that ask the same. A GoogleTest binary has names of its own.
    distinct = {
        (each.cell.backend, each.routines, each.shapes, *each.without): each
        for each in found.cells + found.idle
        if each.cell.suite != "gtest"
    }
    for planned in distinct.values():
        try:
            for pattern in sorted({*planned.routines, *found.routines_after_changes(planned)}):
                select(pattern)
            _check_shapes_and_families(planned)
        except UsageError as error:
            raise UsageError(f"{file}: for {planned.cell.name}, {error}") from None


def _check_shapes_and_families(planned: PlannedCell) -> None:
    """What knows these is slow to import, and few cells have any."""
    if planned.shapes:
        from blasmatrix.perf import options, shapes

        shapes.choose(options.BenchOptions(shape=planned.shapes), gpu=False)
    if planned.without:
        from blasmatrix.pytest_plugin.recorder import require_families

        require_families(planned.without)


def _strategy(found: matrix.Matrix, args: argparse.Namespace) -> list[dict[str, Any]]:
    """The entries of `strategy.matrix` for the jobs that are to start."""
    jobs = jobs_of(found.cells)
    if len(jobs) > MAX_GITHUB_JOBS:
        count = len(jobs)
        raise UsageError(f"{args.file}: {count} jobs, but GitHub runs {MAX_GITHUB_JOBS} at most")
    chosen = {"file": args.file, "event": args.event, "base": args.base}
    chosen["seed"] = seed_for(args.event)
    options = [f"--{name}={value}" for name, value in chosen.items() if value]
    offline = set(args.offline.lower().replace(",", " ").split())
    return [job.strategy(options) for job in jobs if offline.isdisjoint(job.labels)]


def _show(found: matrix.Matrix) -> None:
    rows = [("CELL", "TIER", "REQUIRED", "JOB", "RUNNER", "ROUTINES")] + [
        (
            planned.cell.name,
            "-" if planned.cell.suite else planned.tier,
            "yes" if planned.required else "no",
            str(number),
            ",".join(planned.runner),
            ",".join(planned.routines) or "all",
        )
        for number, job in enumerate(jobs_of(found.cells), 1)
        for planned in job.cells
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
