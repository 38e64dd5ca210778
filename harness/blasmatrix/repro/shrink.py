"""Makes a failing call as small and as plain as it can be while it keeps its symptom."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import PEAKED, Calls, Setup
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.validity import is_valid, member_span
from blasmatrix.execute.checker import Checker
from blasmatrix.oracle.expectations import Deviation, explaining
from blasmatrix.oracle.symptoms import Detail, Symptom
from blasmatrix.routines.arguments import Flag, Scalar, Size

# Effort is counted in elements handled, not in seconds, so that every run finds the same call.
_PER_ATTEMPT, _PER_DEATH, _PER_HANG = 100_000, 1_000_000, 10_000_000
_MOST_ROUNDS, _ROUND_ELEMENTS = 4096, 8_000_000


@dataclass(frozen=True)
class Failure:
    """One call that fails when it is made `rounds` times over, with two sets of data in turn."""

    call: Calls
    symptom: Symptom
    detail: Detail
    rounds: int = 1


def repeated(call: Calls, rounds: int) -> Calls:
    calls = call.take(np.zeros(rounds, int))
    return calls.having(salt=calls["salt"] + np.arange(rounds) % 2)


class Shrinker:
    """Calls that one of `known` explains do not count as failing, lest one fault become another."""

    def __init__(self, checker: Checker, effort: int, known: Sequence[Deviation] = ()) -> None:
        self._checker, self._effort, self._known = checker, effort, known

    def confirm(self, call: Calls, symptom: Symptom | None = None) -> Failure | None:
        """Make the call alone and then, for faults of timing or of state, many times over."""
        many = int(min(_MOST_ROUNDS, _ROUND_ELEMENTS // (call.footprint()[0] + 1)))
        alone = self._attempt(call, symptom, 1)
        if alone or many < 2 or call.setup.invalid:
            return alone
        return self._attempt(call, symptom, many)

    def shrink(self, failure: Failure) -> Failure:
        """Take each simpler call that still fails, until none does or the effort is spent."""
        tried = {ids.format_id(failure.call)}
        while failure.rounds == 1 and self._effort > 0:
            for call in filter(is_valid, _simpler(failure.call)):
                name = ids.format_id(call)
                if name in tried or self._effort <= 0:
                    continue
                tried.add(name)
                if simpler := self._attempt(call, failure.symptom, 1):
                    failure = simpler
                    break
            else:
                break
        return failure

    def _attempt(self, call: Calls, symptom: Symptom | None, rounds: int) -> Failure | None:
        checker = self._checker
        if not np.all(checker.backend.supports(call)):
            return None
        verdict = checker.check(repeated(call, rounds), triage=lambda *_: False)
        self._effort -= _PER_ATTEMPT + int(call.footprint()[0] * rounds + call.work()[0] // 200)
        self._effort -= _PER_DEATH * (not checker.supervisor.alive)
        for evidence in verdict.evidence:
            self._effort -= _PER_HANG * (evidence.symptom is Symptom.HANG)
            known = explaining(self._known, call, 0, evidence.symptom, evidence.about)
            if symptom in (None, evidence.symptom) and not known:
                detail = evidence.describe(int(evidence.calls[0]))
                return Failure(call, evidence.symptom, detail, rounds)
        return None


def _simpler(call: Calls) -> Iterator[Calls]:
    """Sizes come first, since every later attempt is then cheaper."""
    routine = call.routine
    sizes = [size.name for size in routine.of_kind(Size)]
    for limit in (1, 2):
        yield _changed(call, {name: min(call[name][0], limit) for name in sizes})
    for name in sorted(sizes, key=lambda name: -call[name][0]):
        for value in _below(int(call[name][0])):
            yield _changed(call, {name: value})
    plain = Setup(call.setup.interface, invalid=call.setup.invalid)
    for name in (field.name for field in fields(Setup)):
        if name != "data" or routine.maths:
            change = {name: getattr(plain, name)} | (
                {"focus": ""} if name in ("data", "place") else {}
            )
            yield _changed(call, {}, call.under(**change))
    knobs = {name: default for name, default in ids.knobs(routine).items() if name in call.columns}
    yield call.having(**knobs)
    yield from (call.having(**{name: default}) for name, default in knobs.items())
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
        if (between := f"stride{array.name}") in call.columns:
            yield call.having(**{between: member_span(call, array)})
    for argument in routine.arguments:
        if isinstance(argument, Flag):
            yield _changed(call, {argument.name: argument.letters[0]})
        elif isinstance(argument, Scalar) and routine.maths:
            one = 1 + 0j if argument.element.is_complex else 1.0
            yield call.having(**{argument.name: one})
    yield call.having(salt=0)


def _below(size: int) -> list[int]:
    """Smaller sizes, least first: those past a threshold, and those with the same remainders."""
    powers = [1 << bit for bit in range(size.bit_length())]
    near = [*range(min(size, 10)), *(size % p for p in powers), *(size - p for p in powers)]
    return sorted({value for value in (*near, *powers, *(p + 1 for p in powers)) if value < size})


def _changed(call: Calls, changes: dict[str, Any], base: Calls | None = None) -> Calls:
    """The call with other sizes or flags. Strides keep their padding, and peaks their end."""
    changed = (base or call).having(**changes)
    for name in ("at", "tie") if call.setup.data in PEAKED else ():
        if (place := ids.column(call, name))[0] >= changed["n"][0]:
            changed = changed.having(**{name: np.maximum(place + changed["n"] - call["n"], 0)})
    for array in call.routine.arrays:
        if array.matrix and array.stride:
            padding = call[array.stride] - Geometry(call, array).tight
            changed = changed.having(**{array.stride: Geometry(changed, array).tight + padding})
    for array in call.routine.arrays:
        if (between := f"stride{array.name}") in call.columns:
            gap = call[between] - member_span(call, array)
            changed = changed.having(**{between: member_span(changed, array) + gap})
    return changed
