"""Checks a plan of matmuls, and records the kernels and the algorithms that it reached."""

from collections.abc import Callable, Iterable
from functools import partial

from blasmatrix.cases.calls import Calls
from blasmatrix.engine.matmul_plans import MatmulPlans
from blasmatrix.pytest_plugin.routine_test import RoutineTest
from blasmatrix.results.text import plural


def check_plan(test: RoutineTest, plan: Callable[[MatmulPlans], Iterable[Calls]]) -> None:
    setup, record = test.route.setup, test.record
    plans = MatmulPlans(test.checker, test.routine, setup)
    test.make(partial(plan, plans))
    record.seen_kernels = sorted(plans.seen)
    if plan is MatmulPlans.algorithms:
        numbers = ", ".join(map(str, sorted({each[0] for each in plans.configurations})))
        counted = plural(len(plans.configurations), "configuration")
        route = f"through the {setup.interface} interface, in the layout {setup.layout}"
        question = f"{test.routine.name}: algorithms and epilogues reached {route}"
        answer = f"{numbers}, in {counted}; {', '.join(sorted(plans.epilogues))}"
        record.behaviour[question] = answer if numbers else "none"
    test.conclude()
