"""The calls by which a CPU library is asked the advisory questions about its process.

They are the same for every seed and tier, so that answers can be compared between runs.
"""

from collections.abc import Iterator

import numpy as np

from blasmatrix.cases.calls import Calls, Column, Setup
from blasmatrix.cases.contexts import can_be_hollow, can_be_moved
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.large import past
from blasmatrix.cases.generators.scale import hollow
from blasmatrix.routines.elements import D
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Circumstance, Rule

RULES = {
    Circumstance.IN_CHILD: Rule.FORK,
    Circumstance.AFTER_FORK: Rule.FORK,
    Circumstance.RESTARTED: Rule.RESTART,
    Circumstance.NO_MEMORY: Rule.NO_MEMORY,
    Circumstance.MISALIGNED: Rule.MISALIGNED,
    Circumstance.STACK: Rule.STACK,
    Circumstance.FLAGS: Rule.FLAGS,
}
# These are about the library as a whole, cost a process each, and may cost a wait.
WHOLE_LIBRARY = (Rule.FORK, Rule.RESTART, Rule.NO_MEMORY)
# Below the full tier, only these routines are asked them.
SAMPLE = ("daxpy", "dgemv", "dgemm", "dsyrk", "dtrsm")
# By level: sizes at which a library starts its threads, and sizes that take in every remainder.
_THREADED = {1: 20_000, 2: 128, 3: 104}
_SMALL = {1: range(1, 140), 2: range(1, 30), 3: range(1, 20)}


def circumstances(routine: Routine) -> list[Circumstance]:
    """The questions that a routine can be asked."""
    if not routine.dimensions or not can_be_moved(routine):
        return []
    asked = list(Circumstance)
    # Complex operands have `skew`, and a byte cannot be misaligned.
    if routine.element.is_complex or shift(routine) == 0:
        asked.remove(Circumstance.MISALIGNED)
    return asked


def shift(routine: Routine) -> int:
    """The bytes by which misaligned operands are off: half of their smallest element."""
    return min(array.element.size for array in routine.arrays if not array.scalar) // 2


def calls(
    routine: Routine, setup: Setup, circumstance: Circumstance, has_threads: bool
) -> Iterator[Calls]:
    """Each is one block."""
    draw = Draw(routine, setup, "standard", 0)
    size = _THREADED[routine.level] // (3 if routine.batch else 1)
    threaded = _drawn(draw, {name: past(draw, size, 1) for name in routine.dimensions}, threads=2)
    if circumstance is Circumstance.NO_MEMORY:
        yield threaded.under(threads=1)
        return
    if circumstance in (Circumstance.MISALIGNED, Circumstance.FLAGS):
        yield _drawn(draw, draw.shapes(_SMALL[routine.level], 32))
    elif circumstance is Circumstance.STACK:
        yield _drawn(draw, draw.shapes(_SMALL[routine.level], min(2 * draw.options, 8)))
    yield threaded
    if circumstance is Circumstance.FLAGS and has_threads and _has_deep_question(routine):
        # The work, which decides on threads, is past 2^31 multiply-adds.
        yield hollow(draw, dict.fromkeys(routine.dimensions, 1300), threads=2)


def _has_deep_question(routine: Routine) -> bool:
    return routine.level == 3 and routine.element == D and can_be_hollow(routine)


def _drawn(draw: Draw, sizes: dict[str, Column], **setup: int) -> Calls:
    """Calls that all compute something, and that differ in no flag which the maths reads."""
    routine = draw.routine
    flags = {flag.name: flag.letters[0] for flag in routine.maths_flags}
    calls = draw.calls(sizes | flags, zero_alpha=0, **setup)
    return (
        calls.having(beta=np.where(calls["beta"] == 0, 1, calls["beta"]))
        if "beta" in calls.columns
        else calls
    )
