"""Asks a CPU library the advisory questions about its process: fork, stack, flags and the like."""

import numpy as np

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.generators import process
from blasmatrix.engine import contexts
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.process import Died
from blasmatrix.errors import LeftOutError
from blasmatrix.messages import Observe, Observed
from blasmatrix.rules import Circumstance, Rule, Symptom

RIGHT, CANNOT_BE_ASKED = "right result", "cannot be asked"
_FLAGS = ("invalid", "divide-by-zero", "overflow", "underflow")
_LEAST_STACK = 64 << 10
# Some libraries are expected to hang here, so the wait is this share of the usual one.
_WAIT = 0.4


def ask(checker: Checker, circumstance: Circumstance, blocks: list[Calls]) -> str:
    """The library's answer. A death is an answer too."""
    measured: list[int] = []
    if not blocks:
        return CANNOT_BE_ASKED
    try:
        for block in blocks:
            observed = _observe(checker, circumstance, block)
            if observed.symptom is not Symptom.NONE:
                checker.driver.discard()
                return str(observed.symptom)
            measured += observed.measured
    except Died as death:
        return str(death.symptom)
    except LeftOutError:
        return CANNOT_BE_ASKED
    finally:
        checker.driver.output()  # What it printed here says nothing about a later call.
        if process.RULES[circumstance] in process.WHOLE_LIBRARY:
            checker.driver.discard()
    if circumstance is Circumstance.STACK:
        size = max(1 << (max(measured) - 1).bit_length(), _LEAST_STACK)
        return f"at most {size >> 20} MiB" if size >> 20 else f"at most {size >> 10} KiB"
    if circumstance is Circumstance.FLAGS:
        raised = np.bitwise_or.reduce(measured)
        return ", ".join(name for bit, name in enumerate(_FLAGS) if raised >> bit & 1) or "none"
    return RIGHT


def _observe(checker: Checker, circumstance: Circumstance, calls: Calls) -> Observed:
    rule, target = process.RULES[circumstance], checker.target
    if rule in process.WHOLE_LIBRARY:
        checker.driver.discard()  # The answer must not depend on the tests that came before.
    prepared, shared = checker.stage(calls)
    if rule is Rule.FLAGS:
        # A kernel may compute on what lies beside its operands, and there the poison would signal.
        for operand in prepared.arena.operands.values():
            elements = operand.elements(shared)
            with np.errstate(invalid="ignore"):
                elements[~np.isfinite(elements)] = 1
    request = Observe(
        prepared.block, circumstance, contexts.code(target), process.shift(calls.routine)
    )
    timeout = _WAIT * target.timeout + target.backend.allowance(calls)
    observed = checker.driver.send(request, timeout)
    if observed.symptom is not Symptom.NONE or rule in (Rule.FLAGS, Rule.STACK):
        return observed
    return Observed(next((found.symptom for found in prepared.judge(shared)), Symptom.NONE))
