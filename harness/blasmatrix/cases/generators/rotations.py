"""Inputs for rotg and rotmg: every branch, at ordinary and at extreme scales."""

import itertools
from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.arena import limits_of
from blasmatrix.cases.calls import Calls, Column, Data
from blasmatrix.cases.draw import Draw, representable
from blasmatrix.routines.checks import Rotation

# The inputs are in the id itself, so here `data` only labels them, for expectations to name.
Table = tuple[Data, dict[str, Column]]


def rotations(draw: Draw) -> Iterator[Calls]:
    count = draw.by_tier(200, 2000, 20_000)
    element = draw.routine.element
    tables = _rotmg if draw.routine.check == Rotation(modified=True) else _rotg
    for data, table in tables(draw, count):
        columns = {name: representable(values, element) for name, values in table.items()}
        yield draw.calls({**columns, "salt": 0}, data=data)


def _rotg(draw: Draw, count: int) -> Iterator[Table]:
    element = draw.routine.element
    plain: list[complex] = [0, 1, -1, 3, -4, 0.5]
    if element.is_complex:
        plain += [3j, -2j, 1 + 1j, -3 + 4j]
    a, b = np.array(list(itertools.product(plain, repeat=2))).T
    yield Data.EXACT, {"a": a, "b": b}
    top = limits_of(element).maxexp - 4
    common = draw.random.randint(-top, top, count)
    gap = draw.choose((0, 0, 0, 1, -1, 3, -3, 14, -14, 30, -30, 60, -60, top, -top), count)
    a, b = (
        np.where(
            draw.random.rand(count) < 0.4, draw.choose(plain, count), draw.untidy(element, count)
        )
        for _ in range(2)
    )
    yield Data.MIXED, {"a": a * 2.0**common, "b": b * 2.0 ** np.clip(common + gap, -top, top)}
    yield Data.RANDOM, {"a": draw.untidy(element, count), "b": draw.untidy(element, count)}


def _rotmg(draw: Draw, count: int) -> Iterator[Table]:
    element, names = draw.routine.element, ("d1", "d2", "x1", "y1")
    weights, numbers = (-1, 0, 0.5, 1, 4), (0, 1, -2, 3)
    combinations = np.array(list(itertools.product(weights, weights, numbers, numbers)))
    yield Data.EXACT, dict(zip(names, combinations.T, strict=True))
    # Weights outside 4096^±2 are rescaled, up to three times here, each on its own or both.
    for data, reach in ((Data.RANDOM, 4), (Data.MIXED, 40 if element.digits == 24 else 80)):
        d1, d2, x1, y1 = (draw.untidy(element, count) for _ in names)
        first, second = draw.random.randint(-reach, reach + 1, (2, count))
        second = np.where(draw.random.rand(count) < 0.5, first, second)
        d2 = abs(d2) * draw.choose((1, 1, 1, -1), count)
        yield data, {"d1": abs(d1) * 2.0**first, "d2": d2 * 2.0**second, "x1": x1, "y1": y1}
    # d1·x1² + d2·y1² within rounding of zero, where a branch is chosen by the last bit.
    x1, y1 = np.array(list(itertools.product(range(1, draw.by_tier(8, 32, 64)), repeat=2)), float).T
    singular = (-(x1 * x1) / (y1 * y1)).astype(element.name)
    for d2 in (singular, np.nextafter(singular, 0), np.nextafter(singular, -np.inf)):
        yield Data.WIDE, {"d1": np.ones_like(x1), "d2": d2, "x1": x1, "y1": y1}
