"""The queue suite finds each planted fault every time, and nothing in a sound queue."""

import pytest

from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.execute.trials import leaks, ordering
from blasmatrix.oracle.symptoms import Symptom
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import QUEUE_MODES
from blasmatrix.suite.trials import candidates
from queues import faults

RUNS = 20
CPU_MODES = ("in_order", "out_of_order", "host_task")
SOUND = [("cpu", mode) for mode in CPU_MODES]
SOUND += [(device, mode) for device in ("simulated", "gpu") for mode in QUEUE_MODES]
PLANTED = [
    *(("cpu", mode, "dependency_ignored", "before an event") for mode in CPU_MODES),
    *(("cpu", mode, "event_recorded_early", "still held") for mode in CPU_MODES),
    *(
        (device, *planted)
        for device in ("simulated", "gpu")
        for planted in [
            ("in_order", "dependency_ignored", "read after write"),
            ("discard_events", "dependency_ignored", "write after read"),
            ("out_of_order", "last_dependency_ignored", "before an event"),
            ("in_order", "event_recorded_early", "still held"),
            ("in_order", "wrong_stream", "on its own stream"),
            ("external", "default_stream", "went to the default stream"),
            ("host_task", "host_task_does_not_wait", "still held"),
            ("in_order", "handle_shared", "a queue for each thread"),
        ]
    ),
    ("simulated", "graph", "runs_at_capture", "captured on zeros"),
]


def stage(checker, name, count, seed=0, sizes=(8, 12, 16)):
    setup = Setup(next(iter(checker.backend.conventions)))
    calls = candidates(Draw(ROUTINES[name], setup, "quick", seed), sizes).take(slice(count))
    return checker.stage(calls, checker.prototype(calls))[0]


def examine(checker, name="dgemm", seed=0, blocks=False):
    program = stage(checker, name, 3, seed)
    return checker.supervisor.ask(ordering.examine, program, 3, blocks, True)


@pytest.mark.parametrize(("device", "mode"), SOUND)
def test_a_sound_queue_raises_no_alarm(start, device, mode):
    checker = start(device, mode)
    assert [examine(checker, seed=seed).problems for seed in range(RUNS)] == [{}] * RUNS


@pytest.mark.parametrize(("device", "mode", "fault", "words"), PLANTED)
def test_a_planted_fault_is_found_every_time(start, device, mode, fault, words):
    checker = start(device, mode)
    checker.supervisor.ask(getattr(faults, fault))
    if fault == "default_stream":
        checker.supervisor.ask(faults.impatient)
    found = [" ".join(examine(checker, seed=seed).problems) for seed in range(RUNS)]
    assert all(found), f"missed {found.count('')} times"
    assert any(words in each for each in found), found[0]


@pytest.mark.parametrize("device", ["simulated", "gpu"])
def test_an_enqueue_that_waits_fails_unless_it_is_declared(start, device):
    checker = start(device, "in_order")
    assert examine(checker).waits is False
    checker.supervisor.ask(faults.impatient)
    checker.supervisor.ask(faults.enqueue_blocks)
    assert examine(checker).problems == {"the call waits for its stream": Symptom.BLOCKS}
    declared = examine(checker, blocks=True)
    assert (declared.problems, declared.waits) == ({}, True)


@pytest.mark.parametrize("device", ["simulated", "gpu"])
def test_waiting_for_the_default_stream_is_found(start, device):
    checker = start(device, "in_order")
    checker.supervisor.ask(faults.impatient)
    checker.supervisor.ask(faults.waits_for_default_stream)
    assert "the call waits for the default stream" in examine(checker).problems


def test_a_host_scalar_that_is_read_late_is_found(start):
    """CBLAS takes a complex alpha by address, and the simulated device follows it only later."""
    (problem,) = examine(start("simulated", "in_order"), "zgemm").problems
    assert "host scalars overwritten" in problem


@pytest.mark.parametrize("device", ["cpu", "simulated", "gpu"])
@pytest.mark.parametrize("fault", ["events_leak", "handles_leak"])
def test_leaks_are_found(start, device, fault):
    checker = start(device, "in_order")
    total = 100_000 if device == "cpu" else 5000
    program = stage(checker, "saxpy", 1, sizes=(4,))
    assert not checker.supervisor.ask(leaks.examine, program, total).problems
    checker.supervisor.ask(getattr(faults, fault))
    assert Symptom.LEAK in checker.supervisor.ask(leaks.examine, program, total).problems.values()


def test_a_leak_is_found_though_resident_memory_stays_the_same(start):
    checker = start("cpu", "in_order")
    checker.supervisor.ask(faults.leak_into_freed_memory)
    outcome = checker.supervisor.ask(leaks.examine, stage(checker, "saxpy", 1, sizes=(4,)), 100_000)
    (problem,) = outcome.problems
    assert "bytes from malloc" in problem


def test_garbage_is_no_leak(start):
    checker = start("cpu", "host_task")
    checker.supervisor.ask(faults.handles_leave_cycles)
    program = stage(checker, "saxpy", 1, sizes=(4,))
    assert not checker.supervisor.ask(leaks.examine, program, 10_000).problems


def test_a_result_on_the_host_may_hold_anything_while_its_call_waits(start):
    checker = start("simulated", "host_task")
    checker.supervisor.ask(faults.clears_its_result_then_waits)
    found = [examine(checker, "dasum", seed, blocks=True).problems for seed in range(RUNS)]
    assert found == [{}] * RUNS


def test_a_shared_handle_is_found_though_the_held_caller_lags(start):
    checker = start("simulated", "in_order")
    checker.supervisor.ask(faults.first_caller_lags)
    checker.supervisor.ask(faults.handle_shared)
    program = stage(checker, "dgemm", 3)
    assert all(checker.supervisor.ask(faults.among_threads, program) for _ in range(RUNS))
