"""Numbers as C spells them, and long arrays as a short one with a list of repeats."""

import textwrap
from typing import Any

import numpy as np

from blasmatrix.cases.calls import Column
from blasmatrix.routines.elements import Element

_SHORTEST_REPEAT = 16
_PLAIN_ELEMENTS = 2000


def literal(value: Any, element: Element) -> str:
    """One real number, or the bits of a narrow one. GAP is the NaN that fills what is not data."""
    if element.is_narrow:
        return hex(int(np.asarray(value).view(f"u{element.size}")))
    if element.is_integer:
        return str(int(value))
    if np.isnan(value):
        return "NAN"
    if np.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    text = repr(float(value))
    return text.removesuffix(".0") if abs(value) < 1e9 and text != "-0.0" else text


def listing(values: Column, element: Element, gap: Column | None = None) -> str:
    """The body of an initialiser. Elements with the bits of `gap` are written as GAP."""
    bits = values.view(f"u{element.size}")
    unique, places = np.unique(bits, return_inverse=True)
    words = np.array([literal(value, element) for value in unique.view(values.dtype)], object)
    if gap is not None and not element.is_narrow and not element.is_integer:
        words[unique == gap.view(bits.dtype)[0]] = f"GAP_{element.ctype.upper()}"
    return "\n        ".join(textwrap.wrap(", ".join(words[places]) or "0", 92))


def compress(values: Column) -> tuple[Column, list[tuple[int, int, int]]]:
    """The values to list, and runs of (take so many, then copy so many, from so far back)."""
    if len(values) <= _PLAIN_ELEMENTS:
        return values, [(len(values), 0, 0)]
    bits = values.view(f"u{values.itemsize}")
    seen: dict[bytes, int] = {}
    listed, runs = np.zeros(len(bits), bool), []
    position = taken = 0
    while position < len(bits):
        key = bits[position : position + _SHORTEST_REPEAT].tobytes()
        earlier, seen[key] = seen.get(key), position
        if earlier is None:
            listed[position] = True
            position, taken = position + 1, taken + 1
            continue
        length = _common_length(bits[earlier:], bits[position:])
        runs.append((taken, length, position - earlier))
        position, taken = position + length, 0
    return values[listed], [*runs, (taken, 0, 0)]


def _common_length(first: Column, second: Column) -> int:
    length = _SHORTEST_REPEAT
    while length < len(second) and np.array_equal(first[:length], second[:length]):
        length *= 4
    length = min(length, len(second))
    return int(np.argmin(np.append(first[:length] == second[:length], False)))
