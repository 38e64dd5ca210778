"""Periodic calls as tiles, from which a device fills their operands and checks their results.

What is right is still decided here. `queues/tiles.cu` only repeats tiles and compares bits.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from blasmatrix.cases.arena import Operand, ScratchArena, dtype_of, poison
from blasmatrix.cases.calls import Calls, Column, Data
from blasmatrix.cases.data import PERIOD, parts
from blasmatrix.oracle import bounds, formulas, matmuls
from blasmatrix.oracle.evidence import Detail, Evidence, mismatch, overwritten
from blasmatrix.oracle.judge import changed_numbers
from blasmatrix.oracle.values import Expected, element_name
from blasmatrix.routines.elements import INT64
from blasmatrix.rules import Symptom

# `struct Stretch` of the kernels, which describes each field.
_FIELDS = (
    *("start", "count", "first", "pitch", "lines", "length", "low", "high"),
    *("width", "shift", "sign", "poison", "tile_length", "given", "diagonal", "least", "most"),
    "bits",
)
STRETCH = np.dtype([*((name, np.int64) for name in _FIELDS), ("found", np.uint64, (3, 3))])
# The rows of `found`.
_SYMPTOMS = (Symptom.WRONG, Symptom.INPUT_CHANGED, Symptom.STRAY_WRITE)
_ABSENT, _UNLIMITED = -1, 1 << 31
# One launch takes a call's stretches along an axis of its grid, and counts in 32 bits.
_MOST_STRETCHES, _MOST_PARTS = 65_535, 1 << 31


def can_tile(calls: Calls) -> Column:
    """Which calls a device can check from tiles. The others need the host's whole arena."""
    setup, routine = calls.setup, calls.routine
    if setup.data is not Data.PERIODIC or setup.invalid or setup.skew or setup.callers > 1:
        return np.zeros(len(calls), bool)
    members, owner = calls.members()
    fit = np.min([members.size(name) for name in routine.dimensions], axis=0) > 0
    if not routine.is_matmul:
        fit &= bounds.is_exact(members) & ~bounds.quotient_rounds(members)
    for array in (array for array in routine.arrays if array.stride or not array.when):
        longest = np.maximum(members.size(array.rows), members.size(array.cols))
        shortest = np.minimum(members.size(array.rows), members.size(array.cols))
        stride = abs(members.get(array.stride, 1))
        fit &= 4 * stride * np.where(stride >= longest, shortest, longest) < _MOST_PARTS
    few = calls.counts() * len(routine.arrays) <= _MOST_STRETCHES
    return np.asarray(few & (np.bincount(owner, ~fit, len(calls)) == 0))


class Tiles:
    """A block's tiles, stored in its arena with one stretch for each operand of each member.

    `table` is where the stretches begin, and `stretches` holds them as (member, operand).
    """

    def __init__(self, arena: ScratchArena) -> None:
        self.arena = arena
        self._oracle = matmuls if arena.calls.routine.is_matmul else formulas
        with np.errstate(all="ignore"):
            given, outputs = self._oracle.work_out(arena)
        self.stretches = np.zeros((len(arena.members), len(arena.operands)), STRETCH)
        for serial, (name, operand) in enumerate(arena.operands.items()):
            own = self.stretches[:, serial]
            self._describe(own, operand, serial)
            for field in ("given", "diagonal", "least", "most"):
                own[field] = _ABSENT
            if name in given:
                self._add_input(own, operand, given[name])
            if name in outputs:
                self._add_output(own, operand, outputs[name])
        self.stretches["found"][..., 1:] = np.iinfo(np.uint64).max
        self.table = arena.append_table(self.stretches.view(np.int64).ravel(), INT64)

    def _describe(self, own: Column, operand: Operand, serial: int) -> None:
        """Where each member's stretch lies, and which of its elements are the operand."""
        arena, geometry, element = self.arena, operand.geometry, operand.array.element
        begin, end = (edge[arena.owner] for edge in arena.regions[operand.array.name])
        is_first = np.roll(arena.is_last, 1)
        own["start"] = np.where(is_first, begin, operand.addresses)
        stop = np.where(arena.is_last, end, np.roll(operand.addresses, -1))
        own["width"], own["shift"] = element.real.size, element.is_complex
        own["count"] = (stop - own["start"]) // element.real.size
        own["first"] = (operand.addresses - own["start"]) // element.size
        own["pitch"] = abs(geometry.pitch)
        own["lines"], own["length"] = geometry.rows, 1
        if operand.array.matrix:
            own["lines"], own["length"] = geometry.lines, geometry.length
        own["low"], own["high"] = -_UNLIMITED, _UNLIMITED
        if geometry.limited:
            below, above = geometry.limits
            own["low"] = -np.where(geometry.across, below, above)
            own["high"] = np.where(geometry.across, above, below)
        own["bits"] = arena.members.size(operand.array.bits)
        own["sign"] = not element.is_integer
        own["poison"] = poison(element, serial).view(f"u{element.real.size}")[0]

    def _add_output(self, own: Column, operand: Operand, expected: Expected) -> None:
        values, bound = expected.values, expected.bound
        if bound is None or not bound.any():
            own["least"] = own["most"] = self._add_tiles(own, operand, values)
        else:
            own["least"] = self._add_tiles(own, operand, values - bound)
            own["most"] = self._add_tiles(own, operand, values + bound)

    def _add_input(self, own: Column, operand: Operand, values: Column) -> None:
        read = self._oracle.is_read(operand)
        own["given"] = np.where(read, self._add_tiles(own, operand, values), _ABSENT)
        if operand.array.structure == "hermitian":
            diagonal = operand.geometry.diagonal(values).copy()
            diagonal.imag = formulas.ignored_imaginary(operand)[:, None]
            own["diagonal"] = np.where(read, self._append(operand, diagonal), _ABSENT)

    def _add_tiles(self, own: Column, operand: Operand, values: Column) -> Column:
        """Store one period of each member as memory has it, line by line, and return where."""
        geometry, (count, rows, cols) = operand.geometry, values.shape
        if not operand.array.matrix:
            backwards = geometry.calls.get(operand.array.stride, 1)[:, None] < 0
            places = np.arange(rows)
            places = np.where(backwards, (geometry.rows[:, None] - 1 - places) % PERIOD, places)
            own["tile_length"] = 1
            return self._append(operand, np.take_along_axis(values[:, :, 0], places % rows, 1))
        own["tile_length"] = side = min(max(geometry.shape[1:]), PERIOD)
        square = np.zeros((count, side, side), values.dtype)
        square[:, :rows, :cols] = values
        across = geometry.across[:, None, None]
        return self._append(operand, np.where(across, square, square.transpose(0, 2, 1)))

    def _append(self, operand: Operand, values: Column) -> Column:
        element = operand.array.element
        start = self.arena.append_table(values.ravel(), element)
        return np.asarray(start + values[0].size * element.size * np.arange(len(values)))

    def judge(self, after: Column) -> list[Evidence]:
        """What the device found, as the arena's bytes show it once the calls have been made."""
        size = self.stretches.nbytes
        found = after[self.table :][:size].view(STRETCH).reshape(self.stretches.shape)["found"]
        evidence = list(changed_numbers(self.arena, after))
        for serial, kind in np.argwhere(found[..., 0].any(axis=0)).tolist():
            evidence += self._sort(serial, _SYMPTOMS[kind], found[:, serial, kind].copy())
        return evidence

    def _sort(self, serial: int, symptom: Symptom, found: Column) -> Iterator[Evidence]:
        """`found` has, for each member, a count and the halves of the first wrong number."""
        operand = list(self.arena.operands.values())[serial]
        part = operand.array.element.real
        bits = (found[:, 1] & 0xFFFFFFFF) | (found[:, 2] << np.uint64(32))
        actual = bits.astype(f"u{part.size}").view(dtype_of(part))
        showing = {symptom: found[:, 0] > 0}
        if symptom is Symptom.WRONG:
            finite = np.isfinite(actual)
            showing[Symptom.NOT_FINITE] = showing[symptom] & ~finite
            showing[symptom] &= finite
        image = self.arena.contents.copy()  # The next block will take its place.
        for each, members in showing.items():
            if members.any():
                describe = partial(self._detail, serial, each, members, found, actual, image)
                calls = np.unique(self.arena.owner[members])
                yield Evidence(each, calls, describe, operand.array.name)

    def _detail(
        self,
        serial: int,
        symptom: Symptom,
        members: Column,
        found: Column,
        actual: Column,
        image: Column,
        call: int,
    ) -> Detail:
        arena, member = self.arena, int(np.argmax(members & (self.arena.owner == call)))
        operand, stretch = list(arena.operands.values())[serial], self.stretches[member, serial]
        array, geometry = operand.array, operand.geometry
        place, part = divmod(int(found[member, 1]) >> 32, 1 + array.element.is_complex)
        place -= int(stretch["first"])
        line, along = divmod(place, int(stretch["pitch"]))
        index = place + int(operand.start[member] - operand.start[arena.firsts[call]])

        def in_tile(start: int) -> complex:
            if start == _ABSENT or symptom is Symptom.STRAY_WRITE:
                return complex(poison(array.element, serial).view(actual.dtype)[0])
            at = line % PERIOD * stretch["tile_length"] + along % PERIOD
            element = image[start + at * array.element.size :][: array.element.size]
            return complex(parts(element.view(operand.dtype))[0, part])

        if symptom in (Symptom.INPUT_CHANGED, Symptom.STRAY_WRITE):
            before = in_tile(stretch["given"])
            message = overwritten(symptom, array.name, index, before, actual[member])
            return Detail(message, spots=[(array.name, index)])
        i, j = (line, along) if geometry.across[member] or not array.matrix else (along, line)
        if geometry.calls.get(array.stride, 1)[member] < 0:
            i = geometry.rows[member] - 1 - i
        name = element_name(operand, member, i, j)
        if array.element.is_complex:
            name += (", real part", ", imaginary part")[part]
        least, most = in_tile(stretch["least"]), in_tile(stretch["most"])
        middle = 0 if least == -most else (least + most) / 2  # Both may be infinite.
        message = mismatch(name, middle, actual[member], abs(most - least) / 2)
        message += f"; {found[member, 0]} of its numbers are wrong"
        return Detail(message, spots=[(array.name, index)])
