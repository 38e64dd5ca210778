"""Chooses the advisory questions about a library's process, and records its answers."""

from collections.abc import Sequence

import numpy as np

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.generators import process
from blasmatrix.engine import circumstances
from blasmatrix.engine.target import Target
from blasmatrix.oracle.expectations import covered, naming_their_calls
from blasmatrix.oracle.requirements import concerning
from blasmatrix.pytest_plugin.routine_test import RoutineTest
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Circumstance, Symptom

# Calls that are known to go wrong in these ways would give that as their answer.
_WRONG_ANYWAY = set(Symptom) - {Symptom.OTHER_ANSWER, Symptom.LEAK, Symptom.IMPRECISE}


def asked_of(target: Target, routine: Routine) -> Sequence[Circumstance]:
    """The questions about the process that are put to a routine: its tier's, and required ones."""
    tier = target.settings.tier

    def is_asked(circumstance: Circumstance) -> bool:
        if tier == "full" or concerning(target.required, routine, circumstance):
            return True
        is_costly = process.RULES[circumstance] in process.WHOLE_LIBRARY
        return tier == "standard" and (routine.name in process.SAMPLE or not is_costly)

    return list(filter(is_asked, process.circumstances(routine)))


def observe_process(test: RoutineTest) -> None:
    has_threads = bool(test.checker.backend.info.thread_setter)
    for circumstance in asked_of(test.worker.target, test.routine):
        drawn = list(process.calls(test.routine, test.route.setup, circumstance, has_threads))
        blocks = [block for calls in drawn if len(block := _sound(test, calls))]
        answer = circumstances.ask(test.checker, circumstance, blocks)
        test.note_answer(drawn[0], process.RULES[circumstance], str(circumstance), answer)
    test.conclude()


def _sound(test: RoutineTest, calls: Calls) -> Calls:
    backend = test.checker.backend
    known = naming_their_calls(test.deviations)
    fit = backend.supports(calls) & ~covered(known, calls, _WRONG_ANYWAY)
    fit &= np.logical_not(backend.is_slow(calls))
    return calls.take(np.flatnonzero(fit))
