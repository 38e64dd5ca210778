"""The queue suite finds each planted fault every time, and nothing in a sound queue."""

import pytest

from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.trials import candidates
from blasmatrix.messages import TryLeaks, TryOrdering
from blasmatrix.routines import ROUTINES
from blasmatrix.rules import Symptom
from blasmatrix.settings import QUEUE_MODES
from in_driver import in_driver
from queues import faults

RUNS = 20
# This shortens the tests of faults that make a gate time out.
IMPATIENT = {"gate_seconds": (0.05,)}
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
    return checker.stage(calls)[0].block


def examine(checker, name="dgemm", seed=0, **options):
    return checker.driver.send(TryOrdering(stage(checker, name, 3, seed), **options), 20)


def messages(result):
    return [problem.message for problem in result.problems]


def leaks(checker, times):
    return checker.driver.send(TryLeaks(stage(checker, "saxpy", 1, sizes=(4,)), times)).problems


@pytest.mark.parametrize(("device", "mode"), SOUND)
def test_a_sound_queue_raises_no_alarm(start, device, mode):
    checker = start(device, mode)
    assert [examine(checker, seed=seed).problems for seed in range(RUNS)] == [[]] * RUNS


@pytest.mark.parametrize(("device", "mode", "fault", "words"), PLANTED)
def test_a_planted_fault_is_found_every_time(start, device, mode, fault, words):
    checker = start(device, mode)
    in_driver(checker, getattr(faults, fault))
    options = IMPATIENT if fault == "default_stream" else {}
    found = [" ".join(messages(examine(checker, seed=seed, **options))) for seed in range(RUNS)]
    assert all(found), f"missed {found.count('')} times"
    assert any(words in each for each in found), found[0]


@pytest.mark.parametrize("device", ["simulated", "gpu"])
def test_an_enqueue_that_waits_fails_unless_it_is_declared(start, device):
    checker = start(device, "in_order")
    assert examine(checker).waits is False
    in_driver(checker, faults.enqueue_blocks)
    (problem,) = examine(checker, **IMPATIENT).problems
    assert problem.message == "the call waits for its stream"
    assert problem.symptom is Symptom.BLOCKS
    declared = examine(checker, may_block=True, **IMPATIENT)
    assert declared.problems == []
    assert declared.waits


@pytest.mark.parametrize("device", ["simulated", "gpu"])
def test_waiting_for_the_default_stream_is_found(start, device):
    checker = start(device, "in_order")
    in_driver(checker, faults.waits_for_default_stream)
    assert "the call waits for the default stream" in messages(examine(checker, **IMPATIENT))


def test_a_host_scalar_that_is_read_late_is_found(start):
    """CBLAS takes a complex alpha by address, and the simulated device follows it only later."""
    (problem,) = examine(start("simulated", "in_order"), "zgemm").problems
    assert "host scalars overwritten" in problem.message


@pytest.mark.parametrize("device", ["cpu", "simulated", "gpu"])
@pytest.mark.parametrize("fault", ["events_leak", "handles_leak"])
def test_leaks_are_found(start, device, fault):
    checker = start(device, "in_order")
    total = 100_000 if device == "cpu" else 5000
    assert not leaks(checker, total)
    in_driver(checker, getattr(faults, fault))
    assert Symptom.LEAK in [problem.symptom for problem in leaks(checker, total)]


def test_a_leak_is_found_though_resident_memory_stays_the_same(start):
    checker = start("cpu", "in_order")
    in_driver(checker, faults.leak_into_freed_memory)
    (problem,) = leaks(checker, 100_000)
    assert problem.about == "bytes from malloc"


def test_device_memory_that_another_process_takes_is_no_leak(start):
    checker = start("cpu", "in_order")
    in_driver(checker, faults.others_take_device_memory)
    assert not leaks(checker, 10_000)
    in_driver(checker, faults.handles_take_device_memory)
    assert [problem.about for problem in leaks(checker, 10_000)] == ["bytes of device memory"]


def test_garbage_is_no_leak(start):
    checker = start("cpu", "host_task")
    in_driver(checker, faults.handles_leave_cycles)
    assert not leaks(checker, 10_000)


def test_a_result_on_the_host_may_hold_anything_while_its_call_waits(start):
    checker = start("simulated", "host_task")
    in_driver(checker, faults.clears_its_result_then_waits)
    found = [examine(checker, "dasum", seed, may_block=True).problems for seed in range(RUNS)]
    assert found == [[]] * RUNS


def test_a_shared_handle_is_found_though_the_held_caller_lags(start):
    checker = start("simulated", "in_order")
    in_driver(checker, faults.first_caller_lags)
    in_driver(checker, faults.handle_shared)
    block = stage(checker, "dgemm", 3)
    assert all(in_driver(checker, faults.among_threads, block) for _ in range(RUNS))
