"""Fills an arena with a block's inputs and works out what must come back."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from blasmatrix.cases.arena import Arena, Operand
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.data import generate, tile
from blasmatrix.oracle.algebra import Magnitude, Value
from blasmatrix.oracle.bounds import bound, is_exact
from blasmatrix.routines.arguments import Scalar, Size

# What an output's Hermitian diagonal holds as its imaginary part. It is finite because BLIS and
# MKL scale it by beta before they discard it.
_IGNORED_IMAGINARY = 7


@dataclass
class Answer:
    """`bound` is None for equality. `tainted` marks what a planted NaN or infinity must reach."""

    expected: Column
    bound: Column | None = None
    magnitude: Column | None = None
    tainted: Column | None = None


def written(calls: Calls) -> Column | None:
    """Which members write their outputs, or None for all. An empty gemv leaves y as it is."""
    if calls.setup.invalid:
        return np.zeros(len(calls), bool)
    if calls.routine.family not in ("gemv", "gbmv"):
        return None
    return _unless_all((calls["m"] > 0) & (calls["n"] > 0))


def prepare(arena: Arena, index_base: int = 1) -> dict[str, Answer]:
    """Store the inputs in the arena's image, and return the answer for each output."""
    calls, routine = arena.members, arena.calls.routine
    exact = is_exact(calls) if routine.maths else np.zeros(len(calls), bool)
    precise = not exact.all()
    inputs = {
        name: generate(operand.geometry, precise)
        for name, operand in arena.operands.items()
        if operand.array.role != "out"
    }
    expected = _evaluate(arena, inputs, Value)
    answers = {name: Answer(values) for name, values in expected.items()}
    for name, values in expected.items():
        if arena.operands[name].array.structure == "hermitian":
            arena.operands[name].geometry.diagonal(values).imag = 0
    if precise:
        for name, magnitude in _evaluate(arena, inputs, Magnitude, forward=True).items():
            limit = bound(calls, arena.operands[name].array, expected[name], magnitude)
            answers[name] = Answer(expected[name], limit * ~exact[:, None, None], magnitude)
    if index_base == 0 and routine.finds_index:
        answers["result"].expected = np.maximum(expected["result"] - 1, 0)
    stored = dict(inputs)
    if routine.solves:
        stored |= _evaluate(arena, inputs, Value, forward=True, alpha=np.ones(len(calls), np.int8))
    if calls.setup.data in ("nan", "inf") and answers:
        _plant(arena, inputs, stored, answers)
    for name, values in stored.items():
        _store(arena, arena.operands[name], values)
    return answers


def _evaluate(
    arena: Arena,
    inputs: dict[str, Column],
    kind: type[Value],
    forward: bool = False,
    **scalars: Column,
) -> dict[str, Column]:
    """Each output. A solve's inputs hold its solution, and `forward` gives its right-hand side."""
    calls, routine = arena.members, arena.calls.routine
    if routine.maths is None:
        return {}
    names: dict[str, object] = {"side": calls.get("side")[0]}
    for name, values in inputs.items():
        geometry = arena.operands[name].geometry
        names[name] = kind(values, geometry.grid[1] if geometry.banded else None)
    dtype = np.result_type(*inputs.values())
    for argument in routine.arguments:
        if isinstance(argument, Scalar | Size):
            column = scalars.get(argument.name, calls[argument.name])
            if isinstance(argument, Scalar):
                column = column.astype(dtype)
            names[argument.name] = kind(column[:, None, None])
    if routine.solves and not forward:
        name = routine.outputs[0].name
        return {name: inputs[name] * calls.get("alpha", 1).astype(dtype)[:, None, None]}
    return {name: value.array for name, value in routine.maths(SimpleNamespace(**names)).items()}


def _plant(
    arena: Arena, inputs: dict[str, Column], stored: dict[str, Column], answers: dict[str, Answer]
) -> None:
    """Put a NaN or an infinity in one element, and find the outputs that depend on it."""
    calls, name = arena.members, arena.calls.setup.focus
    operand = arena.operands[name]
    count, rows, slots = operand.geometry.shape
    mask = operand.mask(np.ones(count, bool))
    assert mask is not None
    order = np.cumsum(mask.reshape(count, -1), axis=1)
    chosen = calls.get("at")[:, None] % np.maximum(order[:, -1:], 1) + 1
    spot = mask & (order == chosen).reshape(mask.shape)
    nudged = _evaluate(arena, inputs | {name: tile(inputs[name], rows, slots) + spot}, Value)
    for output, answer in answers.items():
        shape = arena.operands[output].geometry.shape[1:]
        answer.tainted = tile(nudged[output], *shape) != tile(answer.expected, *shape)
    stored[name] = np.where(spot, float(calls.setup.data), tile(stored[name], rows, slots))


def _store(arena: Arena, operand: Operand, values: Column) -> None:
    calls, array, geometry = arena.members, operand.array, operand.geometry
    routine = calls.routine
    if array.op and array.element.is_complex and (conjugated := calls[array.op] == "C").any():
        values = values.copy(order="K")
        values.imag *= np.where(conjugated, -1, 1).astype(np.int8)[:, None, None]
    if array.structure == "hermitian":
        # A quick return may keep the imaginary part or clear it, so there it starts as zero.
        idle = (calls["alpha"] == 0) | (calls.size(routine.inner) == 0)
        kept = (idle & (calls.get("beta", 1) == 1))[:, None]
        junk = np.nan if array.role == "in" else np.where(kept, 0, _IGNORED_IMAGINARY)
        geometry.diagonal(values).imag = junk
    read = np.ones(len(calls), bool)
    if routine.skips and (array.role == "in" or routine.family in ("trmm", "trsm")):
        read = calls["alpha"] != 0
    elif routine.overwrites and array.role == "inout" and "beta" in calls.columns:
        read = calls["beta"] != 0
    operand.put(arena.image, tile(values, *geometry.shape[1:]), _unless_all(read))


def _unless_all(mask: Column) -> Column | None:
    return None if mask.all() else mask
