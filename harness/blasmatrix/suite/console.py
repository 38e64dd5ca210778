"""What `blasmatrix run` shows while it works, and when it is done."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from blasmatrix.results.model import Outcome, Run
from blasmatrix.results.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

    from blasmatrix.suite.recorder import Recorder

_SHOWN_FAILURES = 12


class Bar:
    """A pytest plugin that draws the recorder's progress."""

    def __init__(self, recorder: "Recorder", progress: "Progress") -> None:
        self._recorder, self._progress = recorder, progress
        self._task = progress.add_task(recorder.run.cell.name, total=None)

    def pytest_runtest_logfinish(self) -> None:
        self._progress.update(self._task, advance=1, total=self._recorder.collected)


@contextmanager
def progress_bar(recorder: "Recorder") -> Iterator[list[Bar]]:
    """The plugins that show progress: one on a terminal, none in a log."""
    if not sys.stderr.isatty():
        yield []
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        yield [Bar(recorder, progress)]


def summary(run: Run) -> str:
    """One failure per routine, up to a screenful, then the counts."""
    bad = run.failures
    shown = list({test.routine: test for test in reversed(bad)}.values())[::-1][:_SHOWN_FAILURES]
    lines = [f"{test.outcome.upper()} {test.name}\n{test.message}\n" for test in shown]
    if len(bad) > len(shown):
        lines.append(f"... and {len(bad) - len(shown)} more failed tests, listed in the log.")
    if all(test.outcome is Outcome.SKIPPED for test in run.tests):
        reasons = list(dict.fromkeys(test.message for test in run.tests))
        lines += [f"skipped: {reason}" for reason in reasons[:_SHOWN_FAILURES]]
    lines += [f"stale expectation: {entry}" for entry in run.stale]
    counts = Counter("known" if test.known else str(test.outcome) for test in run.tests)
    words = ", ".join(f"{counts[name]} {name}" for name in (*Outcome, "known") if counts[name])
    calls = int(run.properties.get("checked_calls", 0))
    state = "clean" if run.green else "RED" if run.completed else "RED, not completed"
    lines.append(f"{run.cell.name}: {state}: {words or 'no tests'}; {calls:,} calls checked")
    return printable("\n".join(lines))
