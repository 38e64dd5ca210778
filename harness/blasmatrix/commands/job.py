"""`blasmatrix job`."""

import argparse
import importlib
from dataclasses import replace
from functools import partial
from pathlib import Path

from blasmatrix.ci import matrix
from blasmatrix.ci.jobs import jobs_of
from blasmatrix.ci.planned import PlannedCell, seed_for
from blasmatrix.commands.matrix import add_selection_options
from blasmatrix.commands.several import CellCommand, run_each
from blasmatrix.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cell", metavar="CELL", help="any of the job's cells")
    add_selection_options(parser)
    add("--seed", type=int, metavar="N", help="default: 1, or a new one for --event nightly")
    add("--out", type=Path, default=Path("reports"), metavar="DIR", help="default: reports")


def execute(args: argparse.Namespace) -> int:
    found = matrix.load_since(args.file, args.event, args.base)
    named = found.find(args.cell)
    if named.skipped:
        raise UsageError(f"{args.cell} has no job in this run: {named.skipped}")
    job = next(job for job in jobs_of(found.cells) if named in job.cells)
    seed = seed_for(args.event, args.seed)
    return run_each([_task(replace(each, seed=seed), args) for each in job.cells], args.out)


def _task(planned: PlannedCell, args: argparse.Namespace) -> CellCommand:
    """The cell's own command, as if it had been typed."""
    name, *words = planned.command()
    words += [f"--matrix={args.file}", f"--out={args.out}"]
    base = args.base if planned.compares_with_base else None
    if base:
        words.append(f"--base={base}")
    command = importlib.import_module(f"blasmatrix.commands.{name}")
    parser = argparse.ArgumentParser()
    command.configure(parser)
    options = parser.parse_args(words)
    own = partial(command.execute_cell, options, planned)
    return CellCommand(planned, own, base, None if planned.cell.suite else options)
