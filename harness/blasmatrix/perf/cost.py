"""The arithmetic and the memory traffic that a call cannot do without, from the routine table."""

from collections import Counter
from typing import Any

import numpy as np

from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.geometry import Geometry
from blasmatrix.routines.arguments import Array, Scalar
from blasmatrix.routines.checks import Formula


class _Counting:
    """Stands for every value in a routine's maths, and counts what is done to one element."""

    def __init__(self) -> None:
        self.done: Counter[str] = Counter()

    def __getattr__(self, _name: str) -> "_Counting":
        return self

    def __call__(self, *_: Any) -> "_Counting":
        return self

    def __neg__(self) -> "_Counting":
        return self

    def __add__(self, _other: Any) -> "_Counting":
        self.done["add"] += 1
        return self

    __sub__ = __add__

    def __mul__(self, _other: Any) -> "_Counting":
        self.done["multiply"] += 1
        return self


def flops(calls: Calls) -> float:
    """Real operations, by the usual count: 2mnk for a real gemm, and m²n for trsm from the left."""
    routine, (members, _) = calls.routine, calls.members()
    if routine.is_matmul:
        return 2 * float(calls.multiply_adds().sum())
    if not isinstance(routine.check, Formula):
        return 0.0
    is_complex = routine.element.is_complex
    add, multiply = (2, 6) if is_complex else (1, 1)
    outputs = _stored(members, routine.outputs[0])
    if routine.inner == 1 and (routine.degree == 1 or routine.outputs[0].role == "out"):
        routine.check.maths(counting := _Counting())
        scalars = routine.of_kind(Scalar)
        if scalars and not any(scalar.element.is_complex for scalar in scalars):
            multiply = add
        each = counting.done["add"] * add + counting.done["multiply"] * multiply
        return float(outputs.sum() * each)
    terms = outputs * members.size(routine.inner) * routine.products
    if routine.degree == 1:  # A sum of parts, or of their squares.
        return float(terms.sum() * add * (1 + routine.inexact))
    for array in routine.data:
        if array.role == "in" and array.matrix:
            rows, cols = members.size(array.rows), members.size(array.cols)
            filled = _stored(members, array)
            if array.structure in ("symmetric", "hermitian"):
                filled = 2 * filled - rows
            terms = terms * filled / rows / cols
    return float(terms.sum() * (add + multiply))


def traffic(calls: Calls) -> float:
    """Bytes, when each input is read once and each output written once."""
    routine, (members, _) = calls.routine, calls.members()
    overwritten = routine.zero_beta_ignores_output & (members.get("beta", 1) == 0)
    total = 0.0
    for array in routine.arrays:
        passes = 1 + (array.role == "inout") * ~overwritten
        if routine.is_matmul and array.name in ("c", "d"):
            # C is read from its own memory, or from D's.
            is_source = (members["source"] == "in_place") == (array.name == "d")
            passes = (array.name == "d") + 1 * (is_source & ~overwritten)
        total += float((_stored(members, array) * passes).sum()) * array.element.size
    return total


def _stored(members: Calls, array: Array) -> Column:
    """How many elements each member's operand has, within its triangle or band."""
    geometry = Geometry(members, array)
    rows, cols = geometry.rows.astype(float), geometry.cols.astype(float)
    if not geometry.limited:
        return np.asarray(rows * cols)
    below, above = geometry.limits
    return np.asarray(
        rows * cols - _corner(rows - 1 - below, cols) - _corner(cols - 1 - above, rows)
    )


def _corner(side: Column, width: Column) -> Column:
    """The elements of a triangle with that side, cut off after `width` lines."""
    whole, cut = np.maximum(side, 0), np.maximum(side - width, 0)
    return np.asarray((whole * (whole + 1) - cut * (cut + 1)) / 2)
