"""Small calls in great number: options, scalars, strides and every remainder of a vector width."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.families.rotations import rotations

_TINY = (0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6)
_SMALL = range(1, 13)
# The widest kernels unroll 256 elements in level 1, and hold up to 48 rows in registers.
_LONGEST = {1: 288, 2: 72, 3: 72}


def exact(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine
    if routine.maths is None:
        yield from rotations(draw)
        return
    count = {1: 600, 2: 1200, 3: 2400}[routine.level] // (5 if routine.batch else 1)
    count = int(count * draw.by_tier(0.25, 1, 10))
    yield draw.calls(draw.shapes((*_TINY, -1) if routine.level == 1 else _TINY, count))
    yield draw.calls(draw.shapes(range(13), count // 2))
    if draw.tier != "quick":
        yield draw.calls(draw.shapes(_SMALL, count // 6), data="sparse")
        if routine.element.is_complex:
            yield draw.calls(draw.shapes(range(17, 25), count // 40), zero=0, skew=1)
    yield from _remainders(draw)
    if routine.level == 1 and len(routine.arrays) == 2 and routine.outputs[0].scalar:
        yield from peaks(draw, np.repeat(np.arange(1, 289), draw.by_tier(1, 4, 20)))


def _remainders(draw: Draw) -> Iterator[Calls]:
    """Each dimension takes every length, with each option where there are few enough of them."""
    routine = draw.routine
    lengths = np.arange(13, _LONGEST[routine.level] + 1)
    each = draw.by_tier(0.2, 1, 6) * (4 if routine.level == 1 else np.clip(draw.options, 4, 12))
    each = each / (6 if routine.batch else 1)
    for name in routine.dimensions[: draw.by_tier(0 if routine.level == 3 else 1, 3, 3)]:
        own = np.sort(draw.spread(lengths, int(each * len(lengths))))
        yield draw.calls(draw.shapes(range(7, 13), len(own)) | {name: own}, zero=0.2)
    if len(routine.dimensions) > 1:
        count = int(each * 24) + 1
        yield draw.calls(draw.shapes(range(25, 49), count), zero=0.2)
        if draw.tier != "quick":
            yield draw.calls(draw.shapes(range(13, 25), count), zero=0.2)
            yield draw.calls(draw.shapes(range(49, 97), count // 3), zero=0.2)


def peaks(draw: Draw, lengths: np.ndarray, **setup: int) -> Iterator[Calls]:
    """One element outweighs the rest, at an end or anywhere, and often has an equal further on."""
    count = len(lengths)
    at = (draw.random.rand(count) * lengths).astype(int)
    near = draw.choose((0, 0, 1, 2, 7), count) % lengths
    at = np.choose(draw.spread((0, 0, 1, 2), count), [at, lengths - 1 - near, near])
    anywhere = at + 1 + (draw.random.rand(count) * (lengths - at - 1)).astype(int)
    # Equal elements in one vector lane, in neighbouring lanes, or in different threads' parts.
    close = at + draw.choose((1, 1, 2, 3, 4, 7, 8, 15, 16, 32, 64), count)
    tie = np.choose(draw.spread(3, count), [anywhere, close, -1])
    sizes = {"n": lengths, "at": at, "tie": np.where(tie < lengths, tie, -1)}
    yield draw.calls(sizes, data="peak", **setup)
