"""Lets the checkers of several cells draw and prepare each block once.

Each cell's test is the code that it runs alone, in a greenlet. It pauses when it wants a block.
All that want the same one then run it in their own drivers, and after that each judges its results.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from greenlet import getcurrent, greenlet

from blasmatrix import linux
from blasmatrix.cases.arena import Memory
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.engine import marshal
from blasmatrix.engine.marshal import PreparedBlock, TiledBlock
from blasmatrix.oracle.evidence import Evidence
from blasmatrix.oracle.judge import is_unchanged

Generate = Callable[[], Iterable[Calls]]


class Unshared:
    """What a checker uses when it has its blocks to itself."""

    def drawn(self, key: Hashable, generate: Generate) -> Iterable[Calls]:
        """What `generate` gives. The key must say all on which that depends."""
        return generate()

    def parted(self, calls: Calls, apart: Column) -> Iterable[Calls]:
        """The calls that are not marked, and then those that are, unless either part is empty."""
        if np.count_nonzero(apart) in (0, len(calls)):
            return [calls] if len(calls) else []
        return [calls.take(~apart), calls.take(apart)]

    def split(self, calls: Calls, generate: Generate) -> Iterable[Calls]:
        """The blocks of these calls, which `generate` gives."""
        return generate()

    def prepared(self, calls: Calls, prototype: Prototype, memory: Memory) -> PreparedBlock:
        return marshal.prepare(calls, prototype, memory)

    def judged(self, prepared: PreparedBlock | TiledBlock, after: Column) -> list[Evidence]:
        return prepared.judge(after)


@dataclass(frozen=True)
class _Wish:
    """The block that a paused test wants next. `passing` is its prototype, without the symbol."""

    calls: Calls
    passing: Prototype

    def is_like(self, other: "_Wish") -> bool:
        return self.passing is other.passing and _same_calls(self.calls, other.calls)


class _Turn(greenlet):
    """One cell's test. `splits` tells how far it has got, and `seconds` is its own time."""

    wish: _Wish | None = None
    holds_block = False
    splits = 0
    seconds = 0.0

    def go_on(self) -> None:
        began = time.perf_counter()
        self.switch()
        self.seconds += time.perf_counter() - began


class Shared(Unshared):
    """Runs one test for several cells. It holds one prepared block, however many they are."""

    def __init__(self) -> None:
        self._image = linux.SharedMemory()
        self._generated: dict[Hashable, tuple[object, list[Calls]]] = {}
        self._passings: defaultdict[str, dict[bytes, Prototype]] = defaultdict(dict)
        self._block: PreparedBlock | None = None
        # Whether the block's image now holds results that were judged right.
        self._accepted = False

    def close(self) -> None:
        self._block = None
        self._image.close()

    def run(self, tests: Sequence[Callable[[], object]]) -> list[float]:
        """Run the tests to their ends, and return the seconds that each took."""
        turns = [_Turn(test) for test in tests]
        try:
            for turn in turns:
                turn.go_on()
            while wishes := {turn: turn.wish for turn in turns if turn.wish}:
                # The one that is furthest behind goes first, so that those who part meet again.
                first = wishes[min(wishes, key=lambda turn: turn.splits)]
                self._serve([turn for turn, wish in wishes.items() if wish.is_like(first)])
        finally:
            self._generated.clear()
        return [turn.seconds for turn in turns]

    def _serve(self, turns: list[_Turn]) -> None:
        """Judging changes the block's image, so it starts only when all have made their calls."""
        self._block, self._accepted = None, False
        for turn in turns:
            turn.wish, turn.holds_block = None, True
            turn.go_on()
        for turn in turns:
            turn.holds_block = False
            if not turn.dead and not turn.wish:
                turn.go_on()

    def drawn(self, key: Hashable, generate: Generate) -> Iterable[Calls]:
        return self._once(key, generate)

    def parted(self, calls: Calls, apart: Column) -> Iterable[Calls]:
        if isinstance(turn := getcurrent(), _Turn):
            turn.splits += 1
        generate = partial(super().parted, calls, apart)
        return self._once((id(calls), apart.tobytes()), generate, keeping=calls)

    def split(self, calls: Calls, generate: Generate) -> Iterable[Calls]:
        return self._once(id(calls), generate, keeping=calls)

    def _once(self, key: Hashable, generate: Generate, keeping: object = None) -> list[Calls]:
        if key not in self._generated:
            self._generated[key] = keeping, list(generate())
        return self._generated[key][1]

    def prepared(self, calls: Calls, prototype: Prototype, memory: Memory) -> PreparedBlock:
        turn = getcurrent()
        if not isinstance(turn, _Turn) or turn.holds_block:
            return super().prepared(calls, prototype, memory)
        turn.wish = _Wish(calls, self._passing(calls, prototype))
        _pause(turn)
        if self._block is None:
            self._block = super().prepared(calls, prototype, partial(marshal.bytes_of, self._image))
        if self._block.block.prototype is prototype:
            return self._block
        return replace(self._block, block=replace(self._block.block, prototype=prototype))

    def _passing(self, calls: Calls, prototype: Prototype) -> Prototype:
        """One object for all of a routine's prototypes that differ only in their symbols."""
        known = self._passings[calls.routine.name]
        if prototype.packed not in known:
            bare = replace(prototype, symbol="")
            known[prototype.packed] = next((each for each in known.values() if each == bare), bare)
        return known[prototype.packed]

    def judged(self, prepared: PreparedBlock | TiledBlock, after: Column) -> list[Evidence]:
        if self._block is None or prepared.arena is not self._block.arena:
            return prepared.judge(after)
        _pause(getcurrent())
        if self._accepted and is_unchanged(prepared.arena, after):
            return []
        found = prepared.judge(after)
        self._accepted = not found
        return found


def _pause(turn: Any) -> None:
    turn.parent.switch()


def _same_calls(one: Calls, other: Calls) -> bool:
    """Bit for bit, since the sign of a zero is part of a call."""
    if one is other:
        return True
    if (one.routine, one.setup, *one.columns) != (other.routine, other.setup, *other.columns):
        return False
    return all(map(_same_bits, one.columns.values(), other.columns.values()))


def _same_bits(one: Column, other: Column) -> bool:
    return one is other or (one.dtype == other.dtype and one.tobytes() == other.tobytes())
