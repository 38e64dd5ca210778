"""Many calls of one routine, held as columns so that NumPy handles them all at once."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blasmatrix.routines.arguments import By, Derived, Dim, Scalar, Size, Stride
from blasmatrix.routines.routine import Routine

Column = NDArray[Any]
# Each member of a batch has a salt this much greater than the one before.
MEMBER_SALT = 7919
# A column that is no part of a call's id: the kernels that it launches, with spaces between them.
KERNELS = "kernels"


class Data(StrEnum):
    """The kind of numbers in a call's operands. docs/calls.md describes each."""

    EXACT = "exact"
    SPARSE = "sparse"
    WIDE = "wide"
    RANDOM = "random"
    HUGE = "huge"
    TINY = "tiny"
    PEAK = "peak"
    NEAR = "near"
    MIXED = "mixed"
    NAN = "nan"
    INF = "inf"
    PERIODIC = "periodic"
    HOLLOW = "hollow"
    LONE = "lone"
    AMONG = "among"
    UNIFORM = "uniform"

    @property
    def is_special(self) -> bool:
        """Whether the operand in focus holds the call's `value`."""
        return self in (Data.LONE, Data.AMONG, Data.UNIFORM)

    @property
    def has_peak(self) -> bool:
        return self in (Data.PEAK, Data.NEAR)

    @property
    def is_extreme(self) -> bool:
        """Whether it is scaled so that results come near the limits of their type."""
        return self in (Data.HUGE, Data.TINY)

    @property
    def is_not_finite(self) -> bool:
        return self in (Data.NAN, Data.INF)

    @property
    def fills_mantissa(self) -> bool:
        return self in (Data.RANDOM, Data.WIDE)

    @property
    def needs_focus(self) -> bool:
        return self is Data.WIDE or self.is_not_finite or self.is_special


class Placement(StrEnum):
    """Where the operand in focus lies: among the others, or apart between inaccessible pages."""

    ARENA = "packed"
    END = "end"
    START = "start"
    FAR = "far"


class Layout(StrEnum):
    COLUMN = "col"
    ROW = "row"


class LetterCase(StrEnum):
    UPPER = "upper"
    LOWER = "lower"


class HandleSetting(StrEnum):
    """How a GPU library's handle is set up for a call. docs/calls.md describes each."""

    DEFAULT = "default"
    NO_WORKSPACE = "no-workspace"
    SMALL_WORKSPACE = "small-workspace"
    DIRTY_WORKSPACE = "dirty-workspace"
    ATOMICS = "atomics"
    TF32 = "tf32"
    EMULATED = "emulated"


class Context(StrEnum):
    """The state of the program from which a CPU library is called. See docs/programs.md."""

    PLAIN = "plain"
    HELD = "held"
    OPENMP = "openmp"
    DIRTY = "dirty"


@dataclass(frozen=True)
class Setup:
    """What a set of calls shares. The fields are the keys of a call id: see docs/calls.md."""

    interface: str
    layout: Layout = Layout.COLUMN
    data: Data = Data.EXACT
    focus: str = ""
    place: Placement = Placement.ARENA
    skew: int = 0
    threads: int = 1
    callers: int = 1
    invalid: tuple[str, ...] = ()
    case: LetterCase = LetterCase.UPPER
    handle: HandleSetting = HandleSetting.DEFAULT
    context: Context = Context.PLAIN
    beside: str = ""
    cutoff: int = 0

    @property
    def is_crowd(self) -> bool:
        """Whether every one of its callers makes a whole call, on outputs of its own."""
        return self.context in (Context.HELD, Context.OPENMP) or bool(self.beside)

    @property
    def needs_host(self) -> bool:
        """Whether only a library for the CPU can be called so."""
        return self.is_crowd or self.context is Context.DIRTY or self.data is Data.HOLLOW

    @property
    def guarded(self) -> bool:
        """Whether the operand in focus lies between inaccessible pages."""
        return self.place is not Placement.ARENA


@dataclass(frozen=True)
class Calls:
    """Calls of one routine that share a setup.

    There is one column for each argument that is not an array, and one for each other key of a
    call id that may differ between calls: salt, offsets, at, tie, scale and value.
    """

    routine: Routine
    setup: Setup
    columns: dict[str, Column]
    _sizes: dict[Dim, Column] = field(default_factory=dict, repr=False)
    # Which calls meet each condition that an expectation has asked about.
    met: dict[str, Column] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.columns["salt"])

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def get(self, name: str, default: int = 0) -> Column:
        column = self.columns.get(name)
        return self.size(default) if column is None else column

    def size(self, dim: Dim) -> Column:
        """A dimension of each call. A negative size is an empty operand."""
        if dim not in self._sizes:
            if isinstance(dim, By):
                first = self[dim.flag] == dim.first_letter
                size = np.where(first, self.size(dim.first), self.size(dim.second))
            elif isinstance(dim, Derived):
                size = dim.of(self)
            else:
                size = np.maximum(self[dim], 0) if isinstance(dim, str) else np.full(len(self), dim)
            self._sizes[dim] = size
        return self._sizes[dim]

    def take(self, rows: Any) -> "Calls":
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)  # Several times faster than a mask, over many columns.
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Calls(self.routine, self.setup, columns)

    def having(self, **columns: Any) -> "Calls":
        """These calls with some columns replaced, each by a column or by one value."""
        count = len(self)
        full = {
            name: value if np.shape(value) == (count,) else np.full(count, value)
            for name, value in columns.items()
        }
        return Calls(self.routine, self.setup, self.columns | full)

    def without(self, name: str) -> "Calls":
        columns = {other: column for other, column in self.columns.items() if other != name}
        return Calls(self.routine, self.setup, columns)

    def followed_by(self, other: "Calls") -> "Calls":
        columns = {name: np.concatenate([own, other[name]]) for name, own in self.columns.items()}
        return Calls(self.routine, self.setup, columns)

    def under(self, **setup: Any) -> "Calls":
        return Calls(self.routine, replace(self.setup, **setup), self.columns)

    def counts(self) -> Column:
        """How many sets of operands each call has: more than one only in batched routines."""
        return self.get("batch", 1) * self.get("groups", 1)

    def order(self) -> Column:
        """The longer side of a level 2 routine's matrix."""
        return np.asarray(np.maximum(self.size("n"), self.get("m")))

    def multiply_adds(self) -> Column:
        """Multiply-adds per call, counting a triangle as its square."""
        routine = self.routine
        work = self.counts().astype(float)
        for name in routine.dimensions:
            work = work * self.size(name)
        if routine.banded:
            width = self.get("k") + self.get("kl") + self.get("ku") + 1
            return np.asarray(self.order() * width.astype(float))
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
        changed = {"member": member, "salt": calls["salt"] + MEMBER_SALT * member}
        for argument in self.routine.arguments:
            name = argument.name
            if isinstance(argument, Scalar):
                changed[name] = calls[name] * (1 - 2 * (group % 2))
            elif (isinstance(argument, Size) and name in self.routine.dimensions) or (
                isinstance(argument, Stride) and name.startswith("ld")
            ):
                changed[name] = calls[name] + group
        return calls.having(**changed), owner

    def shapes(self) -> Column:
        """The rows and slots that `Geometry` gives each operand, as (operand, 2, call)."""
        shapes = []
        for array in self.routine.arrays:
            slots = self.size(array.cols)
            if array.storage == "band":
                slots = 1 + 2 * np.maximum.reduce([self.get(name) for name in ("k", "kl", "ku")])
            shapes.append((self.size(array.rows), slots))
        return np.array(shapes)

    def footprint(self) -> Column:
        """Elements that each call's operands hold."""
        return np.asarray(self.shapes().prod(axis=1, dtype=float).sum(axis=0) * self.counts())
