"""Puts one of the questions that BLAS leaves open to a library."""

from collections.abc import Sequence

import numpy as np

from blasmatrix import yamlfile
from blasmatrix.cases.calls import Calls
from blasmatrix.cases.generators.advisory import Question
from blasmatrix.cases.ids import number
from blasmatrix.engine.block_run import stopped_on_purpose
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.circumstances import CANNOT_BE_ASKED
from blasmatrix.engine.process import Died
from blasmatrix.messages import Problem, RunBlock
from blasmatrix.oracle import expectations, requirements
from blasmatrix.oracle.requirements import Requirement
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Rule, Symptom
from blasmatrix.settings import Settings


def required(settings: Settings) -> tuple[Requirement, ...]:
    """The answers that the user's expectations file requires."""
    if not settings.expectations:
        return ()
    return tuple(requirements.read(yamlfile.load(settings.expectations, expectations.SCHEMA)))


def unmet(
    required: Sequence[Requirement], routine: Routine, rule: Rule, question: str, answer: str
) -> list[Problem]:
    """A problem for each requirement that wants another answer."""
    return [
        Problem(
            rule,
            Symptom.OTHER_ANSWER,
            f"{question}: {answer}, where {each.origin} requires {' or '.join(each.answers)}",
            str(rule),
        )
        for each in requirements.concerning(required, routine, question)
        if not each.accepts(answer)
    ]


def ask(checker: Checker, question: Question, call: Calls, expect_hang: bool = False) -> str:
    """What the outputs hold afterwards. Raises `Died` if the library dies without a complaint."""
    if not np.all(checker.backend.supports(call)):
        return CANNOT_BE_ASKED
    prepared, shared = checker.stage(call)
    operands, driver = prepared.arena.operands, checker.driver
    for name, values in question.operands(call.routine):
        operands[name].put(shared, np.broadcast_to(values, operands[name].geometry.shape))
    try:
        ran = driver.send(RunBlock(prepared.block, [0]), checker.timeout(call, expect_hang))
    except Died as death:
        if stopped_on_purpose(death, driver.output()):
            return "refused"
        raise
    if ran.float_state:
        driver.discard()
    if driver.output() or ran.refusals:
        return "refused"
    shown = []
    for array in call.routine.outputs:
        values = operands[array.name].get(shared).ravel()
        if array.element.is_integer:
            # Counted from 0, where 0 may also stand for "no element".
            values = np.maximum(values - prepared.block.prototype.index_base, 0)
        texts = [number(complex(f"{complex(value) + 0:.6g}")) for value in values]
        if texts:
            shown.append(f"{array.name} = {texts[0] if len(set(texts)) == 1 else ', '.join(texts)}")
    return "; ".join(shown) or "accepted"
