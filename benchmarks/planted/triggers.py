"""Compares a drafted trigger with the planted fault, on calls that the diagnosis never saw."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls
from blasmatrix.cases.terms import least_strides
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.errors import UsageError
from blasmatrix.oracle.expectations import Deviation, covered
from blasmatrix.routines.arguments import Flag, Scalar, Size
from blasmatrix.rules import Symptom
from blasmatrix.settings import Settings

# The kinds of fault that depend on the arguments alone, and not on the data or on earlier calls.
BY_ARGUMENTS = (
    *("arguments", "blocks", "increments", "memory"),
    *("process", "remainders", "scalars", "structure"),
)
_CALLS, _FEWEST_CALLS, _ELEMENTS = 200, 20, 20_000_000


def neighbour(call: Calls, chance: random.Random) -> Calls | None:
    """The call with one to three arguments changed, if that is valid."""
    routine, values = call.routine, ids.arguments(call)
    paddings = {name: call[name][0] - least[0] for name, least in least_strides(call).items()}
    names = [name for name in values if name in routine.by_name]
    for name in chance.sample(names, min(chance.randint(1, 3), len(names))):
        argument = routine.by_name[name]
        if isinstance(argument, Flag):
            values[name] = chance.choice(argument.letters)
        elif isinstance(argument, Size):
            size = int(values[name])
            near = size + chance.randint(-4, 4), size + 8 * chance.randint(1, 8)
            values[name] = str(max(chance.choice([*near, chance.randint(0, 2 * size + 8)]), 0))
        elif isinstance(argument, Scalar):
            turned = ["1j", "1+1j"] if argument.element.is_complex else []
            values[name] = chance.choice(["0", "1", "-1", "2", *turned])
        elif name in paddings:
            paddings[name] = chance.choice((0, 1, 3))
        else:
            values[name] = chance.choice(("1", "-1", "2", "-2", "3"))
    pairs = (f"{name}={value}" for name, value in values.items() if name not in paddings)
    try:
        tight = ids.parse_id(f"{routine.name}:{','.join(pairs)}")
    except UsageError:
        return None
    return tight.having(**{name: tight[name] + padding for name, padding in paddings.items()})


def agreement(
    library: Path, fault: str, examples: Sequence[str], entries: Sequence[Deviation]
) -> float:
    """The share of calls near the examples that fail if, and only if, an entry covers them."""
    chance, calls = random.Random(0), [ids.parse_id(each) for each in examples]
    elements = min(call.footprint()[0] + call.multiply_adds()[0] / 50 for call in calls)
    count = int(np.clip(_ELEMENTS / (elements + 1), _FEWEST_CALLS, _CALLS))
    if any(Symptom.HANG in entry.symptoms for entry in entries):
        count = 2 * _FEWEST_CALLS
    made: Counter[bool] = Counter()
    settings = Settings(library=library, env={"PLANTED": fault, "OPENBLAS_NUM_THREADS": "1"})
    with Checker(detect(settings)) as checker:
        while made.total() < count:
            if call := neighbour(chance.choice(calls), chance):
                made[_fails(checker, call) == covered(entries, call, set(Symptom))[0]] += 1
    return made[True] / count


def _fails(checker: Checker, call: Calls) -> bool:
    """Data can hide a fault, so a call passes only if it does on three sets."""
    return any(
        checker.check(call.having(salt=salt), expect_hang=True).evidence for salt in (5, 61, 977)
    )
