"""The plugin's entry point. It adds options, and does no more unless pytest is given the suites."""

import pickle
import re
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import pytest

from blasmatrix.errors import BlasmatrixError, status_of
from blasmatrix.options import RUN_OPTIONS, to_settings
from blasmatrix.perf.options import BENCH_OPTIONS


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("blasmatrix", "the cell that blasmatrix_suites tests")
    for name, option in (RUN_OPTIONS | BENCH_OPTIONS).items():
        if name != "jobs":
            group.addoption(f"--blas-{name}", **option)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "routines(**scope): the routes that a test is for")
    # The performance suite plans its own cell.
    paths = [Path(a).absolute() for a in config.args if not re.search(r"suites[./]performance", a)]
    if not any("blasmatrix_suites" in str(p) or (p / "blasmatrix_suites").is_dir() for p in paths):
        return
    from blasmatrix.pytest_plugin.hooks import Hooks
    from blasmatrix.pytest_plugin.session import narrowing, session

    if shipped := getattr(config, "workerinput", {}).get("blasmatrix"):
        config.pluginmanager.register(pickle.loads(shipped)())
    elif not any(isinstance(plugin, Hooks) for plugin in config.pluginmanager.get_plugins()):
        given = {name: config.getoption(f"blas_{name}", None) for name in RUN_OPTIONS}
        stack = ExitStack()
        config.add_cleanup(stack.close)
        try:
            opening = session(to_settings(given), narrowing(config), write=bool(given["out"]))
            recorder = stack.enter_context(opening)
        except (BlasmatrixError, OSError) as error:
            pytest.exit(f"blasmatrix: {error}", status_of(error))
        config.pluginmanager.register(recorder.hooks)
        config.pluginmanager.register(recorder)
        config.pluginmanager.register(_Saving(stack))


class _Saving:
    """Writes the results once all else has finished, while the exit status can still change."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, None, None]:
        yield
        try:
            self._stack.close()
        except BlasmatrixError as error:
            pytest.exit(f"blasmatrix: {error}", error.status)
