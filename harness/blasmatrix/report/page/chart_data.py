"""The points of the page's accuracy and speed charts."""

from collections.abc import Callable
from dataclasses import asdict
from typing import NamedTuple

from blasmatrix.report.page.failure_data import shortened
from blasmatrix.report.summary import Summary
from blasmatrix.report.vendors import column_of
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.parsed import DEVIATES, FAILING
from blasmatrix.results.text import one_line


class _Point(NamedTuple):
    """The largest error at one size, over its bound. Above 1 it fails, unless it is `known`."""

    size: int
    ratio: float
    known: bool

    @property
    def concern(self) -> tuple[bool, float]:
        """Orders points: one that fails comes above a known deviation, however large."""
        return self.ratio > 1 and not self.known, self.ratio


# A routine, a backend and their points.
_Line = tuple[str, str, list[_Point]]


def chart_data(summary: Summary, allowed: Callable[[int], int]) -> dict[str, object]:
    return {
        "accuracy": _accuracy(summary.results, allowed(40_000)),
        "speeds": [
            {"cell": shortened(speed.cell), "history": speed.history[-allowed(100) :]}
            | {name: shortened(value) for name, value in asdict(speed.timing).items()}
            for speed in summary.speeds[: allowed(1000)]
        ],
    }


def _accuracy(results: list[CellResults], points: int) -> list[_Line]:
    """The lines that fit. Those with the largest error that is no known deviation come first."""
    found: dict[tuple[str, str], dict[int, _Point]] = {}
    for result in results:
        backend, excused = one_line(column_of(result), 100), _excused(result)
        for (routine, size), ratio in result.accuracy.items():
            point = _Point(size, min(ratio, 1e30), ratio > 1 and routine in excused)
            line = found.setdefault((one_line(routine, 100), backend), {})
            line[size] = max(point, line.get(size, point), key=lambda each: each.concern)
    lines = [
        (routine, backend, sorted(line.values())) for (routine, backend), line in found.items()
    ]
    lines.sort(key=lambda line: -max(0 if point.known else point.ratio for point in line[2]))
    kept = []
    for routine, backend, whole in lines:
        if (points := points - len(whole)) >= 0:
            rounded = [point._replace(ratio=float(f"{point.ratio:.4g}")) for point in whole]
            kept.append((routine, backend, rounded))
    return kept


def _excused(result: CellResults) -> set[str]:
    """The routines that have a known deviation, and no failing test that could explain an error."""
    deviating = {subject.routine for subject, state in result.tally if state == DEVIATES}
    return deviating - {subject.routine for subject, state in result.tally if state in FAILING}
