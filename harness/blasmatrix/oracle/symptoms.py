"""The ways in which a call can fail. docs/rules.md gives the rule behind each."""

from dataclasses import dataclass, field
from enum import StrEnum


class Symptom(StrEnum):
    NONE = "no fault"
    WRONG = "wrong value"
    IMPRECISE = "lost precision"
    NOT_FINITE = "unexpected NaN or infinity"
    NAN_LOST = "NaN or infinity lost"
    INPUT_CHANGED = "input changed"
    STRAY_WRITE = "stray write"
    CRASH = "crash"
    HANG = "hang"
    EXIT = "exit"
    REFUSED = "valid call refused"
    ACCEPTED = "invalid call accepted"
    MISNUMBERED = "wrong argument blamed"
    MODE_CHANGED = "floating-point mode changed"
    UNORDERED = "out of order"
    BLOCKS = "blocks the host"
    LEAK = "leak"


@dataclass(frozen=True)
class Detail:
    """What went wrong in one call. `picture` is drawn as `results.model.Finding` describes.

    `spots` lists the first wrong elements, each as an operand and an index from its address.
    """

    message: str
    picture: list[str] = field(default_factory=list)
    spots: list[tuple[str, int]] = field(default_factory=list)
