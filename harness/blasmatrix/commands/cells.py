"""The options by which a command runs a cell of the matrix."""

import argparse
from pathlib import Path

from blasmatrix.ci.planned import PlannedCell
from blasmatrix.errors import UsageError


def add_cell_options(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--cell", metavar="NAME", help=f"{what}; other options override it")
    parser.add_argument(
        "--matrix", metavar="FILE", type=Path, default=Path("matrix.yaml"), help="for --cell"
    )


def planned_cell(args: argparse.Namespace, suite: str) -> PlannedCell:
    """The cell that `--cell` names, which must be of this command's suite."""
    from blasmatrix.ci import matrix

    planned = matrix.load(args.matrix).find(args.cell)
    if planned.cell.suite != suite:
        raise UsageError(f"{args.cell} is of another suite: use blasmatrix {planned.command()[0]}")
    return planned
