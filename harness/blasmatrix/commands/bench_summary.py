"""What `blasmatrix bench` prints when it is done."""

import re
from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from blasmatrix.report.speed import VERDICTS, Speed, duration, machine
from blasmatrix.results.model import Outcome, Run, Timing
from blasmatrix.results.text import listed, printable

_STYLES = {"slower": "bold red", "faster": "green", "inconclusive": "yellow"}


def show(run: Run) -> None:
    if run.timings:
        print(printable(_heading(run)))
        Console(width=1000, highlight=False).print(_table(run.timings))
    for line in _remarks(run):
        print(printable(line))


def _heading(run: Run) -> str:
    against = next((f", against {t.against}" for t in run.timings if t.against), "")
    version = run.properties.get("library_version", "unknown")
    name = run.properties.get("library", run.cell.backend) if version == "unknown" else version
    return f"{name} on {machine(run.properties)}{against}"


def _table(timings: list[Timing]) -> Table:
    columns = {
        "configuration": [t.label for t in timings],
        "time": [duration(t.seconds) for t in timings],
        "submit": [duration(t.submit_seconds) for t in timings],
        "GFLOP/s": [_rate(t.gflops) for t in timings],
        "GB/s": [_rate(t.gbytes_per_second) for t in timings],
        "ratio of times": [Speed("", t, []).change for t in timings],
        "verdict": [t.verdict for t in timings],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(box=None, pad_edge=False)
    for name in columns:
        table.add_column(name, justify="left" if name in ("configuration", "verdict") else "right")
    for timing, *cells in zip(timings, *columns.values(), strict=True):
        table.add_row(*map(Text, cells), style=_STYLES.get(timing.verdict))
    return table


def _rate(value: float) -> str:
    if not value:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _remarks(run: Run) -> Iterator[str]:
    concerned: dict[str, list[str]] = {}
    for timing in run.timings:
        for note in filter(None, timing.note.split("; ")):
            concerned.setdefault(f"Note: {note}", []).append(timing.label)
    for test in run.tests:
        if test.outcome is Outcome.SKIPPED and test.message not in (t.note for t in run.timings):
            # The routines that a library lacks share a line.
            reason = re.sub(r"(?<=does not define )\w+", "these", test.message.splitlines()[0])
            concerned.setdefault(f"Skipped: {reason}", []).append(test.name)
    yield from (f"{remark} [{listed(labels, 3)}]" for remark, labels in concerned.items())
    failed = [test for test in run.tests if test.outcome is Outcome.FAILED]
    yield from (f"\n{test.outcome.upper()} {test.name}\n{test.message}" for test in run.failures)
    counts = Counter(timing.verdict for timing in run.timings)
    plain = "not compared" if "threshold" in run.properties else "timed"
    words = [f"{counts[verdict]} {verdict or plain}" for verdict in VERDICTS if counts[verdict]]
    if wrong := len(failed) - counts["slower"]:
        words.append(f"{wrong} wrong")
    state = "clean" if run.green else "RED"
    yield f"\n{run.cell.name}: {state}: {', '.join(words) or 'nothing was timed'}"
