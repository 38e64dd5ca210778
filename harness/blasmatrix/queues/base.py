"""What a kind of device supplies: streams, events, gates and memory. The modes are built on it."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import Flag, auto
from typing import Any, NamedTuple, Protocol

from blasmatrix.dispatch.prototype import Native
from blasmatrix.errors import UsageError

# Stands for the index of the device that is current on this thread.
CURRENT = -1
# A kernel's name, and the three sides of its grid.
Launch = tuple[str, int, int, int]


class Ability(Flag):
    """What a device can do beyond running calls. Each names the methods that it then has."""

    NONE = 0
    GUARDS = auto()  # `Device.guarded_region` and `Stream.move`
    TILES = auto()  # `Device.scratch` and `Stream.run_on_tiles`
    LAUNCHES = auto()  # `Stream.launches`


class LibraryError(Exception):
    """A failure of the library under test that does not end its process."""


class Event(Protocol):
    def done(self) -> bool:
        """Whether the work before it is complete. It never blocks."""

    def wait(self) -> None:
        """Block until it is."""


class Buffer(NamedTuple):
    """Memory on a device, which lasts for as long as its `owner` does."""

    address: int
    owner: object


class Handle:
    """A vendor's state for one native stream. Host libraries have none."""

    def attach(self, device: "Device", stream: "Stream") -> None:
        """Take what it needs of its device, such as a workspace. It is called once, at first."""

    def bind(self, native: Native, interface: str) -> Native:
        """`native` with its context parameters supplied, ready for calls through `interface`."""
        return native

    def configure(self, setting: str) -> None:
        """Take on one of the handle settings that the vendor's conventions list."""

    def declined(self, status: int) -> str:
        """Why the manual lets a valid call be turned down with this status, or nothing."""
        return ""

    def take_event(self) -> Event | None:
        """The vendor's own event for the last call since this was asked, if it gives one."""
        return None

    def close(self) -> None:
        """Release what the vendor holds."""


# Makes the vendor's handle for a native stream. It is called with the device current.
Handles = Callable[[Any], Handle]
# Vendor calls, to be made with the handle that the queue passes in.
Submission = Callable[[Handle], object]


class Stream:
    """Runs its commands in order. Its methods are called with the device current, on any thread."""

    # What the vendor's handle is made from.
    native: Any = None
    # The number by which DLPack knows it.
    dlpack: int | None = None

    def after(self, event: Any) -> None:
        """Make later commands wait for an event of this device, without blocking the host."""
        raise NotImplementedError

    def record(self) -> Event:
        raise NotImplementedError

    def copy(self, target: int, source: int, size: int) -> None:
        """Enqueue a copy between two byte offsets of the uploaded arena. They never overlap."""
        raise NotImplementedError

    def move(self, target: int, source: int, size: int, lines: int, pitches: Sequence[int]) -> None:
        """Enqueue a copy of lines between two addresses. `pitches` has the target's first."""
        raise NotImplementedError

    def fill(self, address: int, byte: int, size: int) -> None:
        """Enqueue the setting of so many bytes of a `Buffer`."""
        raise NotImplementedError

    def run_on_tiles(self, kernel: str, at: int, stretches: int, longest: int) -> None:
        """Enqueue `fill` or `compare` of tiles.cu, for stretches that begin `at` in the arena."""
        raise NotImplementedError

    def launches(self, commands: Callable[[], object]) -> list[Launch]:
        """What `commands` would launch, none of which runs. Empty if that cannot be told."""
        raise NotImplementedError

    def wait(self) -> None:
        raise NotImplementedError

    def capture(self, commands: Callable[[], object]) -> Callable[[], object]:
        """Record what `commands` enqueues without running it. The result enqueues it all."""
        raise UsageError("this device cannot capture a graph")

    def stopwatch(self) -> Callable[[], Callable[[], float]]:
        """Start one. The result stops it, and gives a function that waits for the reading.

        This one uses the host's clock, for devices whose events carry no time.
        """
        start = time.perf_counter()

        def read() -> float:
            self.wait()
            return time.perf_counter() - start

        return lambda: read

    def close(self) -> None:
        """Release the stream. It is idle."""


class Gate(Protocol):
    """Keeps a stream from going on. It is used once, and only one is shut at a time."""

    def hold(self, stream: Any) -> None:
        """Enqueue a command that lasts until the gate is open. It may be open already."""

    def open(self) -> None:
        """Called once, on any thread."""


class GuardedRegion(Protocol):
    """Room for one operand between inaccessible pages, at a writable and a read-only address."""

    size: int
    writable: int
    read_only: int

    def back(self, spans: Iterable[tuple[int, int]], written: bool) -> None:
        """Put memory behind these (offset, bytes). The operand is `written`, or else read-only."""


def end_of(region: GuardedRegion, size: int) -> Buffer:
    """The region's last bytes."""
    region.back([(region.size - size, size)], written=True)
    return Buffer(region.writable + region.size - size, region)


class Device:
    """A CPU or an accelerator: its memory, its streams and its gates."""

    # `device`, and `driver` where there is one. `no_gates` says why a gate would hold every stream.
    properties: dict[str, str]
    abilities = Ability.NONE
    # If it has memory of its own: the bytes of one worker's scratch, and the pages of its guarded
    # region, at the most.
    memory_share = page_share = 0
    # False if a stream's commands are synchronous. A worker thread then gives them.
    native_enqueue = True
    # Whether a library has read what it takes from host memory by the time that its call returns.
    reads_host_at_once = True
    # What its runtime raises once a call has brought it down. These count as the library's crash.
    errors: tuple[type[Exception], ...] = ()
    # Its number among its kind.
    index = 0

    def which_is_current(self) -> int:
        return self.index

    def current(self) -> AbstractContextManager[object]:
        """Makes the device current on this thread, then restores what was current before."""
        return nullcontext()

    def upload(self, host: memoryview) -> int:
        """Copy the arena over, wait, and return what stands for its start on the device."""
        raise NotImplementedError

    def download(self, host: memoryview, start: int) -> None:
        """Copy the arena back, from byte `start` on. No stream is busy or held."""
        raise NotImplementedError

    def start_upload(self, host: memoryview) -> tuple[int, Sequence[Event]]:
        """As `upload`, but the copy may last until the events. Each wait costs a time slice."""
        return self.upload(host), ()

    def download_after(self, events: Sequence[Any], host: memoryview, start: int) -> None:
        for event in events:
            event.wait()
        self.download(host, start)

    def scratch(self, size: int) -> int:
        """The address of at least so many bytes, aligned as the arena is. No stream is busy."""
        raise NotImplementedError

    def buffer(self, size: int) -> Buffer:
        """New memory. On a device with guards, an inaccessible page follows it."""
        return end_of(self.guarded_region(size), size)

    def guarded_region(self, size: int) -> GuardedRegion:
        """A new one. Raises `OutOfMemoryError`."""
        raise NotImplementedError

    def sleep_while_waiting(self) -> None:
        """From now on, this process leaves its core to others while it waits for the device."""

    def wait(self) -> None:
        """Block until every stream is idle, even one that a library made, if that can be done."""

    def stream(self) -> Stream:
        """A new stream that never waits for another unless it is told to."""
        raise NotImplementedError

    def gate(self) -> Gate:
        raise NotImplementedError

    def empty_kernel(self) -> Callable[[Any], object] | None:
        """Enqueues a kernel that does nothing on the stream that it is given, to time a launch."""
        return None

    def default_stream(self) -> Stream | None:
        """Where work lands when a library forgets its stream, if there is such a place."""
        return None

    def adopt(self, stream: object) -> Stream:
        """The caller's own stream, which stays the caller's."""
        raise UsageError("this device cannot run on a stream of the caller's")

    def foreign_stream(self) -> object:
        """A stream as an application would make one, for `adopt`."""
        return None

    def memory_in_use(self) -> int:
        """Bytes, where the device has memory of its own. Other processes may count too."""
        return 0
