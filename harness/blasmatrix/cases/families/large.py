"""Sizes at which optimised libraries change path: cache blocks, buffers and thread thresholds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.families.small import peaks

_MATRIX_EDGES = (96, 128, 192, 256, 384, 512, 768, 1024)
_VECTOR_EDGES = (512, 1024, 2048, 4096, 8192, 10_000, 16_384, 32_768, 65_536, 131_072)
_THIN = (1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 24, 33)
MILLION = 1 << 20


def around(draw: Draw, edge: int, count: int) -> Column:
    """Sizes on both sides of an edge. The first is past it, by no multiple of a block."""
    steps = np.resize([3, 1, 0, 7, -1, 5], count)
    return edge + steps + np.where(steps > 1, 2 * draw.random.randint(0, 15, count), 0)


def afford(draw: Draw, calls: Calls, elements: float) -> Calls:
    """The first of the calls, as many as that many elements of operands allow in this tier."""
    share = elements * draw.by_tier(0.2, 1, 8) / (2 if draw.routine.element.is_complex else 1)
    return calls.take(slice(max(1, int(share // calls.footprint()))))


def sizes(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine
    if routine.level == 1 or routine.banded:
        yield from _long(draw)
    if routine.level > 1 and not routine.batch:
        yield from _edges(draw)
    if routine.level > 1 and not routine.banded:
        yield from _extremes(draw)
    if routine.batch:
        counts = draw.by_tier([40], [7, 40, 300, 65_600], [7, 40, 300, 65_535, 65_536, 131_100])
        for batch in counts:
            shapes = draw.shapes((1, 2) if batch > 1000 else (3, 4, 9), 1)
            groups = {"groups": 1} if routine.batch == "grouped" else {}
            yield draw.calls(shapes | groups | {"batch": batch}, zero=0)


def _long(draw: Draw) -> Iterator[Calls]:
    """Vectors past a million elements, and bands past two million, where buffers run out."""
    routine = draw.routine
    longest = [(2 if routine.banded else 1) * (MILLION + 60_000)] * (not routine.batch)
    beyond = [9 * MILLION] if routine.banded and not routine.element.is_complex else [4 * MILLION]
    for edge in draw.by_tier(
        [4096], [*_VECTOR_EDGES, *longest], [*_VECTOR_EDGES, *longest, *beyond]
    ):
        count = 8 if edge < MILLION else 1 if routine.banded else 2
        lengths = around(draw, edge, count)
        shapes: dict[str, Any] = dict.fromkeys(routine.dimensions, lengths)
        for name in ("k", "kl", "ku") if routine.banded else ():
            if name in routine.by_name:
                shapes[name] = draw.choose((0, 1, 2) if edge < MILLION else (0,), count)
        if edge > MILLION:
            strides = [array.stride for array in routine.arrays if array.stride]
            shapes |= dict.fromkeys(strides, np.array([1, 2][:count]))
        threads = 2 if edge > 8192 else 1
        calls = draw.calls(shapes, zero=0, threads=threads)
        yield afford(draw, calls, 100_000) if edge < MILLION else calls
        if routine.level == 1 and len(routine.arrays) == 2 and routine.outputs[0].scalar:
            for calls in peaks(draw, around(draw, edge, 6), threads=threads):
                yield calls.having(incx=1) if edge > MILLION else calls


def _edges(draw: Draw) -> Iterator[Calls]:
    """One dimension crosses an edge while the others are thin: tall, wide and deep."""
    routine = draw.routine
    count = 3 * max(draw.options, 4)
    for edge in draw.by_tier((256,), _MATRIX_EDGES, (*_MATRIX_EDGES, 1536, 2048, 4096)):
        for name in routine.dimensions:
            thin = _THIN[: 6 + draw.random.randint(8)][-4:]
            shapes = draw.shapes(thin, count) | {name: around(draw, edge, count)}
            if routine.banded:
                shapes = dict.fromkeys(routine.dimensions, shapes[name])
            calls = draw.calls(shapes, zero=0.1)
            for side in np.unique(calls.get("side")):
                budget = 2_500_000 if edge == 1024 else 400_000
                yield afford(draw, calls.take(calls.get("side") == side), budget)


def _extremes(draw: Draw) -> Iterator[Calls]:
    """Every dimension large at once, then one very long with the others tiny."""
    routine = draw.routine
    cubes = draw.by_tier([128], [128, 256, 512, 1024], [128, 256, 512, 1024, 2048])
    for edge in cubes[: 1 if routine.batch else None] if len(routine.dimensions) > 1 else ():
        shapes = {name: around(draw, edge, 12) for name in routine.dimensions}
        yield afford(draw, draw.calls(shapes, zero=0), 800_000)
    for edge in draw.by_tier((), (8192, 65_536), (8192, 65_536, 2 * MILLION)):
        for name in routine.dimensions:
            shapes = draw.shapes((2, 3, 4), 12) | {name: around(draw, edge, 12)}
            if len(calls := _thin(draw.calls(shapes, zero=0), edge)):
                yield afford(draw, calls, 400_000)
    if routine.degree == 1 and not routine.batch and draw.tier != "quick":
        # Copies size their workspace from one dimension, so each is tried at two million.
        name = routine.dimensions[draw.setup.layout == "col"]
        shapes = {"m": 2, "n": 2, name: 2 * MILLION, routine.arguments[0].name: "N"}
        yield draw.strided(draw.calls(shapes, zero=0), tight=1)


def _thin(calls: Calls, edge: int) -> Calls:
    """Those calls in which the long dimension is not the order of a square matrix."""
    thin = np.ones(len(calls), bool)
    for array in calls.routine.arrays:
        thin &= np.minimum(calls.size(array.rows), calls.size(array.cols)) < edge - 1
    return calls.take(thin)


def threads(draw: Draw) -> Iterator[Calls]:
    """The library's own threads, with more than it was loaded with, then several callers at once."""
    routine = draw.routine
    middle = {1: 20_000, 2: 256, 3: 128}[routine.level] // (4 if routine.batch else 1)
    yield draw.calls(draw.shapes(range(1, 25), 2 * draw.options + 8), zero=0.2, threads=2)
    for count, edge in draw.by_tier([(4, 1)], [(2, 1), (3, 1), (4, 2)], [(2, 4), (3, 2), (7, 4)]):
        shapes = {name: around(draw, middle * edge, 24) for name in routine.dimensions}
        yield afford(draw, draw.calls(shapes, zero=0, threads=count), 600_000)
    yield draw.calls(draw.shapes((middle // 3 + 1,), 24), zero=0, callers=4)
    for name in routine.dimensions if routine.level > 1 and not routine.batch else ():
        # Threads that split one long dimension keep their partial results in a buffer.
        shapes = draw.shapes((4,), 16) | {name: 30_000 if routine.level == 2 else 4000}
        calls = _thin(draw.calls(shapes, zero=0, threads=2, callers=4), 4000)
        if len(calls) and not routine.banded:
            yield draw.strided(calls, tight=1)
