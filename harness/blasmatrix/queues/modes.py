"""The queue modes, each written once for every kind of device. docs/queues.md describes them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import cycle

from blasmatrix.queues.base import Device, Event, Handle, Handles, Stream, Submission
from blasmatrix.queues.lanes import Lane, TaskLane


class Queue:
    """The mode `in_order`. One thread at a time may use a queue."""

    width = 1
    ordered = records = True
    uses_host_tasks = False

    def __init__(self, device: Device, handles: Handles) -> None:
        self.device = device
        kind = Lane if device.native_enqueue and not self.uses_host_tasks else TaskLane
        self.lanes = [kind(device, self._stream(), handles) for _ in range(self.width)]
        # `native` where calls are enqueued on the device, `host_task` where a thread makes them.
        self.path = kind.path
        self._turns = cycle(self.lanes)

    def submit(self, work: Submission, after: Sequence[Event] = ()) -> Event | None:
        """Run `work` after the events, with the device current and a handle for the stream."""
        return next(self._turns).submit(work, after, self.records)

    def barrier(self) -> list[Event]:
        """Events that cover all work so far, even where `submit` gives none."""
        return [event for lane in self.lanes if (event := lane.submit(_nothing))]

    def stream_of(self, handle: Handle) -> Stream:
        """Where work may put commands of its own between its calls."""
        return next(lane.stream for lane in self.lanes if lane.handle is handle)

    def wait(self) -> None:
        """Block until all work is done, and raise what it raised."""
        with ExitStack() as every:
            for lane in self.lanes:
                every.callback(lane.wait)

    def close(self) -> None:
        for lane in self.lanes:
            lane.close()

    def _stream(self) -> Stream:
        with self.device.current():
            return self.device.stream()


class DiscardEvents(Queue):
    records = False


class OutOfOrder(Queue):
    width = 3
    ordered = False


class HostTask(Queue):
    """In order, but as in a SYCL runtime, one task's thread need not be the next one's."""

    width = 2
    uses_host_tasks = True
    _last: Event | None = None

    def submit(self, work: Submission, after: Sequence[Event] = ()) -> Event | None:
        self._last = super().submit(work, (*after, self._last) if self._last else after)
        return self._last

    def wait(self) -> None:
        self._last = None
        super().wait()


class Graph(Queue):
    """Each submission is captured whole, and runs only when its graph is launched."""

    def __init__(self, device: Device, handles: Handles) -> None:
        super().__init__(device, handles)
        self._in_flight: list[Callable[[], object]] = []

    def submit(self, work: Submission, after: Sequence[Event] = ()) -> Event | None:
        return self.replay(self.capture(work), after)

    def capture(self, work: Submission) -> Callable[[], object]:
        (lane,) = self.lanes
        lane.submit(
            lambda handle: self._in_flight.append(lane.stream.capture(partial(work, handle))),
            record=False,
        )
        return self._in_flight[-1]

    def replay(self, graph: Callable[[], object], after: Sequence[Event] = ()) -> Event | None:
        return super().submit(lambda _: graph(), after)

    def wait(self) -> None:
        super().wait()
        self._in_flight.clear()


class External(Queue):
    """On the caller's own stream, whose order is all that the caller has: it gets no events."""

    records = False

    def _stream(self) -> Stream:
        with self.device.current():
            return self.device.adopt(self.device.foreign_stream())


MODES: dict[str, type[Queue]] = {
    "in_order": Queue,
    "discard_events": DiscardEvents,
    "out_of_order": OutOfOrder,
    "host_task": HostTask,
    "graph": Graph,
    "external": External,
}


def _nothing(_: Handle) -> None:
    pass
