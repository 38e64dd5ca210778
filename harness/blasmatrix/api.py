"""The Python interface. Each function does what the command of the same name does."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from blasmatrix.errors import UsageError
from blasmatrix.report import build_report as report
from blasmatrix.results.model import Run
from blasmatrix.settings import Settings

if TYPE_CHECKING:
    from blasmatrix.interop.blas import Blas

__all__ = ["Blas", "Run", "Settings", "bench", "report", "run"]


def __getattr__(name: str) -> Any:
    """`Blas` brings NumPy with it, so it is imported when it is first used."""
    if name != "Blas":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from blasmatrix.interop.blas import Blas

    return Blas


def run(settings: Settings | None = None, pytest_arguments: Sequence[str] = ()) -> Run:
    """Check one cell, write its results under `settings.out`, and return them."""
    from blasmatrix.pytest_plugin.launch import launch

    if isinstance(pytest_arguments, str):
        pytest_arguments = shlex.split(pytest_arguments)
    return launch(_checked(settings), pytest_arguments)


def bench(settings: Settings | None = None, **options: Any) -> Run:
    """Time one cell. The keywords are the fields of `blasmatrix.perf.options.BenchOptions`."""
    from blasmatrix.perf.bench import bench
    from blasmatrix.perf.options import BenchOptions

    return bench(_checked(settings), BenchOptions(**options))


def _checked(settings: object) -> Settings:
    if not isinstance(settings, Settings | None):
        raise UsageError(f"the first argument must be a Settings, not {settings!r:.80}")
    return settings or Settings()
