"""Which arguments are valid, and the invalid value that stands in for each in a bad call."""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases import contexts, special
from blasmatrix.cases.calls import Calls, Column, Data, HandleSetting, Layout, Placement
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.matmul_rules import matmul_rules
from blasmatrix.errors import UsageError
from blasmatrix.routines.arguments import Argument, Array, Flag, Size, Stride
from blasmatrix.routines.routine import Routine

BAD_LETTER = "?"
MAX_SIZE = 1 << 28
MAX_THREADS = 64
MAX_FAR_SIZE = 257


def checked_arguments(routine: Routine) -> list[str]:
    """The arguments that the routine must validate. Level 1 and most extensions have none."""
    if routine.level == 1 or (routine.extension and not routine.validates):
        return []
    return [a.name for a in routine.arguments if isinstance(a, Flag | Size | Stride)]


def position(calls: Calls) -> int:
    """The number by which xerbla must name the first invalid argument."""
    names = list(calls.routine.by_name)
    return min(names.index(name) for name in calls.setup.invalid) + 1


def invalid_values(calls: Calls) -> dict[str, Column]:
    """The nearest invalid value of each argument that `setup.invalid` names."""
    arguments = calls.routine.by_name
    return {name: _invalid_value(calls, arguments[name]) for name in calls.setup.invalid}


def _invalid_value(calls: Calls, argument: Argument) -> Column:
    if isinstance(argument, Flag):
        # Where only two of N, T and C mean something, the third is the likeliest to slip through.
        others = set("NTC") - set(argument.letters) if argument.kind == "trans" else set()
        tolerated = calls.setup.layout is Layout.ROW  # As the reference CBLAS does.
        return np.full(len(calls), others.pop() if others and not tolerated else BAD_LETTER)
    if isinstance(argument, Size):
        return np.full(len(calls), -1)
    array = next(array for array in calls.routine.arrays if array.stride == argument.name)
    return Geometry(calls, array).tight - 1 if array.matrix else np.zeros(len(calls), int)


def member_span(calls: Calls, array: Array) -> Column:
    """The smallest valid distance between the members of a strided batch."""
    spans = []
    for sharer in calls.routine.arrays:
        if array.name in (sharer.name, sharer.alias):
            geometry = Geometry(calls, sharer)
            spans.append(abs(geometry.pitch) * (geometry.lines if array.matrix else geometry.rows))
    return np.asarray(np.max(spans, axis=0, initial=1))


def can_be_shared(routine: Routine, array: Array) -> bool:
    """Whether the members of a strided batch can all have the same one, at a stride of 0."""
    overwritten = any(other.alias == array.name for other in routine.arrays)
    return routine.batch == "strided" and array.role == "in" and not overwritten


def check(calls: Calls) -> None:
    """Refuse calls that BLAS does not define, or that the harness cannot make."""
    for broken, rule in _rules(calls):
        if np.any(broken):
            raise UsageError(f"not a call that can be checked: {rule}")


def is_valid(calls: Calls) -> bool:
    return not any(np.any(broken) for broken, _ in _rules(calls))


def _rules(calls: Calls) -> Iterator[tuple[Column | bool, str]]:
    """For each condition, the calls that break it and what to tell the user."""
    yield from _argument_rules(calls)
    yield from _setup_rules(calls)
    if calls.routine.is_matmul:
        yield from matmul_rules(calls)
    yield from special.rules(calls)
    yield from contexts.rules(calls)


def _argument_rules(calls: Calls) -> Iterator[tuple[Column | bool, str]]:
    routine = calls.routine
    for size in routine.of_kind(Size):
        least = 1 if size.name in ("batch", "groups") else -1 if routine.level == 1 else 0
        yield calls[size.name] < least, f"{size.name} is below {least}"
    for name, column in calls.columns.items():
        if column.dtype.kind == "i":
            yield abs(column) > MAX_SIZE, f"{name} is above {MAX_SIZE}"
        if name.endswith("_offset"):
            yield column < 0, f"{name} is too small"
        if name.startswith("step"):
            yield column < 1, f"{name} is too small"
        if column.dtype.kind in "fc":
            yield ~np.isfinite(column), f"{name} is not finite, and BLAS leaves that open"
    if calls.setup.data is not Data.HOLLOW:
        yield calls.footprint() > MAX_SIZE, f"its operands hold more than {MAX_SIZE} elements"
    for array in routine.arrays:
        if array.stride and array.matrix:
            yield calls[array.stride] < Geometry(calls, array).tight, f"{array.stride} is too small"
        elif array.stride:
            least = -MAX_SIZE if routine.negative_increments else 1
            stride = calls[array.stride]
            yield (stride == 0) | (stride < least), f"BLAS does not define this {array.stride}"
        if (between := array.batch_stride) in calls.columns:
            shared = (calls[between] == 0) & can_be_shared(routine, array)
            if between in routine.defaults:
                shared |= (calls[between] == 0) & (calls["batch"] == 1)
            yield ~shared & (calls[between] < member_span(calls, array)), f"{between} is too small"
    yield ~np.isin(calls.get("form"), (-2, -1, 0, 1)), "form must be -2, -1, 0 or 1"


def _setup_rules(calls: Calls) -> Iterator[tuple[Column | bool, str]]:
    routine, setup = calls.routine, calls.setup
    for name in set(setup.invalid) - set(checked_arguments(routine)):
        yield True, f"{name} is not validated"
    for name, value in invalid_values(calls).items():
        yield name.startswith("ld") and not value.all(), "libraries differ on an empty ld of 0"
    readable = [array.name for array in routine.focusable]
    focused = setup.data.needs_focus and not routine.makes_rotation
    yield focused and setup.focus not in readable, "it needs a focus"
    far = setup.place is Placement.FAR
    movable = [a.name for a in routine.arrays if a.stride or ((a.matrix or a.when) and not far)]
    several = routine.batch and ("batch" not in routine.defaults or (calls["batch"] > 1).any())
    scattered = routine.batch == "grouped" or (several and far)
    alone = not scattered and not any(array.alias for array in routine.arrays)
    yield setup.guarded and not (alone and setup.focus in movable), "it needs a focus"
    if far:
        yield calls.shapes().max() > MAX_FAR_SIZE, f"far calls have no size above {MAX_FAR_SIZE}"
    repeats = setup.data is Data.PERIODIC
    yield repeats and not routine.can_repeat, f"periodic data is not for {routine.name}"
    if setup.handle is HandleSetting.TF32:
        must_round = setup.data is Data.WIDE or (routine.solves and setup.data is not Data.RANDOM)
        yield must_round, "TF32 has no bound on this data"
    yield setup.handle is not HandleSetting.DEFAULT and setup.callers > 1, "callers share no handle"
    yield setup.data is Data.NAN and routine.finds_index, "BLAS leaves the index of a NaN open"
    yield setup.data is Data.PEAK and len(routine.data) != 1, "this data is for reductions"
    yield setup.data is Data.NEAR and not routine.finds_index, "this data is for iamax and iamin"
    takes_mixed = routine.inexact or routine.makes_rotation
    yield setup.data is Data.MIXED and not takes_mixed, "mixed is for nrm2"
    yield not setup.guarded and not focused and bool(setup.focus), "nothing uses its focus"
    yield setup.skew not in (0, 1), "skew must be 0 or 1"
    yield setup.guarded and setup.callers > 1, "callers need packed operands"
    most = contexts.MAX_CROWD if setup.is_crowd else MAX_THREADS
    yield not 1 <= setup.callers <= most, f"callers go from 1 to {most}"
