"""What a call owes the queue that it is submitted to, in the cell's queue mode."""

import pytest

from blasmatrix.suite.batch import Batch
from blasmatrix.suite.trials import Trials

# One routine that needs no workspace, one that does, and one that picks its kernel by heuristics.
SAMPLE = ("saxpy", "ddot", "sgemm")


@pytest.mark.routines(once=True)
def test_ordering(batch: Batch) -> None:
    """With one stream held back by a gate:

    - the call runs after the events it is given, and after what its stream already holds;
    - its event completes only once the result is there, for every stream that waits on it;
    - a native enqueue returns at once, unless the backend lists the routine as blocking;
    - scalars on the host are read before the call returns, and those on the device as it runs;
    - nothing goes to the default stream, or waits for it;
    - threads with a queue each do not disturb one another;
    - a graph gives the right result on data that arrive after its capture.
    """
    Trials(batch).ordering()


@pytest.mark.routines(where=lambda routine: routine.name in SAMPLE, once=True)
def test_leaks(batch: Batch) -> None:
    """Memory, objects, files and threads do not grow with the number of calls or of queues."""
    Trials(batch).leaks(10_000 if batch.settings.tier == "quick" else 100_000)


@pytest.mark.routines(
    where=lambda routine: routine.maths and routine.name not in SAMPLE, once=True, tiers=("full",)
)
def test_leaks_elsewhere(batch: Batch) -> None:
    """The same holds for every other routine."""
    Trials(batch).leaks(100_000)
