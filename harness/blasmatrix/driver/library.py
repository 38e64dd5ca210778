"""The library under test, as the driver holds it."""

import mmap
import pkgutil
import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from blasmatrix import linux
from blasmatrix.backends.base import Backend
from blasmatrix.backends.info import LibraryInfo
from blasmatrix.dispatch.call_loop import CallLoop
from blasmatrix.dispatch.prototype import Native, Prototype
from blasmatrix.dispatch.rt import Library
from blasmatrix.messages import Block, Inspect, ListFiles, Load, Open
from blasmatrix.queues import open_device
from blasmatrix.queues.base import Device, GuardedRegion, Handle
from blasmatrix.queues.lanes import Lane, Thread
from blasmatrix.queues.modes import MODES, Queue

if TYPE_CHECKING:
    from blasmatrix.driver.timing import Timer


class LoadedLibrary:
    """The library, its device and its queues, and what one request leaves for the next.

    `progress` holds, for each calling thread, the index of the call that it is in.
    """

    backend: Backend
    device: Device
    block: Block  # The last one that was sent.
    timer: "Timer"

    def __init__(self, arena: linux.SharedMemory, progress: linux.SharedMemory) -> None:
        self.arena, self.progress = arena, progress.view(0).cast("q")
        # What the device's runtime raises once a call has brought the device down.
        self.device_errors: tuple[type[Exception], ...] = ()
        self._files_before = linux.loaded_files()
        self._queues: list[Queue] = []
        self._threads: list[Thread] = []
        self._functions: dict[bytes, Native] = {}
        self._loops: dict[bytes, CallLoop] = {}
        self._region: GuardedRegion | None = None
        self._setting = Block.handle_setting

    def open(self, request: Open) -> None:
        if request.shuffle_addresses:
            # Forks share their parent's addresses. This moves what is loaded next, as exec would.
            pages = (
                random.SystemRandom().randrange(1, 1 << bits) for bits in (4, 6, 8, 10, 12, 16)
            )
            self._padding = [mmap.mmap(-1, n * mmap.PAGESIZE, mmap.MAP_PRIVATE) for n in pages]
        self.mode, self._binding = request.mode, request.binding
        self.memory_measure = request.memory_measure
        self.backend = pkgutil.resolve_name(request.backend)(request.name, request.replacement)
        self.backend.symbols = request.symbols
        self.device = open_device(self.backend.device, request.worker)
        self.device_errors = self.device.errors
        if request.crowded:
            self.device.sleep_while_waiting()
        self.backend.load()
        self._loop_library = Library(request.loops) if request.loops else None

    def inspect(self, _: Inspect) -> LibraryInfo:
        info, device = self.backend.inspect(), self.device
        properties = {**info.properties, **device.properties, "queue_path": self.queue.path}
        return replace(
            info,
            properties=properties,
            abilities=device.abilities,
            memory_share=device.memory_share,
            page_share=device.page_share,
        )

    def load(self, request: Load) -> None:
        Library(request.path)

    def list_files(self, _: ListFiles) -> list[str]:
        return sorted(linux.loaded_files() - self._files_before)

    @property
    def queue(self) -> Queue:
        return self.queues(1)[0]

    def queues(self, count: int) -> list[Queue]:
        while len(self._queues) < count:
            self._queues.append(MODES[self.mode](self.device, self.backend.handle))
        return self._queues[:count]

    @cached_property
    def side_lanes(self) -> list[Lane]:
        """Two streams beside the queue's, on which the library never runs."""
        with self.device.current():
            streams = [self.device.stream() for _ in range(2)]
        kind = type(self.queue.lanes[0])
        return [kind(self.device, stream, lambda _: Handle()) for stream in streams]

    @cached_property
    def capturing_lane(self) -> Lane:
        """A stream and a handle on which calls are only ever captured, to see what they launch."""
        with self.device.current():
            return Lane(self.device, self.device.stream(), self.backend.handle)

    def together(self, jobs: Sequence[Callable[[], object]]) -> None:
        """Run each job on a thread of its own, all at once, and raise what they raise."""
        self._threads += [Thread() for _ in jobs[len(self._threads) :]]
        with ExitStack() as every:
            for thread, job in zip(self._threads, jobs, strict=False):
                thread.submit(job)
                every.callback(thread.wait)

    def function(self, prototype: Prototype) -> Native:
        if prototype.packed not in self._functions:
            self._functions[prototype.packed] = self.backend.bind(prototype, self._binding)
        return self._functions[prototype.packed]

    def call_loop(self, prototype: Prototype) -> CallLoop | None:
        """The loop in C over the prototype's function, if there is one."""
        key, function = prototype.packed, self.function(prototype)
        if key not in self._loops and self._loop_library and CallLoop.can_call(function):
            self._loops[key] = CallLoop(self._loop_library, prototype, function)
        return self._loops.get(key)

    def guarded_region(self, size: int) -> GuardedRegion:
        """Room for an operand of this size between inaccessible pages."""
        if self._region is None or self._region.size < size:
            self._region = None
            self._region = self.device.guarded_region(size)
        return self._region

    def configure(self, setting: str) -> None:
        """Give the handles of one caller this setting."""
        if setting != self._setting:
            self._setting = setting
            for lane in (*self.queue.lanes, self.capturing_lane):
                lane.submit(lambda handle: handle.configure(setting), record=False)
                lane.wait()

    def close(self) -> None:
        for queue in self._queues:
            queue.close()
        for thread in self._threads:
            thread.close()
