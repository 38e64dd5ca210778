"""The right values that a reproducer compares an output with."""

from typing import NamedTuple

import numpy as np

from blasmatrix.cases.data import tile
from blasmatrix.oracle.values import ExpectedValues, written
from blasmatrix.repro.experiments import Counterexample

# An output up to this size is checked whole. Of a larger one, only the elements that were wrong.
_CHECKED_WHOLE = 2048


class ExpectedElement(NamedTuple):
    """`offset` counts from the output's address. A NaN stands for any value that is not finite."""

    offset: int
    value: complex
    tolerance: float
    is_real: bool = False


def expected_elements(
    answers: ExpectedValues, name: str, example: Counterexample
) -> list[ExpectedElement]:
    arena, answer, tolerance = answers.arena, answers.outputs[name], answers.tolerance(name)
    operand = arena.operands[name]
    shape = operand.geometry.shape
    chosen = operand.mask(written(arena.members))
    chosen = np.ones(shape, bool) if chosen is None else chosen
    if answer.tainted is not None:
        chosen = chosen & answer.tainted
    index = operand.geometry.index(operand.start - operand.start[0])
    if chosen.sum() > _CHECKED_WHOLE:
        chosen = chosen & np.isin(index, [i for about, i in example.detail.spots if about == name])
    limit = np.zeros((1, 1, 1)) if tolerance is None else tolerance
    expected, limit = (
        np.broadcast_to(tile(a, *shape[1:]) if a.size > 1 else a, shape)[chosen].astype(complex)
        for a in (answer.values, limit)
    )
    expected = expected + (np.nan if answer.tainted is not None else 0)
    real = np.broadcast_to(np.eye(*shape[1:]) * (operand.array.structure == "hermitian"), shape)
    columns = index[chosen], expected, limit.real, real[chosen] != 0
    return [ExpectedElement(*row) for row in zip(*(each.tolist() for each in columns), strict=True)]
