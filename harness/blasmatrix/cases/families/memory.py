"""Calls with one operand against a protected page, and calls with one invalid argument."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.families.large import afford, around
from blasmatrix.cases.validity import checked_arguments


def guarded(draw: Draw) -> Iterator[Calls]:
    """One operand at a time, so that a crash names it. All calls of a shape reuse its address."""
    routine = draw.routine
    longest = {1: 96, 2: 24, 3: 12}[routine.level]
    each = int(max(4, draw.options) * draw.by_tier(0.25, 1.5, 8))
    for array in routine.arrays:
        if (
            array.scalar
            or array.alias
            or any(other.alias == array.name for other in routine.arrays)
        ):
            continue
        for place in ("end", "start")[: draw.by_tier(1, 2, 2)]:
            lengths = np.repeat(np.arange(longest + 1), each if place == "end" else each // 3 + 1)
            shapes = draw.shapes(range(7, 13), len(lengths))
            shapes |= {name: draw.random.permutation(lengths) for name in routine.dimensions[1:2]}
            calls = draw.calls(
                shapes | {routine.dimensions[0]: lengths}, place=place, focus=array.name
            )
            yield _twice(draw, calls) if place == "start" else calls
        if draw.tier != "quick":
            shapes = {name: around(draw, 4 * longest, 12) for name in routine.dimensions}
            calls = draw.calls(shapes, zero=0.2, place="end", focus=array.name)
            yield afford(draw, calls, 100_000)
        if draw.tier == "full" and array.stride and not routine.banded:
            shapes = draw.shapes((3, 4, 5), 4 * draw.options)
            yield draw.strided(draw.calls(shapes, zero=0, place="far", focus=array.name), tight=1)


def _twice(draw: Draw, calls: Calls) -> Calls:
    """Each call again with other data, which a library that caches by address gets wrong."""
    twice = calls.take(np.repeat(np.arange(len(calls)), 2))
    return twice.having(salt=twice["salt"] + np.arange(len(twice)) % 2)


def invalid(draw: Draw) -> Iterator[Calls]:
    """Each validated argument in turn. The others are valid, and all dimensions differ."""
    routine = draw.routine
    for name in checked_arguments(routine):
        count = draw.by_tier(1, min(draw.options, 6) if name.startswith("ld") else 1, draw.options)
        sizes = np.array([draw.random.permutation((2, 3, 5)) for _ in range(count)]).T
        yield draw.calls(dict(zip(routine.dimensions, sizes, strict=False)), zero=0, invalid=name)
