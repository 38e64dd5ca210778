"""The pytest hooks and fixtures of a run of the suites."""

import gc
import pickle
from collections import deque
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import pytest

from blasmatrix.engine.process import Died
from blasmatrix.engine.sharing import Unshared
from blasmatrix.engine.target import Target
from blasmatrix.pytest_plugin.routes import Route, Scope, all_routes, in_shard
from blasmatrix.pytest_plugin.routine_test import RoutineTest
from blasmatrix.pytest_plugin.worker import Worker
from blasmatrix.results.text import printable
from blasmatrix.routines import named_in


def _urgency(item: Any) -> int:
    """Leak trials and split searches are the longest tests, above all those of 16-bit types."""
    if item.name.startswith("test_leaks["):
        return -1
    route = getattr(item, "callspec", None) and item.callspec.params.get("route")
    return -1 - route.routine.data[0].element.is_narrow if route and route.transposed else 0


class Hooks:
    """Gives each test its routes, and each process its worker."""

    def __init__(self, target: Target) -> None:
        self.target = target

    @cached_property
    def routes(self) -> list[Route]:
        return list(all_routes(self.target))

    def routes_of(self, mark: pytest.Mark) -> list[Route]:
        return Scope(**mark.kwargs).choose(self.routes, self.target)

    def routes_in(self, family: str, mark: pytest.Mark) -> list[Route]:
        """Those for which a family of tests is to run."""
        return [] if family in self.target.settings.without else self.routes_of(mark)

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        (hooks,) = (each for each in config.pluginmanager.get_plugins() if isinstance(each, cls))
        return hooks

    def shipped(self) -> bytes:
        """A function that makes the same hooks in one of xdist's workers."""
        return pickle.dumps(partial(Hooks, self.target))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["blasmatrix"] = self.shipped()
        # xdist can only send UTF-8, which a path on the command line need not be.
        node.workerinput["mainargv"] = list(map(printable, node.workerinput["mainargv"]))

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if mark := metafunc.definition.get_closest_marker("routines"):
            routes = self.routes_in(metafunc.definition.name, mark)
            metafunc.parametrize("route", routes, ids=[route.id for route in routes])

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        """Drop other shards' tests, and the stand-in that pytest makes for a test with no route."""

        def wanted(item: Any) -> bool:
            if not item.get_closest_marker("routines"):
                return True
            has_route = isinstance(item.callspec.params["route"], Route)
            return has_route and in_shard(item.name, self.target.settings.shard)

        items[:] = filter(wanted, items)
        items.sort(key=_urgency)
        # xdist gives each worker one run of neighbours. Dealt out so, all start on the long tests.
        workers = getattr(config, "workerinput", {}).get("workercount", 1)
        hands = [deque(items[first::workers]) for first in range(workers)]
        if self.target.backend.device != "host":
            # Searching leaves a GPU idle, so each worker starts on it later than the one before.
            for number, hand in enumerate(hands):
                hand.rotate(len(hand) * number // (2 * workers))
        items[:] = chain.from_iterable(hands)

    @pytest.fixture(scope="session")
    @classmethod
    def worker(cls, pytestconfig: pytest.Config) -> Iterator[Worker]:
        worker = open_worker(cls.of(pytestconfig).target, pytestconfig, Unshared())
        gc.freeze()  # Or each full collection goes through all of pytest's items again.
        yield worker
        gc.unfreeze()
        close_worker(worker)

    @pytest.fixture
    def test(self, request: pytest.FixtureRequest, worker: Worker, route: Route) -> RoutineTest:
        return routine_test(worker, route, request.node)


def open_worker(target: Target, config: pytest.Config, sharing: Unshared) -> Worker:
    name = getattr(config, "workerinput", {}).get("workerid", "gw0")
    count = getattr(config, "workerinput", {}).get("workercount", 1)
    return Worker(target, int(name.removeprefix("gw")), count, sharing)


def close_worker(worker: Worker) -> None:
    try:
        worker.close()
    except Died as death:
        pytest.fail(f"the library failed as its process exited: {death}", pytrace=False)


def routine_test(worker: Worker, route: Route, item: pytest.Item) -> RoutineTest:
    """The route's test. If the route cannot run, this skips it or fails it."""
    test = RoutineTest(worker, route, item)
    target, name = worker.target, route.routine.name
    if route.skip:
        absent = target.backend.info.absent
        lacks = all((name, interface) in absent for interface in target.backend.conventions)
        if lacks and name in named_in(target.settings.routines):
            message = f"{name} was asked for by name, and {route.skip}"
            pytest.fail(printable(message), pytrace=False)
        test.skip(route.skip)
    return test
