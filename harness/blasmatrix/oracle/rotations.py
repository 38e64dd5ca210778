"""The check `Rotation`: rotg and rotmg have several right answers, so properties are checked.

The arithmetic is in long double, whose exponent range holds the square of any double.
`repro/rotations.c.j2` has the same check in C.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from blasmatrix.cases.arena import Arena, limits_of
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.oracle.evidence import Detail, Evidence, mismatch
from blasmatrix.routines.checks import Rotation
from blasmatrix.rules import Symptom

# What is compared, its right value, the library's, the tolerance, and the calls it applies to.
Property = tuple[str, Column, Column, Column, Column]
_GAMMA_SQUARED = 4096.0**2


@dataclass(frozen=True)
class RotationProperties:
    """The answers of a rotation: what must hold between its inputs and its outputs."""

    calls: Calls

    def compare(self, actual: Mapping[str, Column]) -> Iterator[Evidence]:
        outputs = {name: values[:, :, 0] for name, values in actual.items()}
        for name, expected, got, limit, applies in _properties(self.calls, outputs):
            if (wrong := applies & ~(abs(got - expected) <= limit)).any():
                describe = partial(_describe, name, expected, got, limit)
                yield Evidence(Symptom.WRONG, np.flatnonzero(wrong), describe, name)

    def accuracy(self) -> list[tuple[int, float]]:
        return []


def prepare(arena: Arena, _index_base: int = 1) -> RotationProperties:
    """Store the inputs, which are in the calls' ids, in the arena's image."""
    for name, operand in arena.operands.items():
        if operand.array.role != "out":
            operand.put(arena.image, arena.calls[name][:, None, None])
    return RotationProperties(arena.calls)


def _describe(name: str, expected: Column, got: Column, limit: Column, call: int) -> Detail:
    message = mismatch(name, expected[call], got[call], limit[call])
    return Detail(message, expected=(complex(expected[call]), float(limit[call])))


def _properties(calls: Calls, outputs: dict[str, Column]) -> Iterator[Property]:
    """`outputs` holds what the library wrote, as (call, element)."""
    element = calls.routine.element
    wide = np.clongdouble if element.is_complex else np.longdouble
    given = {name: column.astype(wide) for name, column in calls.columns.items()}
    got = {name: values.astype(wide).T for name, values in outputs.items()}
    limits = limits_of(element)
    tolerance = np.full(len(calls), 16 * 2.0**-element.digits, np.longdouble)
    if calls.routine.check == Rotation(modified=True):
        return _modified(given, got, tolerance)
    return _givens(given["a"], given["b"], got, tolerance, 4 * limits.smallest_subnormal)


def _givens(
    a: Column, b: Column, got: dict[str, Column], tolerance: Column, floor: float
) -> Iterator[Property]:
    (r,), (c,), (s,) = got["a"], got["c"], got["s"]
    norm, always = np.hypot(abs(a), abs(b)), np.ones(len(a), bool)
    slack = tolerance * norm + floor
    if "b" in got:
        lead, defined = np.where(abs(a) > abs(b), a, b), always
    else:
        # Complex rotg has two conventions at a = 0. Both are rotations that zero b.
        lead, defined = a, a != 0
        yield "c² + |s|²", np.ones_like(norm), abs(c) ** 2 + abs(s) ** 2, 2 * tolerance, ~defined
        yield "c·a + s·b", r, c * a + s * b, slack, ~defined
        yield "c·b - conj(s)·a", 0 * a, c * b - s.conj() * a, slack, ~defined
    radius = np.where(norm > 0, lead / abs(lead) * norm, 0)
    yield "r", radius, r, slack, defined
    yield "c", np.where(norm > 0, a / radius, 1), c, tolerance, defined
    yield "s", np.where(norm > 0, (b / radius).conj(), 0), s, tolerance, defined
    if "b" in got:
        z = np.where(abs(a) > abs(b), s, np.where(c != 0, 1 / c, 1)) * (norm > 0)
        # With a negligible cosine, 1/c may overflow or be taken from a cosine that underflowed.
        settled = (abs(a) > abs(b)) | (abs(a) > tolerance**2 * norm) | (a == 0)
        yield "z", z, got["b"][0], tolerance * abs(z) + floor, settled


def _modified(
    given: dict[str, Column], got: dict[str, Column], tolerance: Column
) -> Iterator[Property]:
    d1, d2, x, y = (given[name] for name in ("d1", "d2", "x1", "y1"))
    (e1,), (e2,), (x_out,) = got["d1"], got["d2"], got["x1"]
    flag, *stored = got["param"]
    zero, always = np.zeros_like(x), np.ones(len(x), bool)
    yield "flag", np.clip(np.round(flag), -2, 1), flag, zero, always
    forms = [flag == -2, flag == 0, flag == 1]
    implied = [(1, 1, None), (0, None, -1), (0, None, 1), (1, 1, None)]
    h11, h21, h12, h22 = (
        np.select(forms, [value if entry is None else entry for entry in entries], value)
        for value, entries in zip(stored, implied, strict=True)
    )
    q1, q2 = d1 * x * x, d2 * y * y
    # With d2 < 0 the rotation is hyperbolic, and it ceases to exist as q1 + q2 nears zero.
    condition = np.where(q1 * q2 < 0, (abs(q1) + abs(q2)) / abs(q1 + q2), 1)
    tolerance = tolerance * condition
    settled = tolerance < 1e-2
    # With nothing to eliminate, libraries differ on whether a negative d1 is still an error.
    idle = d2 * y == 0
    impossible = ~idle & ((d1 < 0) | (settled & (q1 + q2 < 0)))
    for name, value in {"d1": e1, "d2": e2, "x1": x_out, "flag + 1": flag + 1}.items():
        yield name, zero, value, zero, impossible
    yield "|H|", zero, abs(h11) + abs(h21) + abs(h12) + abs(h22), zero, impossible
    valid = settled & ~impossible & (d1 >= 0)
    sums = {
        "h11·x1 + h12·y1": (x_out, h11 * x, h12 * y, valid),
        "h21·x1 + h22·y1": (zero, h21 * x, h22 * y, valid & (e2 != 0)),
        "(H'DH)[0,0]": (d1, e1 * h11 * h11, e2 * h21 * h21, valid),
        "(H'DH)[0,1]": (zero, e1 * h11 * h12, e2 * h21 * h22, valid),
        "(H'DH)[1,1]": (d2, e1 * h12 * h12, e2 * h22 * h22, valid),
    }
    for name, (expected, first, second, applies) in sums.items():
        yield name, expected, first + second, tolerance * (abs(first) + abs(second)), applies
    for name, weight in {"rescaled |d1|": abs(e1), "rescaled |d2|": abs(e2)}.items():
        scaled = np.clip(weight, 0.5 / _GAMMA_SQUARED, 2 * _GAMMA_SQUARED)
        yield name, scaled, weight, zero, valid & (flag != -2) & (weight != 0)
