"""What a call owes the queue that it is submitted to, in the cell's queue mode."""

import pytest

from blasmatrix.pytest_plugin.queue_trials import try_leaks, try_ordering
from blasmatrix.pytest_plugin.routine_test import RoutineTest

# One routine that needs no workspace, one that does, and one that picks its kernel by heuristics.
SAMPLE = ("saxpy", "ddot", "sgemm", "matmul_f16_f16_f16")


@pytest.mark.routines(once_per_layout=True, matmul=None)
def test_ordering(test: RoutineTest) -> None:
    """With one stream held back by a gate:

    - the call runs after the events it is given, and after what its stream already holds;
    - its event completes only once the result is there, for every stream that waits on it;
    - a native enqueue returns at once, unless the backend lists the routine as blocking;
    - scalars on the host are read before the call returns, and those on the device as it runs;
    - nothing goes to the default stream, or waits for it;
    - threads with a queue each do not disturb one another;
    - a graph gives the right result on data that arrive after its capture.
    """
    try_ordering(test)


@pytest.mark.routines(where=lambda routine: routine.name in SAMPLE, once=True, matmul=None)
def test_leaks(test: RoutineTest) -> None:
    """Memory, objects, files and threads do not grow with the number of calls or of queues."""
    try_leaks(test, 10_000 if test.settings.tier == "quick" else 100_000)


@pytest.mark.routines(
    where=lambda routine: routine.dimensions and routine.name not in SAMPLE,
    once=True,
    tiers=("full",),
)
def test_leaks_elsewhere(test: RoutineTest) -> None:
    """The same holds for every other routine."""
    try_leaks(test, 100_000)
