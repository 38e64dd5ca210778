"""One stretch of memory that holds every operand of a block, with poison all around them."""

import importlib
from collections.abc import Callable, Collection
from functools import cache, cached_property
from typing import Any

import numpy as np

from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.geometry import Geometry
from blasmatrix.errors import UsageError
from blasmatrix.routines.elements import INT8, Element

# Gives at least so many bytes, and keeps what they held.
Memory = Callable[[int], Column]
ALIGNMENT = 64
# Each block's first call is aligned to this, which GPU libraries' fastest kernels ask for.
_SECTION = 512
MAX_BYTES = 16 << 30
# Above this many elements a call, a strided copy per call beats one indexed copy per block.
_INDEXED_ELEMENTS = 600
# In the scratch, an operand is followed by poison for one more line, up to this many elements.
_LONGEST_MARGIN = 1 << 16


@cache
def dtype_of(element: Element) -> np.dtype[Any]:
    importlib.import_module(element.module)  # Only now: ml_dtypes is slow to import.
    return np.dtype(element.name)


@cache
def limits_of(element: Element) -> Any:
    """The `finfo` of its real parts."""
    return importlib.import_module(element.module).finfo(dtype_of(element.real))


@cache
def poison(element: Element, serial: int) -> Column:
    """Eight bytes of poison. Each operand gets its own, so that copying it to another shows."""
    part = element.real
    bits = part.poison + serial % part.poisons
    return np.full(8 // part.size, bits, f"u{part.size}").view(np.uint64)


class Operand:
    """One argument's arrays, one per member of the block. `start` counts elements from `base`."""

    def __init__(self, geometry: Geometry, base: int, start: Column, size: int) -> None:
        self.geometry, self.array = geometry, geometry.array
        self.base, self.start, self.size = base, start, size
        self.dtype = dtype_of(self.array.element)
        self.end = base + size * self.dtype.itemsize
        _, rows, slots = geometry.shape
        self._strided = rows * slots > _INDEXED_ELEMENTS and self.array.storage == "full"

    @cached_property
    def addresses(self) -> Column:
        """Each member's offset in the arena, in bytes."""
        return np.asarray(self.base + self.start * self.dtype.itemsize)

    def elements(self, memory: Column) -> Column:
        return memory[self.base : self.end].view(self.dtype)

    def mask(self, members: Column | None) -> Column | None:
        """The stored slots of the chosen members, or None for every slot."""
        stored = self.geometry.stored
        if members is None:
            return stored
        chosen = members[:, None, None]
        return np.broadcast_to(chosen, self.geometry.shape) if stored is None else stored & chosen

    def put(self, memory: Column, values: Column, members: Column | None = None) -> None:
        if self._strided:
            stored = self.geometry.stored if self.geometry.limited else None
            for member, view in self._views(memory, members):
                corner = member, slice(len(view)), slice(view.shape[1])
                if stored is None:
                    view[...] = values[corner]
                else:
                    np.copyto(view, values[corner], "unsafe", stored[corner])
        else:
            axes, mask = self.geometry.axes, self.mask(members)
            index, values = self._index.transpose(axes), values.transpose(axes)
            if mask is not None:
                chosen = np.flatnonzero(mask.transpose(axes))
                index, values = index.take(chosen), values.take(chosen)
            self.elements(memory)[index] = values

    def get(self, memory: Column) -> Column:
        """Every member's values. Slots that are not stored hold anything."""
        geometry = self.geometry
        if self._strided and len(self.start) == 1:
            return self._views(memory, None)[0][1][None]
        values = geometry.blank(self.dtype)
        if not self._strided:
            index, out = self._index.transpose(geometry.axes), values.transpose(geometry.axes)
            self.elements(memory).take(index, mode="clip", out=out)
            return values
        for member, view in self._views(memory, None):
            values[member, : len(view), : view.shape[1]] = view
        return values

    @cached_property
    def _index(self) -> Column:
        return self.geometry.index(self.start)

    @cached_property
    def _windows(self) -> list[list[int]]:
        geometry, width = self.geometry, self.dtype.itemsize
        origin, down, right = (stride * width for stride in geometry.strides)
        table = np.array([geometry.rows, geometry.cols, self.addresses + origin, down, right])
        return list(table.T.tolist())

    def _views(self, memory: Column, members: Column | None) -> list[tuple[int, Column]]:
        buffer, dtype = memory.data, self.dtype
        return [
            (member, np.ndarray((rows, cols), dtype, buffer, offset, (down, right)))
            for member, (rows, cols, offset, down, right) in enumerate(self._windows)
            if members is None or members[member]
        ]


class Arena:
    """The layout of one block's operands, and in `image` their bytes before the calls.

    Operands named in `first` come before `split`. Those that no call has are left out.
    """

    def __init__(self, calls: Calls, memory: Memory, first: Collection[str] = ()) -> None:
        self.calls, self._memory = calls, memory
        self.image = memory(0)
        self.members, self.owner = calls.members()
        self.size = self.split = 0
        self.operands: dict[str, Operand] = {}
        # (first byte, bytes per call, argument) of the numbers that are passed by address.
        self.numbers: list[tuple[int, int, str]] = []
        self.sections: list[tuple[int, int, int]] = []
        geometries = {
            array.name: Geometry(self.members, array)
            for array in calls.routine.arrays
            if not array.when or array.when.holds(calls).any()
        }
        for name in sorted(geometries, key=lambda name: name not in first):
            geometry = geometries[name]
            if shared := self.operands.get(geometry.array.alias):
                self.operands[name] = Operand(geometry, shared.base, shared.start, shared.size)
                continue
            sharers = [
                g.extent for g in geometries.values() if name in (g.array.name, g.array.alias)
            ]
            self.operands[name] = self._place(geometry, np.maximum.reduce(sharers))
            if name in first:
                self.split = self.size

    @cached_property
    def firsts(self) -> Column:
        """The first member of each call."""
        return np.searchsorted(self.owner, np.arange(len(self.calls)))

    @cached_property
    def is_last(self) -> Column:
        """Which members are the last of their calls."""
        return np.append(np.diff(self.owner) > 0, True)

    @property
    def outputs(self) -> dict[str, Operand]:
        return {name: each for name, each in self.operands.items() if each.array.role != "in"}

    @property
    def contents(self) -> Column:
        return self.image[: self.size]

    def append(self, name: str, values: Column, element: Element) -> Column:
        """Store one number per call, each followed by poison, and return their addresses."""
        base = self._reserve(2 * len(values), element)
        self.image[base:][: 2 * len(values) * element.size].view(dtype_of(element))[::2] = values
        self.numbers.append((base, 2 * element.size, name))
        return base + 2 * element.size * np.arange(len(values))

    def append_table(self, values: Column, element: Element) -> int:
        """Store numbers side by side and return the address of the first."""
        base = self._reserve(len(values), element)
        self.image[base:][: len(values) * element.size].view(dtype_of(element))[:] = values
        return base

    def _place(self, geometry: Geometry, extent: Column) -> Operand:
        element, members = geometry.array.element, self.members
        room, lead = self._room(geometry, extent)
        ends = _SECTION // element.size + np.cumsum(room)
        size = int(ends[-1])
        base = self._reserve(size + 1, element)
        skew = members.setup.skew * element.real.size * element.is_complex
        return Operand(geometry, base + skew, ends - room + lead, size)

    def _room(self, geometry: Geometry, extent: Column) -> tuple[Column, Column]:
        """The elements that each member takes up, and how far into them its operand starts.

        The last member of a strided batch takes up the room of all.
        """
        members, array = self.members, geometry.array
        lanes = ALIGNMENT // array.element.size
        lead = members.get(f"{array.name}_offset")
        owns_room: Column | bool = True
        if members.routine.batch == "strided":
            between = geometry.spacing
            lead, owns_room = lead + members["member"] * between, self.is_last
            extent = np.maximum(extent, between)  # As oneMath demands.
        return (lead + extent + 2 * lanes - 1) // lanes * lanes * owns_room, lead

    def _reserve(self, count: int, element: Element) -> int:
        base = self.size
        self.size += -(-count * element.size // _SECTION) * _SECTION
        self.sections.append((base, self.size, element.real.size))
        if self.size > MAX_BYTES:
            name = self.calls.routine.name
            raise UsageError(f"this {name} call needs more than {MAX_BYTES >> 30} GiB")
        if self.size > len(self.image):
            self.image = self._memory(self.size)
        self.image[base : self.size].view(np.uint64)[:] = poison(element, len(self.operands))
        return base


class ScratchArena(Arena):
    """An arena whose vectors and matrices exist only on a device, in its *scratch*.

    Each call has the scratch to itself, and needs its first `scratch_bytes[call]`. There an operand
    lies among poison, between the two byte offsets of `regions[name]`.
    """

    def __init__(self, calls: Calls, memory: Memory, first: Collection[str] = ()) -> None:
        self.scratch_bytes = np.zeros(len(calls), np.int64)
        self.regions: dict[str, tuple[Column, Column]] = {}
        super().__init__(calls, memory, first)
        self._reserve(1, INT8)  # An empty arena would have no address.

    def _place(self, geometry: Geometry, extent: Column) -> Operand:
        array, width = geometry.array, geometry.array.element.size
        if array.scalar:
            return super()._place(geometry, extent)
        room, lead = self._room(geometry, extent)
        before = np.cumsum(room) - room
        before -= before[self.firsts][self.owner]
        begin = self.scratch_bytes
        margin = np.minimum(abs(self.calls.get(array.stride)), _LONGEST_MARGIN)
        size = ((before + room)[self.is_last] + margin) * width
        self.scratch_bytes = begin + (size // _SECTION + 2) * _SECTION
        self.regions[array.name] = begin, self.scratch_bytes
        return Operand(geometry, 0, (begin[self.owner] + _SECTION) // width + before + lead, 0)
