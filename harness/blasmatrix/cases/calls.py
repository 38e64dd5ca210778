"""Many calls of one routine, held as columns so that NumPy handles them all at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blasmatrix.routines.arguments import By, Dim, Scalar, Size, Stride
from blasmatrix.routines.routine import Routine

Column = NDArray[Any]

DATA = ("exact", "sparse", "wide", "random", "huge", "tiny", "peak", "mixed", "nan", "inf")
PLACES = ("packed", "end", "start", "far")
# A block is padded to its largest call. This many elements keep it in a core's cache.
BLOCK_ELEMENTS = 250_000
_SIZE_CLASSES = np.array([12 * 2**i for i in range(1, 24)]) // 2


@dataclass(frozen=True)
class Setup:
    """What a set of calls shares. docs/calls.md describes each field."""

    interface: str
    layout: str = "col"
    data: str = "exact"
    focus: str = ""
    place: str = "packed"
    skew: int = 0
    threads: int = 1
    callers: int = 1
    invalid: str = ""


@dataclass(frozen=True)
class Calls:
    """One column per argument that is not an array, and one per knob (salt, offsets, at, tie)."""

    routine: Routine
    setup: Setup
    columns: dict[str, Column]

    def __len__(self) -> int:
        return len(self.columns["salt"])

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def get(self, name: str, default: complex = 0) -> Column:
        column = self.columns.get(name)
        return np.full(len(self), default) if column is None else column

    def size(self, dim: Dim) -> Column:
        """A dimension of each call. A negative size is an empty operand."""
        if isinstance(dim, By):
            flag = self[dim.flag]
            first = np.logical_or.reduce([flag == letter for letter in dim.letters])
            return np.where(first, self.size(dim.first), self.size(dim.second))
        return np.maximum(self[dim], 0) if isinstance(dim, str) else np.full(len(self), dim)

    def take(self, rows: Any) -> "Calls":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Calls(self.routine, self.setup, columns)

    def having(self, **columns: Any) -> "Calls":
        """These calls with some columns replaced, each by a column or by one value."""
        full = {name: np.broadcast_to(value, len(self)) for name, value in columns.items()}
        return Calls(self.routine, self.setup, self.columns | full)

    def under(self, **setup: Any) -> "Calls":
        return Calls(self.routine, replace(self.setup, **setup), self.columns)

    def counts(self) -> Column:
        """How many sets of operands each call has: more than one only in batched routines."""
        return self.get("batch", 1) * self.get("groups", 1)

    def work(self) -> Column:
        """Multiply-adds per call, counting a triangle as its square."""
        routine = self.routine
        work = self.counts().astype(float)
        for name in routine.dimensions:
            work = work * self.size(name)
        if routine.banded:
            width = self.get("k") + self.get("kl") + self.get("ku") + 1
            return np.maximum(self.size("n"), self.get("m")) * width.astype(float)
        if routine.level > len(routine.dimensions) > 0:
            work = work * self.size(routine.inner if routine.inner != 1 else "n")
        return work

    def members(self) -> tuple["Calls", Column]:
        """Each set of operands as a call of its own, and the call that it belongs to.

        Group g of a grouped call is g larger in each dimension, and odd groups negate the scalars.
        """
        if not self.routine.batch:
            return self, np.arange(len(self))
        counts = self.counts()
        owner = np.repeat(np.arange(len(self)), counts)
        member = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
        calls = self.take(owner)
        group = member // calls["batch"]
        changed = {"member": member, "salt": calls["salt"] + 7919 * member}
        for argument in self.routine.arguments:
            name = argument.name
            if isinstance(argument, Scalar):
                changed[name] = calls[name] * (1 - 2 * (group % 2))
            elif (isinstance(argument, Size) and name in self.routine.dimensions) or (
                isinstance(argument, Stride) and name.startswith("ld")
            ):
                changed[name] = calls[name] + group
        return calls.having(**changed), owner

    def blocks(self) -> Iterator["Calls"]:
        """These calls in groups of like size, each with one `side` since it changes the maths."""
        if len(self) <= 1:
            yield from [self] * len(self)
            return
        key = (self.get("side") == "R").astype(np.int64)
        for dim in dict.fromkeys(d for a in self.routine.arrays for d in (a.rows, a.cols)):
            key = key * 32 + np.searchsorted(_SIZE_CLASSES, self.size(dim))
        for value in np.unique(key):
            alike = self.take(np.flatnonzero(key == value))
            # Callers only overlap within a block, so theirs is never split.
            step = (
                len(alike) if self.setup.callers > 1 else BLOCK_ELEMENTS // alike.footprint() or 1
            )
            for first in range(0, len(alike), step):
                yield alike.take(slice(first, first + step))

    def footprint(self) -> int:
        """Elements that the operands of the largest of these calls hold."""
        total = 0
        for array in self.routine.arrays:
            cols = self.size(array.cols)
            if array.storage == "band":
                cols = 1 + 2 * np.maximum.reduce([self.get(name) for name in ("k", "kl", "ku")])
            total += int((self.size(array.rows) * cols).max()) + 16
        return total * max(1, int(self.counts().max()))
