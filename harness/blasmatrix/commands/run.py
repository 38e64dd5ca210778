"""`blasmatrix run`."""

import argparse
from functools import partial

from blasmatrix.commands.cells import add_cell_options, planned_cell
from blasmatrix.errors import UsageError
from blasmatrix.options import RUN_OPTIONS, add_options, to_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, RUN_OPTIONS)
    add_cell_options(parser, "a cell of the matrix")
    parser.add_argument("pytest", nargs="*", help="after --, options for pytest, such as -k and -x")


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.ci import build
    from blasmatrix.commands.run_summary import summary
    from blasmatrix.pytest_plugin.launch import launch
    from blasmatrix.results.store import run_path

    if args.pytest and not args.pytest[0].startswith("-") and "::" not in args.pytest[0]:
        raise UsageError(
            f"unexpected {args.pytest[0]!r}: a library goes after --library, "
            "and routines after --routines, joined by commas"
        )
    if args.cell:
        planned = planned_cell(args, "")
        settings = to_settings(vars(args), build.settings_of(planned))
        run = launch(settings, args.pytest, partial(build.prepare, planned))
    else:
        settings = to_settings(vars(args))
        run = launch(settings, args.pytest)
    print(summary(run))
    print(f"Results: {run_path(run.cell, settings.out).with_suffix('.{xml,txt,json}')}")
    return 0 if run.green else 1
