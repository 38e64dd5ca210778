"""Runs the suites under pytest, apart from the settings and plugins of the user's own project."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

import blasmatrix_suites
from blasmatrix import linux
from blasmatrix.engine.target import Target
from blasmatrix.errors import BlasmatrixError, UsageError
from blasmatrix.gpus import most_workers
from blasmatrix.progress import progress_bar, unseen
from blasmatrix.pytest_plugin.hooks import Hooks
from blasmatrix.pytest_plugin.recorder import SUITES, Recorder
from blasmatrix.pytest_plugin.session import narrowing, session
from blasmatrix.results.model import Run
from blasmatrix.routines import select
from blasmatrix.settings import Settings
from blasmatrix.shell import environment

_HERE, _SUITES = Path(__file__).parent, Path(blasmatrix_suites.__file__).parent
_ISOLATED = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_ADDOPTS": "",
    "PYTEST_PLUGINS": "",
    "PYTHONSAFEPATH": "1",  # Or a queue.py in the current folder breaks xdist's workers.
}
_OPTIONS = (
    *("-c", str(_SUITES / "pytest.ini"), "--rootdir", str(_SUITES)),
    *("-p", "blasmatrix.pytest_plugin.options", "-p", "xdist.plugin"),
    *("-p", "no:terminal", "-p", "no:cacheprovider", "-p", "no:unraisableexception"),
    *("-p", "no:debugging", "--assert=plain", "--capture=no"),
)
_RUN_NO_TESTS = (
    "help",
    "markers",
    "showfixtures",
    "show_fixtures_per_test",
    "collectonly",
    "setuponly",
)
# Each worker needs this much at most in the standard tier, and the second for each further cell.
_WORKER_BYTES, _DRIVER_BYTES = 1 << 30, 1 << 28


def launch(
    settings: Settings,
    pytest_arguments: Sequence[str] = (),
    build: Callable[[], object] = lambda: None,
) -> Run:
    """Check one cell, and write its results. `build` makes the library, if the cell has to."""
    narrowed = _try_arguments(pytest_arguments) if pytest_arguments else ""
    with (
        progress_bar() as progress,
        session(settings, narrowed, build=build, progress=progress) as recorder,
    ):
        _run_suites(recorder.hooks, [recorder], pytest_arguments)
    _tell_problems(recorder)
    return recorder.run


@dataclass(frozen=True)
class CellToShare:
    """What `launch_together` needs to know of a cell. It may take so many `seconds`."""

    settings: Settings
    build: Callable[[], object]
    seconds: float


def launch_together(
    cells: Sequence[CellToShare], pytest_arguments: Sequence[str] = ()
) -> list[Run | BlasmatrixError | OSError]:
    """Check cells of one tier, seed and shard, preparing each block once for all of them.

    Each gets the results that it would get alone, or the error that it would have raised.
    """
    from blasmatrix.pytest_plugin.together import CellRecorder, SharingCell, Together

    narrowed = _try_arguments(pytest_arguments) if pytest_arguments else ""
    errors: dict[int, BlasmatrixError | OSError] = {}
    recorders: dict[int, Recorder] = {}

    @contextmanager
    def keeping_error(number: int) -> Iterator[None]:
        try:
            yield
        except (BlasmatrixError, OSError) as error:
            errors[number] = error

    with progress_bar() as progress, ExitStack() as all_cells:
        stacks = [all_cells.enter_context(ExitStack()) for _ in cells]
        for number, cell in enumerate(cells):
            shown = unseen if recorders else progress
            with keeping_error(number), environment(cell.settings.env):
                recorders[number] = stacks[number].enter_context(
                    session(
                        cell.settings,
                        narrowed,
                        build=cell.build,
                        progress=shown,
                        recorder=CellRecorder,
                    )
                )
        if recorders:
            sharing = [SharingCell(r.hooks.target, cells[n].seconds) for n, r in recorders.items()]
            agreed = set.intersection(*(set(cell.settings.env.items()) for cell in cells))
            with environment(dict(agreed)):
                _run_suites(Together(sharing), list(recorders.values()), pytest_arguments)
        for number in reversed(recorders):  # Their holds on the device's lock are nested.
            with keeping_error(number):
                stacks[number].close()
    for recorder in recorders.values():
        _tell_problems(recorder)
    return [errors.get(number) or recorders[number].run for number in range(len(cells))]


def _run_suites(hooks: Hooks, recorders: Sequence[Recorder], given: Sequence[str]) -> None:
    arguments = sorted({str(_SUITES / suite.partition(".")[0]) for suite in SUITES})
    if (jobs := hooks.target.settings.jobs or _jobs(hooks.target, len(recorders))) > 1:
        arguments += ["-n", str(jobs), "--dist", "worksteal"]
    _pytest(arguments, given, [hooks, *recorders])


def _tell_problems(recorder: Recorder) -> None:
    for problem in dict.fromkeys(recorder.problems):
        print(f"blasmatrix: {problem}", file=sys.stderr)
    if recorder.interrupted:
        raise KeyboardInterrupt


class _DryRun:
    """A plugin that sees how the user's options narrow a run, and lets nothing be collected."""

    narrowed: str | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if any(config.getoption(name, None) for name in _RUN_NO_TESTS):
            raise pytest.UsageError
        self.narrowed = narrowing(config)
        config.args = [str(_HERE)]

    def pytest_ignore_collect(self) -> bool:
        return True


def _try_arguments(given: Sequence[str]) -> str:
    """Try the options on no tests, so that a mistake loses nothing. Returns how they narrow."""
    dry_run = _DryRun()
    if _pytest([str(_HERE)], given, [dry_run]) == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if dry_run.narrowed is None:
        raise UsageError(f"pytest runs no tests with {' '.join(given)}")
    return dry_run.narrowed


def _pytest(own: list[str], given: Sequence[str], plugins: list[object]) -> int:
    with environment(_ISOLATED):
        status = pytest.main([*_OPTIONS, *own, *given], plugins)
    if status == pytest.ExitCode.USAGE_ERROR:
        raise UsageError(
            f"pytest does not accept {' '.join(given)} here. For its terminal, its debugger or "
            "other plugins, use pytest --pyargs blasmatrix_suites.conformance"
        )
    return status


def _jobs(target: Target, cells: int) -> int:
    """Starting a worker takes about as long as checking one real routine of level 3 does."""
    settings = target.settings
    each_worker = _WORKER_BYTES + (cells - 1) * _DRIVER_BYTES
    fitting = linux.memory_bytes() // (each_worker * (4 if settings.tier == "full" else 1))
    weight = sum(each.level * (1 + each.element.is_complex) for each in select(settings.routines))
    useful = cells * weight // (24 if settings.tier == "quick" else 3)
    jobs = min(len(linux.cores()), useful, fitting)
    if target.backend.uses_cupy:
        return min(jobs, most_workers(settings.env, settings.tier, cells))
    return jobs
