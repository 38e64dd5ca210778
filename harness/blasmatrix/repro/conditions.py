"""The conditions that a trigger is made of, and which of them some failing calls all meet."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Any

import numpy as np

from blasmatrix.cases import ids, terms
from blasmatrix.cases.calls import Column, Data, Setup
from blasmatrix.results.conditions import negated
from blasmatrix.results.model import When
from blasmatrix.routines.arguments import Array, Scalar, Size, Stride
from blasmatrix.routines.routine import Routine

# The widths of vectors, tiles and blocks.
MODULI = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024)
_POWERS = (2, 4, 8, 16, 32, 64)
# A scalar is ordinary if its exponent is nearer to 0 than this.
_EXTREME = 8


class Kind(Enum):
    """What a term measures. It decides which conditions are worth trying."""

    CHOICE = auto()
    SIZE = auto()
    INCREMENT = auto()
    LEADING = auto()
    PADDING = auto()
    OFFSET = auto()
    NUMBER = auto()
    SCALAR = auto()
    EXPONENT = auto()
    PART = auto()
    DIFFERENCE = auto()
    PRODUCT = auto()


# The kinds of term that are only for what simpler ones cannot say.
COMPOUND = (Kind.EXPONENT, Kind.PART, Kind.DIFFERENCE, Kind.PRODUCT)


@dataclass(frozen=True)
class Condition:
    """A term, or its remainder by `modulus`, is `among` some values or else from `low` to `high`.

    `cost` is the evidence, in bits, that it takes to believe in it.
    """

    term: str
    among: tuple[Any, ...] = ()
    low: int | None = None
    high: int | None = None
    modulus: int = 0
    negated: bool = False
    cost: float = field(default=0, compare=False)

    @property
    def key(self) -> str:
        """Its key in a `when`."""
        if not self.modulus:
            return self.term
        term = f"({self.term})" if " " in self.term else self.term
        return f"{term} % {self.modulus}"

    @property
    def is_bound(self) -> bool:
        return not (self.among or self.modulus)

    def holds(self, column: Column) -> Column:
        if self.modulus:
            column = np.fmod(column, self.modulus)
        held = np.full(len(column), not self.among)
        among = self.among
        if self.term == "invalid":  # As in an expectation, one of several is enough.
            among += tuple(each for each in np.unique(column) if set(each.split("+")) & set(among))
        for value in among:
            held |= column == value
        if self.low is not None:
            held &= column >= self.low
        if self.high is not None:
            held &= column <= self.high
        return ~held if self.negated else held


# Conditions that must all hold.
Clause = tuple[Condition, ...]
# The value of each term in some calls.
Table = Mapping[str, Column]


def holds(clause: Clause, table: Table) -> Column:
    held = np.full(len(table[terms.ROUTINE]), True)
    for condition in clause:
        held &= condition.holds(table[condition.term])
    return held


def as_when(clause: Clause) -> When:
    """A clause as an expectations file spells it."""
    when: When = {}
    for key in dict.fromkeys(condition.key for condition in clause):
        own = [condition for condition in clause if condition.key == key]
        low = max((each.low for each in own if each.low is not None), default="")
        high = min((each.high for each in own if each.high is not None), default="")
        allowed = [ids.spell(value) for each in own if not each.negated for value in each.among]
        if not allowed and (low, high) != ("", ""):
            allowed = [str(low) if low == high else f"{low}..{high}"]
        barred = [ids.spell(value) for each in own if each.negated for value in each.among]
        when[key] = allowed + list(map(negated, barred))
    return when


@cache
def terms_of(routine: Routine) -> dict[str, Kind]:
    """Every term that a routine's triggers may use, in the order in which they are written."""
    kinds = {name: _kind(routine, name) for name in ids.names(routine) if name != "salt"}

    def named(kind: Kind) -> list[str]:
        return [name for name in kinds if kinds[name] is kind]

    derived = {f"padding({name})": Kind.PADDING for name in named(Kind.LEADING)}
    for name in named(Kind.SCALAR):
        derived |= {f"real({name})": Kind.PART, f"imag({name})": Kind.PART}
        derived[f"exponent({name})"] = Kind.EXPONENT
    pairs = [*itertools.product(named(Kind.LEADING), routine.dimensions)]
    for kind in (Kind.SIZE, Kind.INCREMENT, Kind.LEADING, Kind.OFFSET):
        pairs += itertools.combinations(named(kind)[:4], 2)
    derived |= {f"{first} - {second}": Kind.DIFFERENCE for first, second in pairs}
    if len(routine.dimensions) > 1:
        derived[" * ".join(routine.dimensions)] = Kind.PRODUCT
    return {terms.ROUTINE: Kind.CHOICE, **kinds, **derived}


def _kind(routine: Routine, name: str) -> Kind:
    argument = routine.by_name.get(name)
    if name in routine.defaults and not isinstance(argument, Size):
        return Kind.NUMBER if isinstance(routine.defaults[name], int) else Kind.CHOICE
    if isinstance(argument, Size):
        return Kind.SIZE
    if isinstance(argument, Scalar | Array):
        return Kind.SCALAR
    if isinstance(argument, Stride) and name.startswith(("inc", "step")):
        return Kind.INCREMENT
    if isinstance(argument, Stride):
        return Kind.LEADING
    if name.endswith("_offset"):
        return Kind.OFFSET
    default = getattr(Setup(""), name, ids.optional(routine).get(name))
    return Kind.NUMBER if isinstance(default, int) else Kind.CHOICE


def shared_conditions(term: str, kind: Kind, column: Column) -> Iterator[Condition]:
    """The tightest conditions of each form that all of these values meet."""
    if kind is Kind.CHOICE:
        yield from _of_choices(term, np.unique(column).tolist())
    elif kind is Kind.EXPONENT:
        if column.min() > _EXTREME:
            yield Condition(term, low=int(column.min()), cost=6)
        if column.max() < -_EXTREME:
            yield Condition(term, high=int(column.max()), cost=6)
    elif kind in (Kind.SCALAR, Kind.PART):
        yield from _of_scalars(term, kind, column)
    elif kind is Kind.DIFFERENCE:
        yield from _of_differences(term, column)
    elif kind is Kind.PADDING:
        if column.min() > 0:
            yield Condition(term, low=1, cost=4)
        elif not column.any():
            yield Condition(term, (0,), cost=4)
    elif column.dtype.kind in "iub":
        yield from _of_integers(term, kind, column)


def _of_choices(term: str, values: list[str]) -> Iterator[Condition]:
    if term == "invalid":
        values = [v for v in values if "+" not in v or not set(v.split("+")) & set(values)]
        if "" not in values:
            yield Condition(term, ("",), negated=True, cost=4)
    # A fault that plain data shows is not due to the data, though some other kinds hide it.
    if term != "data" or values == [Data.EXACT] or Data.EXACT not in values:
        yield Condition(term, tuple(values), cost=2 + len(values))


def _of_scalars(term: str, kind: Kind, column: Column) -> Iterator[Condition]:
    extra = 2 if kind is Kind.PART else 0
    for value in (0, 1, -1):
        equal = column == value
        if equal.all() or not equal.any():
            cost = 3 + extra + (value != 0) + 2 * (value < 0)
            yield Condition(term, (value,), negated=not equal.any(), cost=cost)
    if kind is Kind.PART:
        if column.max() <= 0:
            yield Condition(term, high=0, cost=7)
        if column.min() >= 0:
            yield Condition(term, low=0, cost=7)
    elif (column == column[0]).all() and column[0] in (2, -2, -3, -4, 0.5):
        yield Condition(term, (column[0].real,), cost=8)


def _of_differences(term: str, column: Column) -> Iterator[Condition]:
    cost = 10 if term.startswith("ld") else 8
    if term.endswith("_offset"):
        for modulus in _POWERS[:4]:
            aligned = column % modulus == 0
            if aligned.all() or not aligned.any():
                yield Condition(term, (0,), modulus=modulus, negated=not aligned.any(), cost=10)
        return
    if column.all() or not column.any():
        yield Condition(term, (0,), negated=bool(column.all()), cost=cost)
    if column.min() >= 0:
        yield Condition(term, low=min(int(column.min()), 1), cost=cost)
    if column.max() <= 0:
        yield Condition(term, high=max(int(column.max()), -1), cost=cost)


def _of_integers(term: str, kind: Kind, column: Column) -> Iterator[Condition]:
    low, high = int(column.min()), int(column.max())
    cost = {Kind.SIZE: 4, Kind.INCREMENT: 4, Kind.NUMBER: 5}.get(kind, 10)
    if low == high and (kind is not Kind.PRODUCT or low == 0):
        yield Condition(term, (low,), cost=cost - 1 if abs(low) <= 1 else cost + 1)
    if kind is not Kind.OFFSET:
        yield Condition(term, low=low, cost=cost - 1 if low == 1 else cost)
        yield Condition(term, high=high, cost=cost + (1 if high < 32 else 8))
    if kind is Kind.INCREMENT:
        for value in (1, -1):
            if value not in column:
                yield Condition(term, (value,), negated=True, cost=4 if value == 1 else 6)
    if kind in (Kind.SIZE, Kind.LEADING, Kind.OFFSET) and low >= 0:
        yield from _of_remainders(term, kind, column)


def _of_remainders(term: str, kind: Kind, column: Column) -> Iterator[Condition]:
    step = int(np.gcd.reduce(column - column[0]))
    cost = {Kind.SIZE: 6, Kind.LEADING: 8, Kind.OFFSET: 10}[kind]
    for modulus in MODULI if kind is not Kind.OFFSET else _POWERS[:4]:
        remainder = int(column[0] % modulus)
        if step % modulus == 0 and (kind is not Kind.LEADING or remainder == 0):
            yield Condition(term, (remainder,), modulus=modulus, cost=cost + modulus / 1024)
    for modulus in _POWERS[1:]:
        remainders = column & (modulus - 1)
        low, high = int(remainders.min()), int(remainders.max())
        if low:
            yield Condition(term, (0,), modulus=modulus, negated=True, cost=cost + 1)
        if kind is Kind.SIZE and 1 < low < high == modulus - 1:
            yield Condition(term, low=low, modulus=modulus, cost=cost + 6)
