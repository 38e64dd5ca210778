"""Calls from many callers at once, and from a dirty one."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls, Context
from blasmatrix.cases.contexts import can_accompany
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.large import past
from blasmatrix.cases.generators.process import SAMPLE
from blasmatrix.cases.generators.small import exact
from blasmatrix.routines import ROUTINES

# Past the 256 buffers that libraries are commonly built with, and short of their last resort.
_HUNDREDS = 500
# By level, sizes at which a library takes a buffer, and at which it starts its own threads.
_BUFFERED, _THREADED = {1: 300, 2: 32, 3: 20}, {1: 20_000, 2: 128, 3: 128}


def crowds(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine

    def calls(sizes: dict[int, int], count: int, **setup: object) -> Calls:
        size = sizes[routine.level] // (3 if routine.batch else 1)
        shapes = {name: past(draw, size, 1).repeat(count) for name in routine.dimensions}
        flags = {flag.name: draw.choose(list(flag.letters), 1)[0] for flag in routine.maths_flags}
        return draw.strided(draw.calls(shapes | flags, zero_alpha=0, **setup), tight=0.1)

    yield calls(_BUFFERED, 6, context=Context.HELD, callers=12)
    yield calls(_THREADED, 2, context=Context.OPENMP, callers=4, threads=2)
    is_chosen = draw.tier == "full" or routine.name in SAMPLE
    if is_chosen:
        many = calls(_BUFFERED, 1, context=Context.HELD, callers=_HUNDREDS)
        if len(routine.dimensions) == 3:  # A small gemm has kernels that take no buffer.
            many = draw.strided(many.having(m=40, n=40, k=700))
        elif routine.level == 2 and not routine.outputs[0].matrix:
            many = draw.strided(many.having(**dict.fromkeys(routine.dimensions, 150)))
        yield many
    if routine.level == 3 and not routine.batch and is_chosen:
        # A library may have a lock for each option, and threads with next to nothing to do.
        shapes = {name: np.full(4, 3) for name in routine.dimensions}
        shapes[routine.dimensions[1]] += 100_000
        flags = {flag.name: flag.letters[0] for flag in routine.maths_flags}
        yield draw.calls(shapes | flags, zero_alpha=0, context=Context.OPENMP, callers=4, threads=4)
    if routine.level == 3 and not routine.batch:
        others = [
            other.name
            for other in ROUTINES.values()
            if can_accompany(other) and other.element == routine.element and other is not routine
        ]
        for name in draw.random.permutation(others or ["sgemm"])[: draw.by_tier(1, 1, None)]:
            yield calls(_THREADED, 1, beside=str(name), callers=4, threads=2)


def dirty(draw: Draw) -> Iterator[Calls]:
    """Each option, stride and remainder, since each may have a kernel of its own."""
    routine = draw.routine
    if routine.makes_rotation:
        yield next(exact(draw)).under(context=Context.DIRTY)
        return
    spans = {
        1: [(range(70), 140), (range(70, 1100), 20)],
        2: [(range(20), 120), (range(20, 140), 12)],
        3: [(range(14), 120), (range(14, 60), 12), (range(104, 120), 2)],
    }
    for sizes, count in spans[routine.level]:
        shapes = draw.shapes(sizes, draw.portion(count))
        yield draw.calls(shapes, zero_alpha=0.3, context=Context.DIRTY)
