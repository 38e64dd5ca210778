"""Puts one of the questions that BLAS leaves open to a library."""

import numpy as np

from blasmatrix.cases.calls import Setup
from blasmatrix.cases.families.advisory import Probe
from blasmatrix.cases.ids import number
from blasmatrix.execute import runner
from blasmatrix.execute.checker import Checker, stopped_on_purpose
from blasmatrix.execute.supervisor import Died
from blasmatrix.routines.routine import Routine


def observe(checker: Checker, probe: Probe, routine: Routine, setup: Setup) -> str:
    """What the outputs hold afterwards. Raises `Died` if the library dies without a complaint."""
    calls = probe.call(routine, setup)
    if not np.all(checker.backend.supports(calls)):
        return "cannot be asked"
    prototype = checker.prototype(calls)
    program, judge = checker.stage(calls, prototype)
    operands = judge.arena.operands
    for name, values in probe.operands(routine):
        operands[name].put(checker.shared, np.broadcast_to(values, operands[name].geometry.shape))
    try:
        refused = bool(checker.supervisor.ask(runner.run, program, [0]).refusals)
    except Died as death:
        if stopped_on_purpose(death, checker.supervisor.output()):
            return "refused"
        raise
    if checker.supervisor.output() or refused:
        return "refused"
    shown = []
    for array in routine.outputs:
        values = operands[array.name].get(checker.shared).ravel()
        if array.element.is_integer:
            # Counted from 0, where 0 may also stand for "no element".
            values = np.maximum(values - prototype.index_base, 0)
        texts = [number(complex(f"{complex(value) + 0:.6g}")) for value in values]
        texts = texts[:1] if len(set(texts)) == 1 else texts
        shown += [f"{array.name} = {', '.join(texts)}"] * bool(texts)
    return "; ".join(shown) or "accepted"
