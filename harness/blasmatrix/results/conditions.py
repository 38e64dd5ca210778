"""How the values of a `when` are spelt, in expectations and triggers: `8..64`, `not 13`."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

_NEGATION = re.compile(r"not\b *(.*)")
_RANGE = re.compile(r"(-?\d{1,18})?\.\.(-?\d{1,18})?")


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, with both. An open end is infinite."""

    low: float
    high: float

    def __str__(self) -> str:
        return "..".join("" if math.isinf(end) else str(end) for end in (self.low, self.high))


def parse_range(text: str) -> Range | None:
    if not (ends := _RANGE.fullmatch(text)):
        return None
    return Range(int(ends[1]) if ends[1] else -math.inf, int(ends[2]) if ends[2] else math.inf)


def allowed_and_barred(values: Iterable[str]) -> tuple[list[str], list[str]]:
    """A term must have one of the first values, if there are any, and none of the second."""
    allowed, barred = [], []
    for value in values:
        if negation := _NEGATION.fullmatch(value):
            barred.append(negation[1])
        else:
            allowed.append(value)
    return allowed, barred


def negated(value: str) -> str:
    return f"not {value}".strip()
