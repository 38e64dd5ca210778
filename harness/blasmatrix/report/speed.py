"""Timings for the summary and the page, each with the earlier runs that it may be set beside."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from blasmatrix.errors import UsageError
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.manifest import decode_run
from blasmatrix.results.model import Run, Timing
from blasmatrix.results.readers import text_of
from blasmatrix.results.readers.documents import joined
from blasmatrix.results.sources import UNREADABLE, find

VERDICTS = ("slower", "faster", "inconclusive", "same", "")
# The chance that all the intervals of a run hold their true ratios.
CONFIDENCE = 0.99


@dataclass
class Speed:
    """One timing of one cell, with its history."""

    cell: str
    timing: Timing
    # (started, commit, seconds), oldest first and ending with this run.
    history: list[tuple[str, str, float]]

    @property
    def change(self) -> str:
        """The ratio of times with its interval, such as `1.052× (1.031 to 1.074)`."""
        ratio, low, high = self.timing.ratio, self.timing.low, self.timing.high
        interval = "" if low is None or high is None else f" ({low:.3f} to {high:.3f})"
        return "" if ratio is None else f"{ratio:.3f}×{interval}"


@dataclass(frozen=True, order=True)
class SlowerLimits:
    """What a ratio, and the lower end of its interval, must exceed to count as slower."""

    threshold: float
    ratio: float
    low: float


def slower_limits(results: list[CellResults]) -> dict[SlowerLimits, list[str]]:
    """The limits that follow from each threshold, with the cells that were judged by it."""
    cells: defaultdict[SlowerLimits, list[str]] = defaultdict(list)
    for result in results:
        percent = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)%", result.run.properties.get("threshold", ""))
        if percent and result.run.timings:
            threshold = float(percent[1]) / 100
            limits = SlowerLimits(threshold, (1 + threshold) ** 0.5, (1 + threshold) ** 0.25)
            cells[limits].append(result.name)
    return dict(sorted(cells.items()))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    units = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"))
    scale, unit = next((pair for pair in units if seconds >= pair[0] * 0.9995), (1e-9, "ns"))
    return f"{seconds / scale:.3g} {unit}"


def read_history(paths: list[Path], notes: list[str]) -> list[Run]:
    """The runs in JSON files, or on the lines of `.jsonl` files. A damaged one is only noted."""
    runs = []
    for source in find(paths, suffixes=(".json", ".jsonl", ".zip")):
        try:
            with source.open() as stream:
                text = joined(text_of(stream))
        except UNREADABLE as error:
            notes.append(f"{source.path} was left out of the history: {error}")
            continue
        documents = text.split("\n") if source.suffix == ".jsonl" else [text]
        for number, document in enumerate(documents, 1):
            try:
                if document.strip() and not source.path.endswith("summary.json"):
                    runs.append(decode_run(document))
                    runs[-1].tests = []
            except UsageError as error:
                notes.append(f"{source.path}:{number} was left out of the history: {error}")
    return runs


def speeds(results: list[CellResults], history: list[Run], notes: list[str]) -> list[Speed]:
    """Every timing, changes first, with its history on the same device and driver."""
    found = []
    for result in (result for result in results if result.run.timings):
        same_cell = [run for run in history if run.cell == result.run.cell]
        ours = machine(result.run.properties)
        alike = [run for run in same_cell if machine(run.properties) == ours]
        if others := len(same_cell) - len(alike):
            notes.append(f"{result.name}: {others} earlier runs used another device or driver")
        points: defaultdict[str, set[tuple[str, str, float]]] = defaultdict(set)
        for run in (*alike, result.run):
            for timing in run.timings:
                points[timing.label].add((run.started, run.commit[:8], timing.seconds))
        found += [Speed(result.name, t, sorted(points[t.label])) for t in result.run.timings]
    return sorted(found, key=lambda s: (*VERDICTS, s.timing.verdict).index(s.timing.verdict))


def machine(properties: Mapping[str, str]) -> str:
    """A run's device and driver. Timings from different ones are not set side by side."""
    device, driver = (properties.get(name, "unknown") for name in ("device", "driver"))
    return device if driver == "none" else f"{device} with driver {driver}"
