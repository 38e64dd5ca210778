"""Sizes at which optimised libraries change path: cache blocks, buffers and thread thresholds."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from blasmatrix.cases.calls import Calls, Column, Data, Layout
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.small import is_reduction, peaks
from blasmatrix.routines.arguments import Flag, Scalar

MILLION = 1 << 20
_MATRIX_EDGES = (96, 128, 192, 256, 384, 512, 768)
_VECTOR_EDGES = (512, 1024, 2048, 4096, 8192, 10_000, 16_384, 32_768, 65_536, 131_072, 262_144)
_THIN = (1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 33)


def around(draw: Draw, edge: int, count: int) -> Column:
    """Sizes on both sides of an edge. The first is past it, by no multiple of a block."""
    steps = np.resize([3, 1, 0, 7, -1, 5], count)
    return np.asarray(edge + steps + (steps > 1) * 2 * draw.random.randint(0, 15, count))


def past(draw: Draw, edge: int, count: int) -> Column:
    return edge + 1 + draw.random.randint(0, 32, count)


def afford(draw: Draw, calls: Calls, elements: float) -> Calls:
    """The first of the calls, as many as that many elements of operands allow in this tier."""
    routine = draw.routine
    allowed = draw.portion(elements / (1 + routine.element.is_complex + routine.extension), False)
    return calls.take(slice(max(1, int(np.searchsorted(np.cumsum(calls.footprint()), allowed)))))


def worth_a_cube(draw: Draw, edge: int) -> bool:
    """The largest products are costly, so row-major calls and most extensions go without."""
    routine = draw.routine
    usual = draw.setup.layout is Layout.COLUMN and (routine.mainstream or not routine.extension)
    return edge < 1000 or routine.level < 3 or usual or draw.tier == "full"


def thin(calls: Calls) -> Calls:
    """Those calls in which no operand is large both ways."""
    return calls.take((calls.shapes().min(axis=1) < 100).all(axis=0))


def sizes(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine
    if routine.batch:
        yield from _batches(draw)
    elif routine.level == 1:
        yield from _long(draw)
    elif routine.banded:
        yield from _bands(draw)
    else:
        yield from _edges(draw)
        yield from _extremes(draw)


def _long(draw: Draw) -> Iterator[Calls]:
    """Vectors up to and past a million elements, contiguous and strided."""
    strides = [array.stride for array in draw.routine.arrays if array.stride]
    for edge in draw.share(draw.by_tier([4096], _VECTOR_EDGES, _VECTOR_EDGES)):
        threads = 2 if edge > 8192 else 1
        calls = draw.calls({"n": around(draw, edge, 12)}, zero_alpha=0, threads=threads)
        yield afford(draw, draw.strided(calls, tight=0.5), 200_000)
        if is_reduction(draw):
            yield afford(draw, next(peaks(draw, around(draw, edge, 12), threads=threads)), 200_000)
    longest = draw.by_tier([], [MILLION + 60_000], [MILLION + 60_000, 4 * MILLION])
    for edge, stride in draw.share(itertools.product(longest, (1, 2))):
        columns = {"n": past(draw, edge, 1), **dict.fromkeys(strides, stride)}
        # There are few such calls, so none may take a shortcut.
        for scalar in draw.routine.of_kind(Scalar):
            columns[scalar.name] = draw.choose(
                (-2 + 1j,) if scalar.element.is_complex else (2.0, -3.0), 1
            )
        yield draw.calls(columns, threads=2)
        if is_reduction(draw):
            lengths = past(draw, edge, 1).repeat(2)
            at = np.array([lengths[0] - 1, draw.random.randint(edge // 4)])
            yield draw.calls(
                {"n": lengths, "incx": 1, "at": at, "tie": lengths - 1}, data=Data.PEAK, threads=2
            )


def _bands(draw: Draw) -> Iterator[Calls]:
    """Wide bands of middling length, then narrow ones up to two million, where buffers run out."""
    routine = draw.routine

    def bands(edge: int, choices: Any, count: int, **setup: Any) -> Calls:
        columns = {name: past(draw, edge, count) for name in routine.dimensions}
        columns |= {name: draw.choose(choices, count) for name in routine.bandwidths}
        return draw.calls(columns, zero_alpha=0, **setup)

    options = draw.share(range(max(draw.options, 6)))
    yield bands(1024, (1, 2, 5, 9, 17), len(options), options=np.array(options))
    if draw.tier == "quick":
        return
    for edge, choices in draw.share([(128, (40, 70, 130)), (300, (130, 270)), (4096, (1, 3, 8))]):
        yield afford(draw, bands(edge, choices, 12), 400_000)
    for edge in draw.share((16_384, 131_072)):
        yield afford(draw, bands(edge, (0, 1, 2), 6, threads=2), 200_000)
    longest = [2 * MILLION + 120_000]
    if draw.tier == "full" and not routine.element.is_complex:
        longest.append(9 * MILLION)
    for edge in draw.share(longest):
        yield draw.strided(bands(edge, (0,), 1, threads=2), tight=1, aligned=1)


def _edges(draw: Draw) -> Iterator[Calls]:
    """One dimension crosses an edge while the others are thin: tall, wide and deep."""
    routine = draw.routine
    edges = draw.by_tier((128,), _MATRIX_EDGES, (*_MATRIX_EDGES, 1536, 2048, 4096))
    count = 2 * max(draw.options, 6)
    for edge, name in draw.share(itertools.product(edges, routine.dimensions)):
        calls = draw.calls(
            draw.shapes(_THIN, count) | {name: around(draw, edge, count)}, zero_alpha=0.1
        )
        yield afford(draw, calls, 350_000)
    if draw.tier == "quick":
        return
    # Past the last edge, every option is tried: once where that makes a large square, else often.
    for name in routine.dimensions:
        times = draw.by_tier(0, 3, 12)
        options = np.array(draw.share(range(times * draw.options)), int)
        columns = draw.shapes(_THIN[:8], len(options)) | {name: past(draw, 1024, len(options))}
        calls = draw.calls(columns, zero_alpha=0, options=options)
        first = options < max(draw.options, 2) * draw.by_tier(0, 1, 4)
        if draw.tier != "full" and not routine.element.is_complex:
            # On real data the conjugate transpose is the transpose.
            for flag in routine.of_kind(Flag):
                if flag.kind == "trans":
                    first &= calls[flag.name] != "C"
        yield calls.take(first | (calls.footprint() < 200_000))


def _extremes(draw: Draw) -> Iterator[Calls]:
    """Every dimension large at once, then one very long with the others tiny."""
    routine = draw.routine
    cubes = draw.by_tier([], [128, 256, 512, 1024], [128, 256, 512, 1024, 1024, 2048])
    if len(routine.dimensions) < 2:
        cubes = []
    for edge in draw.share(filter(partial(worth_a_cube, draw), cubes)):
        shapes = {name: past(draw, edge, 2 * draw.options) for name in routine.dimensions}
        yield afford(draw, draw.calls(shapes, zero_alpha=0), 700_000)
    edges = draw.by_tier((), (8192, 65_536), (8192, 65_536, 2 * MILLION))
    for edge, name in draw.share(itertools.product(edges, routine.dimensions)):
        shapes = draw.shapes((2, 3, 4), 12) | {name: past(draw, edge, 12)}
        if len(calls := thin(draw.calls(shapes, zero_alpha=0))):
            yield afford(draw, calls, 400_000)
    if any(array.alias for array in routine.arrays) and draw.tier != "quick":
        # Working in place takes a workspace, which is easily sized by the wrong dimension.
        lines = {"m": 2, "n": 2, "n" if draw.setup.layout is Layout.COLUMN else "m": 2 * MILLION}
        yield draw.strided(draw.calls(lines | {"trans": "N", "alpha": 2.0}), tight=1)


def _batches(draw: Draw) -> Iterator[Calls]:
    """Batch counts past the 65,535 blocks that one axis of a GPU's grid can have."""
    routine = draw.routine
    counts = draw.by_tier([40], [7, 40, 300, 65_600], [7, 40, 300, 65_535, 65_536, 131_100])
    for batch in draw.share(counts):
        shapes: dict[str, Any] = draw.shapes((1, 2) if batch > 1000 else (3, 4, 9), 1)
        groups = {"groups": 1} if routine.batch == "grouped" else {}
        yield draw.strided(draw.calls(shapes | groups | {"batch": batch}, zero_alpha=0), aligned=1)
    for edge in draw.share(draw.by_tier([], [128, 300], [128, 300, 1024])):
        edge *= 100 if routine.level == 1 else 1
        shapes = {name: past(draw, edge, 6) for name in routine.dimensions}
        yield afford(draw, draw.calls(shapes, zero_alpha=0), 1_000_000)


def threads(draw: Draw) -> Iterator[Calls]:
    """The library's own threads, more than it was loaded with too, then several callers at once."""
    routine = draw.routine
    middle = {1: 20_000, 2: 128, 3: 128}[routine.level] // (4 if routine.batch else 1)
    if draw.tier != "quick":
        yield draw.calls(draw.shapes(range(1, 25), draw.portion(3 * draw.options + 8)), threads=2)
    plans = draw.by_tier(
        [(2, 1)], [(2, 1), (3, 1), (4, 2)], [(2, 1), (2, 4), (3, 2), (4, 2), (7, 4)]
    )
    for count, scale in draw.share(plans):
        # Threads that outnumber the cores spin for whole time slices in level 3, so few are asked.
        many = draw.portion(1 if routine.level == 3 and count > 2 else max(draw.options, 4), False)
        shapes = {name: past(draw, middle * scale, many) for name in routine.dimensions}
        yield afford(draw, draw.calls(shapes, zero_alpha=0, threads=count), 400_000)
    for _ in draw.share(range(draw.by_tier(0, 2, 8))):
        size = {1: 4000, 2: 64, 3: 40}[routine.level]
        shapes = {name: past(draw, size, 12) for name in routine.dimensions}
        yield draw.calls(shapes, zero_alpha=0, callers=4)
    if routine.level != 2 or draw.tier == "quick":
        return
    for name in draw.share(routine.dimensions):
        # Threads that split one long dimension keep their partial results in a buffer.
        calls = draw.calls(
            draw.shapes((4,), 8) | {name: 30_000}, zero_alpha=0, threads=2, callers=4
        )
        if len(calls := thin(calls)) and not routine.batch and not routine.banded:
            yield draw.strided(calls, tight=0.6)
