"""Runs the suites under pytest, apart from the settings and plugins of the user's own project."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest

import blasmatrix_suites
from blasmatrix.errors import UsageError
from blasmatrix.gtest.devices import worker_environments
from blasmatrix.results.model import Run
from blasmatrix.routines import select
from blasmatrix.settings import Settings
from blasmatrix.suite.cell import Plan
from blasmatrix.suite.console import progress_bar
from blasmatrix.suite.hooks import Hooks
from blasmatrix.suite.session import session

_HERE, _SUITES = Path(__file__).parent, Path(blasmatrix_suites.__file__).parent
_ISOLATED = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
_OPTIONS = (
    *("-c", str(_SUITES / "pytest.ini"), "--rootdir", str(_SUITES), "-p", "blasmatrix.plugin"),
    *("-p", "no:terminal", "-p", "no:cacheprovider", "-p", "no:unraisableexception"),
    *("--assert=plain", "--capture=no", "-p", "xdist.plugin"),
)
# Each worker needs this much at most in the standard tier.
_WORKER_BYTES = 1 << 30
# Processes take turns on a GPU, so more than these only wait.
_WORKERS_PER_GPU = 8


def launch(settings: Settings, pytest_arguments: Sequence[str] = ()) -> Run:
    if pytest_arguments:  # They are tried on no tests first, so that a mistake loses nothing.
        trial = ["--collect-only", "--ignore-glob=*", str(_HERE)]
        if _pytest(trial, pytest_arguments, []) == pytest.ExitCode.INTERRUPTED:
            raise KeyboardInterrupt
    with session(settings) as recorder, progress_bar(recorder) as bars:
        arguments = [str(_SUITES / "conformance"), str(_SUITES / "queues")]
        if (jobs := settings.jobs or _jobs(recorder.plan)) > 1:
            arguments += ["-n", str(jobs), "--dist", "worksteal"]
        _pytest(arguments, pytest_arguments, [Hooks(recorder.plan), recorder, *bars])
    for problem in recorder.problems:
        print(f"blasmatrix: {problem}", file=sys.stderr)
    if recorder.interrupted:
        raise KeyboardInterrupt
    return recorder.run


def _pytest(own: list[str], given: Sequence[str], plugins: list[object]) -> int:
    with mock.patch.dict(os.environ, _ISOLATED):
        status = pytest.main([*_OPTIONS, *own, *given], plugins)
    if status == pytest.ExitCode.USAGE_ERROR:
        raise UsageError(f"pytest does not accept {' '.join(given)}")
    return status


def _jobs(plan: Plan) -> int:
    """Starting a worker takes about as long as checking one real routine of level 3 does."""
    settings = plan.settings
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # A container may have far less than its host.
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    memory //= _WORKER_BYTES * (4 if settings.tier == "full" else 1)
    weight = sum(each.level * (1 + each.element.is_complex) for each in select(settings.routines))
    useful = weight // (24 if settings.tier == "quick" else 3)
    jobs = min(len(os.sched_getaffinity(0)), useful, memory)
    if plan.target.backend.device in ("cuda", "hip"):
        fitting = worker_environments(None, settings.env)
        return min(jobs, len(fitting), _WORKERS_PER_GPU * len(set(map(repr, fitting))))
    return jobs
