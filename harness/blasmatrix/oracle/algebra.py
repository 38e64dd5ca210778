"""The values that a routine's maths is written in: one matrix per call, shaped (call, row, column).

Products use `einsum` without `optimize`, since NumPy's `matmul` and `dot` call a BLAS.
"""

from typing import Self

import numpy as np

from blasmatrix.cases.arena import dtype_of
from blasmatrix.cases.calls import Column
from blasmatrix.cases.data import PERIOD, parts, tile
from blasmatrix.routines.elements import Element

_LONG_ROWS = 16


class Value:
    """One matrix for each call. In band storage, `band` gives the column of each slot.

    With periodic data, `weights` says how often each term of a product's sums occurs.
    """

    def __init__(
        self, array: Column, band: Column | None = None, weights: Column | None = None
    ) -> None:
        self.array, self.band, self.weights = array, band, weights

    def _new(self, array: Column) -> Self:
        return type(self)(array, None, self.weights)

    def _aligned(self, other: "Value") -> list[Column]:
        """Both arrays, with one that holds a single period repeated to the size of the other."""
        pair = [self.array, other.array]
        small = int(other.array.size < self.array.size)
        rows, cols = map(max, self.array.shape[1:], other.array.shape[1:])
        if pair[small].shape[1:] == (PERIOD, PERIOD):
            # Repeating it in the other's memory order saves a transposition at full size.
            ordered = np.empty_like(pair[1 - small], pair[small].dtype, shape=pair[small].shape)
            ordered[...] = pair[small]
            pair[small] = ordered
        return [
            tile(array, rows if array.shape[1] > 1 else 0, cols if array.shape[2] > 1 else 0)
            for array in pair
        ]

    def __add__(self, other: "Value") -> Self:
        return self._new(np.add(*self._aligned(other)))

    def __sub__(self, other: "Value") -> Self:
        return self + -other

    def __mul__(self, other: "Value") -> Self:
        return self._new(np.multiply(*self._aligned(other)))

    def __neg__(self) -> Self:
        return self._new(-self.array)

    def __matmul__(self, other: "Value") -> Self:
        if self.weights is not None:
            weights = self.weights[:, None, : self.array.shape[2]].astype(self.array.real.dtype)
            return self._new(_product(self.array * weights, other.array))
        if self.band is None:
            return self._new(_product(self.array, other.array))
        vector = other.array[:, :, 0]
        vector = vector if vector.size else np.zeros((len(vector), 1), vector.dtype)
        beside = vector.take(self.band, axis=1, mode="clip")
        return self._new(np.einsum("bid,bid->bi", self.array, beside)[:, :, None])

    @property
    def T(self) -> Self:
        return self._new(self.array.transpose(0, 2, 1))

    @property
    def H(self) -> Self:
        return self._new(self.array.conj().transpose(0, 2, 1))

    def row(self, index: int) -> Self:
        return self._new(self.array[:, index : index + 1])

    def within(self, rows: "Value", cols: "Value") -> Self:
        """Zero outside each call's own size."""
        i, j = np.ogrid[: self.array.shape[1], : self.array.shape[2]]
        return self._new(self.array * ((i < rows.array) & (j < cols.array)))

    def abs1(self) -> Self:
        """|re| + |im|."""
        return self._new(abs(self.array.real) + abs(self.array.imag))

    def parts(self) -> Self:
        """re + im."""
        return self._new(self.array.real + self.array.imag)

    def sum(self) -> Self:
        return self._new(self.array.sum(axis=(1, 2), keepdims=True))

    def norm(self) -> Self:
        numbers = parts(self.array)
        _, power = np.frexp(abs(numbers).max(axis=(1, 2, 3), keepdims=True, initial=0))
        root = np.sqrt((np.ldexp(numbers, -power) ** 2).sum(axis=(1, 2, 3), keepdims=True))
        return self._new(np.ldexp(root, power)[..., 0])

    def first_largest(self, length: "Value") -> Self:
        """The position of the first maximum, counted from 1, or 0 in an empty vector."""
        if not self.array.size:
            return self._new(np.zeros_like(length.array))
        position = self._up_to(length).argmax(axis=1, keepdims=True)
        return self._new((position + 1) * (length.array > 0))

    def largest(self, length: "Value") -> Self:
        """The maximum, or 0 in an empty vector."""
        found = self._up_to(length).max(axis=1, keepdims=True, initial=-np.inf)
        return self._new(np.where(length.array > 0, found, 0))

    def _up_to(self, length: "Value") -> Column:
        return np.where(np.arange(self.array.shape[1])[:, None] < length.array, self.array, -np.inf)

    def rounded_to(self, element: Element) -> Self:
        return self._new(self.array.astype(dtype_of(element)).astype(self.array.dtype))


def _product(left: Column, right: Column) -> Column:
    count, inner, cols = right.shape
    if left.dtype.kind != "c" or left.dtype != right.dtype or inner < _LONG_ROWS or cols < 2:
        return np.asarray(np.einsum("bik,bkj->bij", left, right))
    # einsum has vector code for real dot products alone. Seen as real numbers, a row of `left`
    # gives the real part with a conjugated column, and the imaginary part with i times that.
    columns = np.empty((count, cols, 2, inner), right.dtype)
    np.conjugate(right.transpose(0, 2, 1), out=columns[:, :, 0])
    np.multiply(columns[:, :, 0], 1j, out=columns[:, :, 1])
    real = left.real.dtype
    rows, columns = np.ascontiguousarray(left).view(real), columns.view(real)
    flat = np.einsum("bik,bjk->bij", rows, columns.reshape(count, 2 * cols, -1), order="C")
    return np.asarray(flat.view(left.dtype))


class Magnitude(Value):
    """The same maths on absolute values, which gives the scale of its rounding errors."""

    def __init__(
        self, array: Column, band: Column | None = None, weights: Column | None = None
    ) -> None:
        super().__init__(abs(array), band, weights)
