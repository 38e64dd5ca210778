"""Zeros, subnormals and the largest number: as extremes, pivots, scalars and alone."""

import itertools
from collections.abc import Iterator

import numpy as np

from blasmatrix.cases import special
from blasmatrix.cases.calls import Calls, Column, Data
from blasmatrix.cases.draw import Draw
from blasmatrix.routines.arguments import Array, Scalar
from blasmatrix.routines.checks import Rotation

_ZEROS = (0.0, -0.0)
# In a vector up to this long, a value takes every position. Kernels unroll further, up to 256.
_EVERY_POSITION, _LONGEST = 19, 300


def specials(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine
    if routine.makes_rotation:
        yield _rotations(draw)
        return
    for array in routine.focusable:
        yield _lone(draw, array)
        if special.only_moves(routine):
            for data in (Data.AMONG, Data.UNIFORM):
                yield _unchanged(draw, array, data)
    if scalars := routine.of_kind(Scalar):
        calls = draw.calls(draw.shapes(range(1, 20), draw.portion(60)))
        yield calls.having(
            **{s.name: np.where(calls[s.name] == 0, -0.0, calls[s.name]) for s in scalars}
        )


def _signed(values: tuple[float, ...]) -> list[float]:
    return [*values, *(-value for value in values)]


def _positions(draw: Draw) -> dict[str, Column]:
    """Sizes, and where the value lies."""
    routine = draw.routine
    if routine.level > 1:
        count = draw.portion(160)
        sizes = draw.shapes(range(1, 22 if routine.level == 2 else 14), count)
        return sizes | {"at": draw.random.randint(0, 9999, count)}
    pairs = [(n, at) for n in range(1, _EVERY_POSITION + 1) for at in range(n)]
    times = draw.by_tier(1, 1, 6) * (12 if routine.selects else 1)
    short, positions = np.tile(np.array(pairs).T, times)
    long = draw.choose(range(_EVERY_POSITION, _LONGEST), 50 * times)
    last = long - 1 - draw.choose(range(_EVERY_POSITION), len(long))
    anywhere = draw.random.randint(0, 9999, len(long)) % long
    at = np.choose(draw.choose((0, 1, 1, 2), len(long)), [0, anywhere, last])
    return {"n": np.concatenate([short, long]), "at": np.concatenate([positions, at])}


def _unchanged(draw: Draw, array: Array, data: Data) -> Calls:
    columns = _positions(draw)
    count = len(columns["n"])
    columns["value"] = draw.choose([*_ZEROS, *_signed(special.extremes(array.element))], count)
    if data is Data.UNIFORM:
        columns = {name: columns[name][::4] for name in ("n", "value")}
    else:
        anywhere = draw.random.randint(0, 9999, count) % columns["n"]
        columns["tie"] = np.where(draw.random.rand(count) < 0.3, anywhere, -1)
    return draw.calls(columns, data=data, focus=array.name)


def _lone(draw: Draw, array: Array) -> Calls:
    """The value is special in most calls. In the others it is 1, and one scalar is special."""
    routine, columns = draw.routine, _positions(draw)
    count, extremes = len(columns["at"]), special.extremes(routine.element)
    values = [*_ZEROS, *_signed(extremes)]
    if array.structure == "triangular":
        columns["diag"] = np.full(count, "N")
    if array.structure == "triangular" and routine.solves:
        values = [1, -1] if routine.element.is_complex else _signed(extremes[1:])
    elif special.is_squared(routine, array):
        values = list(_ZEROS)
    columns["value"] = draw.choose(values, count) * 1.0
    scalars = routine.of_kind(Scalar)
    columns |= {s.name: draw.choose((1.0, -1.0), count) * (s.use != "addend") for s in scalars}
    factors = [scalar.name for scalar in scalars if scalar.use == "factor"]
    chosen = draw.choose(range(len(factors) + 2), count)
    for number, name in enumerate(factors):
        # BLIS and MKL scale the imaginary part of a Hermitian diagonal before they discard it.
        is_scaled = name == "beta" and routine.outputs[0].structure == "hermitian"
        numbers = draw.choose(_signed(extremes[:-1] if is_scaled else extremes), count)
        columns[name] = np.where(chosen == number, numbers, columns[name])
        columns["value"][chosen == number] = 1
    if "beta" in columns:
        # ATLAS divides beta by alpha.
        columns["beta"][abs(columns["alpha"]) != 1] = 0
    return draw.calls(columns, data=Data.LONE, focus=array.name)


def _rotations(draw: Draw) -> Calls:
    """Each special value beside a zero or an ordinary number."""
    routine = draw.routine
    if routine.check == Rotation(modified=True):
        rows = list(itertools.product((-0.0, 2), (-0.0, 2), (-0.0, 3), (-0.0, 1)))
        columns = dict(zip(("d1", "d2", "x1", "y1"), np.array(rows).T, strict=True))
        return draw.calls(columns | {"salt": 0})
    values: list[complex] = [*_ZEROS, *_signed(special.extremes(routine.element))]
    if routine.element.is_complex:
        values += [complex(0, value.real) for value in values]
    pairs = list(itertools.product(values, (*_ZEROS, 1.0, -3.0)))
    # Beside an ordinary number, one rounding error takes the largest past the limit.
    pairs = [(value, other) for value, other in pairs if abs(value) < 1 or other == 0]
    a, b = np.array([*pairs, *(pair[::-1] for pair in pairs)]).T
    return draw.calls({"a": a, "b": b, "salt": 0}, data=Data.MIXED)
