"""Calls for the trials of the queue suite."""

from collections.abc import Sequence

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators import matmuls
from blasmatrix.routines.arguments import Scalar

_CANDIDATES = 12


def candidates(draw: Draw, sizes: Sequence[int]) -> Calls:
    """One block of calls that all change their outputs, whatever the order of summation."""
    routine = draw.routine
    if routine.is_matmul:
        return matmuls.plain(draw, _CANDIDATES)
    if routine.makes_rotation:
        kind = complex if routine.element.is_complex else float
        names = [name for name in ids.required(routine) if name != "salt"]
        numbers = {name: draw.choose((2, 3, 5), _CANDIDATES).astype(kind) for name in names}
        return draw.calls(numbers | {"salt": 0})
    fixed: dict[str, object] = {"form": -1} if "form" in ids.required(routine) else {}
    for flag in routine.maths_flags:
        fixed[flag.name] = draw.choose(list(flag.letters), 1)[0]
    for scalar in routine.of_kind(Scalar):
        fixed[scalar.name] = 2 + 0j if scalar.element.is_complex else 2.0
    return draw.calls(draw.shapes(sizes, _CANDIDATES) | fixed)
