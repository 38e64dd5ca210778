"""Where each element of one operand lies, for every call of a block.

Values are held as op(A), in an array of (call, row, slot) padded to the block's largest call. A
slot is a column, except in band storage, where it is a diagonal.
"""

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from blasmatrix.cases.calls import Calls, Column, Layout
from blasmatrix.routines.arguments import Array

_UNLIMITED = 1 << 30
# rotm's flag (-2, -1, 0, 1) says which of flag, h11, h21, h12, h22 the routine reads.
ROTATION_READS = np.array(
    [[1, 0, 0, 0, 0], [1, 1, 1, 1, 1], [1, 0, 1, 1, 0], [1, 1, 0, 0, 1]], bool
)


class Geometry:
    """The shape and the storage of one operand, in each call of a block."""

    def __init__(self, calls: Calls, array: Array) -> None:
        self.calls, self.array = calls, array
        self.rows, self.cols = calls.size(array.rows), calls.size(array.cols)
        self.flipped = calls[array.op] != "N" if array.op else np.zeros(len(calls), bool)
        # A line is a run of neighbours in memory: a column of op(A) or, when across, a row.
        by_rows = array.matrix and not array.pitch and calls.setup.layout is Layout.ROW
        self.across = self.flipped ^ by_rows
        if array.reordered:
            self.across ^= array.reordered.holds(calls)
        self.length = np.where(self.across, self.cols, self.rows)
        self.lines = np.where(self.across, self.rows, self.cols)
        self.banded = array.storage == "band"
        self.limited = self.banded or array.structure not in ("general", "rotation")

    @cached_property
    def limits(self) -> tuple[Column, Column]:
        """How many diagonals of op(A) are stored below the main one, and how many above."""
        calls = self.calls
        if self.array.structure == "general":
            below, above = calls["kl"], calls["ku"]
        else:
            width, upper = calls["k"] if self.banded else _UNLIMITED, calls["uplo"] == "U"
            below, above = np.where(upper, 0, width), np.where(upper, width, 0)
        return np.where(self.flipped, above, below), np.where(self.flipped, below, above)

    @cached_property
    def reach(self) -> int:
        """The slot of the main diagonal in band storage."""
        return int(max(limit.max() for limit in self.limits))

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        slots = 2 * self.reach + 1 if self.banded else int(self.cols.max())
        return len(self.calls), int(self.rows.max()), slots

    @cached_property
    def axes(self) -> tuple[int, int, int]:
        """The order of the axes in our own arrays, slowest first. NumPy likes long inner loops."""
        count, rows, slots = self.shape
        lines = (1, 2) if self.calls.setup.layout is Layout.ROW and not self.banded else (2, 1)
        return (*lines, 0) if count > 4 * max(rows, slots) else (0, *lines)

    def blank(self, dtype: DTypeLike) -> Column:
        """An uninitialised array in that order."""
        back = [self.axes.index(axis) for axis in range(3)]
        return np.empty([self.shape[axis] for axis in self.axes], dtype).transpose(back)

    def _each(self, operation: np.ufunc, grid: Column, column: Column) -> Column:
        """Combine rows or columns with one number per call, with the calls in that order too."""
        if self.axes[0] == 0:
            return np.asarray(operation(grid, column[:, None, None]))
        return np.asarray(operation(grid[:, :, None], column).transpose(2, 0, 1))

    @cached_property
    def grid(self) -> tuple[Column, Column]:
        """The row and the column of each slot."""
        i, slot = np.arange(self.shape[1])[:, None], np.arange(self.shape[2])[None, :]
        return i, i + (slot - self.reach) if self.banded else slot

    @cached_property
    def inside(self) -> Column | None:
        """Which slots are not padding, or None when all are."""
        i, j = self.grid
        if not self.banded and (self.rows.min(), self.cols.min()) == self.shape[1:]:
            return None
        columns = self._each(np.less, j, self.cols) & (j >= 0)
        return np.logical_and(self._each(np.less, i, self.rows), columns, out=self.blank(bool))

    @cached_property
    def held(self) -> Column | None:
        """Which slots belong to the triangle or band, or None when all do."""
        if not self.limited:
            return self.inside
        _, rows, slots = self.shape
        diagonals = np.arange(slots) - self.reach if self.banded else np.arange(-rows, slots + 1)
        below, above = self.limits
        kept = self._each(np.greater_equal, diagonals[None], -below)
        kept &= self._each(np.less_equal, diagonals[None], above)
        if self.banded:
            mask = kept
        else:
            calls, _, step = kept.strides
            mask = np.lib.stride_tricks.as_strided(
                kept[:, :, rows:], self.shape, (calls, -step, step)
            )
        held = self.blank(bool)
        held[...] = mask
        if self.inside is not None:
            held &= self.inside
        return held

    @cached_property
    def stored(self) -> Column | None:
        """Which slots the routine may look at, or None for all."""
        if self.array.structure == "rotation":
            return np.asarray(ROTATION_READS[self.calls["form"] + 2][:, :, None])
        if self.array.structure != "triangular" or self.held is None:
            return self.held
        mask = self.held.copy(order="K")
        self.diagonal(mask)[self.calls["diag"] == "U"] = False
        return mask

    def diagonal(self, values: Column) -> Column:
        """A writable view of the main diagonal."""
        return values[:, :, self.reach] if self.banded else np.einsum("bii->bi", values)

    def mirror(self, values: Column) -> Column:
        """The transpose of square matrices."""
        if not self.banded:
            return values.transpose(0, 2, 1)
        _, j = self.grid
        return values[:, j.clip(0, max(self.shape[1] - 1, 0)), np.arange(self.shape[2])[::-1]]

    @cached_property
    def step(self) -> Column:
        return self.calls.get(self.array.step, 1)

    @cached_property
    def pitch(self) -> Column:
        """The leading dimension or the increment."""
        calls, array = self.calls, self.array
        return calls.size(array.pitch) if array.pitch else calls.get(array.stride, 1)

    @cached_property
    def spacing(self) -> Column:
        """Elements from one member of a strided batch to the next. At 0 they share the operand."""
        calls, array = self.calls, self.array
        return calls.size(array.spacing) if array.spacing else calls.get(array.batch_stride)

    @cached_property
    def span(self) -> Column:
        """Elements from the start of a line to its end."""
        if self.banded:
            return np.asarray(self.limits[0] + self.limits[1] + 1)
        return np.asarray(np.maximum((self.length - 1) * self.step + 1, 0))

    @cached_property
    def tight(self) -> Column:
        """The smallest valid leading dimension."""
        return np.maximum(self.span if self.banded else self.length * self.step, 1)

    @cached_property
    def extent(self) -> Column:
        """Elements from the operand's address to its last one."""
        if self.array.storage == "packed":
            return np.asarray(self.rows * (self.rows + 1) // 2)
        if self.array.matrix:
            extent = (self.lines - 1) * self.pitch + self.span
        else:
            extent = (self.rows * self.cols - 1) * abs(self.pitch) + 1
        return np.where(self.rows * self.cols > 0, extent, 0)

    @cached_property
    def strides(self) -> tuple[Column, Column, Column]:
        """Element (i, j) lies at origin + i * down + j * right. Not for packed storage."""
        stride = self.pitch
        if not self.array.matrix:
            return np.maximum((1 - self.rows) * stride, 0) * (self.rows > 0), stride, stride
        origin = np.zeros_like(stride)
        if self.banded:
            origin, stride = np.where(self.across, *self.limits), stride - 1
        along = self.step
        return origin, np.where(self.across, stride, along), np.where(self.across, along, stride)

    def index(self, start: Column) -> Column:
        """The position of every slot, when each call's operand begins at `start`."""
        i, j = self.grid
        if self.array.storage != "packed":
            origin, down, right = self.strides
            rows = self._each(np.multiply, i, down) + (start + origin)[:, None, None]
            cols = self._each(np.multiply, j, right)
            return np.asarray(np.add(rows, cols, out=self.blank(np.int64)))
        line = j[0]
        growing = (np.where(self.across, *self.limits) > 0)[:, None]
        twice = np.where(growing, line * (line + 1), line * (2 * self.rows[:, None] - line - 1))
        first, across = start[:, None] + twice // 2, self.across[:, None]
        rows, cols = np.where(across, first, line), np.where(across, line, first)
        return np.asarray(np.add(rows[:, :, None], cols[:, None, :], out=self.blank(np.int64)))
