"""What a report does not vouch for: cells that did not run, work left out, and skipped tests."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from blasmatrix.report.compare import Change
from blasmatrix.report.remarks import FAMILIES_LEFT_OUT, LEFT_OUT, NOT_RUN, Remarks
from blasmatrix.report.summary import Summary
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.parsed import SKIPPED
from blasmatrix.results.text import listed, one_line, plural
from blasmatrix.settings import APIS, BACKENDS, QUEUE_MODES

# The headings of the remarks on what a run left out.
_LEFT_OUT = (FAMILIES_LEFT_OUT, LEFT_OUT)
_VENDORS = tuple(name for name in BACKENDS if name != "custom")


@dataclass
class Gaps:
    """All that did not run."""

    # A reason -> the cells that did not run for it.
    cells: Remarks
    # An axis of the matrix, such as `API` -> its values with which nothing ran.
    axes: dict[str, list[str]]
    left_out: Remarks
    # The kinds of thing in `left_out`, such as `routines`.
    left_out_kinds: list[str]
    # Skipped tests by reason, without the known deviations.
    skips: list[Change]
    # The headings of the summary's remarks that are shown here.
    headings = (NOT_RUN, *_LEFT_OUT)

    @property
    def brief(self) -> str:
        """Such as `3 cells, 1 API, some routines`. Empty if only tests were skipped."""
        parts = []
        if cells := sum(map(len, self.cells.values())):
            parts.append(plural(cells, "cell"))
        parts += [plural(len(values), axis) for axis, values in self.axes.items()]
        if self.left_out_kinds:
            parts.append(f"some {listed(self.left_out_kinds)}")
        return ", ".join(parts)


def find_gaps(summary: Summary) -> Gaps:
    cells: Remarks = {}
    for cell in summary.cells:
        if cell.state in ("missing", "unavailable"):
            cells.setdefault(cell.reason, []).append(cell.name)
    for reason, names in summary.remarks[NOT_RUN].items():
        cells.setdefault(reason, []).extend(names)
    ran = [result for result in summary.results if not result.run.obstacle]
    kinds = sorted({omission.kind for result in ran for omission in result.run.left_out})
    left_out = {line: its for key in _LEFT_OUT for line, its in summary.remarks[key].items()}
    return Gaps(cells, _unused_axes(ran), left_out, kinds, _skips(ran))


def _unused_axes(results: list[CellResults]) -> dict[str, list[str]]:
    """Results that use none of an axis's values, as another tool's may, are not set against it."""
    axes = {
        "backend": (_VENDORS, {result.cell.backend for result in results}),
        "queue mode": (QUEUE_MODES, {result.cell.queue for result in results}),
        "API": (APIS, {result.cell.api for result in results}),
    }
    unused = {}
    for axis, (known, used) in axes.items():
        values = [value for value in known if value not in used]
        if 0 < len(values) < len(known):
            unused[axis] = values
    return unused


def _skips(results: list[CellResults]) -> list[Change]:
    """Reasons that differ only in the name of the test's routine share a row."""
    found: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for result in results:
        cell = result.name
        for index in result.where(bytes([SKIPPED])):
            subject = result.subjects[index].routine or result.names()[index]
            found[result.messages.get(index, ""), subject][cell] += 1
    groups: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for message, subject in found:
        groups[_without(subject, message)].append((message, subject))
    rows = []
    for shared, members in groups.items():
        messages = {message for message, _ in members}
        reason = one_line(messages.pop(), 300) if len(messages) == 1 else shared
        cells = sorted({cell for member in members for cell in found[member]})
        subjects = sorted({subject for _, subject in members})
        tests = sum(found[member].total() for member in members)
        rows.append(Change(reason or "no reason was given", cells, subjects, tests))
    return sorted(rows, key=lambda row: -row.tests)


def _without(name: str, message: str) -> str:
    """The message, with an ellipsis for each word that holds the name, as `cblas_ddot` does."""
    words = one_line(message, 300).split()
    return " ".join("…" if name.lower() in word.lower() else word for word in words)
