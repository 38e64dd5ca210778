"""Carries out the kind of check that a routine's entry names."""

from collections.abc import Callable

import numpy as np

from blasmatrix.cases.arena import Arena
from blasmatrix.oracle import formulas, matmuls, rotations
from blasmatrix.oracle.evidence import Answers
from blasmatrix.routines.checks import Formula, Matmul, Rotation, Solve

_PREPARERS: dict[type, Callable[[Arena, int], Answers]] = {
    Formula: formulas.prepare,
    Solve: formulas.prepare,
    Rotation: rotations.prepare,
    Matmul: matmuls.prepare,
}


def prepare(arena: Arena, index_base: int = 1) -> Answers:
    """Store a block's inputs in the arena's image, and work out what must come back.

    `index_base` is the number that the library gives a vector's first element.
    """
    with np.errstate(all="ignore"):
        return _PREPARERS[type(arena.calls.routine.check)](arena, index_base)
