"""Judges the memory that a block left behind: its outputs, and all that had to stay as it was."""

import ctypes
from collections.abc import Iterator
from functools import partial

import numpy as np

from blasmatrix.cases.arena import Arena, Operand
from blasmatrix.cases.calls import Column
from blasmatrix.linux import LIBC
from blasmatrix.oracle.evidence import MAX_SPOTS, Answers, Detail, Evidence, overwritten
from blasmatrix.oracle.values import written
from blasmatrix.rules import Symptom

_memcmp = LIBC.memcmp  # Unlike comparing arrays, it makes no array of results.
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


def judge(arena: Arena, answers: Answers, after: Column) -> list[Evidence]:
    """All that is wrong with `after`, the arena's bytes once the calls have been made.

    The outputs are copied into the arena's image, after which the two must be equal.
    """
    members = written(arena.members)
    outputs = arena.outputs
    actual = {name: operand.get(after) for name, operand in outputs.items()}
    with np.errstate(all="ignore"):
        found = list(answers.compare(actual))
    for name, operand in outputs.items():
        if operand.array.alias and members is None:
            _accept_workspace(arena, operand, after)
        else:
            operand.put(arena.image, actual[name], members)
    if not is_unchanged(arena, after):
        found += [*_changed_operands(arena, after), *changed_numbers(arena, after)]
    return found


def is_unchanged(arena: Arena, after: Column) -> bool:
    """Whether `after` is the arena's image, bit for bit."""
    return not _memcmp(arena.image.ctypes.data, after.ctypes.data, arena.size)


def _accept_workspace(arena: Arena, operand: Operand, after: Column) -> None:
    """An in-place copy may leave anything between the ends of its two layouts."""
    shared = arena.operands[operand.array.alias]
    ends = operand.start + np.maximum(operand.geometry.extent, shared.geometry.extent)
    count = operand.size + 1
    edges = np.bincount(operand.start, minlength=count) - np.bincount(ends, minlength=count)
    inside = np.cumsum(edges)[:-1] > 0
    np.copyto(operand.elements(arena.image), operand.elements(after), where=inside)


def changed_numbers(arena: Arena, after: Column) -> Iterator[Evidence]:
    """The calls that changed a size or a scalar which they were given by address."""
    for base, width, name in arena.numbers:
        if (calls := _changed(arena, after, base, base + width * len(arena.calls), width)).size:
            yield Evidence(Symptom.INPUT_CHANGED, calls, partial(_changed_argument, name), name)


def _changed_operands(arena: Arena, after: Column) -> Iterator[Evidence]:
    for operand in arena.operands.values():
        spots = _changed(arena, after, operand.base, operand.end, operand.dtype.itemsize)
        if spots.size and not operand.array.alias:
            yield from _blame(arena, operand, spots, after)


def _changed(arena: Arena, after: Column, start: int, end: int, width: int) -> Column:
    """Which of the items of this width, between two bytes of the arena, have changed."""
    if not _memcmp(arena.image[start:].ctypes.data, after[start:].ctypes.data, end - start):
        return np.zeros(0, int)
    differs = arena.image[start:end] != after[start:end]
    return np.flatnonzero(differs.reshape(-1, width).any(axis=1))


def _changed_argument(name: str, _call: int) -> Detail:
    return Detail(f"the argument {name} was changed")


def _blame(arena: Arena, operand: Operand, spots: Column, after: Column) -> Iterator[Evidence]:
    """Charge each changed element to the call whose operand is nearest."""
    name = operand.array.name
    borders = (operand.start[1:] + (operand.start + operand.geometry.extent)[:-1] + 1) // 2
    owners = arena.owner[np.searchsorted(borders, spots, side="right")]
    marks = np.zeros(operand.end, np.uint8)
    operand.put(marks, np.broadcast_to(1, operand.geometry.shape))
    inside = operand.elements(marks)[spots] != 0
    before, now = (operand.elements(memory)[spots] for memory in (arena.image, after))

    def describe(chosen: Column, symptom: Symptom, call: int) -> Detail:
        own = np.flatnonzero(chosen & (owners == call))
        indexes = spots[own[:MAX_SPOTS]] - operand.start[arena.firsts[call]]
        message = overwritten(symptom, name, indexes[0], before[own[0]], now[own[0]])
        return Detail(message, spots=[(name, int(index)) for index in indexes])

    for symptom, chosen in ((Symptom.INPUT_CHANGED, inside), (Symptom.STRAY_WRITE, ~inside)):
        if chosen.any():
            yield Evidence(
                symptom,
                np.flatnonzero(np.bincount(owners[chosen])),
                partial(describe, chosen, symptom),
                name,
            )
