"""Calls with one operand against a protected page, and calls with one invalid argument."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.families.large import afford
from blasmatrix.cases.validity import checked_arguments, invalid_values
from blasmatrix.routines.routine import Routine


def can_guard(routine: Routine) -> bool:
    """Whether each operand is one stretch of memory of its own."""
    return bool(routine.maths) and not routine.batch and not any(a.alias for a in routine.arrays)


def guarded(draw: Draw) -> Iterator[Calls]:
    """One operand at a time, so that a crash names it."""
    routine = draw.routine
    longest = {1: 96, 2: 24, 3: 16}[routine.level]
    operands = [array for array in routine.arrays if not array.scalar]
    for array in (
        [operands[draw.random.randint(len(operands))]] if draw.tier == "quick" else operands
    ):
        count = draw.portion(longest * max(draw.options, 6) * 2) + longest
        yield _against(draw, array.name, "end", range(longest + 1), count)
        for place in draw.share(draw.by_tier((), ("start", "end"), ("start", "end"))):
            if place == "start":
                yield _twice(_against(draw, array.name, place, range(longest + 1), count // 4))
            else:
                calls = _against(draw, array.name, place, range(2 * longest, 5 * longest), 64)
                yield _twice(afford(draw, calls, 80_000))
        for place in draw.share(draw.by_tier((), ("end", "start"), ("end", "start") * 4)):
            # Past the small-matrix paths, where operands are packed or split between threads.
            lengths = {1: range(20_000, 20_064), 2: range(260, 324), 3: range(130, 194)}
            calls = _against(draw, array.name, place, lengths[routine.level], 4)
            yield _twice(afford(draw, calls, 100_000))
        if draw.tier == "full" and array.stride and not routine.banded:
            shapes = draw.shapes((3, 4, 5), 4 * draw.options)
            yield draw.strided(draw.calls(shapes, zero=0, place="far", focus=array.name), tight=1)


def _against(draw: Draw, operand: str, place: str, lengths: range, count: int) -> Calls:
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


def can_be_invalid(routine: Routine, layout: str) -> bool:
    """Not in row-major complex level 2: reference CBLAS conjugates vectors before it validates."""
    conjugates = layout == "row" and routine.level == 2 and routine.element.is_complex
    return bool(checked_arguments(routine)) and not conjugates


def invalid(draw: Draw) -> Iterator[Calls]:
    """Each validated argument in turn, also ahead of a quick return."""
    routine, names = draw.routine, checked_arguments(draw.routine)

    def calls(count: int, invalid: str = "") -> Calls:
        sizes = np.array([draw.random.permutation((2, 3, 5)) for _ in range(count)]).T
        return draw.calls(
            dict(zip(routine.dimensions, sizes, strict=False)), zero=0, invalid=invalid
        )

    for name in draw.spread(names, 2).tolist() if draw.tier == "quick" else names:
        # A leading dimension's limit depends on the options.
        count = min(draw.options, draw.by_tier(1, 6, 24)) if name.startswith("ld") else 1
        bad = calls(count + 2, name)
        bad[draw.choose(routine.dimensions, 1)[0]][-1] = 0
        for scalar in {"alpha", "beta"} & set(bad.columns):
            bad[scalar][-2] = scalar == "beta"
        bad = draw.strided(Calls(routine, bad.setup, bad.columns))
        yield bad.take(invalid_values(bad)[name] != 0) if name.startswith("ld") else bad
        # An error must leave nothing behind that affects the next call.
        yield from (calls(1) for _ in draw.share(range(draw.tier != "quick")))
    if draw.setup.interface == "fortran" and draw.tier != "quick":
        # Of several invalid arguments, the first is the one to name.
        yield from (calls(1, "+".join(names[first:])) for first in range(len(names) - 1))
