"""A block of calls as the supervised process receives it: plain numbers, and no NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from blasmatrix.dispatch.prototype import Prototype

# What a column's numbers count from: nothing, the arena on the host or on the device, or the slot.
Base = Literal["", "host", "device", "slot"]


@dataclass
class Program:
    """`columns` has one entry per input of the prototype, each with one number per call.

    The arena is `size` bytes long, and those before `split` are results that stay on the host.
    `pointers` lists (offset, count) of tables in it to which the device's address must be added.
    `moves` lists, per call, the (arena offset, slot offset, bytes) to copy in before it, and back
    after it if `writes_slot`. `outputs` lists the (start, end) of what each call writes, where
    concurrent callers are to repeat their calls.
    """

    prototype: Prototype
    interface: str
    columns: list[tuple[Base, Sequence[Any]]]
    size: int
    split: int = 0
    threads: int = 1
    callers: int = 1
    pointers: list[tuple[int, int]] = field(default_factory=list)
    moves: Sequence[Sequence[Sequence[int]]] = ()
    writes_slot: bool = False
    outputs: Sequence[Sequence[Sequence[int]]] = ()


@dataclass
class Reply:
    """`refusals` describes the status of each call that returned one."""

    refusals: dict[int, str] = field(default_factory=dict)
    mode_changed: bool = False
