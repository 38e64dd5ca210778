"""Checks a plan of matmuls, and records the kernels and the algorithms that it reached."""

from collections.abc import Callable, Iterable
from functools import partial

from blasmatrix.cases.calls import Calls
from blasmatrix.engine.matmul_plans import MatmulPlans
from blasmatrix.pytest_plugin.routine_test import RoutineTest


def check_plan(test: RoutineTest, plan: Callable[[MatmulPlans], Iterable[Calls]]) -> None:
    plans = MatmulPlans(test.checker, test.routine, test.route.setup)
    test.make(partial(plan, plans))
    test.record.seen_kernels, test.record.algorithms = (
        sorted(plans.seen),
        sorted(plans.configurations),
    )
    test.conclude()
