"""The numbers in a matmul's operands. They are windows on the same pools as all others.

A repeats down its rows and B along its columns, and with periodic data every operand repeats both
ways. Where an operand repeats, one period stands for it.
"""

import numpy as np

from blasmatrix.cases.calls import Calls, Column, Data
from blasmatrix.cases.data import PERIOD, corner
from blasmatrix.cases.geometry import Geometry
from blasmatrix.routines.arguments import Array
from blasmatrix.routines.checks import Matmul
from blasmatrix.routines.matmul import FACTORS


def held(calls: Calls, length: int) -> int:
    """How many of so many rows or columns are worked out."""
    return min(length, PERIOD) if calls.setup.data is Data.PERIODIC else length


def generate(geometry: Geometry) -> Column:
    """The values of an input, as (member, row, column). Those of a mask are its bits."""
    calls, name = geometry.calls, geometry.array.name
    _, rows, cols = geometry.shape
    rows = (
        min(rows, PERIOD) if name == "a" else held(calls, 8 * rows if name == "mask_in" else rows)
    )
    cols = min(cols, PERIOD) if name == "b" else held(calls, cols)
    if calls.setup.data is Data.RANDOM and name in ("a", "b", "c", "d", "bias"):
        return corner(geometry, Data.RANDOM, rows, cols)
    values = corner(geometry, Data.EXACT, rows, cols)
    if name == "mask_in":
        return np.asarray(values > 0)
    if name in FACTORS:
        return np.asarray(_pattern(calls, name, values) * calls[FACTORS[name]][:, None, None])
    if name in ("a", "b") and (digits := _digits(calls)) < 24:
        values = np.sign(values)
        if name == "a":
            # A narrow result holds only small sums exactly, so long ones have few terms.
            periods = np.maximum(-(-calls["k"] // PERIOD), 1)
            terms = np.clip(2 ** (digits - 3) // periods, 1, PERIOD)
            i, j = np.ogrid[:rows, :cols]
            values *= (i - j) % PERIOD < terms[:, None, None]
    return values / 2 if name == "aux_in" else values


def _pattern(calls: Calls, name: str, values: Column) -> Column:
    """What the call's own scalar is multiplied by: 1 or 2, with a sign in vectors of scalars."""
    if name in ("alphas", "betas"):
        return np.asarray(np.sign(values) * (1 + (abs(values) == 2)))
    scaling = calls["scaling"][0]
    if name not in ("sa", "sb") or scaling.startswith("tensor"):
        return np.ones_like(values)
    if calls.setup.data is Data.PERIODIC and scaling == f"blocks_{name[1]}":
        # The result could not repeat if its blocks had different scales.
        values = np.broadcast_to(values[:, :, :1], values.shape)
    return np.asarray(1.0 + (values > 0))


def _digits(calls: Calls) -> int:
    """The bits in which a sum has to fit, on its way and as C's type."""
    check, c = calls.routine.check, calls.routine.by_name["c"]
    assert isinstance(check, Matmul)
    assert isinstance(c, Array)
    return min(check.sum_digits, c.element.digits)
