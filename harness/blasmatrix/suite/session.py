"""One cell's run from start to end: claim its folder, plan it, and write what was recorded."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from blasmatrix.results import store
from blasmatrix.settings import Settings
from blasmatrix.suite.cell import Plan
from blasmatrix.suite.recorder import Recorder


@contextmanager
def session(settings: Settings, write: bool = True) -> Iterator[Recorder]:
    """If the cell cannot run, it is left cut off, so that no earlier result stands for this run."""
    with store.claim(settings.cell, settings.out) if write else nullcontext():
        recorder = Recorder(Plan.make(settings), store.new_run(settings.cell))
        yield recorder
        if write:
            store.write_run(recorder.run, settings.out)
