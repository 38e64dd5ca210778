"""What a matmul owes its caller, in every algorithm that its library offers or supports.

A call that the library declines is left out, with the reason. One for which it offers an algorithm
and which it then refuses is a failure. docs/matmul.md has the rules.
"""

import pytest

from blasmatrix.engine.matmul_plans import MatmulPlans
from blasmatrix.engine.plans import has_guarded_memory
from blasmatrix.pytest_plugin.matmul_test import check_plan
from blasmatrix.pytest_plugin.routine_test import RoutineTest


@pytest.mark.routines(matmul=True, once=True)
def test_matmul_kernels(test: RoutineTest) -> None:
    """The kernels that only large calls reach are right too."""
    check_plan(test, MatmulPlans.kernels)


@pytest.mark.routines(matmul=True)
def test_matmul_algorithms(test: RoutineTest) -> None:
    """Each epilogue, scale and kind of C is right in each algorithm, with any workspace."""
    check_plan(test, MatmulPlans.algorithms)


@pytest.mark.routines(matmul=True, once=True)
def test_matmul_splits(test: RoutineTest) -> None:
    """No term is lost where a sum is split unevenly."""
    check_plan(test, MatmulPlans.splits)


@pytest.mark.routines(matmul=True)
def test_matmul_data(test: RoutineTest) -> None:
    """That holds for operands that do not repeat, for empty sums, and on random numbers."""
    check_plan(test, MatmulPlans.data)


@pytest.mark.routines(matmul=True, once=True, needs=has_guarded_memory)
def test_matmul_memory(test: RoutineTest) -> None:
    """Nothing past an operand is touched."""
    check_plan(test, MatmulPlans.memory)


@pytest.mark.routines(matmul=True, once=True, needs=has_guarded_memory)
def test_matmul_far(test: RoutineTest) -> None:
    """A leading dimension may pass 2^31 bytes, and a matrix may span 2^31 elements."""
    check_plan(test, MatmulPlans.far)


@pytest.mark.routines(matmul=True, once=True, where=lambda routine: "sa" in routine.by_name)
def test_matmul_zero_scales(test: RoutineTest) -> None:
    """A scale may be 0."""
    check_plan(test, MatmulPlans.zero_scales)
