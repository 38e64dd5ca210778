"""The checks `Formula` and `Solve`: fills in a block's inputs, and evaluates the maths on them."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from blasmatrix.cases import special
from blasmatrix.cases.arena import Arena, Operand
from blasmatrix.cases.calls import Column, Data
from blasmatrix.cases.data import generate, multiplicities, tile
from blasmatrix.oracle import bounds
from blasmatrix.oracle.algebra import Magnitude, Value
from blasmatrix.oracle.values import Expected, ExpectedValues
from blasmatrix.routines.arguments import Scalar, Size
from blasmatrix.routines.checks import Formula

# What an output's Hermitian diagonal holds as its imaginary part. It is finite because BLIS and
# MKL scale it by beta before they discard it.
_IGNORED_IMAGINARY = 7
Inputs = dict[str, Column]


def prepare(arena: Arena, index_base: int = 1) -> ExpectedValues:
    """Store the inputs in the arena's image, and return the answers."""
    given, outputs = work_out(arena, index_base)
    for name, values in given.items():
        operand = arena.operands[name]
        values = tile(values, *operand.geometry.shape[1:])
        if operand.array.structure == "hermitian":
            operand.geometry.diagonal(values).imag = ignored_imaginary(operand)[:, None]
        read = is_read(operand)
        operand.put(arena.image, values, None if read.all() else read)
    return ExpectedValues(arena, outputs, partial(_leeway, arena))


def work_out(arena: Arena, index_base: int = 1) -> tuple[Inputs, dict[str, Expected]]:
    """What the library is given, and what it must return. Where they repeat, one period of each.

    A solve is built backwards: the numbers drawn are its solution, and the formula gives what the
    library is handed.
    """
    calls, routine = arena.members, arena.calls.routine
    exact = bounds.is_exact(calls)
    precise = not exact.all()
    inputs = _inputs(arena, precise)
    outputs = {name: Expected(values) for name, values in _results(arena, inputs).items()}
    for name, expected in outputs.items():
        if arena.operands[name].array.structure == "hermitian":
            arena.operands[name].geometry.diagonal(expected.values).imag = 0
    if precise:
        for name, magnitude in _evaluate(arena, inputs, Magnitude).items():
            values = outputs[name].values
            bound = bounds.bound(calls, arena.operands[name].array, values, magnitude)
            outputs[name] = Expected(values, bound * ~exact[:, None, None], magnitude)
    if index_base == 0 and routine.finds_index:
        outputs["result"].values = np.maximum(outputs["result"].values - 1, 0)
    stored = dict(inputs)
    if routine.solves:
        stored |= _evaluate(arena, inputs, Value, alpha=np.ones(len(calls), np.int8))
    if calls.setup.data.is_not_finite:
        _plant(arena, inputs, stored, outputs)
    given = {name: _conjugated(arena.operands[name], values) for name, values in stored.items()}
    return given, outputs


def overflows(arena: Arena) -> bool:
    """Whether an input, or a sum on the way to an output, may be too large for its type."""
    if not isinstance(arena.calls.routine.check, Formula) or arena.calls.setup.data.is_not_finite:
        return False
    if arena.calls.setup.data is Data.HOLLOW:
        return False
    with np.errstate(all="ignore"):
        given, outputs = work_out(arena)
        largest = [*given.items()]
        for name, expected in outputs.items():
            largest.append((name, expected.values))
            if expected.magnitude is not None and not arena.calls.routine.inexact:
                largest.append((name, expected.magnitude))
        stored = (values.astype(arena.operands[name].dtype) for name, values in largest)
        return not all(np.isfinite(values).all() for values in stored)


def is_read(operand: Operand) -> Column:
    """In which members the library may read an input. In the others it is left as poison."""
    calls, array = operand.geometry.calls, operand.array
    if array.name in calls.routine.unread_at_zero_alpha:
        return np.asarray(calls["alpha"] != 0)
    if calls.routine.zero_beta_ignores_output and array.role == "inout":
        return np.asarray(calls.get("beta", 1) != 0)
    return np.ones(len(calls), bool)


def ignored_imaginary(operand: Operand) -> Column:
    """What each member's Hermitian diagonal holds as its imaginary part."""
    calls = operand.geometry.calls
    if operand.array.role == "in":
        return np.full(len(calls), np.nan)
    # A quick return may keep the imaginary part or clear it, so there it starts as zero.
    idle = (calls["alpha"] == 0) | (calls.size(calls.routine.inner) == 0)
    return np.where(idle & (calls.get("beta", 1) == 1), 0, _IGNORED_IMAGINARY)


def _inputs(arena: Arena, precise: bool) -> Inputs:
    make = special.generate if arena.calls.setup.data.is_special else generate
    return {
        name: make(operand.geometry, precise)
        for name, operand in arena.operands.items()
        if operand.array.role != "out"
    }


def _results(arena: Arena, inputs: Inputs) -> dict[str, Column]:
    """What the library must return for each output."""
    calls, routine = arena.members, arena.calls.routine
    if not routine.solves:
        return _evaluate(arena, inputs, Value)
    name, dtype = routine.outputs[0].name, np.result_type(*inputs.values())
    return {name: inputs[name] * calls.get("alpha", 1).astype(dtype)[:, None, None]}


def _evaluate(
    arena: Arena, inputs: Inputs, kind: type[Value], **scalars: Column
) -> dict[str, Column]:
    """The routine's maths, with `scalars` in the place of the calls' own."""
    calls, routine = arena.members, arena.calls.routine
    assert isinstance(routine.check, Formula)
    names: dict[str, object] = {flag.name: calls[flag.name][0] for flag in routine.maths_flags}
    weights = multiplicities(calls) if calls.setup.data is Data.PERIODIC else None
    for name, values in inputs.items():
        geometry = arena.operands[name].geometry
        names[name] = kind(values, geometry.grid[1] if geometry.banded else None, weights)
    dtype = np.result_type(*inputs.values())
    for argument in routine.arguments:
        if isinstance(argument, Scalar | Size):
            column = scalars.get(argument.name, calls[argument.name])
            if isinstance(argument, Scalar):
                column = column.astype(dtype)
            names[argument.name] = kind(column[:, None, None], None, weights)
    results = routine.check.maths(SimpleNamespace(**names))
    return {name: value.array for name, value in results.items()}


def _leeway(arena: Arena, name: str) -> Column | None:
    """The error that an inexact quotient may cause, or None if there is none."""
    calls = arena.members
    rounds = bounds.quotient_rounds(calls)
    if not rounds.any():
        return None
    inputs = _inputs(arena, precise=True)
    if calls.routine.solves:
        # The error of one unknown reaches the others, even those that are zero.
        solution = abs(_results(arena, inputs)[name])
        largest = solution.max(axis=(1, 2), initial=0) * np.sqrt(bounds.terms(calls))
        magnitude = np.broadcast_to(largest[:, None, None], solution.shape)
    else:
        magnitude = _evaluate(arena, inputs, Magnitude)[name]
    return np.asarray(bounds.quotient_bound(calls, magnitude) * rounds[:, None, None])


def _plant(arena: Arena, inputs: Inputs, stored: Inputs, outputs: dict[str, Expected]) -> None:
    """Put a NaN or an infinity in one element, and find the outputs that depend on it."""
    calls, name = arena.members, arena.calls.setup.focus
    operand = arena.operands[name]
    count, rows, slots = operand.geometry.shape
    mask = operand.mask(np.ones(count, bool))
    assert mask is not None
    spot = special.one_element(mask, calls.get("at"))
    nudged = _results(arena, inputs | {name: tile(inputs[name], rows, slots) + spot})
    for output, expected in outputs.items():
        shape = arena.operands[output].geometry.shape[1:]
        expected.tainted = tile(nudged[output], *shape) != tile(expected.values, *shape)
    stored[name] = np.where(spot, float(calls.setup.data), tile(stored[name], rows, slots))


def _conjugated(operand: Operand, values: Column) -> Column:
    """The values are those of op(A), so with the option C the library is given their conjugates."""
    calls, array = operand.geometry.calls, operand.array
    if array.op and array.element.is_complex and (chosen := calls[array.op] == "C").any():
        values = values.copy(order="K")
        values.imag *= np.where(chosen, -1, 1).astype(np.int8)[:, None, None]
    return values
