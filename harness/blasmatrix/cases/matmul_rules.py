"""Which combinations of a matmul's options mean something."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls, Column, Data, Layout
from blasmatrix.routines.matmul import FACTORS, FIRST_OFFERED, IN_GROUPS, TUNING

_DATA = (Data.EXACT, Data.PERIODIC, Data.RANDOM)
_KEPT = ("aux", "aux_in", "mask", "mask_in")


def has(calls: Calls, name: str) -> Column:
    """Which calls have the operand."""
    for array in calls.routine.arrays:
        if array.name == name:
            return np.asarray(array.when.holds(calls)) if array.when else np.ones(len(calls), bool)
    return np.zeros(len(calls), bool)


def matmul_rules(calls: Calls) -> Iterator[tuple[Column | bool, str]]:
    """For each condition, the calls that break it and what to tell the user."""
    setup = calls.setup
    yield setup.data not in _DATA, f"a matmul's data is one of {', '.join(_DATA)}"
    yield setup.callers > 1 or setup.skew != 0, "a matmul takes neither callers nor skew"
    if setup.focus:
        yield ~has(calls, setup.focus), f"it has no operand {setup.focus}"
    yield from form_rules(calls)
    for operand, scalar in FACTORS.items():
        if scalar in calls.routine.defaults:
            yield ~has(calls, operand) & (calls[scalar] != 1), f"nothing uses its {scalar}"
    yield one_member_only(calls) & (calls["batch"] > 1), "a batch has one scale for each operand"
    uneven = (calls["m"] % 4 != 0) | (calls["n"] % 4 != 0)
    yield IN_GROUPS.holds(calls) & uneven, "these scales need m and n to be multiples of 4"
    yield calls["padding"] < 0, "padding is too small"
    yield calls["algorithm"] < FIRST_OFFERED, "algorithm is too small"
    for name in TUNING[1:]:
        unused = (calls["algorithm"] == FIRST_OFFERED) & (calls[name] != 0)
        yield unused, f"{name} needs an algorithm"


def form_rules(calls: Calls) -> Iterator[tuple[Column | bool, str]]:
    """The conditions on the flags alone."""
    by_rows = calls.setup.layout is Layout.ROW
    line = "row" if by_rows else "column"
    yield calls["source"] == ("column" if by_rows else "row"), f"only a {line} can be broadcast"
    if by_rows:
        kept = np.any([has(calls, name) for name in _KEPT], axis=0)
        yield kept, "an auxiliary matrix has no order of rows"
    yield has(calls, "aux_amax") & ~has(calls, "aux"), "maxima=both needs an auxiliary output"


def one_member_only(calls: Calls) -> Column:
    """Which calls have several scales to an operand."""
    return np.asarray(IN_GROUPS.holds(calls) | (calls["scaling"] == "outer"))
