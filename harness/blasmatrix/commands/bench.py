"""`blasmatrix bench`."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from blasmatrix.ci.build import Builds, settings_of
from blasmatrix.ci.planned import PlannedCell
from blasmatrix.commands.cells import add_cell_options, execute_cells, names_cells
from blasmatrix.errors import UsageError
from blasmatrix.options import CELL_OPTIONS, RUN_OPTIONS, add_options, to_settings
from blasmatrix.perf.options import BENCH_OPTIONS, BenchOptions, to_options
from blasmatrix.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    shared = (*CELL_OPTIONS, "routines", "out", "expectations")
    # These are taken only to be refused with a reason.
    hidden = {name: {"help": argparse.SUPPRESS} for name in ("arch", "cpu", "valgrind")}
    add_options(parser, {name: RUN_OPTIONS[name] | hidden.get(name, {}) for name in shared})
    add_options(parser, BENCH_OPTIONS)
    add_cell_options(parser, "a perf cell of the matrix")
    parser.add_argument(
        "--base", metavar="COMMIT", help="with --cell: also build this commit, and compare with it"
    )


def execute(args: argparse.Namespace) -> int:
    for option in ("against", "base"):
        if getattr(args, option) == "":  # As from an unset variable. It must not pass uncompared.
            raise UsageError(f"--{option} is empty")
    if args.base and (args.against or not args.cell):
        raise UsageError("--base needs a --cell that builds its library, and no --against")
    if names_cells(args):
        return execute_cells(args, "perf", execute_cell)
    return _time(to_settings(vars(args)), to_options(vars(args)))


def execute_cell(args: argparse.Namespace, planned: PlannedCell, builds: Builds) -> int:
    if args.base and not (planned.build and planned.library):
        raise UsageError(
            f"--base needs a --cell that builds its library, unlike {planned.cell.name}"
        )
    settings = to_settings(vars(args), settings_of(planned))

    def build_both() -> Settings | None:
        builds.prepare(planned)
        if not args.base:
            return None
        base = builds.prepare_at(planned, args.base)
        return replace(settings, library=base.library, expectations=None)

    return _time(settings, to_options(vars(args), **_defaults(planned, args)), build_both)


def _time(
    settings: Settings, options: BenchOptions, build: Callable[[], Settings | None] = lambda: None
) -> int:
    from blasmatrix.commands.bench_summary import show
    from blasmatrix.perf.bench import bench
    from blasmatrix.progress import progress_bar
    from blasmatrix.results.store import run_path

    # Only between rounds is the bar drawn, so that no thread of ours runs beside a timed call.
    with progress_bar(animated=False) as progress:
        run = bench(settings, options, build, progress)
    show(run)
    print(f"Results: {run_path(run.cell, settings.out).with_suffix('.{xml,txt,json,csv}')}")
    return 0 if run.green else 1


def _defaults(planned: PlannedCell, args: argparse.Namespace) -> dict[str, Any]:
    """What the matrix asks of the benchmark."""
    from blasmatrix import backends
    from blasmatrix.ci import matrix

    against = "" if args.base or args.baseline else planned.against
    if against and against not in backends.names():
        against = str(planned.root / against)
    cells = matrix.load(args.matrix or matrix.DEFAULT_FILE).cells
    return {
        "shape": () if args.shapes else planned.shapes,
        "against": against or None,
        "cells": max(1, sum(each.cell.suite == "perf" for each in cells)),
        "built": (planned.cell.name, args.base) if args.base else None,
    }
