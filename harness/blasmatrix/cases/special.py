"""Data that hold a special `value`: a zero of either sign, a subnormal, or the largest number.

Everything around it is chosen so that each result is exact, and no sum on the way overflows.
"""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases import data
from blasmatrix.cases.arena import limits_of
from blasmatrix.cases.calls import Calls, Column, Data
from blasmatrix.cases.geometry import Geometry
from blasmatrix.routines.arguments import Array, Scalar
from blasmatrix.routines.elements import Element
from blasmatrix.routines.routine import Routine

# What multiplies the largest number is this much smaller than 1, so that two such terms fit a sum.
_ROOM = 0.25


def has_special_values(routine: Routine) -> bool:
    """Not with 16-bit numbers, whose subnormals hardware flushes, nor with integers."""
    elements = [array.element for array in routine.arrays if array.name != "result"]
    return not routine.is_matmul and not any(e.is_narrow or e.is_integer for e in elements)


def extremes(element: Element) -> tuple[float, float, float]:
    """The least subnormal, one whose reciprocal is finite, and the largest finite number."""
    limits = limits_of(element)
    return float(limits.smallest_subnormal), float(limits.smallest_normal) / 2, float(limits.max)


def only_moves(routine: Routine) -> bool:
    """Whether it compares or copies elements, and does no arithmetic on them."""
    return routine.selects or not routine.products


def is_squared(routine: Routine, array: Array) -> bool:
    """Whether the operand is multiplied by itself, as in syrk."""
    return _factors(routine) == [array]


def is_pivot(calls: Calls) -> bool:
    """Whether the value lies on the diagonal of a solve."""
    return calls.routine.solves and calls.setup.focus == calls.routine.data[0].name


def reciprocal_rounds(calls: Calls) -> Column:
    """Where a sound library may multiply by an inexact reciprocal of the value, or of alpha."""
    routine = calls.routine
    if routine.inexact or routine.solves:
        return np.full(len(calls), routine.inexact or is_pivot(calls))
    return np.asarray(abs(calls.get("alpha", 1)) > 1)


def generate(geometry: Geometry, _precise: bool) -> Column:
    """The operand's values, as `data.generate` gives them for other kinds of data."""
    calls, array = geometry.calls, geometry.array
    ordinary = data.generate(Geometry(calls.under(data=Data.EXACT), array), precise=True)
    ordinary = data.tile(ordinary, *geometry.shape[1:])
    if array.structure == "rotation":
        ordinary[:, 1:] = np.sign(ordinary[:, 1:])
        return ordinary
    if array.name == calls.setup.focus:
        return _in_focus(geometry, ordinary)
    factors = [each.name for each in _factors(calls.routine)]
    if array.name in factors and calls.setup.focus in factors:
        return _other_factor(geometry, ordinary)
    return _identity(geometry, ordinary) if array.structure == "triangular" else 0 * ordinary


def _factors(routine: Routine) -> list[Array]:
    """The operands that are multiplied by one another."""
    in_place = any(array.structure == "triangular" for array in routine.data)
    return [a for a in routine.data if routine.degree == 2 and (in_place or a.role == "in")]


def _identity(geometry: Geometry, like: Column) -> Column:
    values = np.zeros_like(like)
    geometry.diagonal(values)[...] = np.arange(values.shape[1]) < geometry.rows[:, None]
    return values


def _other_factor(geometry: Geometry, ordinary: Column) -> Column:
    """Elements of size 1, or of `_ROOM`, on the real or the imaginary axis."""
    calls, array = geometry.calls, geometry.array
    if calls.routine.solves and array.structure == "triangular":
        return _identity(geometry, ordinary)
    values: Column = np.sign(ordinary.real).astype(ordinary.dtype)
    if array.element.is_complex:
        turned = abs(ordinary.imag) > abs(ordinary.real)
        values = np.where(turned, 1j * np.sign(ordinary.imag), values)
    if calls.routine.solves:
        return values
    numbers = [calls.get("value", 1), *(calls[s.name] for s in calls.routine.of_kind(Scalar))]
    values *= np.where(abs(np.array(numbers)).max(axis=0) > 1, _ROOM, 1)[:, None, None]
    if array.structure == "triangular":
        unit = calls["diag"] == "U"
        geometry.diagonal(values)[unit] = geometry.diagonal(ordinary)[unit]
    return values


def _in_focus(geometry: Geometry, ordinary: Column) -> Column:
    calls, array = geometry.calls, geometry.array
    value = calls.get("value", 1).astype(float)[:, None, None]
    number = value.astype(ordinary.dtype)
    if array.element.is_complex and array.structure == "general":
        imaginary = calls["salt"] % 2 == 1
        data.parts(number)[imaginary] = data.parts(number)[imaginary][..., ::-1]
    stored = np.broadcast_to(True if geometry.held is None else geometry.held, geometry.shape)
    if calls.setup.data is Data.UNIFORM:
        negated = (ordinary.real < 0) & (calls["salt"] % 4 < 2)[:, None, None]
        return np.where(stored, np.where(negated, -number, number), 0)
    if is_pivot(calls):
        values = _identity(geometry, ordinary)
        return np.where(one_element(values != 0, calls.get("at")), number, values)
    spot = one_element(stored, calls.get("at"))
    if calls.setup.data is Data.AMONG:
        tie = calls.get("tie", -1)
        values = np.where(one_element(stored, tie) & (tie >= 0)[:, None, None], -number, ordinary)
        return np.where(spot, number, values)
    if array.structure in ("symmetric", "hermitian") and array.role == "in":
        spot = spot | (geometry.mirror(spot) & (geometry.inside if geometry.banded else True))
    return np.where(spot | (value == 0), number, 0)


def one_element(among: Column, place: Column) -> Column:
    """For each call, a mask of one of the slots that `among` marks. `place` wraps around."""
    order = np.cumsum(among.reshape(len(among), -1), axis=1)
    chosen = place[:, None] % np.maximum(order[:, -1:], 1) + 1
    return np.asarray(among & (order == chosen).reshape(among.shape))


def rules(calls: Calls) -> Iterator[tuple[Column | bool, str]]:
    """The conditions under which such calls are exact, as `validity` lists its own."""
    routine, setup, value = calls.routine, calls.setup, calls.get("value", 1)
    scalars = [calls.get(scalar.name) for scalar in routine.of_kind(Scalar)]
    gives_extreme = routine.selects and not routine.finds_index
    yield setup.data.is_not_finite and gives_extreme, f"{routine.name} is checked on finite data"
    if not setup.data.is_special:
        yield value != 1, "only lone, among and uniform data have a value"
        if has_special_values(routine) and not routine.makes_rotation:
            largest = extremes(routine.element)[-1]
            yield np.any([abs(each) == largest for each in scalars], axis=0), "it may overflow"
        return
    focus = next((array for array in routine.data if array.name == setup.focus), None)
    if focus is None or not has_special_values(routine):
        yield True, f"{setup.data} data is for a vector or matrix of 32-bit or 64-bit floats"
        return
    yield calls.shapes().min(axis=(0, 1)) == 0, f"{setup.data} data needs an element"
    yield setup.data is not Data.LONE and not only_moves(routine), "this data is for no arithmetic"
    least, *_ = special = extremes(routine.element)
    numbers = np.array([value, *scalars])
    is_extreme = np.isin(abs(numbers), special)
    is_known = (numbers.imag == 0) & (is_extreme | np.isin(numbers, (0, 1, -1)))
    listed = ", ".join(map(repr, special))
    yield ~is_known, f"with this data, the value and the scalars are ± one of 0, 1, {listed}"
    yield is_extreme.sum(axis=0) > 1, "only one of the value and the scalars may be extreme"
    for scalar in routine.of_kind(Scalar):
        yield scalar.use == "addend" and calls[scalar.name] != 0, f"{scalar.name} must be 0"
    yield is_squared(routine, focus) and is_extreme[0], "the value's square is out of range"
    if focus.structure == "triangular":
        yield calls["diag"] == "U", "a value in a triangular matrix needs diag=N"
    if is_pivot(calls):
        is_open = np.isin(abs(value), (0, least)) | (is_extreme[0] & routine.element.is_complex)
        yield is_open, "BLAS leaves the division by this pivot open"
