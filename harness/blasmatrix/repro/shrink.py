"""Makes a failing call as small and as plain as it can be while it keeps its symptom."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls, Data, Setup
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.validity import is_valid, member_span
from blasmatrix.repro.experiments import Counterexample, Experiments
from blasmatrix.routines.arguments import Flag, Scalar, Size
from blasmatrix.rules import Symptom

_SMALL = 4000


def shrink(
    example: Counterexample, experiments: Experiments, allowed: Callable[[Calls], bool] = bool
) -> tuple[Counterexample, bool]:
    """The simplest example that the effort finds, and whether a fresh process showed it again.

    Only calls that are `allowed` are tried.
    """
    if example.rounds > 1:
        return example, False
    if example.symptom is Symptom.HANG and example.call.setup.invalid:
        return example, True  # It is small already, and each step would cost a wait.
    simplest, tried = example, {example.id}
    while simpler := _one_step(simplest, experiments, tried, allowed):
        simplest = simpler
    # The steps shared a process, so one of them may have failed only by what another had left.
    again = experiments.attempt(simplest) or experiments.attempt(example)
    return again or example, again is not None


def _one_step(
    example: Counterexample,
    experiments: Experiments,
    tried: set[str],
    allowed: Callable[[Calls], bool],
) -> Counterexample | None:
    for at, call in enumerate(example.calls):
        for simpler in filter(allowed, filter(is_valid, simpler_calls(call))):
            calls = (*example.calls[:at], simpler, *example.calls[at + 1 :])
            candidate = replace(example, call=calls[-1], earlier=calls[:-1])
            if experiments.effort <= 0:
                return None
            if candidate.id not in tried:
                tried.add(candidate.id)
                if failing := experiments.attempt(candidate, fresh=False):
                    return failing
    return None


def simpler_calls(call: Calls) -> Iterator[Calls]:
    """Calls one step simpler. Sizes come first, since every later attempt is then cheaper."""
    routine = call.routine
    sizes = [size.name for size in routine.of_kind(Size)]
    for limit in (1, 2):
        yield _changed(call, {name: min(call[name][0], limit) for name in sizes})
    for name in sorted(sizes, key=lambda name: -call[name][0]):
        for value in _below(int(call[name][0])):
            if value or not routine.is_matmul:  # Its epilogue would be charged to an empty sum.
                yield _changed(call, {name: value})
    plain = Setup(call.setup.interface, invalid=call.setup.invalid)
    for name in (field.name for field in fields(Setup)):
        change = {name: getattr(plain, name)}
        if name in ("data", "place"):
            change["focus"] = ""
        # Large operands are cheap only for as long as they repeat.
        repeats = call.setup.data is Data.PERIODIC and call.footprint()[0] > _SMALL
        if name != "data" or not (routine.makes_rotation or repeats):
            yield _changed(call, {}, call.under(**change))
    defaults = {name: each for name, each in ids.optional(routine).items() if name in call.columns}
    yield call.having(**defaults)
    yield from (call.having(**{name: default}) for name, default in defaults.items())
    for array in routine.arrays:
        for name in filter(None, (array.step, array.stride)):
            if array.matrix and name == array.stride:
                tight = Geometry(call, array).tight
                values = [int(tight[0]), min(int(tight[0]) + 1, call[name][0])]
            else:
                values = [
                    v for v in (1, -1, 2, -2) if (abs(v), -v) < (abs(call[name][0]), -call[name][0])
                ]
            yield from (call.having(**{name: value}) for value in values)
        if (between := array.batch_stride) in call.columns and between not in routine.defaults:
            yield call.having(**{between: member_span(call, array)})
    for argument in routine.arguments:
        if isinstance(argument, Flag):
            yield _changed(call, {argument.name: argument.letters[0]})
        elif isinstance(argument, Scalar) and not routine.makes_rotation:
            one = 1 + 0j if argument.element.is_complex else 1.0
            yield call.having(**{argument.name: one})
    yield call.having(salt=0)


def _below(size: int) -> list[int]:
    """Smaller sizes, least first: those past a threshold, and those with the same remainders."""
    powers = [1 << bit for bit in range(size.bit_length())]
    near = [*range(min(size, 10)), *(size % p for p in powers), *(size - p for p in powers)]
    return sorted({value for value in (*near, *powers, *(p + 1 for p in powers)) if value < size})


def _changed(call: Calls, changes: dict[str, Any], base: Calls | None = None) -> Calls:
    """The call with other sizes or flags.

    Strides keep their padding, and a peak that would fall outside keeps its distance from the end.
    """
    changed = (base or call).having(**changes)
    for name in ("at", "tie"):
        place = ids.column(call, name)
        if call.setup.data.has_peak and place[0] >= changed["n"][0]:
            changed = changed.having(**{name: np.maximum(place + changed["n"] - call["n"], 0)})
    for array in call.routine.arrays:
        if array.matrix and array.stride:
            padding = call[array.stride] - Geometry(call, array).tight
            changed = changed.having(**{array.stride: Geometry(changed, array).tight + padding})
    for array in call.routine.arrays:
        if (between := array.batch_stride) in call.columns and call[between][0]:
            gap = call[between] - member_span(call, array)
            changed = changed.having(**{between: member_span(changed, array) + gap})
    return changed
