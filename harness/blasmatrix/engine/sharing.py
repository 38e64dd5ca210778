"""Lets the checkers of several cells draw and prepare each block once.

Each cell's test is the code that it runs alone, in a greenlet. It pauses when it wants a block.
All that want the same one then run it in their own drivers, and after that each judges its results.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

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

Made = TypeVar("Made")
Generate = Callable[[], Iterable[Calls]]
Prepare = Callable[[Calls, Prototype, Memory], PreparedBlock | TiledBlock]


class Unshared:
    """What a checker uses when it has its blocks to itself."""

    def once(self, key: Hashable, make: Callable[[], Made], of: Calls | None = None) -> Made:
        """What `make` gives. That must depend only on the key, and on the calls it is made `of`."""
        return make()

    def drawn(self, key: Hashable, generate: Generate, of: Calls | None = None) -> Iterable[Calls]:
        """The same for a generator."""
        return generate()

    def taken(self, calls: Calls, wanted: Column) -> Calls:
        if wanted.all():
            return calls
        return self.once(wanted.tobytes(), partial(calls.take, wanted), of=calls)

    def parted(self, calls: Calls, apart: Column) -> list[Calls]:
        """The calls that are not marked, and then those that are, unless either part is empty."""
        if np.count_nonzero(apart) in (0, len(calls)):
            return [calls] if len(calls) else []
        return [self.taken(calls, ~apart), self.taken(calls, apart)]

    def prepared(
        self, prepare: Prepare, calls: Calls, prototype: Prototype, memory: Memory
    ) -> PreparedBlock | TiledBlock:
        return prepare(calls, prototype, memory)

    def meanwhile(self, device: str) -> Callable[[], None] | None:
        """What lets other cells go on while a driver for this device is busy."""
        return None

    def judged(self, prepared: PreparedBlock | TiledBlock, after: Column) -> list[Evidence]:
        return prepared.judge(after)


@dataclass(frozen=True)
class _Wish:
    """The block that a paused test wants next. `passing` is its prototype, without the symbol."""

    prepare: Prepare
    calls: Calls
    passing: Prototype

    def is_like(self, other: "_Wish") -> bool:
        same_way = self.prepare is other.prepare and self.passing is other.passing
        return same_way and _same_calls(self.calls, other.calls)


class _Turn(greenlet):
    """One cell's test. `splits` tells how far it has got, and `seconds` is its own time."""

    wish: _Wish | None = None
    holds_block = waits = False
    splits = 0
    seconds = 0.0

    def go_on(self) -> None:
        began, self.waits = time.perf_counter(), False
        self.switch()
        self.seconds += time.perf_counter() - began


class Shared(Unshared):
    """Runs one test for several cells. It holds one prepared block, however many they are."""

    def __init__(self) -> None:
        self._image = linux.SharedMemory()
        self._made: dict[Hashable, tuple[Any, Calls | None]] = {}
        self._making = 0
        self._passings: defaultdict[str, dict[bytes, Prototype]] = defaultdict(dict)
        self._block: PreparedBlock | TiledBlock | None = None
        # Whether the block's image now holds results that were judged right.
        self._accepted = False

    def close(self) -> None:
        self._block = None
        self._image.close()

    def run(self, tests: Sequence[Callable[[], object]]) -> list[float]:
        """Run the tests to their ends, and return the seconds that each took."""
        turns = [_Turn(test) for test in tests]
        try:
            _go_on(turns)
            while wishes := {turn: turn.wish for turn in turns if turn.wish}:
                # The one that is furthest behind goes first, so that those who part meet again.
                first = wishes[min(wishes, key=lambda turn: turn.splits)]
                self._serve([turn for turn, wish in wishes.items() if wish.is_like(first)])
        finally:
            for turn in filter(None, turns):  # After Ctrl-C, those that wait discard their drivers.
                with suppress(KeyboardInterrupt):
                    turn.throw(KeyboardInterrupt)
            self._made.clear()
        return [turn.seconds for turn in turns]

    def _serve(self, turns: list[_Turn]) -> None:
        """Judging changes the block's image, so it starts only when all have made their calls."""
        self._block, self._accepted = None, False
        for turn in turns:
            turn.wish, turn.holds_block = None, True
        _go_on(turns)
        for turn in turns:
            turn.holds_block = False
        _go_on([turn for turn in turns if not turn.dead and not turn.wish])

    def once(self, key: Hashable, make: Callable[[], Made], of: Calls | None = None) -> Made:
        key = key, id(of)
        if key not in self._made:
            self._making += 1
            try:
                self._made[key] = make(), of  # No other object can then take its id.
            finally:
                self._making -= 1
        return self._made[key][0]  # type: ignore[no-any-return]

    def drawn(self, key: Hashable, generate: Generate, of: Calls | None = None) -> Iterable[Calls]:
        return self.once(key, lambda: list(generate()), of)

    def parted(self, calls: Calls, apart: Column) -> list[Calls]:
        if isinstance(turn := getcurrent(), _Turn):
            turn.splits += 1
        return super().parted(calls, apart)

    def meanwhile(self, device: str) -> Callable[[], None] | None:
        """A CPU's drivers take turns, since their concurrent callers need the cores."""
        return None if device == "host" else self._let_others_go_on

    def _let_others_go_on(self) -> None:
        """Not within `once`, where they would start to make the same thing."""
        if isinstance(turn := getcurrent(), _Turn) and not self._making:
            turn.waits = True
            _pause(turn)

    def prepared(
        self, prepare: Prepare, calls: Calls, prototype: Prototype, memory: Memory
    ) -> PreparedBlock | TiledBlock:
        turn = getcurrent()
        if not isinstance(turn, _Turn) or turn.holds_block:
            return prepare(calls, prototype, memory)
        turn.wish = _Wish(prepare, calls, self._passing(calls, prototype))
        _pause(turn)
        if self._block is None:
            self._block = prepare(calls, prototype, partial(marshal.bytes_of, self._image))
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
        self._accepted = not found and isinstance(prepared, PreparedBlock)
        return found


def _go_on(turns: list[_Turn]) -> None:
    """Until none of them is waiting for its driver."""
    while turns:
        for turn in turns:
            turn.go_on()
        turns = [turn for turn in turns if turn.waits]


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
