"""The queue suite passes sound OpenCL and SYCL queues, and finds a planted fault every time."""

import pytest

from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.trials import candidates
from blasmatrix.messages import TryOrdering
from blasmatrix.routines import ROUTINES
from blasmatrix.rules import Symptom
from devices import faults
from in_driver import in_driver

pytestmark = pytest.mark.parametrize("backend", ["clblast", "onemkl_sycl"])
NATIVE = ("in_order", "discard_events", "out_of_order")
RUNS = 10


def stage(checker, seed=0):
    setup = Setup(next(iter(checker.backend.conventions)))
    calls = candidates(Draw(ROUTINES["saxpy"], setup, "quick", seed), (40, 300))
    calls = calls.having(incx=1, incy=2).take(slice(3))
    return checker.stage(calls)[0].block


def problems(checker):
    for seed in range(RUNS):
        yield checker.driver.send(TryOrdering(stage(checker, seed))).problems


@pytest.mark.parametrize("mode", [*NATIVE, "host_task"])
def test_a_sound_queue_raises_no_alarm(start, backend, mode):
    assert list(problems(start(backend, mode))) == [[]] * RUNS


@pytest.mark.parametrize(
    ("mode", "fault"),
    [*((mode, faults.dependency_dropped) for mode in NATIVE), ("in_order", faults.stale_event)],
)
def test_a_planted_fault_is_found_every_time(start, backend, mode, fault):
    checker = start(backend, mode)
    in_driver(checker, fault)
    for found in problems(checker):
        assert Symptom.UNORDERED in [problem.symptom for problem in found]


def test_the_event_under_test_is_the_librarys_own(start, backend):
    checker = start(backend)
    assert in_driver(checker, faults.gives_own_events, stage(checker)) == [True, False]
