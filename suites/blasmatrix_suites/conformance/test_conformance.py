"""What every BLAS routine owes its caller.

In every call, NaN fills all that must not be read, and all that must not be written is compared
bit for bit. Each test is repeated for each routine, interface and layout.
"""

import pytest

from blasmatrix.cases.families import advisory, large, memory, numerics, small
from blasmatrix.suite.batch import Batch


@pytest.mark.routines(where=lambda routine: routine.maths)
def test_sizes(batch: Batch) -> None:
    """Results are exact on both sides of cache blocks and buffers: tall, wide, deep and long."""
    batch.check(large.sizes)


@pytest.mark.routines(where=lambda routine: routine.maths)
def test_threads(batch: Batch) -> None:
    """Results are the same with the library's own threads, and with several callers at once."""
    batch.check(large.threads)


def test_exact(batch: Batch) -> None:
    """Small integers give exact results for every option, scalar, stride and vector remainder."""
    batch.check(small.exact)


@pytest.mark.routines(where=lambda routine: routine.maths)
def test_numerics(batch: Batch) -> None:
    """No digits are lost, nothing overflows or underflows needlessly, and NaN is not dropped."""
    batch.check(numerics.numerics)


@pytest.mark.routines(where=memory.can_guard)
def test_memory(batch: Batch) -> None:
    """Nothing just outside an operand is touched, and inputs are never written, even briefly."""
    batch.check(memory.guarded)


@pytest.mark.routines(layouts=memory.can_be_invalid)
def test_arguments(batch: Batch) -> None:
    """An invalid argument is reported by the library's own route, and nothing is written."""
    batch.check(memory.invalid)


@pytest.mark.routines(where=lambda routine: routine.name in advisory.BY_ROUTINE, once=True)
def test_advisory(batch: Batch) -> None:
    """Where BLAS is silent any answer is recorded, but the call must return."""
    batch.observe(advisory.BY_ROUTINE[batch.routine.name])
