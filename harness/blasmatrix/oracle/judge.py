"""Compares the memory that a block left behind with its answers."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from blasmatrix.cases.arena import Arena, Operand
from blasmatrix.cases.calls import Column
from blasmatrix.cases.data import tile
from blasmatrix.cases.ids import number
from blasmatrix.dispatch.rt import LIBC
from blasmatrix.oracle import rotations
from blasmatrix.oracle.answers import Answer, written
from blasmatrix.oracle.bounds import terms
from blasmatrix.oracle.symptoms import Detail, Symptom

_PICTURE, _SPOTS = 48, 32
_memcmp = LIBC.memcmp  # Unlike comparing arrays, it makes no array of results.
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


@dataclass
class Evidence:
    """The calls of a block that show one symptom, and a way to describe any of them.

    `about` names the operand, or the property of a rotation, that is wrong.
    """

    symptom: Symptom
    calls: Column
    describe: Callable[[int], Detail]
    about: str = ""


class Judge:
    """Judging overwrites the outputs in the arena's image."""

    def __init__(self, arena: Arena, answers: dict[str, Answer], after: Column) -> None:
        self.arena, self.answers, self.after = arena, answers, after
        self.accuracy: list[tuple[int, float]] = []

    def evidence(self) -> list[Evidence]:
        arena = self.arena
        found: list[Evidence] = []
        members = written(arena.members)
        outputs = {array.name: arena.operands[array.name] for array in arena.calls.routine.outputs}
        actual = {name: operand.get(self.after) for name, operand in outputs.items()}
        with np.errstate(all="ignore"):
            if arena.calls.routine.maths is None:
                found += self._properties({name: got[:, :, 0] for name, got in actual.items()})
            for name, answer in self.answers.items():
                found += self._values(outputs[name], answer, actual[name], members)
        for name, operand in outputs.items():
            if operand.array.alias and members is None:
                self._release(operand)
            else:
                operand.put(arena.image, actual[name], members)
        return [*found, *self._writes()]

    def _values(
        self, operand: Operand, answer: Answer, actual: Column, members: Column | None
    ) -> Iterator[Evidence]:
        _, rows, cols = shape = operand.geometry.shape
        expected, mask = tile(answer.expected, rows, cols), operand.mask(members)
        limit = None if answer.bound is None else tile(answer.bound, rows, cols)
        if limit is None:
            wrong = actual != expected
        else:
            error = abs(actual - expected)
            wrong = ~(error <= limit)
            if self.arena.calls.setup.data == "random":
                worst = np.max(error / limit, where=True if mask is None else mask, initial=0)
                if np.isfinite(worst):
                    self.accuracy.append((int(terms(self.arena.members).max()), float(worst)))
        if operand.array.structure == "hermitian":
            diagonal = operand.geometry.diagonal
            diagonal(wrong)[...] |= diagonal(actual).imag != 0  # Not even a rounding error.
        if answer.tainted is not None:
            # A kernel may spread a NaN further than the maths does, but it may not drop one.
            wrong = np.isfinite(actual) & (wrong | answer.tainted)
        if mask is not None:
            wrong &= mask
        if not wrong.any():
            return
        expected = np.broadcast_to(expected, shape)
        kinds = {Symptom.NOT_FINITE: ~np.isfinite(actual)}
        if answer.tainted is not None:
            kinds[Symptom.NAN_LOST] = answer.tainted
        if self.arena.calls.setup.data in ("random", "wide"):
            kinds[Symptom.IMPRECISE] = abs(actual - expected) <= self._slight(answer, expected)
        kinds[Symptom.WRONG] = wrong
        for symptom, kind in kinds.items():
            showing, wrong = wrong & kind, wrong & ~kind
            if (members_showing := showing.any(axis=(1, 2))).any():
                shown = (
                    np.where(kind, np.nan, expected) if symptom is Symptom.NAN_LOST else expected
                )
                describe = partial(self._describe, operand, showing, shown, actual, limit)
                yield Evidence(
                    symptom,
                    np.unique(self.arena.owner[members_showing]),
                    describe,
                    operand.array.name,
                )

    def _slight(self, answer: Answer, expected: Column) -> Column:
        """Errors this small leave about half the digits right: a narrower type was used."""
        digits = self.arena.calls.routine.digits
        if answer.magnitude is None:
            return np.array(2.0 ** (0.55 * digits))  # Wide integers have about `digits` bits.
        return np.asarray(tile(answer.magnitude, *expected.shape[1:]) * 2.0 ** (4 - digits / 2))

    def _describe(
        self,
        operand: Operand,
        wrong: Column,
        expected: Column,
        actual: Column,
        limit: Column | None,
        call: int,
    ) -> Detail:
        member = int(np.argmax(wrong.any(axis=(1, 2)) & (self.arena.owner == call)))
        geometry, array = operand.geometry, operand.array
        corner = member, slice(geometry.rows[member]), slice(geometry.cols[member])
        j, i = np.argwhere(wrong[corner].T)[0]
        spot = member, i, j
        name = array.name + (f"[{i},{j}]" if array.matrix else "" if array.scalar else f"[{i}]")
        if self.arena.calls.routine.batch:
            name += f" of member {self.arena.members['member'][member]}"
        bound = 0 if limit is None else np.broadcast_to(limit, wrong.shape)[spot]
        stored = np.broadcast_to(True if geometry.stored is None else geometry.stored, wrong.shape)
        message = _mismatch(name, expected[spot], actual[spot], bound)
        if (total := stored[corner].sum()) > 1:
            message += f"; {wrong[corner].sum()} of {total} elements are wrong"
        origin = operand.start[np.searchsorted(self.arena.owner, call)]
        indexes = geometry.index(operand.start - origin)[member][wrong[member]][:_SPOTS]
        spots = [(array.name, int(index)) for index in indexes]
        return Detail(message, _draw(wrong[corner], stored[corner]), spots)

    def _properties(self, outputs: dict[str, Column]) -> Iterator[Evidence]:
        for name, expected, got, limit, applies in rotations.properties(self.arena.calls, outputs):
            if (wrong := applies & ~(abs(got - expected) <= limit)).any():
                describe = partial(_describe_property, name, expected, got, limit)
                yield Evidence(Symptom.WRONG, np.flatnonzero(wrong), describe, name)

    def _release(self, operand: Operand) -> None:
        """An in-place copy may leave anything between the ends of its two layouts."""
        shared = self.arena.operands[operand.array.alias]
        ends = operand.start + np.maximum(operand.geometry.extent, shared.geometry.extent)
        count = operand.size + 1
        edges = np.bincount(operand.start, minlength=count) - np.bincount(ends, minlength=count)
        inside = np.cumsum(edges)[:-1] > 0
        np.copyto(operand.elements(self.arena.image), operand.elements(self.after), where=inside)

    def _writes(self) -> Iterator[Evidence]:
        """Whatever differs from the image, now that it holds the outputs, was not the call's."""
        arena = self.arena
        before, after = arena.image[: arena.size], self.after[: arena.size]
        if not _memcmp(before.ctypes.data, after.ctypes.data, arena.size):
            return
        changed = np.flatnonzero(before != after)
        for operand in arena.operands.values():
            if not operand.array.alias:
                spots = changed[(changed >= operand.base) & (changed < operand.end)]
                yield from self._blame(operand, (spots - operand.base) // operand.dtype.itemsize)
        for base, width, name in arena.cells:
            calls = np.unique((changed - base) // width)
            if (calls := calls[(calls >= 0) & (calls < len(arena.calls))]).size:
                detail = Detail(f"the argument {name} was changed")
                yield Evidence(Symptom.INPUT_CHANGED, calls, partial(_always, detail), name)

    def _blame(self, operand: Operand, spots: Column) -> Iterator[Evidence]:
        """Lay each changed element at the door of the nearest call."""
        if not spots.size:
            return
        borders = (operand.start[1:] + (operand.start + operand.geometry.extent)[:-1] + 1) // 2
        members = np.searchsorted(borders, spots, side="right")
        marks = np.zeros(operand.end, np.uint8)
        operand.put(marks, np.broadcast_to(1, operand.geometry.shape))
        own = operand.elements(marks)[spots] != 0

        def describe(chosen: Column, what: str, call: int) -> Detail:
            own, name = spots[chosen & (self.arena.owner[members] == call)], operand.array.name
            indexes = own[:_SPOTS] - operand.start[np.searchsorted(self.arena.owner, call)]
            old, new = (number(operand.elements(m)[own[0]]) for m in (self.arena.image, self.after))
            message = f"{name}[{indexes[0]}] in memory, {what}, was changed from {old} to {new}"
            message += ", with other bits" * (old == new)
            return Detail(message, spots=[(name, int(index)) for index in indexes])

        for symptom, chosen, what in (
            (Symptom.INPUT_CHANGED, own, "which the call must leave as it is"),
            (Symptom.STRAY_WRITE, ~own, "which is no part of the operand"),
        ):
            if chosen.any():
                calls = np.unique(self.arena.owner[members[chosen]])
                yield Evidence(symptom, calls, partial(describe, chosen, what), operand.array.name)


def _always(detail: Detail, _call: int) -> Detail:
    return detail


def _mismatch(name: str, expected: complex, actual: complex, bound: float) -> str:
    within = f" ± {float(bound):.2g}" if bound else ""
    return f"{name}: expected {number(expected)}{within}, got {number(actual)}"


def _describe_property(name: str, expected: Column, got: Column, limit: Column, i: int) -> Detail:
    return Detail(_mismatch(name, expected[i], got[i], limit[i]))


def _draw(wrong: Column, stored: Column) -> list[str]:
    marks = stored.astype(np.int8) + wrong
    marks = marks.T if marks.shape[1] == 1 else marks
    for axis, length in enumerate(marks.shape):
        starts = np.unique(np.arange(_PICTURE) * length // _PICTURE)
        marks = np.maximum.reduceat(marks, starts, axis)
    return ["".join(row) for row in np.array(list(" .#"))[marks]]
