"""`blasmatrix bench`."""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from blasmatrix.errors import UsageError
from blasmatrix.options import CELL_OPTIONS, RUN_OPTIONS, add_options, to_settings
from blasmatrix.perf.options import BENCH_OPTIONS, to_request
from blasmatrix.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    shared = (*CELL_OPTIONS, "routines", "out", "expectations")
    add_options(parser, {name: RUN_OPTIONS[name] for name in shared})
    add_options(parser, BENCH_OPTIONS)
    add = parser.add_argument
    add("--cell", metavar="NAME", help="a perf cell of the matrix; other options override it")
    add("--matrix", metavar="FILE", type=Path, default=Path("matrix.yaml"))
    add("--base", metavar="COMMIT", help="with --cell: also build this commit, and compare with it")


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.perf import console
    from blasmatrix.perf.bench import bench
    from blasmatrix.results.store import run_path

    if args.base and (not args.cell or args.against):
        raise UsageError("--base needs a --cell that builds its library, and no --against")
    with ExitStack() as builds:
        head, base, defaults = _planned(args, builds) if args.cell else (None, None, {})
        settings, request = to_settings(vars(args), head), to_request(vars(args), **defaults)
        base = base and replace(base, queue=settings.queue, api=settings.api)
        with console.progress_bar() as progress:
            run = bench(settings, request, base, progress)
    console.show(run)
    print(f"Results: {run_path(run.cell, settings.out).with_suffix('.{xml,txt,json,csv}')}")
    return 0 if run.green else 1


def _planned(
    args: argparse.Namespace, builds: ExitStack
) -> tuple[Settings, Settings | None, dict[str, Any]]:
    """The cell's build, the base's, and what the matrix asks of the benchmark."""
    from blasmatrix import backends
    from blasmatrix.ci import build, matrix
    from blasmatrix.results.store import claim

    loaded = matrix.load(args.matrix)
    planned, out = loaded.find(args.cell), args.out or Settings.out
    if planned.cell.suite != "perf":
        raise UsageError(f"{args.cell} is no perf cell, so `bench` does not run it")
    if args.base and not (planned.build and planned.library):
        raise UsageError(f"--base needs a cell that builds a library, and {args.cell} does not")
    with ExitStack() as claimed:
        if planned.build:  # A build that fails must not leave an earlier result standing.
            claimed.enter_context(claim(planned.cell, out))
        head = build.prepare(planned)
        base = builds.enter_context(build.prepare_at(planned, args.base)) if args.base else None
    against = "" if base or args.baseline else planned.against
    if against and against not in backends.names():
        against = str(planned.root / against)
    defaults = {
        "routines": ",".join(planned.routines) or None,
        "shape": () if args.shapes else planned.shapes,
        "against": against or None,
        "cells": max(1, sum(each.cell.suite == "perf" for each in loaded.cells)),
        "built": (args.cell, args.base) if base else None,
    }
    return head, base and replace(base, expectations=None), defaults
