"""What the oracle finds wrong with a block of calls."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from blasmatrix.cases.calls import Column
from blasmatrix.cases.ids import number
from blasmatrix.rules import Symptom

MAX_SPOTS = 32


@dataclass(frozen=True)
class Detail:
    """What went wrong in one call. `picture` is drawn as `results.model.Finding` describes.

    `spots` lists the first wrong elements, each as an operand and an index from its address.
    A check that has no elements gives the `expected` value and its tolerance instead.
    """

    message: str
    picture: list[str] = field(default_factory=list)
    spots: list[tuple[str, int]] = field(default_factory=list)
    expected: tuple[complex, float] | None = None


@dataclass(frozen=True)
class Frame:
    """Where a library crashed. `source` is a file and a line, if it has debug information.

    `address` is the library's file and an offset. It stands for a function that has no name.
    """

    function: str
    source: str = ""
    address: str = ""

    def __str__(self) -> str:
        return f"{self.function} at {self.source}" if self.source else self.function


@dataclass(frozen=True)
class Evidence:
    """The calls of a block that show one symptom, and a way to describe any of them.

    `about` names the operand, or the property of a rotation, that is wrong. `slight` errors leave
    about half the digits right.
    """

    symptom: Symptom
    calls: Column
    describe: Callable[[int], Detail]
    about: str = ""
    slight: bool = False
    frame: Frame | None = None


class Answers(Protocol):
    """What a block's outputs must be, as one kind of check has worked it out."""

    def compare(self, actual: Mapping[str, Column]) -> Iterator[Evidence]:
        """What is wrong with the outputs, each given as (member, row, slot)."""

    def accuracy(self) -> list[tuple[int, float]]:
        """After `compare`: the length of the sums, and the largest error divided by its bound."""


def mismatch(name: str, expected: complex, actual: complex, bound: float) -> str:
    within = f" ± {float(bound):.2g}" if bound else ""
    return f"{name}: expected {number(expected)}{within}, got {number(actual)}"


def overwritten(symptom: Symptom, name: str, index: int, before: complex, now: complex) -> str:
    """The message for a stray write, or for a changed input."""
    what = "is no part of the operand"
    if symptom is Symptom.INPUT_CHANGED:
        what = "the call must leave as it is"
    old, new = number(before), number(now)
    message = f"{name}[{index}] in memory, which {what}, was changed from {old} to {new}"
    return f"{message}, with other bits" if old == new else message
