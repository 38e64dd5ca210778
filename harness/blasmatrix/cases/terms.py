"""The terms in which triggers and expectations speak of a call, such as `n % 16` or `m - n`."""

import re
from collections.abc import Callable

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls, Column, Placement
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.validity import member_span
from blasmatrix.routines.routine import Routine

# The term whose value is the routine's name.
ROUTINE = "routine"
_REMAINDER = re.compile(r"(.+?) *% *([1-9]\d{0,8})")
_DIFFERENCE = re.compile(r"\(?(\w+) *- *(\w+)\)?")
_PRODUCT = re.compile(r"\w+( *\* *\w+)+")
_FUNCTION = re.compile(r"(real|imag|exponent|padding)\((\w+)\)")
# The exponent of zero, which is below that of any other number.
_NO_EXPONENT = -2000
# Generators draw offsets below this.
_OFFSETS = 16


def least_strides(calls: Calls) -> dict[str, Column]:
    """The smallest valid value of each leading dimension and of each stride between members."""
    least = {}
    for array in calls.routine.arrays:
        if array.matrix and array.stride:
            least[array.stride] = Geometry(calls, array).tight
        if array.batch_stride in calls.columns.keys() - calls.routine.defaults.keys():
            least[array.batch_stride] = member_span(calls, array)
    return least


def _exponent(calls: Calls, name: str) -> Column:
    column = ids.column(calls, name)
    largest = np.maximum(abs(column.real), abs(column.imag))
    return np.where(largest == 0, _NO_EXPONENT, np.frexp(largest)[1] - 1)


def _offset_at_page(calls: Calls) -> Column:
    """The operand in focus is aligned by its page, whatever offset its call names."""
    (array,) = (array for array in calls.routine.arrays if array.name == calls.setup.focus)
    if calls.setup.place is not Placement.END:
        return np.zeros(len(calls), int)
    return np.asarray(-Geometry(calls, array).extent % _OFFSETS)


_FUNCTIONS: dict[str, Callable[[Calls, str], Column]] = {
    "real": lambda calls, name: ids.column(calls, name).real,
    "imag": lambda calls, name: ids.column(calls, name).imag,
    "exponent": _exponent,
    "padding": lambda calls, name: ids.column(calls, name) - least_strides(calls).get(name, 0),
}


def values(calls: Calls, term: str) -> Column:
    """A term's value in each call."""
    if term == ROUTINE:
        return np.full(len(calls), calls.routine.name)
    if found := _REMAINDER.fullmatch(term):
        # As in C, so that a negative size does not have the remainder of a long one.
        return np.asarray(np.fmod(values(calls, found[1]), int(found[2])))
    if found := _DIFFERENCE.fullmatch(term):
        return np.asarray(values(calls, found[1]) - values(calls, found[2]))
    if _PRODUCT.fullmatch(term):
        return np.asarray(np.prod([values(calls, name) for name in names(term)], axis=0))
    if found := _FUNCTION.fullmatch(term):
        return _FUNCTIONS[found[1]](calls, found[2])
    if calls.setup.guarded and term == f"{calls.setup.focus}_offset":
        return _offset_at_page(calls)
    return ids.column(calls, term)


def names(term: str) -> list[str]:
    """The keys of a call id that a term is made of. What is no term is taken for one key."""
    if found := _REMAINDER.fullmatch(term):
        return names(found[1])
    if found := _FUNCTION.fullmatch(term):
        return [found[2]]
    if _DIFFERENCE.fullmatch(term) or _PRODUCT.fullmatch(term):
        return re.findall(r"\w+", term)
    return [term]


def applies_to(term: str, routine: Routine) -> bool:
    return set(names(term)) <= {*ids.names(routine), *routine.derived, "lines", ROUTINE}


def takes_fractions(term: str) -> bool:
    """Whether it is a part of a scalar. Any other compound term is a whole number."""
    return term.startswith(("real(", "imag(")) and not _REMAINDER.fullmatch(term)
