"""The numbers in the operands. They depend on a call's own id alone, never on its block.

Every operand is a window on a fixed pool, so a smaller call keeps the top left corner of a larger
one's data. In level 3 a factor repeats every `PERIOD` rows or columns along the dimension that is
not summed. The product then repeats too, so all of it is known after O(n²) work. The period is
prime, so no block size or register width is a multiple of it.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from blasmatrix.cases.arena import dtype_of
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.geometry import ROTATION_READS, Geometry
from blasmatrix.routines.arguments import Array, By, Dim
from blasmatrix.routines.elements import Element

POOL = 32749
PERIOD = 17
_COLUMN_GAP, _OPERAND_GAP = 4099, 10007
# Sums longer than this use ±1 alone, which keeps them exact in single precision.
LONG_SUM = 40_000
PEAK = 64
_ROTATION_IMPLIES = np.array(
    [[-2, 1, 0, 0, 1], [-1, 0, 0, 0, 0], [0, 1, 0, 0, 1], [1, 0, -1, 1, 0]]
)


def amplitude(calls: Calls) -> Column:
    """The largest real or imaginary part in each call's integer data."""
    short = (calls.size(calls.routine.inner) <= LONG_SUM) & (calls.routine.digits >= 24)
    return np.where(short, 3, 1)


def spare_bits(calls: Calls) -> Column:
    """The bits that `wide` data can have while every partial sum stays exact."""
    routine = calls.routine
    factors = [array for array in routine.data if array.role == "in"]
    terms = np.maximum(calls.size(routine.inner), 1) * routine.products + 1
    others = (3 if routine.degree == 2 else 1) * (8 if routine.element.is_complex else 1)
    bits = routine.digits - np.ceil(np.log2(terms * others)).astype(int)
    squared = routine.degree == 2 and len(factors) == 1 and routine.outputs[0].matrix
    bits = bits // 2 if squared and factors[0].structure != "triangular" else bits
    return np.clip(bits, 1, min(array.element.digits for array in routine.data))


def repeats(calls: Calls, array: Array) -> tuple[bool, bool]:
    """Whether the operand repeats down its rows, and along its columns."""

    def named(dim: Dim) -> Dim:
        if isinstance(dim, By):
            return dim.first if calls[dim.flag][0] in dim.letters else dim.second
        return dim

    if calls.routine.level < 3 or array.structure != "general":
        return False, False
    inner = named(calls.routine.inner)
    return named(array.cols) == inner, named(array.rows) == inner


def generate(geometry: Geometry, precise: bool) -> Column:
    """The operand's values as op(A), zero in the padding, and only one period where it repeats.

    The array is single precision unless `precise` is set or the routine needs more.
    """
    calls, array = geometry.calls, geometry.array
    if array.scalar and array.name in calls.columns:
        return calls[array.name][:, None, None]
    values = _numbers(geometry, precise)
    if array.structure == "rotation":
        form = calls["form"] + 2
        values = np.where(ROTATION_READS[form], values[:, :, 0], _ROTATION_IMPLIES[form])
        values[:, 0] = calls["form"]
        return values[:, :, None]
    if array.structure == "triangular":
        return _triangular(geometry, values)
    mirrored = array.structure in ("symmetric", "hermitian") and array.role == "in"
    if geometry.held is not None and (mirrored or geometry.banded):
        values *= geometry.held
    elif geometry.inside is not None:
        values *= geometry.inside[:, : values.shape[1], : values.shape[2]]
    if array.structure == "hermitian":
        geometry.diagonal(values).imag = 0
    if mirrored:
        other = geometry.mirror(values)
        values = values + (other.conj() if array.structure == "hermitian" else other)
        geometry.diagonal(values)[...] /= 2
        if geometry.banded:
            values *= geometry.inside
    return values


def _numbers(geometry: Geometry, precise: bool) -> Column:
    calls, array = geometry.calls, geometry.array
    routine, setup = calls.routine, calls.setup
    kind = setup.data if setup.data in ("random", "sparse") else "exact"
    wide = setup.data == "wide" and setup.focus == array.name
    pool = _pool("random" if wide else kind, array.element, precise or routine.digits > 24)
    values = _windows(pool, geometry)
    if wide:
        values = np.trunc(parts(values) * 2.0 ** spare_bits(calls)[:, None, None, None])
        return whole(values, pool.dtype)
    if kind != "random" and (reduced := amplitude(calls) == 1).any():
        parts(values)[reduced] = np.sign(parts(values)[reduced])
    if setup.data == "peak":
        _raise_peaks(calls, values)
    if array.structure not in ("triangular", "rotation") and setup.data in (
        "huge",
        "tiny",
        "mixed",
    ):
        values = values * _scale(calls, array, values.shape[1])
    return values


def _scale(calls: Calls, array: Array, length: int) -> Any:
    """A power of two that takes results close to the limits of their type, but not past them."""
    routine = calls.routine
    limit = 100 if min(a.element.digits for a in routine.data) <= 24 else 996
    if calls.setup.data == "mixed":
        # Equal, near or distant scales, anywhere from the subnormals to just below overflow.
        lowest, span = (-149, 271) if limit == 100 else (-1074, 2089)
        salt = calls["salt"][:, None]
        steps = (np.arange(length) + salt) * 5 % 7 * np.array([0, 1, 2, span // 8])[salt % 4]
        return 2.0 ** (lowest + np.maximum(salt % span - steps, 0))[:, :, None]
    shared = routine.degree if array.role == "in" else 1
    return 2.0 ** ((limit if calls.setup.data == "huge" else -limit) // shared)


def _raise_peaks(calls: Calls, values: Column) -> None:
    """Put the extreme element at `at`, and an equal one, in another direction, at `tie`."""
    peak = 0.5 if calls.routine.family == "iamin" else PEAK
    # Complex peaks share |re| + |im| while their moduli differ, the later one's being larger.
    first, second = (0.5 - 0.5j, -1j) if values.dtype.kind == "c" else (-1, 1)
    for name, direction in (("tie", second), ("at", first)):
        chosen = np.flatnonzero((calls.get(name, -1) >= 0) & (calls.get(name) < calls["n"]))
        values[chosen, calls.get(name)[chosen], 0] = peak * direction


def _triangular(geometry: Geometry, values: Column) -> Column:
    calls = geometry.calls
    diagonal = geometry.diagonal(values).copy()
    if calls.routine.solves and calls.setup.data == "random":
        # Off-diagonal entries of size 1/sqrt(n) and a diagonal near 1 keep it well conditioned.
        terms = np.minimum(geometry.rows, sum(geometry.limits) + 1)
        values *= 2.0 ** -np.ceil(np.log2(np.maximum(terms, 1)) / 2 + 2)[:, None, None]
    elif calls.routine.solves:
        # D(I + N) with N³ = 0: the inverse of every diagonal block is small and exact, so solvers
        # that invert blocks or multiply by reciprocals are exact too.
        rank = _windows(_pool("exact", calls.routine.element.real, False), geometry, 1)[:, :, 0]
        rank, (_, j) = abs(rank), geometry.grid
        later = rank[:, :, None] > rank[:, j.clip(0, max(rank.shape[1] - 1, 0))]
        turn = np.where(diagonal.imag > 1, 1j, np.where(diagonal.imag < -1, 1 + 1j, 1))
        diagonal = np.where(diagonal.real < 0, -1, 1) * (1 + (abs(diagonal.real) == 2))
        diagonal = diagonal * (turn if values.dtype.kind == "c" else 1)
        diagonal = np.where((calls["diag"] == "U")[:, None], 1, diagonal).astype(values.dtype)
        np.sign(parts(values), out=parts(values))
        values *= later
        values *= diagonal[:, :, None]
    values *= geometry.held
    inside = np.arange(diagonal.shape[1]) < geometry.rows[:, None]
    geometry.diagonal(values)[...] = np.where((calls["diag"] == "U")[:, None], 1, diagonal) * inside
    return values


def _windows(pool: Column, geometry: Geometry, slots: int | None = None) -> Column:
    calls, array = geometry.calls, geometry.array
    _, rows, all_slots = geometry.shape
    short_rows, short_cols = repeats(calls, array)
    rows = min(rows, PERIOD) if short_rows else rows
    slot = np.arange(min(all_slots, PERIOD) if short_cols else all_slots)
    slot = np.array([-99]) if slots else slot - geometry.reach if geometry.banded else slot
    first = calls["salt"] + _OPERAND_GAP * calls.routine.arrays.index(array)
    if rows > POOL:
        pool = np.tile(pool[:POOL], rows // POOL + 2)
    windows = as_strided(pool, (POOL, rows), 2 * pool.strides)
    return np.asarray(windows[(first[:, None] + slot * _COLUMN_GAP) % POOL].transpose(0, 2, 1))


@cache
def _pool(kind: str, element: Element, precise: bool) -> Column:
    """Two periods of numbers. RandomState's stream is the same in every NumPy release."""
    random = np.random.RandomState(1979)
    shape = (POOL, 2 if element.is_complex else 1)
    signs = 1 if element.name == "uint8" else random.choice((-1, 1), shape)
    if kind == "random" and element.is_integer:
        numbers = signs * random.randint(0, 2 ** min(element.digits, 8), shape).astype(float)
    elif kind == "random":
        # No magnitude is below 1/2, so that no term is small enough to be dropped unseen.
        numbers = (signs * random.uniform(0.5, 1, shape)).astype(dtype_of(element.real))
    else:
        numbers = signs * random.randint(1, 4, shape).astype(float)
        numbers *= random.rand(*shape) < (0.4 if kind == "sparse" else 1)
    numbers = np.tile(numbers.astype(np.float64 if precise else np.float32), (2, 1))
    return whole(numbers, np.result_type(numbers, np.complex64 if element.is_complex else numbers))


def parts(values: Column) -> Column:
    """A view with one more axis, holding the real and imaginary parts, or the real value alone."""
    return values[..., None].view(values.real.dtype)


def whole(values: Column, dtype: np.dtype[Any]) -> Column:
    """The inverse of `parts`."""
    return values.astype(np.zeros(0, dtype).real.dtype, copy=False).view(dtype)[..., 0]


def tile(values: Column, rows: int, cols: int) -> Column:
    """Repeat one period of an operand, or of a product, up to its full size."""
    if values.shape[1] < rows:
        values = values.take(np.arange(rows) % PERIOD, axis=1)
    if values.shape[2] < cols:
        values = values.transpose(0, 2, 1).take(np.arange(cols) % PERIOD, axis=1).transpose(0, 2, 1)
    return values
