"""Calls that show lost precision, needless overflow or underflow, and dropped NaNs."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.draw import Draw, representable
from blasmatrix.cases.families.large import MILLION, afford, around
from blasmatrix.routines.arguments import Scalar


def numerics(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine
    count = int((200 if routine.level == 1 else 60) * draw.by_tier(0.4, 1, 10))
    count //= 3 if routine.batch else 1
    sizes = range(1, 97) if routine.level == 1 else range(13, 25)
    indexes = routine.level == 1 and routine.outputs[0].element.is_integer
    integers = any(array.element.is_integer for array in routine.data)
    if not indexes:
        yield from _precision(draw, count)
    if routine.rounds:
        span = draw.by_tier(400, 2100, 8400)
        yield draw.calls(
            draw.shapes(range(1, 25), span) | {"salt": draw.spread(8400, span)}, data="mixed"
        )
    if min(array.element.digits for array in routine.data) >= 24:
        for data in ("huge", "tiny")[: draw.by_tier(1, 2, 2)]:
            yield draw.calls(draw.shapes(sizes, count), zero=0, data=data)
    if draw.tier == "quick" or indexes or integers:
        return
    for array in routine.outputs if routine.solves else routine.data:
        for data in ("nan", "inf"):
            columns = draw.shapes(sizes, count // 2) | {
                "at": draw.random.randint(0, 9999, count // 2)
            }
            yield draw.calls(columns, zero=0, data=data, focus=array.name)
        if not routine.solves and not routine.rounds and routine.digits >= 24:
            units = {s.name: draw.choose((1.0, -1.0), count // 2) for s in routine.of_kind(Scalar)}
            shapes = draw.shapes(sizes if routine.level == 1 else range(1, 7), count // 2)
            yield draw.calls(shapes | units, data="wide", focus=array.name)


def _precision(draw: Draw, count: int) -> Iterator[Calls]:
    """Full mantissas at every scale, since a fast inexact path may be kept for large sizes."""
    routine = draw.routine
    yield _untidy(draw, draw.calls(draw.shapes(range(1, 7), 2 * count), data="random"), odd=True)
    yield _untidy(draw, draw.calls(draw.shapes(range(25, 49), count // 2), data="random"))
    edges = (128, 4096, 65_536, MILLION) if routine.level == 1 else (64, 256, 512, 1024)
    for edge in edges[: 1 if routine.batch else draw.by_tier(1, 4, 4)]:
        shapes = {name: around(draw, edge, 6) for name in routine.dimensions}
        calls = draw.calls(shapes, zero=0, data="random")
        if edge >= MILLION:
            calls = draw.strided(calls, tight=1)
        yield _untidy(draw, afford(draw, calls, 50_000))


def _untidy(draw: Draw, calls: Calls, odd: bool = False) -> Calls:
    """Replace most scalars. Odd ones are nearly 0 or nearly 1, which is no ground for a shortcut."""
    count, digits = len(calls), draw.routine.digits
    if draw.routine.element.is_integer:
        return calls
    kind = draw.choose((0, 1, 1, 2, 3) if odd and digits >= 24 else (0, 1, 1), count)
    for scalar in draw.routine.of_kind(Scalar):
        untidy = draw.untidy(scalar.element, count)
        nearly = [untidy * 2.0 ** -(digits * 5 // 3), 1 + untidy * 2.0 ** (8 - digits)]
        values = np.choose(kind, [calls[scalar.name], untidy, *nearly])
        values = np.where(calls[scalar.name] == 0, 0, values)
        calls = calls.having(**{scalar.name: representable(values, scalar.element)})
    return calls
