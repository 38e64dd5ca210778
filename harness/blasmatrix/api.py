"""The Python interface. Each function does what the command of the same name does."""

from collections.abc import Sequence

from blasmatrix.report import build_report as report
from blasmatrix.results.model import Run
from blasmatrix.settings import Settings

__all__ = ["Run", "Settings", "report", "run"]


def run(settings: Settings | None = None, pytest_arguments: Sequence[str] = ()) -> Run:
    """Check one cell, write its results under `settings.out`, and return them."""
    from blasmatrix.suite.launch import launch

    return launch(settings or Settings(), pytest_arguments)
