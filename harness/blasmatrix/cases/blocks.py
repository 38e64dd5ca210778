"""Groups calls into blocks. A block is padded to its largest call and handled as one array."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls

# Elements that keep a block in the last cache, and that take as long as a block's fixed cost.
_LARGEST, _OVERHEAD = 1_200_000, 90_000
# These change the maths, or the shape of an operand in it, so a block has one value of each.
UNIFORM_FLAGS = ("side", "offsetc")


def blocks(calls: Calls) -> Iterator[Calls]:
    """Calls keep their order within a block."""
    if len(calls) < 2:
        yield from [calls] * len(calls)
        return
    for name in filter(calls.columns.__contains__, UNIFORM_FLAGS):
        if not (alike := calls[name] == calls[name][0]).all():
            yield from blocks(calls.take(alike))
            yield from blocks(calls.take(~alike))
            return
    shapes, counts = calls.shapes(), calls.counts()
    padded = int(shapes.max(axis=2).prod(axis=1).sum())
    waste = padded * counts.sum() - (shapes.prod(axis=1).sum(axis=0) * counts).sum()
    if waste > _OVERHEAD:
        sizes = shapes.reshape(-1, len(calls)) + 4.0
        widest = sizes[(sizes.max(axis=1) / sizes.min(axis=1)).argmax()]
        small = widest < np.sqrt(widest.min() * widest.max())
        yield from blocks(calls.take(small))
        yield from blocks(calls.take(~small))
    elif calls.setup.callers > 1 or padded * counts.sum() <= _LARGEST:
        yield calls  # Callers only overlap within a block, so theirs stays whole.
    else:
        parts = min(len(calls), padded * counts.sum() // _LARGEST + 1)
        yield from (calls.take(rows) for rows in np.array_split(np.arange(len(calls)), parts))
