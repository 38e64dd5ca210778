"""The Python interface. Each function does what the command of the same name does."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from blasmatrix.report import build_report as report
from blasmatrix.results.model import Run
from blasmatrix.settings import Settings

if TYPE_CHECKING:
    from blasmatrix.native.blas import Blas

__all__ = ["Blas", "Run", "Settings", "bench", "report", "run"]


def __getattr__(name: str) -> Any:
    """`Blas` brings NumPy with it, so it is imported when it is first used."""
    if name != "Blas":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from blasmatrix.native.blas import Blas

    return Blas


def run(settings: Settings | None = None, pytest_arguments: Sequence[str] = ()) -> Run:
    """Check one cell, write its results under `settings.out`, and return them."""
    from blasmatrix.suite.launch import launch

    return launch(settings or Settings(), pytest_arguments)


def bench(settings: Settings | None = None, **request: Any) -> Run:
    """Time one cell. The keywords are the fields of `blasmatrix.perf.options.Request`."""
    from blasmatrix.perf.bench import bench
    from blasmatrix.perf.options import Request

    return bench(settings or Settings(), Request(**request))
