"""Runs several cells, each with its own time limit, result and verdict.

Conformance cells that make the same calls run together, and all others in turn.
"""

import argparse
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

from blasmatrix import backends, linux
from blasmatrix.backends._gpu import GpuBackend
from blasmatrix.backends.host import HostBackend
from blasmatrix.ci.build import Builds, settings_of
from blasmatrix.ci.planned import PlannedCell
from blasmatrix.commands.status import INTERRUPTED, exit_status
from blasmatrix.errors import BlasmatrixError, UnavailableError, UsageError
from blasmatrix.gpus import most_workers
from blasmatrix.options import to_settings
from blasmatrix.results import store
from blasmatrix.results.model import Run
from blasmatrix.settings import Settings
from blasmatrix.shell import environment

# How long a cell that is told to stop may take to write what it has.
SECONDS_TO_STOP = 20
_VERDICTS = {0: "clean", 1: "RED", 2: "refused", 3: "cannot run here"}
# Each has a driver in each worker, so this bounds their memory.
_MOST_TOGETHER = 16
# A GPU has room for few drivers, and more cells would leave too few workers to keep it busy.
_MOST_ON_A_GPU = 4
_UNFINISHED = -1


@dataclass(frozen=True)
class CellCommand:
    """A cell, the command that runs it, and the commit that it also builds to compare with.

    A conformance cell also has the command's options, with which it can run beside others.
    A `brief` one leaves it to the caller to say which cells ran, and why the others cannot.
    """

    planned: PlannedCell
    command: Callable[[Builds], int]
    base: str | None = None
    options: argparse.Namespace | None = None
    brief: bool = False

    def run(self, builds: Builds) -> int:
        with environment(self.planned.env):
            return self.command(builds)

    def new_run(self) -> Run:
        run = store.new_run(self.planned.cell)
        run.properties = self.planned.work()
        return run

    def conclude(self, command: Callable[[], int], out: Path) -> int:
        """Call the cell's command, or what is left of it, and see that a refusal is on record."""
        try:
            return command()
        except UsageError as error:
            if not store.run_path(self.planned.cell, out).exists():
                _save_error(error, self.new_run(), out)  # Or no report could tell why.
            raise
        except UnavailableError as error:
            if self.brief:
                return error.status
            raise

    @property
    def settings(self) -> Settings:
        return to_settings(vars(self.options), settings_of(self.planned))

    def company(self) -> tuple[object, int]:
        """What is equal for the cells that can run together, and how many of them may."""
        if self.options and self.planned.obstacle():
            return "those that only say why they cannot run", _MOST_TOGETHER
        if not self.options or (settings := self.settings).seconds:
            return self.planned.cell, 1
        work = settings.tier, settings.seed, settings.shard, settings.jobs
        with suppress(UsageError):  # Alone, the cell meets the same error and records it.
            kind = backends.kind(settings.backend_name)
            if issubclass(kind, HostBackend):
                return work, _MOST_TOGETHER
            if issubclass(kind, GpuBackend):
                return (work, kind, repr(settings.env), settings.searches_whole), _fitting(settings)
        return self.planned.cell, 1


def _fitting(settings: Settings) -> int:
    """How many such cells leave their GPU room for the workers that they ask for."""
    for cells in range(_MOST_ON_A_GPU, 1, -1):
        if most_workers(settings.env, settings.tier, cells) >= (settings.jobs or 1):
            return cells
    return 1


def run_alone(task: CellCommand, out: Path) -> int:
    """Run one cell in this process. It keeps no other waiting, so only its build is limited."""
    with Builds() as builds:
        return task.conclude(partial(task.run, builds), out)


def run_each(tasks: Sequence[CellCommand], out: Path) -> int:
    """Run the cells, and return the exit status of the required ones or, with none, of all."""
    width = max(len(task.planned.cell.name) for task in tasks)
    required: list[int] = []
    optional: list[int] = []
    account: list[str] = []
    with Builds() as builds:
        for group in _groups(tasks):
            names, began = [task.planned.cell.name for task in group], time.monotonic()
            print(f"\n== {', '.join(names)} ({len(account) + 1} of {len(tasks)})", flush=True)
            statuses = _run_in_new_process(group, builds, out)
            seconds = (time.monotonic() - began) / len(group)
            for task, name, status in zip(group, names, statuses, strict=True):
                (required if task.planned.required else optional).append(status)
                verdict = _VERDICTS[status] + ("" if task.planned.required else " (optional)")
                account.append(f"{name:{width}}  {seconds:6,.0f} s  {verdict}")
    if not tasks[0].brief:
        print("", *account, sep="\n")
    return min((status for status in required or optional if status), default=0)


def _groups(tasks: Sequence[CellCommand]) -> Iterator[list[CellCommand]]:
    """Two builds may use one folder, so each is followed by all of its cells."""
    by_build: dict[object, dict[object, list[CellCommand]]] = {}
    most: dict[object, int] = {}
    for task in tasks:
        key, count = task.company()
        most.setdefault(key, count)
        by_build.setdefault(task.planned.build_key, {}).setdefault(key, []).append(task)
    for companies in by_build.values():
        for key, company in companies.items():
            # Neighbours' calls coincide most, and so do their results.
            variants = [task.planned.cell.variant for task in company]
            company.sort(key=partial(_place_among, variants))
            size = ceil(len(company) / ceil(len(company) / most[key]))
            yield from (company[first : first + size] for first in range(0, len(company), size))


def _place_among(variants: list[str], task: CellCommand) -> tuple[str, int]:
    return task.planned.cell.backend, variants.index(task.planned.cell.variant)


def _run_in_new_process(group: list[CellCommand], builds: Builds, out: Path) -> list[int]:
    unstarted = []
    for task in group:
        with suppress(BlasmatrixError, OSError):  # The cell meets the same error, and records it.
            builds.prepare(task.planned)
            if task.base and task.planned.build:
                builds.prepare_at(task.planned, task.base)
        unstarted.append(task.new_run())
    context = multiprocessing.get_context("fork")
    statuses: Any = context.RawArray("i", [_UNFINISHED] * len(group))
    process = context.Process(target=_be_the_cells, args=(group, builds, out, statuses))
    minutes = sum(task.planned.timeout_minutes for task in group)
    process.start()
    try:
        process.join(minutes * 60)
        ending = process.exitcode
    finally:
        _stop(process)
    if ending is None:
        cause = f"the cell passed its limit of {minutes} minutes (timeout_minutes)"
    elif ending < 0:
        cause = f"the cell's process was killed by {linux.signal_name(-ending)}"
    elif ending == INTERRUPTED:
        cause = "the cell's process was interrupted"
    else:
        cause = f"the cell's process ended with status {ending}"
    for number, run in enumerate(unstarted):
        if statuses[number] not in _VERDICTS:
            print(f"blasmatrix: {cause}", file=sys.stderr)
            _save_error(BlasmatrixError(cause), _result_so_far(run, out), out)
            statuses[number] = 1
    return list(statuses)


def _be_the_cells(
    group: list[CellCommand], builds: Builds, out: Path, statuses: MutableSequence[int]
) -> None:
    def run_all() -> int:
        commands: list[Callable[[], int]] = [partial(group[0].run, builds)]
        if len(group) > 1:
            commands = _together(group, builds)
        for number, command in enumerate(commands):
            statuses[number] = exit_status(partial(group[number].conclude, command, out))
        return statuses[-1]

    os.setsid()
    linux.die_with_parent()
    sys.exit(exit_status(run_all))


def _together(group: list[CellCommand], builds: Builds) -> list[Callable[[], int]]:
    """Check the cells, and return what is left of each one's command: to tell how it went."""
    from blasmatrix.commands.run_summary import conclude
    from blasmatrix.pytest_plugin.launch import CellToShare, launch_together

    def tell(settings: Settings, ending: Run | Exception) -> int:
        uneventful = ending.green if isinstance(ending, Run) else type(ending) is UnavailableError
        if not (group[0].brief and uneventful):
            print(f"\n-- {settings.cell.name}", flush=True)
        if isinstance(ending, Exception):
            raise ending
        return conclude(ending, settings, group[0].brief)

    cells = [
        CellToShare(
            task.settings, partial(builds.prepare, task.planned), task.planned.timeout_minutes * 60
        )
        for task in group
    ]
    try:
        endings = launch_together(cells, vars(group[0].options)["pytest"])
    except UsageError as error:
        endings = [error] * len(cells)
    return [partial(tell, cell.settings, end) for cell, end in zip(cells, endings, strict=True)]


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
    with suppress(BlasmatrixError), store.attempt(run, out, keep_refusal=True):
        raise error
