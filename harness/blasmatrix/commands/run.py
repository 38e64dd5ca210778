"""`blasmatrix run`."""

import argparse
from contextlib import nullcontext
from pathlib import Path

from blasmatrix import api
from blasmatrix.errors import UsageError
from blasmatrix.options import RUN_OPTIONS, add_options, to_settings
from blasmatrix.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, RUN_OPTIONS)
    parser.add_argument(
        "--cell", metavar="NAME", help="a cell of the matrix; other options override it"
    )
    parser.add_argument("--matrix", metavar="FILE", type=Path, default=Path("matrix.yaml"))
    parser.add_argument("pytest", nargs="*", help="after --, options for pytest, such as -k and -x")


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.results.store import run_path
    from blasmatrix.suite.console import summary

    if args.pytest and not args.pytest[0].startswith("-"):
        raise UsageError(
            f"unexpected {args.pytest[0]!r}: a library goes after --library, "
            "and routines after --routines, joined by commas"
        )
    settings = to_settings(vars(args), _planned(args) if args.cell else None)
    run = api.run(settings, args.pytest)
    print(summary(run))
    print(f"Results: {run_path(run.cell, settings.out).with_suffix('.{xml,txt,json}')}")
    return 0 if run.green else 1


def _planned(args: argparse.Namespace) -> Settings:
    from blasmatrix.ci import build, matrix
    from blasmatrix.results.store import claim

    planned = matrix.load(args.matrix).find(args.cell)
    if suite := planned.cell.suite:
        raise UsageError(f"{args.cell} is a {suite} cell, which `run` does not run")
    # A build that fails must not leave an earlier result standing.
    with claim(planned.cell, args.out or Settings.out) if planned.build else nullcontext():
        return build.prepare(planned)
