"""What a failure depends on: where it shows, set against where the same routines ran."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Finding
from blasmatrix.results.names import Subject
from blasmatrix.results.parsed import DEVIATES, FAILING, SKIPPED
from blasmatrix.results.text import listed

# A cell and a layout.
_Place = tuple[CellResults, str]
_AXES: dict[str, Callable[[_Place], str]] = {
    "backends": lambda place: place[0].cell.backend,
    "variants": lambda place: place[0].cell.variant,
    "queue modes": lambda place: place[0].cell.queue,
    "APIs": lambda place: place[0].cell.api,
    "layouts": lambda place: place[1],
}
_ONLY_IF_TELLING = ("variants", "layouts")
# Past this many values on an axis, which ones they are says little.
_FEW = 5
# One value in fewer failing calls than this is chance, not a pattern.
_ENOUGH_CALLS = 4


def footprint(results: set[CellResults]) -> tuple[frozenset[str], ...]:
    """A key that is equal for failures that show in the same places."""
    axes = (frozenset(axis((result, "")) for result in results) for axis in _AXES.values())
    return tuple(values if len(values) <= _FEW else frozenset() for values in axes)


class Coverage:
    """Where each routine ran."""

    def __init__(self, results: list[CellResults]) -> None:
        self.ran: defaultdict[str, set[_Place]] = defaultdict(set)
        for result in results:
            # A known deviation may be the very same failure, so it is no evidence against it.
            excused = {subject.routine for subject, state in result.tally if state == DEVIATES}
            for subject, state in result.tally:
                if state in FAILING or (state != SKIPPED and subject.routine not in excused):
                    self.ran[subject.routine].add((result, subject.layout))

    def describe(self, failures: Iterable[tuple[CellResults, Subject]]) -> str:
        """Where the failures show, such as `rocblas only, out_of_order only, ct and rt`.

        "Only" means that the routines also ran elsewhere on that axis. Each axis is judged within
        the failing values of those before it: a queue mode that the backend lacks proves nothing.
        """
        distinct = set(failures)
        failing = {(result, subject.layout) for result, subject in distinct}
        ran = set().union(*(self.ran[name] for name in {s.routine for _, s in distinct}))
        # Another suite makes other calls, so its passes say nothing about these.
        suites = {result.cell.suite for result, _ in failing}
        ran = {place for place in ran if place[0].cell.suite in suites}
        parts = []
        for noun, axis in _AXES.items():
            values, tried = set(map(axis, failing)), set(map(axis, ran))
            # No variant is a variant like any other; elsewhere, empty means not stated.
            blank = "default" if noun == "variants" else ""
            named = sorted({value or blank for value in values} - {""})
            others = {value or blank for value in tried - values} - {""}
            if len(named) > _FEW:
                parts.append(f"{len(named)} of {len(named) + len(others)} {noun}")
            elif named and (others or noun not in _ONLY_IF_TELLING):
                parts.append(listed(named, _FEW) + (" only" if others else ""))
            ran = {place for place in ran if axis(place) in values}
        return ", ".join(parts)


def shared_arguments(findings: list[Finding]) -> str:
    """The arguments that have one value in every failing call."""
    if sum(finding.count for finding in findings) < _ENOUGH_CALLS:
        return ""
    shared = dict(_fixed(findings[0]))
    for finding in findings[1:]:
        fixed = dict(_fixed(finding))
        shared = {name: value for name, value in shared.items() if fixed.get(name) == value}
    return ", ".join(f"{name}={value}" for name, value in shared.items())


def _fixed(finding: Finding) -> Iterable[tuple[str, str]]:
    """Those of the call's own arguments that have one value in all of the finding's calls."""
    spreads = ((name, finding.spread.get(name, [])) for name in finding.arguments)
    return ((name, values[0]) for name, values in spreads if len(values) == 1)
