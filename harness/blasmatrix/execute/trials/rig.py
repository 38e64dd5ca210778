"""A few calls, copies of their memory, and two streams beside the queue to move those copies."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import IntEnum
from functools import partial

from blasmatrix.execute import runner
from blasmatrix.execute.program import Program
from blasmatrix.execute.site import Site
from blasmatrix.queues.base import Event, Handle, Stream, Work
from blasmatrix.queues.lanes import Lane

_SETTLING_SECONDS = 0.0002, 0.02


class Region(IntEnum):
    """The calls work on LIVE. BLANK is all zeros, and the last two are for snapshots."""

    LIVE = 0
    INPUTS = 1
    BLANK = 2
    BEFORE = 3
    AFTER = 4


class Rig:
    """`whole` is what undisturbed calls leave. `rest` is the device's part, before the first."""

    def __init__(self, site: Site, program: Program, count: int) -> None:
        self.site, self.device, self.count = site, site.device, count
        (self.queue,) = site.queues()
        self.refusals: set[str] = set()
        self.made = 0
        self._program, self._function = program, site.function(program.prototype)
        size = self._size = program.size
        self.inputs, blank = site.arena[:size].tobytes(), bytearray(size)
        for start, entries in program.pointers:
            # Even a call that runs too early must find addresses in its tables.
            blank[start : start + 8 * entries] = self.inputs[start : start + 8 * entries]
        self.blank = bytes(blank[program.split :])
        self._image = b"".join(blank if r is Region.BLANK else self.inputs for r in Region)
        tables = [(r * size + at, entries) for r in Region for at, entries in program.pointers]
        self._all = replace(program, size=len(self._image), pointers=tables)
        if "sides" not in site.kept:
            site.kept["sides"] = [self._side(), self._side()]
        self.sides: list[Lane] = site.kept["sides"]
        self._settling = _SETTLING_SECONDS[1]
        self.rest, self.whole = self._undisturbed()

    @contextmanager
    def trial(self, live: Region = Region.INPUTS) -> Iterator[None]:
        """Start with LIVE equal to a region. Afterwards all is idle, and `read` shows the end."""
        site = self.site
        site.progress[0] += 1
        site.arena[: len(self._image)] = self._image
        with runner.on_device(site, self._all) as address:
            self._rows = runner.arguments(site, self._program, address, range(self.count))
            self._relocated = site.arena[: self._size].tobytes()
            if live is not Region.INPUTS:
                self.copy_now(Region.LIVE, live)
            try:
                yield
            finally:
                for queue in site.queues(self.count):
                    queue.wait()
                for side in self.sides:
                    side.wait()
                self.device.wait()

    def call(self, index: int, handle: Handle, before: Work | None = None) -> None:
        call = handle.bind(self._function, self._program.interface)
        if before:
            before(handle)
        self.made += 1
        if status := call(*self._rows[index]):
            self.refusals.add(self.site.backend.describe_status(status))

    def call_and_forget(self, index: int, handle: Handle) -> None:
        """Scalars that a device's library takes from the host are wiped as the call returns."""
        if not (self.device.native_enqueue and self.device.reads_host_at_once):
            self.call(index, handle)
            return
        own = slice(self._program.split, self._size)
        self.site.arena[own] = self._relocated[own]
        self.call(index, handle)
        self.site.arena[own] = self.blank

    def copy(self, stream: Stream, target: Region, source: Region, half: int | None = None) -> None:
        start, end = self._program.split, self._size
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
        return self.site.arena[start + self._program.split : start + self._size].tobytes()

    def result(self, region: Region) -> bytes:
        return self.site.arena[: self._program.split].tobytes() + self.read(region)

    def _side(self) -> Lane:
        with self.device.current():
            stream = self.device.stream()
        return type(self.queue.lanes[0])(self.device, stream, lambda _: Handle())

    def _undisturbed(self) -> tuple[bytes, bytes]:
        """This also loads the kernels, which a library may do only once the device is idle."""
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
