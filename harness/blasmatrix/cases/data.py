"""The numbers in the operands. They depend on a call's own id alone, never on its block.

Every operand is a window on a fixed pool, so a smaller call keeps the top left corner of a larger
one's data. In level 3 a factor repeats every `PERIOD` rows or columns along the dimension that is
not summed. The product then repeats too, so all of it is known after O(n²) work. The period is
prime, so no block size or register width is a multiple of it. With `periodic` data every operand
repeats both ways, so one small tile stands for each, whatever its size.
"""

from functools import cache
from typing import Any

import numpy as np

from blasmatrix.cases.arena import dtype_of, limits_of
from blasmatrix.cases.calls import MEMBER_SALT, Calls, Column, Data, Layout
from blasmatrix.cases.geometry import ROTATION_READS, Geometry
from blasmatrix.routines.arguments import Array, By, Dim
from blasmatrix.routines.elements import Element
from blasmatrix.routines.routine import Routine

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


def has_exact_reciprocal(alpha: Column) -> Column:
    """A solver may scale by 1/alpha, as cuBLAS's batched trsm does. Zero needs no reciprocal."""
    return np.isin(np.frexp((alpha * alpha.conj()).real)[0], (0, 0.5))


def extreme(routine: Routine) -> int:
    """A power of two near the limit of the routine's type, with room left for a sum."""
    return 100 if min(array.element.digits for array in routine.data) <= 24 else 996


def scales(element: Element) -> range:
    """The powers of two by which small integers can be scaled and still leave room for a sum."""
    limits = limits_of(element)
    return range(limits.minexp - limits.nmant, limits.maxexp - 6)


def spare_bits(calls: Calls) -> Column:
    """The bits that `wide` data can have while every partial sum stays exact."""
    routine = calls.routine
    factors = [array for array in routine.data if array.role == "in"]
    terms = np.maximum(calls.size(routine.inner), 1) * routine.products + 1
    others = (3 if routine.degree == 2 else 1) * (8 if routine.element.is_complex else 1)
    bits = routine.digits - np.ceil(np.log2(terms * others)).astype(int)
    squared = routine.degree == 2 and len(factors) == 1 and routine.outputs[0].matrix
    bits = bits // 2 if squared and factors[0].structure != "triangular" else bits
    return np.asarray(np.clip(bits, 1, min(array.element.digits for array in routine.data)))


def repeats(calls: Calls, array: Array) -> tuple[bool, bool]:
    """Whether the operand repeats down its rows, and along its columns."""

    def named(dim: Dim) -> Dim:
        return dim.at(calls[dim.flag][0]) if isinstance(dim, By) else dim

    if calls.routine.level < 3 or array.structure != "general":
        return False, False
    inner = named(calls.routine.inner)
    return named(array.cols) == inner, named(array.rows) == inner


def folded(calls: Calls) -> Calls:
    """The calls cut down to one period in each dimension."""
    sizes = {name: np.minimum(calls[name], PERIOD) for name in calls.routine.dimensions}
    return calls.having(**sizes)


def multiplicities(calls: Calls) -> Column:
    """For periodic data: how often each term of one period occurs in a sum, as (call, term)."""
    length = calls.size(calls.routine.inner)[:, None]
    return np.asarray((length + PERIOD - 1 - np.arange(PERIOD)) // PERIOD)


def terms_per_period(calls: Calls) -> Column:
    """For periodic data: how many terms in each period are not zero.

    A 16-bit result holds only small sums exactly, so long ones have few.
    """
    if calls.routine.digits >= 24:
        return np.full(len(calls), PERIOD)
    periods = np.maximum(multiplicities(calls)[:, 0], 1)
    return np.asarray(np.clip(2 ** (calls.routine.digits - 3) // periods, 1, PERIOD))


def generate(geometry: Geometry, precise: bool) -> Column:
    """The operand's values as op(A), zero in the padding, and only one period where it repeats.

    The array is single precision unless `precise` is set or the numbers need more.
    """
    calls, array = geometry.calls, geometry.array
    if calls.setup.data is Data.PERIODIC:
        return _one_period(geometry, precise)
    values = _numbers(geometry, precise)
    if array.scaled_from:
        values[:, :, np.arange(values.shape[2]) % PERIOD % 3 == 0] *= -1
    if array.structure == "rotation":
        form = calls["form"] + 2
        values = np.where(ROTATION_READS[form], values[:, :, 0], _ROTATION_IMPLIES[form])
        values[:, 0] = calls["form"]
        return values[:, :, None]
    if array.structure == "triangular":
        values = _triangular(geometry, values)
        if calls.setup.data.is_extreme:
            # A diagonal far below the machine epsilon is no reason to give up.
            power = (calls.routine.digits + 8) * (1 if calls.setup.data is Data.TINY else -1)
            values *= np.where(calls["diag"] == "U", 1, 2.0**power)[:, None, None]
        return values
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


def _one_period(geometry: Geometry, precise: bool) -> Column:
    calls, array = geometry.calls, geometry.array
    values = generate(Geometry(folded(calls).under(data=Data.EXACT), array), precise)
    unit = amplitude(calls) == 1
    parts(values)[unit] = np.sign(parts(values)[unit])
    if array == calls.routine.data[0] and calls.routine.digits < 24:
        i, j = np.ogrid[: values.shape[1], : values.shape[2]]
        values *= (i - j) % PERIOD < terms_per_period(calls)[:, None, None]
    return values


def _numbers(geometry: Geometry, precise: bool) -> Column:
    calls, array = geometry.calls, geometry.array
    routine, setup = calls.routine, calls.setup
    wide = setup.data is Data.WIDE and setup.focus == array.name
    scaled = setup.data.is_extreme or setup.data is Data.MIXED
    kind = setup.data if setup.data in (Data.RANDOM, Data.SPARSE) else Data.EXACT
    if wide:
        kind = Data.RANDOM
    # Small integers are as exact in single precision, which halves the memory to move.
    precise |= scaled or setup.data in (Data.WIDE, Data.NEAR) or routine.element.is_integer
    precise |= routine.selects and not routine.finds_index and routine.digits > 24  # |re| + |im|
    unit = (amplitude(calls) == 1) | (routine.solves and array.structure == "triangular")
    if kind is Data.RANDOM:
        unit = np.zeros(len(calls), bool)
    values = _windows(_pool(kind, array.element, precise, bool(unit.all())), geometry)
    if wide:
        values = np.trunc(parts(values) * 2.0 ** spare_bits(calls)[:, None, None, None])
        return values[..., 0] + 1j * values[..., 1] if array.element.is_complex else values[..., 0]
    if unit.any() and not unit.all():
        parts(values)[unit] = np.sign(parts(values)[unit])
    if kind is Data.RANDOM and array.role == "inout" and "scale" in calls.columns:
        values *= 2.0 ** calls["scale"][:, None, None]
    if setup.data.has_peak:
        _raise_peaks(calls, values)
    if array.structure not in ("triangular", "rotation") and scaled:
        parts(values)[...] *= _scale(calls, array, values.shape[1])
    return values


def _scale(calls: Calls, array: Array, length: int) -> Any:
    """A power of two that takes results close to the limits of their type, but not past them."""
    routine = calls.routine
    limit = extreme(routine)
    if calls.setup.data is Data.MIXED:
        # Equal, near or distant powers of two, up to `scale` and down to the least subnormal.
        salt, top = calls["salt"][:, None], calls.get("scale")[:, None]
        steps = np.arange(length) * (1 + salt % 6) % 7 * np.array([0, 1, 2, limit // 4])[salt % 4]
        steps = steps[:, :, None, None]
        if array.element.is_complex:
            # Either part may be the one that is far smaller.
            steps = steps + np.array([[0, 0], [limit, 0], [0, limit]])[salt % 3][:, :, None]
        return 2.0 ** np.maximum(top[:, :, None, None] - steps, scales(array.element).start)
    shared = routine.degree if array.role == "in" else 1
    return 2.0 ** ((limit if calls.setup.data is Data.HUGE else -limit) // shared)


def _raise_peaks(calls: Calls, values: Column) -> None:
    """Put the extreme element at `at`, and an equal one, in another direction, at `tie`."""
    peak = 0.5 if calls.routine.seeks_minimum else PEAK
    # Complex peaks share |re| + |im| while their moduli differ, the later one's being larger.
    first, second = (0.5 - 0.5j, -1j) if values.dtype.kind == "c" else (-1, 1)
    if calls.setup.data is Data.NEAR:
        # The later one wins by its last bit.
        first, second = -1, 1 + 2.0 ** (1 - calls.routine.element.digits) * np.sign(peak - 1)
    for name, direction in (("tie", second), ("at", first)):
        place = calls.get(name, -1 if name == "tie" else 0)
        chosen = np.flatnonzero((place >= 0) & (place < calls["n"]))
        values[chosen, place[chosen], 0] = peak * direction


def _triangular(geometry: Geometry, values: Column) -> Column:
    calls, held = geometry.calls, geometry.held
    assert held is not None
    diagonal = geometry.diagonal(values).copy()
    if calls.routine.solves and calls.setup.data is Data.RANDOM:
        # Off-diagonal entries of size 1/sqrt(n) and a diagonal near 1 keep it well conditioned.
        terms = np.minimum(geometry.rows, sum(geometry.limits) + 1)
        values *= 2.0 ** -np.ceil(np.log2(np.maximum(terms, 1)) / 2 + 2)[:, None, None]
    elif calls.routine.solves:
        # D(I + N) with N³ = 0: the inverse of every diagonal block is small and exact, so solvers
        # that invert blocks or multiply by reciprocals are exact too.
        rank, (_, j) = _windows(_ranks(), geometry, 1)[:, :, 0], geometry.grid
        theirs = rank[:, j.clip(0, max(rank.shape[1] - 1, 0))]
        later = np.greater(rank[:, :, None], theirs, out=geometry.blank(bool))
        diagonal = _windows(_pivots(values.dtype), geometry, 1)[:, :, 0]
        diagonal[calls["diag"] == "U"] = 1
        values *= diagonal[:, :, None]
        held = held & later
    values *= held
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
    first = _first_in_pool(geometry)
    # Windows run along the longer side of a band, and else the way that the layout stores lines.
    starts, length = slot * _COLUMN_GAP, rows
    along_rows = (
        array.matrix and calls.setup.layout is Layout.ROW and not (geometry.banded or slots)
    )
    if along_rows:
        starts, length = np.arange(rows) * _COLUMN_GAP, len(slot)
    if geometry.axes[0] != 0:
        places = ((starts % POOL)[:, None] + np.arange(length))[:, :, None] + first % POOL
        values: Column = pool.take(places, mode="wrap")
        return values.transpose((2, 0, 1) if along_rows else (2, 1, 0))
    if length > POOL:
        pool = np.tile(pool[:POOL], length // POOL + 2)
    windows: Column = np.ndarray((POOL, length), pool.dtype, pool, 0, 2 * pool.strides)
    lines: Column = windows[(first[:, None] + starts) % POOL]
    return lines if along_rows else lines.transpose(0, 2, 1)


def corner(geometry: Geometry, kind: Data, rows: int, cols: int) -> Column:
    """The first rows and columns of each member's window on a pool, in double precision."""
    places = np.arange(rows)[:, None] + _COLUMN_GAP * np.arange(cols)
    pool = _pool(kind, geometry.array.element, True, False)
    return np.asarray(pool[(_first_in_pool(geometry) % POOL)[:, None, None] + places % POOL])


def _first_in_pool(geometry: Geometry) -> Column:
    calls, array = geometry.calls, geometry.array
    names = [other.name for other in calls.routine.arrays]
    first = calls["salt"] + _OPERAND_GAP * names.index(array.scaled_from or array.name)
    if array.batch_stride in calls.columns or calls.routine.is_matmul:
        # At a stride of 0, all members share the first one's operand.
        first = first - MEMBER_SALT * calls["member"] * (geometry.spacing == 0)
    return np.asarray(first)


@cache
def _pool(kind: Data, element: Element, precise: bool, unit: bool) -> Column:
    """Two periods of numbers. RandomState's stream is the same in every NumPy release."""
    random = np.random.RandomState(1979)
    shape = (POOL, 2 if element.is_complex else 1)
    signs = 1 if element.name == "uint8" else random.choice((-1, 1), shape)
    if kind is Data.RANDOM and element.is_integer:
        numbers = signs * random.randint(0, 2 ** min(element.digits, 8), shape).astype(float)
    elif kind is Data.RANDOM:
        # No magnitude is below 1/2, so that no term is small enough to be dropped unseen.
        numbers = (signs * random.uniform(0.5, 1, shape)).astype(dtype_of(element.real))
    else:
        numbers = signs * random.randint(1, 4, shape).astype(float)
        numbers = np.where(random.rand(*shape) < (0.4 if kind is Data.SPARSE else 1), numbers, 0)
    numbers = np.sign(numbers) if unit else numbers
    numbers = np.tile(numbers.astype(np.float64 if precise else np.float32), (2, 1))
    return numbers.view(
        np.result_type(numbers, 1j) if element.is_complex else numbers.dtype
    ).ravel()


@cache
def _ranks() -> Column:
    return np.tile(np.random.RandomState(1988).randint(0, 3, POOL).astype(np.int8), 2)


@cache
def _pivots(dtype: np.dtype[Any]) -> Column:
    """Numbers whose reciprocals are exact."""
    pivots: list[complex] = [1, -1, 2, -2]
    if dtype.kind == "c":
        pivots += [1j, -2j, 1 + 1j, -1 + 1j]
    return np.tile(np.random.RandomState(1990).choice(pivots, POOL).astype(dtype), 2)


def parts(values: Column) -> Column:
    """A view with one more axis, holding the real and imaginary parts, or the real value alone."""
    return values[..., None].view(values.real.dtype)


def tile(values: Column, rows: int, cols: int) -> Column:
    """Repeat one period of an operand, or of a product, up to its full size."""
    if values.shape[1] >= rows and values.shape[2] >= cols:
        return values
    # Taking along the slow axis last copies whole lines, and keeps the order in memory.
    flipped = values.strides[1] < values.strides[2]
    lines, sizes = (values.transpose(0, 2, 1), (cols, rows)) if flipped else (values, (rows, cols))
    for axis in (2, 1):
        if lines.shape[axis] < sizes[axis - 1]:
            lines = lines.take(np.arange(sizes[axis - 1]) % PERIOD, axis)
    return lines.transpose(0, 2, 1) if flipped else lines
