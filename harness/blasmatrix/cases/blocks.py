"""Groups calls into blocks. A block is padded to its largest call and handled as one array."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.data import folded

# A block of up to this many elements stays in the last cache.
_LARGEST = 1_200_000
# Handling this many elements of padding takes as long as starting another block.
_OVERHEAD = 150_000


def blocks(calls: Calls, as_tiles: bool = False) -> Iterator[Calls]:
    """The calls in blocks of like size, on the host. Within a block they keep their order."""
    if len(calls) < 2:
        if len(calls):
            yield calls
        return
    groups = [np.arange(len(calls))]
    for flag in calls.routine.maths_flags:
        groups = [alike for rows in groups for alike in _alike(rows, calls[flag.name])]
    shapes, counts = (folded(calls) if as_tiles else calls).shapes(), calls.counts()
    # One row for each dimension of each operand, then the calls' members and their elements.
    elements = (shapes[:, 0] * shapes[:, 1]).sum(axis=0) * counts
    table = np.vstack([*shapes, counts, elements])
    for group in groups:
        for rows in _of_like_size(group, table, whole=calls.setup.callers > 1):
            yield calls if len(rows) == len(calls) else calls.take(rows)


def _alike(rows: Column, column: Column) -> Iterator[Column]:
    while len(rows):
        same = column[rows] == column[rows[0]]
        yield rows[same]
        rows = rows[~same]


def _of_like_size(rows: Column, table: Column, whole: bool) -> Iterator[Column]:
    """The rows in groups with little padding. Concurrent callers need theirs `whole`."""
    own = table.take(rows, axis=1)
    largest, (members, elements) = own[:-2].max(axis=1), own[-2:].sum(axis=1).tolist()
    padded = int((largest[::2] * largest[1::2]).sum()) * members
    if padded - elements > _OVERHEAD and len(rows) > 1:
        low, high = own[:-2].min(axis=1) + 4.0, largest + 4.0
        widest = (high / low).argmax()
        small = own[widest] + 4 < np.sqrt(low[widest] * high[widest])
        for half in (small, ~small):
            yield from _of_like_size(rows.compress(half), table, whole)
    elif whole or padded <= _LARGEST:
        yield rows
    else:
        yield from np.array_split(rows, min(len(rows), padded // _LARGEST + 1))
