"""The CPU. Its memory is the arena itself, and a queue is a worker thread."""

import ctypes
import platform
import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from blasmatrix.queues.base import Event, Handles, Work


class HostQueue:
    path = "host_task"

    def __init__(self, handles: Handles) -> None:
        self._handle = handles(None)
        self._thread = ThreadPoolExecutor(1)
        self._pending: list[Future[None]] = []

    def submit(self, work: Work, after: Sequence[Event] = ()) -> None:
        self._pending.append(self._thread.submit(work, self._handle))

    def wait(self) -> None:
        pending, self._pending = self._pending, []
        for future in pending:
            future.result()

    def close(self) -> None:
        self._thread.shutdown()
        self._handle.close()


class Host:
    @property
    def properties(self) -> dict[str, str]:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        return {"device": model[1] if model else platform.machine(), "driver": "none"}

    def upload(self, host: memoryview) -> int:
        return ctypes.addressof(ctypes.c_char.from_buffer(host))

    def download(self, host: memoryview, start: int) -> None:
        pass

    def queue(self, mode: str, handles: Handles) -> HostQueue:
        return HostQueue(handles)


def open_device(index: int) -> Host:
    return Host()
