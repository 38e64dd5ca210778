"""The options by which a command runs cells of the matrix."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from blasmatrix.ci.build import Builds
from blasmatrix.ci.planned import PlannedCell
from blasmatrix.errors import UsageError
from blasmatrix.settings import Settings

# A command's `execute_cell`: its work on one cell, which returns the exit status.
ExecuteCell = Callable[[argparse.Namespace, PlannedCell, Builds], int]


def add_cell_options(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--cell",
        metavar="NAME",
        action="append",
        help=f"{what}, or a pattern such as 'cublas-*'; may be repeated. Other options override it",
    )
    parser.add_argument(
        "--matrix", metavar="FILE", type=Path, help="for --cell (default: matrix.yaml)"
    )
    # For nox, which ends with its own account of the cells.
    parser.add_argument("--brief", action="store_true", help=argparse.SUPPRESS)


def names_cells(args: argparse.Namespace) -> bool:
    """Whether the command is to run cells of the matrix."""
    if args.matrix and not args.cell:
        raise UsageError("--matrix needs --cell: --cell '*' runs all of this command's cells")
    return bool(args.cell)


def execute_cells(args: argparse.Namespace, suite: str, command: ExecuteCell) -> int:
    """Run the cells of this suite that `--cell` names."""
    from blasmatrix.ci import matrix
    from blasmatrix.commands import several

    cells = matrix.load(args.matrix or matrix.DEFAULT_FILE).select(args.cell, suite)
    given = vars(args)
    base, options = given.get("base"), None if suite else args
    tasks = [
        several.CellCommand(each, partial(command, args, each), base, options, args.brief)
        for each in cells
    ]
    out = args.out or Settings.out
    if len(tasks) == 1:
        return several.run_alone(tasks[0], out)
    for axis in ("backend", "queue", "api"):
        if given[axis]:
            raise UsageError(f"--{axis} would make several cells into one: choose them by --cell")
    return several.run_each(tasks, out)
