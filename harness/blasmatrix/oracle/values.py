"""Compares outputs, element by element, with the values that a formula gave."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from blasmatrix.cases.arena import Arena, Operand
from blasmatrix.cases.calls import Calls, Column, Data
from blasmatrix.cases.data import tile
from blasmatrix.oracle.bounds import terms
from blasmatrix.oracle.evidence import MAX_SPOTS, Detail, Evidence, mismatch
from blasmatrix.rules import Symptom

_PICTURE = 48


@dataclass
class Expected:
    """One output's right values. Where they repeat, one period stands for all.

    `bound` is None for equality. `magnitude` is the maths on absolute values, and `tainted` marks
    what a planted NaN or infinity must reach.
    """

    values: Column
    bound: Column | None = None
    magnitude: Column | None = None
    tainted: Column | None = None


def written(calls: Calls) -> Column | None:
    """Which members write their outputs, or None for all."""
    if calls.setup.invalid:
        return np.zeros(len(calls), bool)
    if not calls.routine.idle_when_empty:
        return None
    filled = (calls["m"] > 0) & (calls["n"] > 0)
    return None if filled.all() else filled


class ExpectedValues:
    """The answers of a formula or a solve.

    `leeway(name)` gives the error that a sound rearrangement of the formula may add to an output.
    It is seldom needed, so it is worked out only on a mismatch.
    """

    def __init__(
        self, arena: Arena, outputs: dict[str, Expected], leeway: Callable[[str], Column | None]
    ) -> None:
        self.arena, self.outputs, self._leeway = arena, outputs, leeway
        self._accuracy: list[tuple[int, float]] = []

    def accuracy(self) -> list[tuple[int, float]]:
        return self._accuracy

    def tolerance(self, name: str) -> Column | None:
        """All the error that an output may have, or None if it must be equal."""
        bound, leeway = self.outputs[name].bound, self._leeway(name)
        if bound is None or leeway is None:
            return leeway if bound is None else bound
        return np.asarray(np.maximum(bound, leeway))

    def compare(self, actual: Mapping[str, Column]) -> Iterator[Evidence]:
        self._accuracy = []
        for name, expected in self.outputs.items():
            operand = self.arena.operands[name]
            if self._wrong(operand, actual[name], expected.bound, measure=True).any():
                tolerance = self.tolerance(name)
                if (wrong := self._wrong(operand, actual[name], tolerance)).any():
                    # A copy, since the memory that `actual` shows will hold the next block.
                    yield from self._sort(operand, wrong, actual[name].copy(), tolerance)

    def _wrong(
        self, operand: Operand, actual: Column, bound: Column | None, measure: bool = False
    ) -> Column:
        _, rows, cols = operand.geometry.shape
        members, expected = self.arena.members, self.outputs[operand.array.name]
        values, mask = tile(expected.values, rows, cols), operand.mask(written(members))
        if bound is None:
            wrong = actual != values
        else:
            error, limit = abs(actual - values), tile(bound, rows, cols)
            wrong = ~(error <= limit)
            if measure and members.setup.data is Data.RANDOM:
                worst = np.max(error / limit, where=True if mask is None else mask, initial=0)
                if np.isfinite(worst):
                    self._accuracy.append((int(terms(members).max()), float(worst)))
        if operand.array.structure == "hermitian":
            diagonal = operand.geometry.diagonal
            diagonal(wrong)[...] |= diagonal(actual).imag != 0  # Not even a rounding error.
        if expected.tainted is not None:
            # A kernel may spread a NaN further than the maths does, but it may not drop one.
            wrong = np.isfinite(actual) & (wrong | expected.tainted)
        if mask is not None:
            wrong &= mask
        return np.asarray(wrong)

    def _sort(
        self, operand: Operand, wrong: Column, actual: Column, bound: Column | None
    ) -> Iterator[Evidence]:
        """Give each wrong element the first symptom that fits it."""
        shape, name = operand.geometry.shape, operand.array.name
        expected = self.outputs[name]
        values = np.broadcast_to(tile(expected.values, *shape[1:]), shape)
        limit = np.broadcast_to(0 if bound is None else tile(bound, *shape[1:]), shape)
        kinds = {Symptom.NOT_FINITE: ~np.isfinite(actual)}
        if expected.tainted is not None:
            kinds[Symptom.NAN_LOST] = expected.tainted
        if self.arena.calls.setup.data.fills_mantissa:
            kinds[Symptom.IMPRECISE] = abs(actual - values) <= self._half_digits(expected, shape)
        kinds[Symptom.WRONG] = wrong
        for symptom, kind in kinds.items():
            showing, wrong = wrong & kind, wrong & ~kind
            if (members := showing.any(axis=(1, 2))).any():
                shown = np.where(kind, np.nan, values) if symptom is Symptom.NAN_LOST else values
                describe = partial(self._describe, operand, showing, shown, actual, limit)
                calls = np.unique(self.arena.owner[members])
                yield Evidence(symptom, calls, describe, name, symptom is Symptom.IMPRECISE)

    def _half_digits(self, expected: Expected, shape: tuple[int, int, int]) -> Column:
        """The error that leaves about half the digits right, as a narrower type would."""
        digits = self.arena.calls.routine.digits
        if expected.magnitude is None:
            return np.array(2.0 ** (0.55 * digits))  # Wide integers have about `digits` bits.
        return np.asarray(tile(expected.magnitude, *shape[1:]) * 2.0 ** (4 - digits / 2))

    def _describe(
        self,
        operand: Operand,
        wrong: Column,
        expected: Column,
        actual: Column,
        limit: Column,
        call: int,
    ) -> Detail:
        member = int(np.argmax(wrong.any(axis=(1, 2)) & (self.arena.owner == call)))
        geometry, array = operand.geometry, operand.array
        corner = member, slice(geometry.rows[member]), slice(geometry.cols[member])
        j, i = np.argwhere(wrong[corner].T)[0]
        spot = member, i, j
        message = mismatch(element_name(operand, *spot), expected[spot], actual[spot], limit[spot])
        stored = np.broadcast_to(True if geometry.stored is None else geometry.stored, wrong.shape)
        if (total := stored[corner].sum()) > 1:
            message += f"; {wrong[corner].sum()} of {total} elements are wrong"
        origin = operand.start[self.arena.firsts[call]]
        indexes = geometry.index(operand.start - origin)[member][wrong[member]][:MAX_SPOTS]
        spots = [(array.name, int(index)) for index in indexes]
        return Detail(message, _draw(wrong[corner], stored[corner]), spots)


def element_name(operand: Operand, member: int, i: int, j: int) -> str:
    array, members = operand.array, operand.geometry.calls
    name = array.name
    if not array.scalar:
        name += f"[{i},{j}]" if array.matrix else f"[{i}]"
    if members.routine.batch:
        name += f" of member {members['member'][member]}"
    return name


def _draw(wrong: Column, stored: Column) -> list[str]:
    marks = stored.astype(np.int8) + wrong
    marks = marks.T if marks.shape[1] == 1 else marks
    for axis, length in enumerate(marks.shape):
        starts = np.unique(np.arange(_PICTURE) * length // _PICTURE)
        marks = np.maximum.reduceat(marks, starts, axis)
    return ["".join(row) for row in np.array(list(" .#"))[marks]]
