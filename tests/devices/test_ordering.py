"""The queue suite passes sound OpenCL and SYCL queues, and finds a planted fault every time."""

import pytest

from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.execute.trials import ordering
from blasmatrix.oracle.symptoms import Symptom
from blasmatrix.routines import ROUTINES
from blasmatrix.suite.trials import candidates
from devices import faults

pytestmark = pytest.mark.parametrize("backend", ["clblast", "onemkl_sycl"])
NATIVE = ("in_order", "discard_events", "out_of_order")
RUNS = 10


def stage(checker, seed=0):
    setup = Setup(next(iter(checker.backend.conventions)))
    calls = candidates(Draw(ROUTINES["saxpy"], setup, "quick", seed), (40, 300))
    calls = calls.having(incx=1, incy=2).take(slice(3))
    return checker.stage(calls, checker.prototype(calls))[0]


def problems(checker):
    ask = checker.supervisor.ask
    for seed in range(RUNS):
        yield ask(ordering.examine, stage(checker, seed), 3, False, True).problems


@pytest.mark.parametrize("mode", [*NATIVE, "host_task"])
def test_a_sound_queue_raises_no_alarm(start, backend, mode):
    assert list(problems(start(backend, mode))) == [{}] * RUNS


@pytest.mark.parametrize(
    ("mode", "fault"),
    [*((mode, faults.dependency_dropped) for mode in NATIVE), ("in_order", faults.stale_event)],
)
def test_a_planted_fault_is_found_every_time(start, backend, mode, fault):
    checker = start(backend, mode)
    checker.supervisor.ask(fault)
    for found in problems(checker):
        assert Symptom.UNORDERED in found.values()


def test_the_event_under_test_is_the_librarys_own(start, backend):
    checker = start(backend)
    assert checker.supervisor.ask(faults.gives_own_events, stage(checker)) == [True, False]
