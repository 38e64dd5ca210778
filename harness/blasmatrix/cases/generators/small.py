"""Small calls in great number: options, scalars, strides and every remainder of a vector width."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls, Data, LetterCase
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.rotations import rotations

_TINY = (0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6)
# The widest kernels unroll 256 elements in level 1, and hold up to 48 rows in registers.
_LONGEST = {1: 288, 2: 72, 3: 72}


def exact(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine
    if routine.makes_rotation:
        yield from rotations(draw)
        return
    count = draw.portion({1: 1000, 2: 2400, 3: 4000}[routine.level])
    yield draw.calls(draw.shapes((*_TINY, -1) if routine.level == 1 else _TINY, count))
    if draw.tier != "quick":
        takes_letters = draw.setup.interface == "fortran" and routine.level > 1
        case = LetterCase.LOWER if takes_letters else LetterCase.UPPER
        yield draw.calls(draw.shapes(range(13), count // 3))
        yield draw.calls(draw.shapes(range(1, 13), count // 10), data=Data.SPARSE, case=case)
        if routine.element.is_complex and draw.is_my_turn():
            yield draw.calls(draw.shapes(range(17, 25), draw.portion(60)), zero_alpha=0, skew=1)
    yield from _remainders(draw)
    if len(routine.dimensions) > 1 and draw.tier != "quick":
        # Direct kernels are chosen by layout, options and beta together.
        options = np.arange(draw.options * (3 if "beta" in routine.by_name else 1))
        calls = draw.calls(draw.shapes(range(33, 49), len(options)), zero_alpha=0, options=options)
        yield draw.strided(calls, padded=True)
        # Round sizes, all equal and with no padding, are the ones that get kernels of their own.
        for sizes in draw.share([(2, 3, 4, 8), (16,), (32,), (64,)]):
            equal = np.repeat(sizes, draw.portion(2 * draw.options, shared=False))
            calls = draw.calls(dict.fromkeys(routine.dimensions, equal), zero_alpha=0)
            yield draw.strided(calls, tight=0.8, aligned=0.8)
    if is_reduction(draw):
        yield from peaks(draw, draw.in_turn(range(1, _LONGEST[1]), draw.portion(1500)))


def is_reduction(draw: Draw) -> bool:
    """Whether the routine makes one number of one vector."""
    return len(draw.routine.arrays) == 2 and draw.routine.outputs[0].scalar


def _remainders(draw: Draw) -> Iterator[Calls]:
    """Each dimension takes every length, with each option where there are few enough of them."""
    routine = draw.routine
    lengths = np.arange(13, _LONGEST[routine.level] + 1)
    each = int(np.clip(draw.options, 4, 12))
    if draw.tier != "quick" or len(routine.dimensions) == 1:
        for name in draw.share(routine.dimensions) if routine.level == 3 else routine.dimensions:
            count = draw.portion(each * len(lengths), shared=routine.level < 3)
            own = np.sort(draw.in_turn(lengths, count))
            yield draw.calls(draw.shapes(range(5, 13), count) | {name: own}, zero_alpha=0.2)
    if len(routine.dimensions) > 1:
        spans = [(range(13, 37), 30), (range(37, 97), 6)][: draw.by_tier(1, 2, 2)]
        for span, times in spans:
            yield draw.calls(draw.shapes(span, draw.portion(each * times)), zero_alpha=0.2)


def peaks(draw: Draw, lengths: np.ndarray, **setup: int) -> Iterator[Calls]:
    """One element outweighs the rest, at an end or anywhere, and often has an equal further on."""
    count = len(lengths)
    at = (draw.random.rand(count) * lengths).astype(int)
    near = draw.choose((0, 0, 1, 2, 7), count) % lengths
    at = np.choose(draw.in_turn((0, 0, 1, 2), count), [at, lengths - 1 - near, near])
    anywhere = at + 1 + (draw.random.rand(count) * (lengths - at - 1)).astype(int)
    # Equal elements in one vector lane, in neighbouring lanes, or in different threads' parts.
    close = at + draw.choose((1, 1, 2, 3, 4, 7, 8, 15, 16, 32, 64), count)
    tie = np.choose(draw.in_turn(3, count), [anywhere, close, -1])
    sizes = {"n": lengths, "at": at, "tie": np.where(tie < lengths, tie, -1)}
    yield draw.calls(sizes, data=Data.PEAK, **setup)
