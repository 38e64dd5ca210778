"""Reads a call's sizes and strides off its arrays, and refuses arrays that do not fit together."""

import math
from collections.abc import Mapping
from typing import Any

from blasmatrix.errors import UsageError
from blasmatrix.interop.buffers import Form
from blasmatrix.routines.arguments import Array, By, Derived, Dim
from blasmatrix.routines.routine import Routine


def resolve(dim: Dim, flags: Mapping[str, Any]) -> str | int:
    if isinstance(dim, By):
        return dim.at(flags[dim.flag])
    assert not isinstance(dim, Derived)  # Only matmuls have those.
    return dim


def sizes(routine: Routine, forms: Mapping[str, Form], flags: Mapping[str, Any]) -> dict[str, int]:
    """m, n, k and the batch count."""
    found: dict[str | int, tuple[int, str]] = {}
    for array in routine.arrays:
        shape = forms[array.name].shape
        said = f"{array.name} has shape {shape}"
        for dim, size in _dimensions(routine, array, shape, flags):
            wanted, source = (
                (dim, "") if isinstance(dim, int) else found.setdefault(dim, (size, said))
            )
            if size != wanted and source:
                raise UsageError(f"{source}, so {dim} is {wanted}, but {said}, so it is {size}")
            if size != wanted:
                raise UsageError(f"{said}, but must hold {wanted} element{'s' * (wanted > 1)}")
    return {str(dim): size for dim, (size, _) in found.items()}


def _dimensions(
    routine: Routine, array: Array, shape: tuple[int, ...], flags: Mapping[str, Any]
) -> list[tuple[str | int, int]]:
    rows, cols = resolve(array.rows, flags), resolve(array.cols, flags)
    if array.scalar:
        return [(rows, math.prod(shape))]
    axes = 1 + (array.matrix and array.storage != "packed") + bool(routine.batch)
    if len(shape) != axes:
        raise UsageError(f"{array.name} has shape {shape}, but must be {axes}-dimensional")
    batch: list[tuple[str | int, int]] = [("batch", shape[0])] if routine.batch else []
    if not array.matrix:
        return [*batch, (rows, shape[-1])]
    if array.op and flags[array.op] != "N":
        rows, cols = cols, rows
    if array.storage == "packed":
        order = math.isqrt(2 * shape[0])
        if order * (order + 1) != 2 * shape[0]:
            raise UsageError(f"{array.name} has {shape[0]} elements, which make no triangle")
        return [(rows, order)]
    if array.storage == "band":
        diagonals = 1 + sum(flags[name] for name in routine.bandwidths)
        if shape[0] < diagonals:
            raise UsageError(f"{array.name} has shape {shape}, but the band needs {diagonals} rows")
        return [(cols, shape[1])]
    return [*batch, (rows, shape[-2]), (cols, shape[-1])]


def leading(form: Form) -> int | None:
    """The leading dimension of a column-major matrix, or None if it is not one."""
    (rows, cols), (down, right) = form.shape[-2:], form.strides[-2:]
    if rows > 1 and cols > 0 and down != 1:
        return None
    if cols <= 1 or rows == 0:
        return max(rows, 1)
    return right if right >= rows else None


def transposed(form: Form) -> Form:
    shape, strides = ((*each[:-2], each[-1], each[-2]) for each in (form.shape, form.strides))
    return form._replace(shape=shape, strides=strides)


def increment(routine: Routine, array: Array, form: Form) -> tuple[int, int]:
    """A vector's increment, and the offset of its lowest element, whose address BLAS takes."""
    length = form.shape[-1] if form.shape else 1
    step = form.strides[-1] if length > 1 else 1
    if step != 1 and not array.stride:
        raise UsageError(f"{array.name} must be contiguous")
    if step == 0:
        raise UsageError(f"{array.name} repeats one element (its stride is 0)")
    lowest = min((length - 1) * step, 0) if length else 0
    if step < 0 and not routine.negative_increments:
        if routine.finds_index:
            raise UsageError(f"{array.name} runs backwards, which BLAS does not allow here")
        return -step, lowest
    return step, lowest
