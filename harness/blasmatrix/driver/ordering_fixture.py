"""What the ordering trials work on: a few calls, and copies of their memory."""

import mmap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from functools import partial

from blasmatrix.driver.bound import BoundBlock, upload
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.messages import Block, PointerTable
from blasmatrix.queues.base import Event, Handle, Stream, Submission

_SETTLING_SECONDS = 0.0002, 0.02


class Region(IntEnum):
    """A copy of the arena. Calls work on LIVE, BLANK is zeros, and the last two are snapshots."""

    LIVE = 0
    INPUTS = 1
    BLANK = 2
    BEFORE = 3
    AFTER = 4


class OrderingFixture:
    """A block's calls, five regions of memory for them, and two side streams that copy regions.

    `expected` is what the calls leave when nothing disturbs them. `without_first` is the device's
    part of that, when all but the first call have been made.
    """

    def __init__(self, library: LoadedLibrary, block: Block) -> None:
        self.library, self.device, self.count = library, library.device, block.count
        self.queue, self.sides = library.queue, library.side_lanes
        self.refusals: set[str] = set()
        self._block, self._size = block, block.size
        self.inputs = library.arena.view(block.size)[: block.size].tobytes()
        blank = bytearray(block.size)
        for start, entries in block.tables:
            # Even a call that runs too early must find addresses in its tables.
            blank[start : start + 8 * entries] = self.inputs[start : start + 8 * entries]
        self.blank = bytes(blank[block.split :])
        self._image = b"".join(blank if r is Region.BLANK else self.inputs for r in Region)
        self._memory = memoryview(mmap.mmap(-1, len(self._image)))
        self._tables = [
            PointerTable(region * block.size + start, entries)
            for region in Region
            for start, entries in block.tables
        ]
        self._settling = _SETTLING_SECONDS[1]
        self.without_first, self.expected = self._undisturbed()

    @contextmanager
    def trial(self, live: Region = Region.INPUTS) -> Iterator[None]:
        """Start with LIVE equal to a region. Afterwards all is idle, and `read` shows the end."""
        library = self.library
        library.progress[0] += 1
        self._memory[:] = self._image
        address = upload(self.device, self._memory, self._tables)
        self._bound = BoundBlock(library, self._block, self._memory, address).placed(alone=False)
        self._relocated = self._memory[: self._size].tobytes()
        if live is not Region.INPUTS:
            self.copy_now(Region.LIVE, live)
        try:
            yield
        finally:
            for queue in library.queues(self.count):
                queue.wait()
            for side in self.sides:
                side.wait()
            self.device.wait()
        self.device.download(self._memory, self._block.split)
        self._write_offsets()
        self.refusals.update(self._bound.refusals.values())

    def _write_offsets(self) -> None:
        """Put the pointer tables back as they were, whatever a trial has copied over them."""
        for start, entries in self._tables:
            table = slice(start, start + 8 * entries)
            self._memory[table] = self._image[table]

    def call(self, index: int, handle: Handle, once_bound: Submission | None = None) -> None:
        call = self._bound.caller(handle)
        if once_bound:
            once_bound(handle)
        call(index)

    def call_and_forget(self, index: int, handle: Handle) -> None:
        """Make a call, and wipe the scalars that it took from the host as soon as it returns."""
        if not (self.device.native_enqueue and self.device.reads_host_at_once):
            self.call(index, handle)
            return
        own = slice(self._block.split, self._size)
        self._memory[own] = self._relocated[own]
        self.call(index, handle)
        self._memory[own] = self.blank

    def copy(self, stream: Stream, target: Region, source: Region, half: int | None = None) -> None:
        start, end = self._block.split, self._size
        middle = (start + end) // 32 * 16
        start, end = {None: (start, end), 0: (start, middle), 1: (middle, end)}[half]
        if end > start:
            stream.copy(target * self._size + start, source * self._size + start, end - start)

    def copy_now(self, target: Region, source: Region) -> None:
        lane = self.sides[0]
        lane.submit(lambda _: self.copy(lane.stream, target, source), record=False)
        lane.wait()

    def settle(self, before: Sequence[Event] = ()) -> None:
        """Leave a call that waits for nothing the time to run, once its stream has got to it."""
        for event in before:
            event.wait()
        time.sleep(self._settling)

    def covering(self, events: Sequence[Event | None]) -> list[Event]:
        """The events that submissions returned, or a barrier where the mode discards them."""
        return [event for event in events if event] or self.queue.barrier()

    def read(self, region: Region) -> bytes:
        start = region * self._size
        return self._memory[start + self._block.split : start + self._size].tobytes()

    def result(self, region: Region) -> bytes:
        return self._memory[: self._block.split].tobytes() + self.read(region)

    def _undisturbed(self) -> tuple[bytes, bytes]:
        """Make the calls one at a time.

        This also loads the kernels, which a library may do only once the device is idle.
        """
        with self.trial():
            for index in (*range(1, self.count), 0):
                if index == 0:
                    self.copy_now(Region.BEFORE, Region.LIVE)
                start = time.perf_counter()
                self.queue.submit(partial(self.call, index))
                self.queue.wait()
                self.device.wait()
                self._settling = min(self._settling, 2 * (time.perf_counter() - start))
        self._settling = max(self._settling, _SETTLING_SECONDS[0])
        return self.read(Region.BEFORE), self.result(Region.LIVE)
