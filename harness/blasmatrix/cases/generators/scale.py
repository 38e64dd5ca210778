"""Sizes that fill a machine, crossed with thread counts, since buffers are sized by both."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from blasmatrix.cases.calls import Calls, Data
from blasmatrix.cases.contexts import can_be_hollow
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.large import MILLION, past, thin
from blasmatrix.cases.special import is_squared
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.arguments import Scalar
from blasmatrix.routines.elements import D, S, Z
from blasmatrix.routines.routine import Routine

MANY_THREADS = 128
# The highest order whose square fits a 32-bit integer is 46,340.
_ORDER, _HIGHER_ORDER = 46_000, 65_000
_THIN = 3
# A vector of so many bytes outgrows a buffer of 32 MiB, or one of 128 MiB.
_LONG, _LONGER = 40 * MILLION, 160 * MILLION


def scale(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine
    if not can_be_hollow(routine):
        size = {1: 300_000, 2: 500, 3: 100}[routine.level] // (3 if routine.batch else 1)
        shapes = {name: past(draw, size, 1) for name in routine.dimensions}
        yield draw.calls(shapes, zero_alpha=0, threads=MANY_THREADS)
    elif routine.level == 1:
        yield from _vectors(draw)
    elif routine.banded:
        yield from _bands(draw)
    elif routine.level == 2:
        yield from _matrices(draw)
    else:
        yield from _products(draw)


def stands_for_its_family(routine: Routine) -> bool:
    """A family's precisions share their source, so its costliest calls go to the double one."""
    elements = {each.element for each in ROUTINES.values() if each.family == routine.family}
    return routine.element == next((each for each in (D, Z) if each in elements), routine.element)


def hollow(draw: Draw, sizes: Mapping[str, Any], count: int = 1, **setup: Any) -> Calls:
    """Calls a little past the large sizes. None takes a shortcut, or spends its time scaling."""
    routine = draw.routine
    columns: dict[str, Any] = {
        name: past(draw, size, count) if name in routine.dimensions and size > _THIN else size
        for name, size in sizes.items()
    }
    for scalar in routine.of_kind(Scalar):
        number = 1.0 if scalar.name == "beta" else 2.0
        columns[scalar.name] = complex(number) if scalar.element.is_complex else number
    if routine.solves:
        columns["diag"] = "U"
    if any(array.structure == "rotation" for array in routine.arrays):
        columns["form"] = -1
    calls = draw.calls(columns, data=Data.HOLLOW, **setup)
    return draw.strided(calls, keep=tuple(sizes), tight=1)


def _each(draw: Draw, sizes: Mapping[str, Any], threads: int, cutoff: int) -> Iterator[Calls]:
    """One call or, in the full tier, one for each of up to four options, with more time."""
    count = draw.by_tier(1, 1, min(draw.options, 4))
    cutoff *= draw.by_tier(1, 1, 3)
    calls = hollow(draw, sizes, count, threads=threads, cutoff=cutoff)
    return (calls.take([index]) for index in range(count))


def _lengths(draw: Draw) -> list[int]:
    width = max(array.element.size for array in draw.routine.data)
    return [size // width for size in draw.by_tier([_LONG], [_LONG], [_LONG, _LONGER])]


def _strides(draw: Draw, increment: int) -> dict[str, int]:
    return {a.stride: increment for a in draw.routine.arrays if a.stride and not a.matrix}


def _vectors(draw: Draw) -> Iterator[Calls]:
    if draw.routine.selects:
        # Past 2^24, a float no longer holds every index.
        length = 32 * MILLION if draw.routine.element.real == S else 4 * MILLION
        yield hollow(draw, {"n": length}, threads=MANY_THREADS, cutoff=1000)
        return
    # The last routines to start their threads do so at a million elements, or at 8 MiB.
    shortest = MILLION * (2 if draw.routine.element == S else 1)
    yield from _each(draw, {"n": shortest}, MANY_THREADS, 100)
    for length in _lengths(draw) if draw.tier == "full" else ():
        yield from _each(draw, {"n": length}, MANY_THREADS, 100)
        yield from _each(draw, {"n": length} | _strides(draw, 2), 3, 100)


def _bands(draw: Draw) -> Iterator[Calls]:
    """Threads start only on a band of some width, and each then keeps a vector of its own."""
    routine = draw.routine

    def band(length: int, width: int) -> dict[str, int]:
        return dict.fromkeys(routine.dimensions, length) | dict.fromkeys(routine.bandwidths, width)

    for length in _lengths(draw):
        yield from _each(draw, band(length, 16) | _strides(draw, 2), 2, 60)
        yield from _each(draw, band(length // 32, 100), MANY_THREADS, 60)
    if draw.tier == "full":
        yield from _each(draw, band(100_000, 25_000), 3, 500)


def _matrices(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine
    # Where each thread sums into a vector of its own, the last thread must get its turn.
    sums = not routine.outputs[0].matrix and not routine.solves and len(routine.dimensions) == 1
    for order in draw.by_tier([_ORDER], [_ORDER], [_ORDER // 4, _ORDER, _HIGHER_ORDER]):
        square: dict[str, Any] = dict.fromkeys(routine.dimensions, order)
        if sums and "trans" in routine.by_name and draw.tier != "full":
            square["trans"] = "N"
        yield from _each(draw, square, MANY_THREADS, 80 if sums else 10)
    if len(routine.dimensions) > 1 and _strides(draw, 2):
        for length, name in itertools.product(_lengths(draw), routine.dimensions):
            long = dict.fromkeys(routine.dimensions, _THIN) | {name: length}
            yield from _each(draw, long | _strides(draw, 2), 2, 30)


def _products(draw: Draw) -> Iterator[Calls]:
    """A panel is packed in a call's first moments, so these need not run for long."""
    routine, is_full = draw.routine, draw.tier == "full"
    highest = dict.fromkeys(routine.dimensions, _HIGHER_ORDER)
    # A matrix times its own transpose is what programs ask for at the highest orders.
    is_gram = is_squared(routine, routine.data[0])
    is_chosen = is_full or (stands_for_its_family(routine) and not routine.extension)
    if is_chosen or is_gram:
        yield from _each(draw, highest, 2, 800 if is_gram else 150)
    yield from _each(draw, highest, MANY_THREADS, 10)
    for name in routine.dimensions if is_chosen else ():
        long = hollow(draw, dict.fromkeys(routine.dimensions, _THIN) | {name: MILLION}, threads=2)
        yield thin(long.under(cutoff=600 if is_full else 60))
    if not is_full:
        return
    yield from _each(draw, highest, 1, 100)
    yield hollow(draw, dict.fromkeys(routine.dimensions, 600), threads=MANY_THREADS, cutoff=500)
    for name in routine.dimensions:
        wide = dict.fromkeys(routine.dimensions, 400) | {name: 8000}
        yield hollow(draw, wide, threads=3, cutoff=2000)
