"""Which expectations excuse calls that the baseline's did not."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from blasmatrix.results.model import Expectation

_RANGE = re.compile(r"(-?\d{1,30})?\.\.(-?\d{1,30})?")


def widened(
    now: list[Expectation], before: list[Expectation]
) -> Iterator[tuple[Expectation, list[str]]]:
    """Each entry that goes beyond the earlier ones, with the routines in which it does."""
    earlier: defaultdict[tuple[str, str], list[Expectation]] = defaultdict(list)
    for entry in before:
        for routine in entry.routines:
            for symptom in entry.symptoms:
                earlier[routine, symptom].append(entry)

    def was_excused(entry: Expectation, routine: str) -> bool:
        return all(
            any(_includes(old, entry) for old in earlier[routine, symptom])
            for symptom in entry.symptoms
        )

    for entry in now:
        if routines := [name for name in entry.routines if not was_excused(entry, name)]:
            yield entry, sorted(routines)


def _includes(old: Expectation, new: Expectation) -> bool:
    """Whether every call and operand that `new` names is one that `old` names."""
    if old.about and not (new.about and set(new.about) <= set(old.about)):
        return False
    for name, allowed in old.when.items():
        if name not in new.when:
            return False
        if not all(any(_within(value, each) for each in allowed) for value in new.when[name]):
            return False
    return True


def _within(value: str, allowed: str) -> bool:
    inner, outer = _bounds(value), _bounds(allowed)
    if inner and outer:
        return outer[0] <= inner[0] and inner[1] <= outer[1]
    return value == allowed


def _bounds(text: str) -> tuple[float, float] | None:
    """The two ends of a range such as `8..`, or of a single number."""
    if span := _RANGE.fullmatch(text):
        return int(span[1]) if span[1] else -math.inf, int(span[2]) if span[2] else math.inf
    try:
        number = float(text)
    except ValueError:
        return None
    return None if math.isnan(number) else (number, number)
