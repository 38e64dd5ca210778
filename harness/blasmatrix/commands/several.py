"""Runs several cells in turn, each with its own process, time limit, result and verdict."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from blasmatrix import linux
from blasmatrix.ci.build import Builds
from blasmatrix.ci.planned import PlannedCell
from blasmatrix.commands.status import INTERRUPTED, exit_status
from blasmatrix.errors import BlasmatrixError, UsageError
from blasmatrix.results import store
from blasmatrix.results.model import Run
from blasmatrix.shell import environment

# How long a cell that is told to stop may take to write what it has.
SECONDS_TO_STOP = 20
_VERDICTS = {0: "clean", 1: "RED", 2: "refused", 3: "cannot run here"}


@dataclass(frozen=True)
class CellCommand:
    """A cell, the command that runs it, and the commit that it also builds to compare with."""

    planned: PlannedCell
    command: Callable[[Builds], int]
    base: str | None = None

    def run(self, builds: Builds) -> int:
        with environment(self.planned.env):
            return self.command(builds)


def run_alone(task: CellCommand) -> int:
    """Run one cell in this process. It keeps no other waiting, so only its build is limited."""
    with Builds() as builds:
        return task.run(builds)


def run_each(tasks: Sequence[CellCommand], out: Path) -> int:
    """Run the cells, and return the exit status of the required ones or, with none, of all."""
    # Two builds may use one folder, so each is followed by all of its cells.
    by_build: dict[object, list[CellCommand]] = {}
    for task in tasks:
        by_build.setdefault(task.planned.build_key, []).append(task)
    ordered = [task for sharing in by_build.values() for task in sharing]
    width = max(len(task.planned.cell.name) for task in tasks)
    required: list[int] = []
    optional: list[int] = []
    account = []
    with Builds() as builds:
        for number, task in enumerate(ordered, 1):
            name, began = task.planned.cell.name, time.monotonic()
            print(f"\n== {name} ({number} of {len(tasks)})", flush=True)
            status = _run_in_new_process(task, builds, out)
            (required if task.planned.required else optional).append(status)
            verdict = _VERDICTS[status] + ("" if task.planned.required else " (optional)")
            account.append(f"{name:{width}}  {time.monotonic() - began:6,.0f} s  {verdict}")
    print("", *account, sep="\n")
    return min((status for status in required or optional if status), default=0)


def _run_in_new_process(task: CellCommand, builds: Builds, out: Path) -> int:
    planned = task.planned
    with suppress(BlasmatrixError, OSError):  # The cell meets the same error, and records it.
        builds.prepare(planned)
        if task.base and planned.build:
            builds.prepare_at(planned, task.base)
    unstarted = store.new_run(planned.cell)
    unstarted.properties = planned.work()
    process = multiprocessing.get_context("fork").Process(
        target=_be_the_cell, args=(task, builds, unstarted, out)
    )
    process.start()
    try:
        process.join(planned.timeout_minutes * 60)
        status = process.exitcode
    finally:
        _stop(process)
    if status in _VERDICTS:
        return status
    if status is None:
        cause = f"the cell passed its limit of {planned.timeout_minutes} minutes (timeout_minutes)"
    elif status < 0:
        cause = f"the cell's process was killed by {linux.signal_name(-status)}"
    elif status == INTERRUPTED:
        cause = "the cell's process was interrupted"
    else:
        cause = f"the cell's process ended with status {status}"
    print(f"blasmatrix: {cause}", file=sys.stderr)
    _save_error(BlasmatrixError(cause), _result_so_far(unstarted, out), out)
    return 1


def _be_the_cell(task: CellCommand, builds: Builds, unstarted: Run, out: Path) -> None:
    def command() -> int:
        try:
            return task.run(builds)
        except UsageError as error:
            if not store.run_path(unstarted.cell, out).exists():  # Or no report could tell why.
                _save_error(error, unstarted, out)
            raise

    os.setsid()
    linux.die_with_parent()
    sys.exit(exit_status(command))


def _stop(process: multiprocessing.process.BaseProcess) -> None:
    """End the cell's process and those that it started, which may still hold the device."""
    try:
        process.terminate()
        process.join(SECONDS_TO_STOP)
    finally:
        assert process.pid
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()


def _result_so_far(unstarted: Run, out: Path) -> Run:
    with suppress(UsageError, FileNotFoundError):
        written = store.read_run(store.run_path(unstarted.cell, out))
        if written.started >= unstarted.started:
            return written
    return unstarted


def _save_error(error: BlasmatrixError, run: Run, out: Path) -> None:
    with suppress(BlasmatrixError), store.attempt(run, out):
        raise error
