"""The one seam. A lane is a stream and its handle, and every vendor call passes through one."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import Any

from blasmatrix.dispatch.prototype import Native
from blasmatrix.errors import UsageError
from blasmatrix.queues.base import Device, Event, Handles, Stream, Submission


class Task:
    """The event of a host task."""

    def __init__(self, run: Callable[[], object]) -> None:
        self.run: Callable[[], object] | None = run
        self.error: BaseException | None = None
        self.pending = threading.Lock()
        self.pending.acquire()

    def done(self) -> bool:
        return self.run is None

    def wait(self) -> None:
        with self.pending:
            if self.error:
                raise self.error


class Thread:
    """Runs tasks in turn, with less to do per task than an executor has."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Task | None] = SimpleQueue()
        self._error: BaseException | None = None
        self._last: Task | None = None
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, run: Callable[[], object]) -> Task:
        task = self._last = Task(run)
        self._tasks.put(task)
        return task

    def wait(self) -> None:
        """Block until all tasks are done, and raise the first error since the last wait."""
        if self._last:
            with self._last.pending:
                error, self._error = self._error, None
            if error:
                raise error

    def close(self) -> None:
        self._tasks.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while (task := self._tasks.get()) and task.run:
            try:
                task.run()
            except BaseException as error:
                task.error, self._error = error, self._error or error
            task.run = None
            task.pending.release()


class Lane:
    """A stream with the vendor's handle for it, on which calls are enqueued natively.

    The handle stays with its stream, since rebinding one discards its workspace.
    """

    path = "native"

    def __init__(self, device: Device, stream: Stream, handles: Handles) -> None:
        self.device, self.stream = device, stream
        with device.current():
            self.handle = handles(stream.native)
            self.handle.attach(device, stream)
        self._home: int | None = device.index

    def submit(
        self, work: Submission, after: Sequence[Event] = (), record: bool = True
    ) -> Event | None:
        with self.device.current():
            for event in after:
                if isinstance(event, Task):
                    event.wait()
                else:
                    self.stream.after(event)
            work(self.handle)
            own = self.handle.take_event()
            if not record:
                return None
            return own or self.stream.record()

    def bind(self, native: Native, interface: str) -> Native:
        """For `prepare`, on a lane that is used through this interface alone."""
        self._require_open()
        return self.handle.bind(native, interface)

    def prepare(
        self, call: Callable[[], Any], refused: Callable[[int], object]
    ) -> Callable[[], None]:
        """`submit` with no events, which skips the scope when the device is current already."""
        where = self.device.which_is_current

        def submit() -> None:
            if where() == self._home:
                status = call()
            else:
                self._require_open()
                with self.device.current():
                    status = call()
            if status:
                refused(status)

        return submit

    def wait(self) -> None:
        with self.device.current():
            self.stream.wait()

    def close(self) -> None:
        if self._home is not None:
            self._home = None
            with self.device.current():
                self.stream.wait()
                self.handle.close()
                self.stream.close()

    def _require_open(self) -> None:
        if self._home is None:
            raise UsageError("the library's handle has been closed")


class TaskLane(Lane):
    """A host thread waits for the events, makes the calls, and synchronises the stream."""

    path = "host_task"

    def __init__(self, device: Device, stream: Stream, handles: Handles) -> None:
        super().__init__(device, stream, handles)
        self.thread = Thread()

    def submit(
        self, work: Submission, after: Sequence[Event] = (), record: bool = True
    ) -> Event | None:
        task = self.thread.submit(partial(self._run, work, after))
        return task if record else None

    def wait(self) -> None:
        self.thread.wait()

    def close(self) -> None:
        self.thread.close()
        super().close()

    def _run(self, work: Submission, after: Sequence[Event]) -> None:
        for event in after:
            event.wait()
        try:
            super().submit(work, record=False)
        finally:
            super().wait()
