"""What a device and a queue offer, whatever the vendor and the mode."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from blasmatrix.dispatch.prototype import Native


class Handle:
    """A vendor's state for one native stream. Host libraries have none."""

    def bind(self, native: Native, interface: str) -> Native:
        """`native` with its context parameters supplied, ready for calls through `interface`."""
        return native

    def close(self) -> None:
        """Release what the vendor holds."""


# Makes the vendor's handle for a native stream. It is called with the device current.
Handles = Callable[[Any], Handle]
# Vendor calls, to be made with the handle that the queue passes in.
Work = Callable[[Handle], None]


class Event(Protocol):
    def wait(self) -> None: ...


class Queue(Protocol):
    # `native` where calls are enqueued on the device, `host_task` where a host thread makes them.
    path: str

    def submit(self, work: Work, after: Sequence[Event] = ()) -> Event | None:
        """The one seam: run `work` after the events, with the device current and a handle bound."""

    def wait(self) -> None:
        """Block until all work is done, and raise what it raised."""

    def close(self) -> None: ...


class Device(Protocol):
    # `device`, and `driver` where there is one.
    properties: dict[str, str]

    def upload(self, host: memoryview) -> int:
        """Copy the arena over, and return what stands for its start on the device."""

    def download(self, host: memoryview, start: int) -> None:
        """Copy the arena back, from byte `start` on."""

    def queue(self, mode: str, handles: Handles) -> Queue: ...
