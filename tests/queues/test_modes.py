"""What each mode promises, the seam's scope, and whole runs in each mode."""

import subprocess
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from blasmatrix import api
from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators import small
from blasmatrix.engine.faults import CallRunner
from blasmatrix.queues.base import Handle
from blasmatrix.queues.host import Host
from blasmatrix.queues.lanes import Lane
from blasmatrix.queues.modes import MODES
from blasmatrix.queues.timed_gate import TimedGate
from blasmatrix.queues.timing import timer
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import QUEUE_MODES
from in_driver import in_driver
from queues import faults
from queues.simulated import Simulated, SimulatedHandle


class OneOfSeveral(Simulated):
    """Another device is current unless this one has been made so."""

    def __init__(self):
        super().__init__()
        self.inside = threading.local()

    def which_is_current(self):
        return self.index if getattr(self.inside, "depth", 0) else 7

    @contextmanager
    def current(self):
        self.inside.depth = getattr(self.inside, "depth", 0) + 1
        try:
            yield
        finally:
            self.inside.depth -= 1


@pytest.mark.parametrize("mode", QUEUE_MODES)
def test_work_runs_with_the_device_current_and_an_error_leaves_the_queue_usable(mode):
    device, seen = OneOfSeveral(), []

    def fail_and_wait():
        queue.submit(lambda _: 1 / 0)
        queue.wait()

    with closing(MODES[mode](device, SimulatedHandle)) as queue:
        with pytest.raises(ZeroDivisionError):
            fail_and_wait()
        assert device.which_is_current() == 7
        for _ in range(6):
            event = queue.submit(lambda handle: seen.append((device.which_is_current(), handle)))
        queue.wait()
        assert set(seen) == {(device.index, lane.handle) for lane in queue.lanes}
        assert (event is None) == (mode in ("discard_events", "external"))
        assert queue.path == ("host_task" if mode == "host_task" else "native")


def test_a_prepared_call_makes_its_device_current_and_reports_a_status():
    device, refusals = OneOfSeveral(), []
    lane = Lane(device, device.stream(), SimulatedHandle)
    lane.prepare(lambda: 13 + device.which_is_current(), refusals.append)()
    assert (refusals, device.which_is_current()) == ([13], 7)


def test_a_gate_opens_by_itself():
    device = Host()
    with (
        closing(MODES["in_order"](device, lambda _: Handle())) as queue,
        TimedGate(device, 0.01) as hold,
    ):
        queue.submit(lambda handle: hold.hold(queue.stream_of(handle))).wait()
        assert (hold.expired, queue.path) == (True, "host_task")


@pytest.mark.parametrize(("mode", "submissions"), [("in_order", 2), ("graph", 1)])
def test_a_timer_runs_the_work_each_time(mode, submissions):
    submitted, ran = [], []

    def work(handle):
        submitted.append(handle.bind(ran.append, "")(1))

    with closing(MODES[mode](Simulated(), SimulatedHandle)) as queue:
        run = timer(queue, work)
        assert min(*run(0), *run(1)) > 0
    assert (len(submitted), len(ran)) == (submissions, 2)


def faults_in(checker):
    runner = CallRunner(checker)
    runner.run(small.exact(Draw(ROUTINES["dgemv"], Setup("cblas"), "quick", 0)))
    assert runner.checked > 50
    return runner.faults


@pytest.mark.parametrize("mode", QUEUE_MODES)
def test_conformance_calls_go_through_the_mode(start, mode):
    checker = start("simulated", mode)
    assert not faults_in(checker)
    in_driver(checker, faults.last_lane_drops_work)
    assert faults_in(checker)


def run_unruly(folder, macro, mode, only):
    library, source = folder / "libunruly.so", Path(__file__).with_name("unruly.c")
    subprocess.run(["cc", "-shared", "-fPIC", f"-D{macro}", "-o", library, source], check=True)
    settings = api.Settings(None, library, mode, tier="quick", routines="saxpy", jobs=1, out=folder)
    run = api.run(settings, ["-k", only])
    assert run.properties["queue_path"] == "host_task"
    return [finding for test in run.tests for finding in test.findings]


@pytest.mark.parametrize("mode", ["in_order", "out_of_order", "host_task"])
def test_a_crash_is_blamed_on_its_own_call(tmp_path, mode):
    (finding,) = run_unruly(tmp_path, "CRASH", mode, "test_exact")
    assert (finding.symptom, finding.arguments["n"]) == ("crash", "5")
    assert finding.spread.get("n", ["5"]) == ["5"]


def test_a_library_that_leaks_fails_the_queue_suite(tmp_path):
    (finding,) = run_unruly(tmp_path, "LEAK", "in_order", "test_queues")
    assert (finding.routine, finding.symptom) == ("saxpy", "leak")
    assert finding.command.startswith("blasmatrix run --routines saxpy --tier quick --seed 1")
