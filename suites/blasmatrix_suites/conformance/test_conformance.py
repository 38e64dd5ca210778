"""What every BLAS routine owes its caller.

In every call, NaN fills all that must not be read, and all that must not be written is compared
bit for bit. Each test is repeated for each routine, interface and layout. The interfaces
share out the costly calls between them. docs/rules.md has the rules that failures cite.
"""

import pytest

from blasmatrix.cases.contexts import can_be_moved
from blasmatrix.cases.generators import (
    advisory,
    callers,
    invalid,
    large,
    memory,
    numerics,
    scale,
    small,
    specials,
)
from blasmatrix.cases.special import has_special_values
from blasmatrix.engine import plans
from blasmatrix.engine.plans import Plans
from blasmatrix.pytest_plugin import questions
from blasmatrix.pytest_plugin.routine_test import RoutineTest

# For the tests that call a CPU library as real programs do. docs/programs.md describes them.
AS_PROGRAMS = {"host_only": True, "once": True, "tiers": ("standard", "full")}


@pytest.mark.routines(
    where=lambda r: r.dimensions, once=True, needs=plans.searches, split=plans.is_long
)
def test_kernels(test: RoutineTest) -> None:
    """Each kernel that the library can choose is exact, at any remainder of its tiles."""
    test.search(Plans.kernels)


@pytest.mark.routines(where=lambda r: r.dimensions, once=True, needs=plans.has_handle_settings)
def test_handles(test: RoutineTest) -> None:
    """Results hold with any workspace and with atomics, and in each math mode within its bound."""
    test.search(Plans.handles)


@pytest.mark.routines(where=memory.can_spread, once=True, needs=plans.has_guarded_memory)
def test_far(test: RoutineTest) -> None:
    """In a device's memory, an operand may span more than 2^31 elements."""
    test.search(Plans.far)


@pytest.mark.routines(where=lambda routine: routine.dimensions)
def test_sizes(test: RoutineTest) -> None:
    """Results are exact on both sides of cache blocks and buffers: tall, wide, deep and long."""
    test.check(large.sizes)


@pytest.mark.routines(where=lambda routine: routine.dimensions)
def test_threads(test: RoutineTest) -> None:
    """Results are the same with the library's own threads, and with several callers at once."""
    test.check(large.threads)


@pytest.mark.routines(every=True)
def test_exact(test: RoutineTest) -> None:
    """Small integers give exact results for every option, scalar, stride and vector remainder."""
    test.check(small.exact)


@pytest.mark.routines(where=lambda routine: routine.dimensions)
def test_numerics(test: RoutineTest) -> None:
    """No digits are lost, nothing overflows or underflows needlessly, and NaN is not dropped."""
    test.check(numerics.numerics)


@pytest.mark.routines(where=memory.can_guard)
def test_memory(test: RoutineTest) -> None:
    """Nothing just outside an operand is touched, and inputs are never written, even briefly."""
    test.check(memory.guarded)


@pytest.mark.routines(where=lambda routine: routine.dimensions, **AS_PROGRAMS)
def test_scale(test: RoutineTest) -> None:
    """Orders in the tens of thousands, and long bands, work with few threads and with 128."""
    if test.routine.level > 1:
        test.checker.driver.discard()  # Earlier calls' buffers would cushion an overrun.
    test.check(scale.scale)


@pytest.mark.routines(where=lambda r: r.dimensions and can_be_moved(r), **AS_PROGRAMS)
def test_callers(test: RoutineTest) -> None:
    """Results hold with hundreds of calls in flight, under OpenMP, and beside other routines."""
    test.check(callers.crowds)


@pytest.mark.routines(**AS_PROGRAMS)
def test_convention(test: RoutineTest) -> None:
    """Saved registers and control words are kept. A dirty stack, heap or register does no harm."""
    test.check(callers.dirty)


@pytest.mark.routines(where=has_special_values, **AS_PROGRAMS)
def test_special_values(test: RoutineTest) -> None:
    """Zeros, subnormals and the largest number are right as extremes, pivots, scalars and alone."""
    test.check(specials.specials)


@pytest.mark.routines(when=questions.asked_of, host_only=True, once=True)
def test_process(test: RoutineTest) -> None:
    """What a call does after a fork, to its stack and flags, and without memory, is recorded."""
    questions.observe_process(test)


@pytest.mark.routines(
    layouts=invalid.can_be_invalid,
    when=lambda target, routine: not routine.extension or target.backend.device == "host",
)
def test_arguments(test: RoutineTest) -> None:
    """An invalid argument is reported by the library's own route, and nothing is written."""
    test.check(invalid.invalid)


@pytest.mark.routines(where=lambda routine: routine.name in advisory.BY_ROUTINE, once=True)
def test_advisory(test: RoutineTest) -> None:
    """Where BLAS is silent any answer is recorded, but the call must return."""
    test.observe(advisory.BY_ROUTINE[test.routine.name])


@pytest.mark.routines(once=True, needs=lambda target: target.settings.seconds, matmul=None)
def test_more(test: RoutineTest) -> None:
    """All that holds for new calls too, for as long as `--seconds` allows."""
    test.search_on()
