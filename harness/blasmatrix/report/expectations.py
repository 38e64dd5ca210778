"""Which expectations excuse calls that the baseline's did not."""

import math
from collections import defaultdict
from collections.abc import Iterator

from blasmatrix.results.conditions import Range, allowed_and_barred, parse_range
from blasmatrix.results.model import Expectation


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
    return all(
        term in new.when and _allows_no_more(new.when[term], values)
        for term, values in old.when.items()
    )


def _allows_no_more(new: list[str], old: list[str]) -> bool:
    allowed, barred = allowed_and_barred(new)
    was_allowed, was_barred = allowed_and_barred(old)
    if was_allowed and not (allowed and all(_is_among(each, was_allowed) for each in allowed)):
        return False
    return all(
        _is_among(value, barred) or (allowed and not any(_overlap(value, e) for e in allowed))
        for value in was_barred
    )


def _is_among(value: str, others: list[str]) -> bool:
    if not (inner := _as_range(value)):
        return value in others
    outers = filter(None, map(_as_range, others))
    return any(outer.low <= inner.low and inner.high <= outer.high for outer in outers)


def _overlap(first: str, second: str) -> bool:
    one, other = _as_range(first), _as_range(second)
    if one and other:
        return one.low <= other.high and other.low <= one.high
    return first == second


def _as_range(text: str) -> Range | None:
    """A range such as `8..`, or that of a single number."""
    try:
        number = float(text)
    except ValueError:
        return parse_range(text)
    return None if math.isnan(number) else Range(number, number)
