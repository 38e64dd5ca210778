"""Calls with one operand against a protected page."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls, Column, Placement
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.large import afford
from blasmatrix.routines.routine import Routine

_SIDES = (Placement.END, Placement.START)


def can_guard(routine: Routine) -> bool:
    """Whether each operand is one stretch of memory of its own."""
    shares_memory = any(array.alias for array in routine.arrays)
    return not (routine.makes_rotation or routine.batch or shares_memory)


def can_spread(routine: Routine) -> bool:
    """Whether it has an operand whose lines can be put far apart."""
    return can_guard(routine) and not routine.banded and any(a.stride for a in routine.arrays)


def guarded(draw: Draw) -> Iterator[Calls]:
    """One operand at a time, so that a crash names it."""
    routine = draw.routine
    longest = {1: 96, 2: 24, 3: 16}[routine.level]
    operands = [array for array in routine.arrays if not array.scalar]
    if draw.tier == "quick":
        operands = [operands[draw.random.randint(len(operands))]]
    for array in operands:
        count = draw.portion(longest * max(draw.options, 6) * 2) + longest
        yield _against(draw, array.name, Placement.END, range(longest + 1), count)
        for place in draw.share(draw.by_tier((), _SIDES[::-1], _SIDES[::-1])):
            if place is Placement.START:
                yield _twice(_against(draw, array.name, place, range(longest + 1), count // 4))
            else:
                calls = _against(draw, array.name, place, range(2 * longest, 5 * longest), 64)
                yield _twice(afford(draw, calls, 80_000))
        for place in draw.share(draw.by_tier((), _SIDES, _SIDES * 4)):
            # Past the small-matrix paths, where operands are packed or split between threads.
            lengths = {1: range(20_000, 20_064), 2: range(260, 324), 3: range(130, 194)}
            calls = _against(draw, array.name, place, lengths[routine.level], 4)
            yield _twice(afford(draw, calls, 100_000))
        if draw.tier == "full" and array.stride and not routine.banded:
            yield _far(draw, array.name, draw.shapes((3, 4, 5), 4 * draw.options))


def farthest(draw: Draw) -> Calls:
    """Each option with five lines, of which the last is past 2^32 elements, and some thin calls."""
    shapes = draw.shapes((1, 5), 2 * draw.options)
    for sizes in shapes.values():
        sizes[: draw.options] = 5
    return _far(draw, draw.setup.focus, shapes)


def _far(draw: Draw, operand: str, shapes: dict[str, Column]) -> Calls:
    calls = draw.calls(shapes, zero_alpha=0, place=Placement.FAR, focus=operand)
    return draw.strided(calls, tight=1)


def _against(draw: Draw, operand: str, place: Placement, lengths: range, count: int) -> Calls:
    """The first dimension takes each length in a run of calls, so with each option."""
    shapes = draw.shapes(lengths, count)
    shapes[draw.routine.dimensions[0]] = draw.random.permutation(lengths)[
        np.arange(count) * len(lengths) // count
    ]
    return draw.calls(shapes, place=place, focus=operand)


def _twice(calls: Calls) -> Calls:
    """Each call again with other data, which a library that caches by address gets wrong."""
    twice = calls.take(np.repeat(np.arange(len(calls)), 2))
    return twice.having(salt=twice["salt"] + np.arange(len(twice)) % 2)
