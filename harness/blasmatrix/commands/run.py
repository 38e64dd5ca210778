"""`blasmatrix run`."""

import argparse
from collections.abc import Callable
from functools import partial

from blasmatrix.ci.build import Builds, settings_of
from blasmatrix.ci.planned import PlannedCell
from blasmatrix.commands.cells import add_cell_options, execute_cells, names_cells
from blasmatrix.errors import UsageError
from blasmatrix.options import RUN_OPTIONS, add_options, to_settings
from blasmatrix.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, RUN_OPTIONS)
    add_cell_options(parser, "a cell of the matrix")
    parser.epilog = "Options for pytest go after --."
    parser.add_argument("pytest", nargs="*", help="after --, options for pytest, such as -k and -x")


def execute(args: argparse.Namespace) -> int:
    if args.pytest and not args.pytest[0].startswith("-") and "::" not in args.pytest[0]:
        raise UsageError(
            f"unexpected {args.pytest[0]!r}: a library goes after --library, "
            "and routines after --routines, joined by commas"
        )
    if names_cells(args):
        return execute_cells(args, "", execute_cell)
    return _check(args, to_settings(vars(args)))


def execute_cell(args: argparse.Namespace, planned: PlannedCell, builds: Builds) -> int:
    settings = to_settings(vars(args), settings_of(planned))
    return _check(args, settings, partial(builds.prepare, planned))


def _check(
    args: argparse.Namespace, settings: Settings, build: Callable[[], object] = lambda: None
) -> int:
    from blasmatrix.commands.run_summary import conclude
    from blasmatrix.pytest_plugin.launch import launch

    return conclude(launch(settings, args.pytest, build), settings, args.brief)
