"""Hollow data: operands of any size that are zero but for a few rows and columns.

Those rows and columns make up a small call of their own, the *core*. Its results are all of the
large call's that are not zero, so the oracle need never see the large operands.
"""

import numpy as np

from blasmatrix.cases.calls import Calls, Column, Data
from blasmatrix.cases.geometry import Geometry
from blasmatrix.routines.arguments import Array, By, Dim

# The core's size in each dimension, by level. Each of a matrix's columns costs a huge page.
_CORE = {1: 17, 2: 5, 3: 5}


def core(calls: Calls) -> Calls:
    """The small calls, on ordinary data."""
    routine = calls.routine
    sizes = {name: _core_size(calls, name) for name in routine.dimensions}
    for name in routine.bandwidths:
        sizes[name] = np.minimum(calls[name] // _band_step(calls), sizes["n"] - 1)
    small = calls.under(data=Data.EXACT, cutoff=0).having(**sizes)
    if routine.selects:
        # The extremes lie near the end, where an index has the most digits.
        at = sizes["n"] - 2 - calls["salt"] % 4
        small = small.under(data=Data.PEAK).having(at=at, tie=at + 1)
    for array in routine.arrays:
        if array.stride:
            stride = Geometry(small, array).tight if array.matrix else 1
            small = small.having(**{array.stride: stride})
    return small


def places(call: Calls, array: Array) -> tuple[Column, Column]:
    """Where each stored element of one call's core lies: in the core, and in the large operand."""
    small, large = Geometry(core(call), array), Geometry(call, array)
    rows, cols = indexes(call, array.rows), indexes(call, array.cols)
    i, j = small.grid
    # The large operand's geometry, with only the core's slots.
    large.shape, large.axes = small.shape, small.axes
    large.grid = rows[i], cols.take(j, mode="clip")
    stored = np.ones(small.shape, bool) if small.stored is None else small.stored
    start = np.zeros(1, int)
    return small.index(start)[stored], large.index(start)[stored]


def _shortest(calls: Calls) -> Column:
    return np.asarray(np.min([calls[name] for name in calls.routine.dimensions], axis=0))


def _core_size(calls: Calls, name: str) -> Column:
    size = _shortest(calls) if calls.routine.banded else calls[name]
    return np.minimum(size, _CORE[calls.routine.level])


def _band_step(calls: Calls) -> Column:
    """A band's core has evenly spaced rows and columns, which makes it a band too."""
    widest = np.max([calls[name] for name in calls.routine.bandwidths], axis=0)
    return np.asarray(np.clip(widest // 2, 1, _shortest(calls) // _core_size(calls, "n")))


def indexes(call: Calls, dim: Dim) -> Column:
    """The core's rows or columns. They include the last, whose offset is the first to overflow."""
    if isinstance(dim, By):
        return indexes(call, dim.at(call[dim.flag][0]))
    if not isinstance(dim, str):
        return np.arange(call.size(dim)[0])
    count = int(_core_size(call, dim)[0])
    if call.routine.banded:
        return np.asarray(_shortest(call)[0] - 1 - _band_step(call)[0] * np.arange(count)[::-1])
    gap = int(call[dim][0]) // count
    chosen = gap * np.arange(count) + call["salt"][0] * np.arange(count) % max(gap - 1, 1)
    if gap > 1:
        chosen[1:] |= 1  # An odd index is the first that a float loses.
    chosen[-1] = call[dim][0] - 1
    return np.asarray(chosen)
