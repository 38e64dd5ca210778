"""summary.md, for a pull request's comment, and the cross-vendor tables."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from blasmatrix.report.causes import Cause
from blasmatrix.report.compare import FIXED, KNOWN, Change, counted
from blasmatrix.report.escape import code, fenced, table_row
from blasmatrix.report.failures import MAY_NOT_REPEAT
from blasmatrix.report.grid import Tile, queues_of
from blasmatrix.report.remarks import Remarks
from blasmatrix.report.speed import VERDICTS, Speed, duration
from blasmatrix.report.summary import LISTS, Summary, fitted
from blasmatrix.report.vendors import RoutineResults, Vendors
from blasmatrix.results.text import listed, plural

# GitHub refuses a comment over 65,536 characters. The rest is room for the publisher's lines.
BUDGET = 60_000
_MARKS = {"passed": "✅", "failed": "❌"}
# A list of remarks that is longer than this is folded away.
_OPEN_REMARKS = 3
_Item = TypeVar("_Item")


def render(summary: Summary) -> str:
    return fitted(lambda scale: _Writer(summary, scale).text(), BUDGET)


def _table(header: list[str], rows: Sequence[list[str]]) -> str:
    return "\n".join(map(table_row, (header, ["---"] * len(header), *rows)))


class _Writer:
    """Writes summary.md with each list's allowance multiplied by `scale`."""

    def __init__(self, summary: Summary, scale: float) -> None:
        self.summary, self.scale = summary, scale
        self.blocks: list[str] = []
        self.left_out: list[str] = []

    def text(self) -> str:
        summary, verdict = self.summary, self.summary.verdict
        at = f" at {code(summary.commit[:12])}" if summary.commit else ""
        self.blocks += [f"## {'✅' if verdict.green else '❌'} {verdict.headline}"]
        self.blocks += [f"{summary.tally}{at}."]
        if summary.baseline_commit is not None:
            base = f"Against the baseline {code(summary.baseline_commit[:12])}".strip()
            self.blocks.append(f"{base}: **{summary.against_baseline}**.")
        if summary.is_incomplete:
            self.bullets("Incomplete results", verdict.problems, "problem", self.section)
        self.grid()
        if not summary.is_incomplete:
            self.bullets("Could not run here", verdict.problems, "problem", self.section)
        self.causes()
        self.speed()
        for kind, heading in LISTS.items():
            rows = [_change(row) for row in self.some(summary.changes[kind], 15, f"{kind} row")]
            show = self.folded if kind in (FIXED, KNOWN) else self.section
            if rows:
                table = _table(["Count", "Of", "In", "Reason"], rows)
                show(f"{heading} ({summary.counts[kind]:,})", table)
        for heading, remarks in summary.remarks.items():
            self.remarks(heading, remarks)
        self.bullets("Notes", summary.notes, "note", self.folded)
        if self.left_out:
            self.blocks.append(
                f"Left out to keep this short: {listed(self.left_out, 20)}. "
                "See `index.html`, or `summary.json` and `failures.csv` for everything."
            )
        return "\n\n".join(self.blocks) + "\n"

    def some(self, items: Sequence[_Item], limit: int, noun: str) -> Sequence[_Item]:
        kept = math.ceil(limit * self.scale)
        if len(items) > kept:
            self.left_out.append(plural(len(items) - kept, noun))
        return items[:kept]

    def section(self, heading: str, body: str) -> None:
        self.blocks += [f"### {heading}", body]

    def folded(self, heading: str, body: str) -> None:
        self.blocks += [f"<details><summary>{heading}</summary>", body, "</details>"]

    def bullets(
        self, heading: str, lines: list[str], noun: str, show: Callable[[str, str], None]
    ) -> None:
        if lines:
            body = "\n".join(f"- {code(line, 400)}" for line in self.some(lines, 30, noun))
            show(f"{heading} ({len(lines):,})", body)

    def remarks(self, heading: str, remarks: Remarks) -> None:
        shown = self.some(list(remarks.items()), 15, f"'{heading}' line")
        lines = [f"- {code(text, 400)} in {code(listed(cells, 6), 400)}" for text, cells in shown]
        if lines:
            show = self.folded if len(lines) > _OPEN_REMARKS else self.section
            show(f"{heading} ({len(remarks):,})", "\n".join(lines))

    def grid(self) -> None:
        rows = self.summary.rows
        worst = {
            id(row) for row in self.some(sorted(rows, key=lambda row: row.worst), 40, "grid row")
        }
        queues = queues_of(rows := [row for row in rows if id(row) in worst])
        header = [code(queue, 40) or "Queue not stated" for queue in queues]
        body = [
            [code(row.label, 100) + (" (imported)" if row.imported else "")]
            + ["<br>".join(map(_tile, row.tiles.get(queue, [])[:4])) for queue in queues]
            for row in rows
        ]
        if rows:
            self.blocks.append(
                _table(["Backend", *(["Result"] if queues == [""] else header)], body)
            )

    def causes(self) -> None:
        causes = self.some(self.summary.causes, 40, "cause")
        entries = [self.cause(number, cause) for number, cause in enumerate(causes, 1)]
        if entries:
            self.section(
                f"Failures by cause ({len(self.summary.causes):,})", "\n\n".join(entries[:5])
            )
        if entries[5:]:
            self.folded(plural(len(entries[5:]), "more cause"), "\n\n".join(entries[5:]))

    def cause(self, number: int, cause: Cause) -> str:
        example = cause.failures[0]
        age = ""
        if self.summary.baseline_commit is not None:
            ages = [s if n == cause.tests else counted(s, n) for s, n in cause.statuses.items()]
            age = f" ({', '.join(ages)})"
        calls = f" ({plural(cause.calls, 'call')})" if cause.calls else ""
        size = f"{plural(cause.tests, 'test')}{calls} in {plural(len(cause.cells), 'cell')}"
        lines = [f"{size}: {code(cause.where)}"]
        if cause.trigger:
            lines.append(f"Trigger: {code(cause.trigger, 600)}")
        if cause.place:
            lines.append(f"Place: {code(cause.place)}")
        if cause.arguments:
            lines.append(f"Every failing call has {code(cause.arguments)}")
        if cause.rules:
            lines.append(f"Breaks {code(listed(cause.rules))}")
        lines.append(f"For example {code(example.name, 200)} in {code(example.result.name, 100)}")
        blocks = [f"**{number}. {code(cause.title)}**{age}", "\n".join(f"- {s}" for s in lines)]
        command = example.command
        said = [s for s in example.message.split("\n", 6)[:6] if not command or command not in s]
        message = "\n".join(said).strip()
        if message:
            blocks.append(fenced(message, 500))
        if command:
            blocks.append(fenced(command))
        if command and not example.repeats:
            blocks.append(MAY_NOT_REPEAT)
        return "\n\n".join(blocks)

    def speed(self) -> None:
        speeds = self.summary.speeds
        counts = Counter(speed.timing.verdict for speed in speeds)
        parts = [f"{counts[v]:,} {v or 'not compared'}" for v in VERDICTS if counts[v]]
        if speeds:
            self.section("Speed", f"{plural(len(speeds), 'configuration')}: {', '.join(parts)}.")
        if changed := [speed for speed in speeds if speed.timing.verdict in VERDICTS[:3]]:
            header = ["Verdict", "Configuration", "Cell", "Time", "Ratio of times", "Against"]
            self.blocks.append(_table(header, [*map(_speed, self.some(changed, 30, "timing"))]))
        cautions = sorted({speed.timing.note for speed in speeds} - {""})
        self.bullets("Timing cautions", cautions, "timing caution", self.folded)


def _tile(tile: Tile) -> str:
    mark = _MARKS.get(tile.state, "⛔") if tile.required or tile.state == "passed" else "⚠️"
    words = [mark, code(tile.api, 20), tile.text]
    if tile.narrowed:
        words.append("(narrowed)")
    if not tile.required and tile.state != "unavailable":
        words.append("(optional)")
    return " ".join(filter(None, words))


def _change(change: Change) -> list[str]:
    subjects, cells = code(listed(change.subjects, 12), 400), code(listed(change.cells, 4))
    return [f"{change.tests:,}", subjects, cells, code(change.reason)]


def _speed(speed: Speed) -> list[str]:
    timing = speed.timing
    verdict = "❌ slower" if timing.verdict == "slower" else timing.verdict
    names = [code(timing.label, 100), code(speed.cell, 100)]
    return [verdict, *names, duration(timing.seconds), speed.change, code(timing.against, 100)]


def vendor_tables(vendors: Vendors) -> str:
    """Two tables under `##` headings, made to be pasted into a documentation page."""

    def precisions(routines: list[RoutineResults]) -> str:
        return code(" ".join(each.precision for each in routines if each.state != "absent")) or "–"

    columns = [code(backend) for backend in vendors.backends]
    has = [
        [code(family), *(precisions(row[b]) if b in row else "not run" for b in vendors.backends)]
        for family, row in vendors.routines.items()
    ]
    does = [
        [code(question), *("<br>".join(map(code, row.get(b, []))) or "–" for b in vendors.backends)]
        for question, row in vendors.behaviour.items()
    ]
    blocks = ["## Routines by backend", _table(["Routine", *columns], has)]
    blocks += ["## Where BLAS is silent", _table(["Question", *columns], does)]
    return "\n\n".join(blocks) + "\n"
