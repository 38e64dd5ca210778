"""Timings on disk: the baseline that is read, and the table and the history that are written."""

import csv
import fcntl
import io
import math
import os
from collections import defaultdict
from dataclasses import asdict, fields, replace
from pathlib import Path
from statistics import median

from blasmatrix.errors import UsageError
from blasmatrix.report.escape import csv_cell
from blasmatrix.report.speed import machine, read_history
from blasmatrix.results import store
from blasmatrix.results.model import Run, Timing

HISTORY = "history.jsonl"
# A machine's speed differs this much between runs, in a way that no single run can see.
_DRIFT = math.log(1.1)
_RECENT = 5


def read_runs(path: Path) -> list[Run]:
    """The timed runs in a file or folder, oldest first."""
    problems: list[str] = []
    runs = {(run.cell, run.started): run for run in read_history([path], problems) if run.timings}
    if not runs:
        raise UsageError("; ".join([f"{path} holds no timings", *problems[:1]]))
    return sorted(runs.values(), key=lambda run: run.started)


class Baseline:
    """The latest stored runs of a cell or, if there is none of it, of the only cell stored."""

    def __init__(self, runs: list[Run], ours: Run, any_device: bool) -> None:
        cells = {run.cell for run in runs}
        if ours.cell not in cells and len(cells) > 1:
            names = ", ".join(sorted(cell.name for cell in cells))
            raise UsageError(f"the baseline has no run of {ours.cell.name}, only of {names}")
        runs = [run for run in runs if run.cell == ours.cell or len(cells) == 1]
        alike = [run for run in runs if machine(run.properties) == machine(ours.properties)]
        latest = (alike or runs)[-1]
        self.note = "" if alike else f"the baseline was timed on {machine(latest.properties)}"
        if self.note and not any_device:
            raise UsageError(
                f"{self.note}, and this is {machine(ours.properties)}: "
                "use --against to time both here, or --any-device to compare all the same"
            )
        self.name = f"the stored {latest.cell.name} of {latest.commit[:8] or latest.started}"
        self._seconds: defaultdict[str, list[float]] = defaultdict(list)
        for run in alike or [latest]:
            for timing in (timing for timing in run.timings if timing.seconds > 0):
                self._seconds[timing.label].append(timing.seconds)

    def get(self, label: str) -> tuple[float, float] | None:
        """The configuration's time, and the doubt about it as a log ratio."""
        if not (recent := self._seconds[label][-_RECENT:]):
            return None
        return median(recent), max(_DRIFT, math.log(max(recent) / min(recent)))


def table(run: Run) -> str:
    text = io.StringIO()
    shared = {"cell": run.cell.name, "commit": run.commit, "device": machine(run.properties)}
    writer = csv.DictWriter(text, [*(field.name for field in fields(Timing)), *shared])
    writer.writeheader()
    for timing in run.timings:
        row = asdict(timing) | shared
        writer.writerow({k: csv_cell(v) if isinstance(v, str) else v for k, v in row.items()})
    return text.getvalue()


def append_history(run: Run, out: Path) -> None:
    """Add one line. A line that a killed run left unfinished spoils no other."""
    line = store.encode_run(replace(run, tests=[]))
    with (out / HISTORY).open("a+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = file.seek(0, os.SEEK_END)
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            line = b"\n" + line
        try:
            while line:
                line = line[file.write(line) :]
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(size)
            raise
