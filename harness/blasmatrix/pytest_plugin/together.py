"""The pytest hooks that run each test for several cells at once, so that they share its blocks.

Each cell has its own drivers, and its own report of each test. Those reports travel inside
pytest's one report, from which each cell's recorder takes its own.
"""

import gc
import pickle
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Literal

import pytest

from blasmatrix.engine.sharing import Shared
from blasmatrix.engine.target import Target
from blasmatrix.pytest_plugin.hooks import Hooks, close_worker, open_worker, routine_test
from blasmatrix.pytest_plugin.recorder import Recorder, families
from blasmatrix.pytest_plugin.routes import Route
from blasmatrix.pytest_plugin.worker import Worker

_CARRIED = "blasmatrix cell"


@dataclass(frozen=True)
class SharingCell:
    """A cell's target, and the seconds that each worker may spend on it."""

    target: Target
    seconds: float


class Together(Hooks):
    """Collects every test that any of the cells has. They have one tier, seed and shard."""

    def __init__(self, cells: Sequence[SharingCell]) -> None:
        super().__init__(cells[0].target)
        self._cells, self._shared = cells, Shared()
        # For each family of tests and each route's id: the route in each cell that has that test.
        self._routes: dict[tuple[str, str], dict[int, Route]] = {}
        self._hooks = [Hooks(cell.target) for cell in cells]
        self._spent: defaultdict[int, float] = defaultdict(float)
        self._turns = count()
        self._last: pytest.Item

    def shipped(self) -> bytes:
        return pickle.dumps(partial(Together, self._cells))

    def routes_in(self, family: str, mark: pytest.Mark) -> list[Route]:
        first: dict[str, Route] = {}
        for number, hooks in enumerate(self._hooks):
            for route in hooks.routes_in(family, mark):
                first.setdefault(route.id, route)
                self._routes.setdefault((family, route.id), {})[number] = route
        return list(first.values())

    @pytest.fixture(scope="session")
    @classmethod
    def worker(cls, request: pytest.FixtureRequest) -> Iterator[list[Worker]]:
        hooks = cls.of(request.config)
        workers = [open_worker(each.target, request.config, hooks._shared) for each in hooks._cells]
        for worker in workers:
            _ = worker.checker  # Their fork servers start side by side.
        gc.freeze()
        yield workers
        gc.unfreeze()
        for worker in workers:
            report = _report(hooks._last, "teardown", partial(close_worker, worker))
            _carry(hooks._last, worker, report)
        hooks._shared.close()

    @pytest.fixture
    def test(self, worker: list[Worker], route: Route) -> list[Worker]:
        """Each cell gets its own in `pytest_pyfunc_call`."""
        return worker

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool:
        item = self._last = pyfuncitem
        workers, family = item.funcargs["test"], item.originalname
        routes = self._routes[family, item.funcargs["route"].id]
        going = deque(n for n in routes if not self._reason_to_stop(n, workers[n]))
        # The first does the work that they share, and that counts as its own time.
        going.rotate(next(self._turns))
        reports: dict[int, pytest.TestReport] = {}

        def run(number: int) -> None:
            def call() -> None:
                item.obj(test=routine_test(workers[number], routes[number], item))

            reports[number] = _report(item, "call", call)
            item.session.shouldstop = False  # A cell that gives up stops no other.

        seconds = self._shared.run([partial(run, number) for number in going])
        for number, own in zip(going, seconds, strict=True):
            reports[number].duration = own
            self._spent[number] += own
            worker = workers[number]
            _carry(item, worker, reports[number], self._reason_to_stop(number, worker))
        if any(report.failed for report in reports.values()):
            pytest.fail(_CARRIED, pytrace=False)  # For pytest's -x.
        return True

    def _reason_to_stop(self, number: int, worker: Worker) -> str:
        if self._spent[number] > (limit := self._cells[number].seconds):
            return f"the cell passed its limit of {limit / 60:g} minutes (timeout_minutes)"
        return worker.reason_to_stop


def _report(
    item: pytest.Item, when: Literal["call", "teardown"], action: Callable[[], None]
) -> pytest.TestReport:
    """What pytest would report of the action alone, with the properties that it adds."""
    call = pytest.CallInfo.from_call(action, when, reraise=KeyboardInterrupt)
    report = pytest.TestReport.from_item_and_call(item, call)
    report.user_properties = [each for each in item.user_properties if each[0] != _CARRIED]
    item.user_properties[:] = [each for each in item.user_properties if each[0] == _CARRIED]
    return report


def _carry(item: pytest.Item, worker: Worker, report: pytest.TestReport, stop: str = "") -> None:
    data = item.config.hook.pytest_report_to_serializable(config=item.config, report=report)
    item.user_properties.append((_CARRIED, (worker.target.settings.cell.name, data, stop)))


class CellRecorder(Recorder):
    """The recorder of one of the cells."""

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config
        self._own = {name for family in families() for name in self._tests_of(family)}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        super().pytest_collection_finish(session)
        self._collected &= self._own

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        super().pytest_xdist_node_collection_finished(ids)
        self._collected &= self._own

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        carried: list[Any] = [value for key, value in report.user_properties if key == _CARRIED]
        for cell, data, stop in carried:
            if cell == self.run.cell.name and data["when"] == report.when:
                hook = self._config.hook.pytest_report_from_serializable
                super().pytest_runtest_logreport(hook(config=self._config, data=data))
                self.problems += [stop] if stop else []
        # An error in the harness, outside any cell's own test, is an error in each cell.
        is_own = report.nodeid.partition("::")[2] in self._own
        if report.failed and is_own and not report.longreprtext.endswith(_CARRIED):
            super().pytest_runtest_logreport(report)
