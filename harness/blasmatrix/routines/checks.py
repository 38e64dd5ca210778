"""The kinds of check that a routine's entry can name. `oracle/checks.py` carries each out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

# Takes the operands, scalars, sizes and flags by name, and gives each output.
Maths = Callable[[Any], Mapping[str, Any]]


@dataclass(frozen=True)
class Formula:
    """Each output equals what `maths` gives."""

    maths: Maths


@dataclass(frozen=True)
class Solve(Formula):
    """The routine undoes `maths`: it is given that formula's result, and must return its input."""


@dataclass(frozen=True)
class Rotation:
    """The outputs are a plane rotation, or a `modified` one, and several answers are right."""

    modified: bool = False


Check = Formula | Rotation
