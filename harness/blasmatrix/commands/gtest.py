"""`blasmatrix gtest`."""

import argparse
import itertools
import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from blasmatrix.ci.build import Builds
from blasmatrix.ci.planned import PlannedCell
from blasmatrix.commands.cells import add_cell_options, execute_cells, names_cells
from blasmatrix.errors import BlasmatrixError, UsageError
from blasmatrix.gpus import worker_environments
from blasmatrix.gtest.binary import Binary, Case
from blasmatrix.gtest.runner import Runner, deal
from blasmatrix.options import amount, positive
from blasmatrix.progress import progress_bar
from blasmatrix.results import names, store
from blasmatrix.results.model import RESULT_STEM, Cell, Omission, Outcome, Run
from blasmatrix.results.text import one_line, plural, printable
from blasmatrix.results.work import Work, selects
from blasmatrix.settings import APIS, QUEUE_MODES, TIERS

TIMEOUT_SECONDS = 300
SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "An argument for the binary is written --arg=ARGUMENT."
    add = parser.add_argument
    add("binary", nargs="?", type=Path, metavar="BINARY")
    add_cell_options(parser, "in place of BINARY, a gtest cell of the matrix")
    add("--api", choices=APIS, help="default: ct if the binary's name ends so, else rt")
    add("--backend", type=_label, help="label in the report (default: custom)")
    add("--queue", choices=QUEUE_MODES, help="label in the report (default: in_order)")
    add("--routines", metavar="LIST", help="only cases of these routines, such as 'dgemm,?trsm'")
    add("--arg", action="append", default=[], help="for the binary: --arg=--gtest_filter='*Usm*'")
    add("--jobs", type=positive, metavar="N", help="default: as many as cores and GPU memory allow")
    add("--timeout", type=amount, metavar="SECONDS", help=f"per case (default: {TIMEOUT_SECONDS})")
    add("--retries", type=int, default=1, metavar="N", help="of a failed case (default: 1)")
    add("--out", type=Path, default=Path("reports"), metavar="DIR", help="default: reports")
    # nox hands its arguments to every cell; a binary has no tiers or seeds.
    add("--tier", choices=TIERS, help=argparse.SUPPRESS)
    add("--seed", help=argparse.SUPPRESS)


def _label(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.]{0,39}", text, re.ASCII):
        raise argparse.ArgumentTypeError("use 1 to 40 letters, digits, dots and underscores")
    return text


def execute(args: argparse.Namespace) -> int:
    if args.retries < 0:
        raise UsageError("--retries must be 0 or more")
    if bool(args.binary) == names_cells(args):
        raise UsageError("give either a BINARY or --cell")
    if args.cell:
        return execute_cells(args, "gtest", execute_cell)
    return execute_cell(args, _cell_of_binary(args), Builds())


def execute_cell(args: argparse.Namespace, planned: PlannedCell, builds: Builds) -> int:
    planned = _with_options(planned, args)
    run = store.new_run(planned.cell)
    path = (planned.root / planned.binary).absolute()
    run.properties = planned.work() | {"binary": path.name, "given_binary": str(path)}
    with store.attempt(run, args.out):
        builds.prepare(planned)
        _test(planned, args, run)
        run.completed = True
    _show(run, store.run_path(run.cell, args.out))
    return 0 if run.green else 1


def _cell_of_binary(args: argparse.Namespace) -> PlannedCell:
    if not args.binary.is_file():
        raise UsageError(f"{args.binary} is not a file")
    api = args.api or ("ct" if args.binary.stem.endswith("_ct") else "rt")
    # Any other binary is a cell of its own, so that it replaces no results but its own.
    name = re.sub("_[cr]t$", "", args.binary.stem)
    variant = "" if name == RESULT_STEM else re.sub(r"[^A-Za-z0-9.]", "_", name)
    cell = Cell(args.backend or "custom", args.queue or "in_order", api, variant, "gtest")
    return PlannedCell(cell, Path(), binary=str(args.binary))


def _with_options(planned: PlannedCell, args: argparse.Namespace) -> PlannedCell:
    """The cell, with what the command line and the environment add to its choice of cases."""
    routines = tuple(args.routines.split(",")) if args.routines else planned.routines
    words = (*planned.args, *args.arg)
    if "GTEST_FILTER" in os.environ and "GTEST_FILTER" not in planned.env:
        words = (f"--gtest_filter={os.environ['GTEST_FILTER']}", *words)  # A later flag wins.
    return replace(planned, routines=routines, args=words)


def _test(planned: PlannedCell, args: argparse.Namespace, run: Run) -> None:
    timeout = args.timeout or planned.case_timeout_seconds or TIMEOUT_SECONDS
    binary = Binary(planned.root / planned.binary, timeout, planned.args, planned.env, planned.root)
    listed = binary.cases()
    selected = _select(listed, run)
    if not selected:
        causes = "no device was found, or the filter or the routines select nothing"
        raise BlasmatrixError(f"{binary.path} has no cases to run: {causes}")
    # All listed cases are dealt, so that a case's shard does not depend on the routines.
    index, count = planned.cell.shard
    cases = [case for case in deal(listed, count)[index - 1] if case in selected]
    if count > 1:
        run.properties["collected_before_sharding"] = str(len(selected))
    devices = worker_environments(args.jobs or planned.jobs, planned.env)
    with progress_bar() as progress:
        done = itertools.count(1)
        runner = Runner(
            binary, cases, devices, lambda: progress(planned.cell.name, next(done), len(cases))
        )
        try:
            runner.run(args.retries)
        finally:
            run.tests = runner.results()


def _select(cases: list[Case], run: Run) -> set[Case]:
    """The cases of the run's routines, and those whose names tell no routine."""
    work = Work.of(run)
    if "*" in work.routines:
        return set(cases)
    routine_of = {case: names.subject_of(str(case)).routine for case in cases}
    present = set(routine_of.values()) - {""}
    for pattern in work.routines:
        if not any(selects([pattern], routine, "gtest") for routine in present):
            run.left_out.append(Omission("routines", pattern, "no case is named for it"))
    chosen = set(filter(work.selects, present))
    return {case for case, routine in routine_of.items() if not routine or routine in chosen}


def _show(run: Run, path: Path) -> None:
    notable = run.failures + [test for test in run.tests if test.flaky]
    for test in notable[:SHOWN]:
        print("FLAKY" if test.flaky else test.outcome.upper(), end=" ")
        print(one_line(f"{test.classname}.{test.name}"))
        if test.command:  # It ends the message, and is of no use unless it is whole.
            failure, _, repeat = test.message.rpartition("\n")
            print(f"  {one_line(failure, 200)}\n  {printable(repeat)}")
        else:
            print(f"  {one_line(test.message, 200)}")
    if len(notable) > SHOWN:
        print(f"... and {len(notable) - SHOWN} more")
    for omission in run.left_out:
        print(f"Left out {one_line(omission.subject)}: {omission.reason}")
    counts = Counter(test.outcome for test in run.tests)
    flaky = sum(test.flaky for test in run.tests)
    print(
        f"{run.cell.name}: {counts[Outcome.PASSED]} passed ({flaky} flaky), "
        f"{counts[Outcome.FAILED]} failed, {plural(counts[Outcome.ERROR], 'error')}, "
        f"{counts[Outcome.SKIPPED]} skipped. Log: {printable(str(path.with_suffix('.txt')))}"
    )
    if not notable and not run.green:
        print("Every case was skipped, so nothing was tested.")
