"""The progress bar of the long commands."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Is told what is being done, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]


def unseen(_doing: str, _done: int, _total: int) -> None:
    """The `Progress` that shows nothing."""


@contextmanager
def progress_bar(animated: bool = True) -> Iterator[Progress]:
    """A bar on a terminal, and nothing in a log.

    Unless it is `animated`, it is drawn only when told, so no thread of ours runs in between.
    """
    if not sys.stderr.isatty():
        yield unseen
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        *columns,
        console=console.Console(stderr=True),
        auto_refresh=animated,
        transient=True,
    ) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda doing, done, total: bar.update(
            task, description=doing, completed=done, total=total, refresh=not animated
        )
