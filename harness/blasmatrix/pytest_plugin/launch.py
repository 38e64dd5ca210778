"""Runs the suites under pytest, apart from the settings and plugins of the user's own project."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import pytest

import blasmatrix_suites
from blasmatrix import linux
from blasmatrix.engine.target import Target
from blasmatrix.errors import UsageError
from blasmatrix.gpus import worker_environments
from blasmatrix.progress import progress_bar
from blasmatrix.pytest_plugin.recorder import SUITES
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
# Each worker needs this much at most in the standard tier.
_WORKER_BYTES = 1 << 30
# Processes take turns on a GPU, so more than these only wait.
_WORKERS_PER_GPU = 16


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
        arguments = sorted({str(_SUITES / suite.partition(".")[0]) for suite in SUITES})
        if (jobs := settings.jobs or _jobs(recorder.hooks.target)) > 1:
            arguments += ["-n", str(jobs), "--dist", "worksteal"]
        _pytest(arguments, pytest_arguments, [recorder.hooks, recorder])
    for problem in dict.fromkeys(recorder.problems):
        print(f"blasmatrix: {problem}", file=sys.stderr)
    if recorder.interrupted:
        raise KeyboardInterrupt
    return recorder.run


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


def _jobs(target: Target) -> int:
    """Starting a worker takes about as long as checking one real routine of level 3 does."""
    settings = target.settings
    fitting = linux.memory_bytes() // (_WORKER_BYTES * (4 if settings.tier == "full" else 1))
    weight = sum(each.level * (1 + each.element.is_complex) for each in select(settings.routines))
    useful = weight // (24 if settings.tier == "quick" else 3)
    jobs = min(len(linux.cores()), useful, fitting)
    if target.backend.uses_cupy:
        on_gpus = worker_environments(None, settings.env)
        return min(jobs, len(on_gpus), _WORKERS_PER_GPU * len(set(map(repr, on_gpus))))
    return jobs
