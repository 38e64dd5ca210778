"""Which calls can be made at scale, among other callers, or from a dirty caller."""

from collections.abc import Iterator

from blasmatrix.cases.calls import Calls, Column, Context, Data
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.arguments import Scalar
from blasmatrix.routines.routine import Routine

_MOST_THREADS = 256
MAX_CROWD = 1000


def can_be_hollow(routine: Routine) -> bool:
    """Whether zeros in its inputs give zeros in its outputs, and each operand lies by itself."""
    shifts = any(scalar.use == "shift" for scalar in routine.of_kind(Scalar))
    in_place = any(array.alias for array in routine.arrays)
    zero_wins = routine.seeks_minimum
    return can_be_moved(routine) and not (
        routine.makes_rotation or zero_wins or routine.batch or shifts or in_place
    )


def can_be_moved(routine: Routine) -> bool:
    """Whether each operand is given by one address, so that a copy can take its place."""
    return routine.batch != "grouped" and not routine.is_matmul


def can_accompany(routine: Routine) -> bool:
    """Whether other callers can be making it `beside` a call."""
    return routine.level == 3 and not routine.extension


def rules(calls: Calls) -> Iterator[tuple[Column | bool, str]]:
    """The conditions on these keys of an id, as `validity` lists its own."""
    routine, setup = calls.routine, calls.setup
    yield not 1 <= setup.threads <= _MOST_THREADS, f"threads go from 1 to {_MOST_THREADS}"
    is_hollow = setup.data is Data.HOLLOW
    yield setup.cutoff < 0 or (setup.cutoff > 0 and not is_hollow), "a cutoff is for hollow data"
    if not setup.needs_host:
        return
    yield setup.guarded or bool(setup.invalid), "it needs valid arguments and packed operands"
    if is_hollow:
        yield not can_be_hollow(routine), f"hollow data is not for {routine.name}"
        yield setup.context is not Context.PLAIN or setup.callers > 1, "hollow data has one caller"
        yield calls.shapes().min(axis=(0, 1)) == 0, "hollow data needs an element"
        yield routine.selects and calls["n"] < 6, "here hollow data needs six elements"
        yield bool(setup.skew), "hollow data has no skew"
        yield routine.solves and calls["diag"] == "N", "a solve on hollow data needs diag=U"
    if setup.context is Context.DIRTY:
        yield max(setup.threads, setup.callers) > 1, "a dirty call has one caller and one thread"
    if setup.is_crowd:
        yield setup.callers < 2, "it needs several callers"
        yield not can_be_moved(routine), f"{routine.name} needs the plain context"
    if setup.beside:
        other = ROUTINES.get(setup.beside)
        yield not (other and can_accompany(other)), "beside must name a standard level 3 routine"
