"""Calls that show lost precision, needless overflow or underflow, and dropped NaNs."""

import itertools
from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls, Data
from blasmatrix.cases.data import extreme, scales
from blasmatrix.cases.draw import Draw, representable
from blasmatrix.cases.generators.large import MILLION, afford, past, worth_a_cube
from blasmatrix.cases.generators.small import peaks
from blasmatrix.routines.arguments import Scalar


def numerics(draw: Draw) -> Iterator[Calls]:
    routine = draw.routine
    count = draw.portion(200 if routine.level == 1 else 60, shared=False) + 12
    sizes = range(1, 97) if routine.level == 1 else range(1, 21)
    if routine.finds_index:
        for lengths in (draw.choose(sizes, count), past(draw, 20_000, 6)):
            yield from (calls.under(data=Data.NEAR) for calls in peaks(draw, lengths))
    elif not (routine.selects and routine.element.is_complex):  # |re| + |im| may round either way.
        yield from _precision(draw, count)
    if routine.inexact:
        tops = draw.in_turn(scales(routine.element), draw.portion(4200))
        yield draw.calls(draw.shapes(range(1, 25), len(tops)) | {"scale": tops}, data=Data.MIXED)
    kinds = []
    if min(routine.digits, *(array.element.digits for array in routine.data)) >= 24:
        kinds += [(Data.HUGE, ""), (Data.TINY, "")]
        adds = routine.data[0].role == "in" and routine.data[0].structure != "triangular"
        if adds and "alpha" in routine.by_name and draw.tier != "quick" and draw.is_my_turn():
            # An extreme alpha shows only beside an output that is as extreme.
            scale = draw.choose((-extreme(routine), extreme(routine)), count)
            calls = draw.calls(
                draw.shapes(sizes, count) | {"scale": scale}, zero_alpha=0, data=Data.RANDOM
            )
            yield calls.having(alpha=calls["alpha"] * 2.0**scale)
    if not routine.selects and not any(array.element.is_integer for array in routine.data):
        exact = not routine.solves and not routine.inexact and routine.digits >= 24
        arrays = routine.outputs if routine.solves else routine.focusable
        operands = [array.name for array in arrays]
        focused = [Data.NAN, Data.INF, Data.WIDE] if exact else [Data.NAN, Data.INF]
        kinds += itertools.product(focused, operands)
    for data, focus in draw.share(kinds[: draw.by_tier(1, None, None)]):
        columns = draw.shapes(
            range(1, 7) if data is Data.WIDE and routine.level > 1 else sizes, count
        )
        if data is Data.WIDE:
            columns |= {s.name: draw.choose((1.0, -1.0), count) for s in routine.of_kind(Scalar)}
        elif focus:
            columns["at"] = draw.random.randint(0, 9999, count)
        yield draw.calls(columns, zero_alpha=0, data=data, focus=focus)


def _precision(draw: Draw, count: int) -> Iterator[Calls]:
    """Full mantissas at every scale, since a fast inexact path may be kept for large sizes."""
    routine = draw.routine
    yield _untidy(draw, draw.calls(draw.shapes(range(1, 7), 2 * count), data=Data.RANDOM), odd=True)
    edges = (
        [32, 128, 4096, 65_536, MILLION] if routine.level == 1 else [16, 64, 128, 256, 512, 1024]
    )
    edges = edges[: 2 if routine.batch else draw.by_tier(1, None, None)]
    # Matrix units are often used only when sizes, strides and addresses are all round numbers.
    plans = [(edge, False) for edge in edges[:-1] or edges]
    plans += [(edge, True) for edge in (edges[-1:] if routine.level < 3 else edges[1::2])]
    for edge, round_ in draw.share(plan for plan in plans if worth_a_cube(draw, plan[0])):
        sizes = past(draw, edge, 36)
        shapes = {
            name: np.full(36, edge + 32 * (edge > 1000))
            if round_
            else draw.random.permutation(sizes)
            for name in routine.dimensions
        }
        calls = draw.calls(shapes, zero_alpha=0, data=Data.RANDOM)
        calls = draw.strided(calls, tight=1, aligned=1) if round_ else calls
        yield _untidy(draw, afford(draw, calls, 120_000))


def _untidy(draw: Draw, calls: Calls, odd: bool = False) -> Calls:
    """Replace most scalars. Odd ones are nearly 0 or 1, which is no ground for a shortcut."""
    count, digits = len(calls), draw.routine.digits
    if draw.routine.element.is_integer:
        return calls
    kind = draw.choose((0, 1, 1, 2, 3) if odd and digits >= 24 else (0, 1, 1), count)
    for scalar in draw.routine.of_kind(Scalar):
        untidy = draw.untidy(scalar.element, count)
        nearly = [untidy * 2.0 ** -(digits * 5 // 3), 1 + untidy * 2.0 ** (8 - digits)]
        values = np.choose(kind, [calls[scalar.name], untidy, *nearly])
        values = np.where(calls[scalar.name] == 0, 0, values)
        calls = calls.having(**{scalar.name: representable(values, scalar.element)})
    return calls
