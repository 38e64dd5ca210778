"""Calls with invalid arguments."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls, Layout
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.validity import checked_arguments, invalid_values
from blasmatrix.routines.routine import Routine


def can_be_invalid(routine: Routine, layout: Layout) -> bool:
    """Not in row-major complex level 2: reference CBLAS conjugates vectors before it validates."""
    conjugates = layout is Layout.ROW and routine.level == 2 and routine.element.is_complex
    return bool(checked_arguments(routine)) and not conjugates


def invalid(draw: Draw) -> Iterator[Calls]:
    """Each validated argument in turn, also ahead of a quick return."""
    routine, names = draw.routine, checked_arguments(draw.routine)

    def calls(count: int, *invalid: str) -> Calls:
        sizes = np.array([draw.random.permutation((2, 3, 5)) for _ in range(count)]).T
        return draw.calls(
            dict(zip(routine.dimensions, sizes, strict=False)), zero_alpha=0, invalid=invalid
        )

    for name in draw.in_turn(names, 2).tolist() if draw.tier == "quick" else names:
        # A leading dimension's limit depends on the options.
        count = min(draw.options, draw.by_tier(1, 6, 24)) if name.startswith("ld") else 1
        bad = calls(count + 2, name)
        bad[draw.choose(routine.dimensions, 1)[0]][-1] = 0
        for scalar in {"alpha", "beta"} & set(bad.columns):
            bad[scalar][-2] = scalar == "beta"
        bad = draw.strided(Calls(routine, bad.setup, bad.columns))
        yield bad.take(invalid_values(bad)[name] != 0) if name.startswith("ld") else bad
        # An error must leave nothing behind that affects the next call.
        if draw.tier != "quick" and draw.is_my_turn():
            yield calls(1)
    if draw.setup.interface == "fortran" and draw.tier != "quick" and not routine.extension:
        # Of several invalid arguments, the reference names the first.
        yield from (calls(1, *names[first:]) for first in range(len(names) - 1))
