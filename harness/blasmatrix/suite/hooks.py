"""The pytest hooks and fixtures of a run of the suites."""

import pickle
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pytest

from blasmatrix.execute.supervisor import Died
from blasmatrix.settings import TIERS
from blasmatrix.suite.batch import Batch
from blasmatrix.suite.cell import Plan, Worker


class Hooks:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["blasmatrix"] = pickle.dumps(self.plan)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """One test per subject. A subject that cannot run is skipped once, by the test for all."""
        if "subject" not in metafunc.fixturenames:
            return
        mark = metafunc.definition.get_closest_marker("routines")
        options = mark.kwargs if mark else {}
        subjects = list(self.plan.subjects(options.get("where", lambda _: True)))
        if mark:
            wanted = self.plan.settings.tier in options.get("tiers", TIERS)
            fits = options.get("layouts", lambda *_: True)
            subjects = [
                s for s in subjects if wanted and not s.skip and fits(s.routine, s.setup.layout)
            ]
        # Beyond the test for all, the quick tier tries each routine through one interface.
        if options.get("once") or (mark and self.plan.settings.tier == "quick"):
            first = {subject.routine: subject for subject in reversed(subjects)}
            subjects = [replace(subject, part=(0, 1)) for subject in reversed(first.values())]
        metafunc.parametrize("subject", subjects, ids=[subject.id for subject in subjects])

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Drop tests that have no subject, and those of other shards."""
        index, count = self.plan.settings.shard
        items[:] = [
            item
            for item in items
            if not item.name.endswith("[NOTSET]")
            and zlib.crc32(item.name.encode()) % count == index - 1
        ]

    @pytest.fixture(scope="session")
    @classmethod
    def worker(cls, pytestconfig: pytest.Config) -> Iterator[Worker]:
        (hooks,) = (p for p in pytestconfig.pluginmanager.get_plugins() if isinstance(p, cls))
        name = getattr(pytestconfig, "workerinput", {}).get("workerid", "gw0")
        worker = Worker(hooks.plan, int(name.removeprefix("gw")))
        yield worker
        try:
            worker.close()
        except Died as death:
            pytest.fail(f"the library failed as its process exited: {death}", pytrace=False)

    @pytest.fixture
    def batch(self, request: pytest.FixtureRequest, worker: Worker, subject: Any) -> Batch:
        batch = Batch(worker, subject, request.node)
        if subject.skip:
            batch.skip(subject.skip)
        return batch
