"""Puts one of the questions that BLAS leaves open to a library."""

import numpy as np

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.generators.advisory import Question
from blasmatrix.cases.ids import number
from blasmatrix.engine.block_run import stopped_on_purpose
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.process import Died
from blasmatrix.messages import RunBlock


def ask(checker: Checker, question: Question, call: Calls, expect_hang: bool = False) -> str:
    """What the outputs hold afterwards. Raises `Died` if the library dies without a complaint."""
    if not np.all(checker.backend.supports(call)):
        return "cannot be asked"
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
