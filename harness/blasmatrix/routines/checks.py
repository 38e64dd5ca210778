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


@dataclass(frozen=True)
class Matmul:
    """A product with scales and an epilogue, as `routines/matmul.py` describes it.

    Its factors may be cut to `factor_digits` bits, and its sums are kept in `sum_digits`.
    """

    factor_digits: int = 24
    sum_digits: int = 24


Check = Formula | Rotation | Matmul
