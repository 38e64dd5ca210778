"""A gate that times out, so that a call which waits for it is slow and never stuck."""

import threading
from typing import Self

from blasmatrix.queues.base import Device, Stream


class TimedGate:
    """A gate that is shut inside its `with` block, but for no more than `seconds`.

    If that time ran out, it has `expired`.
    """

    def __init__(self, device: Device, seconds: float) -> None:
        with device.current():
            self._gate = device.gate()
        self._seconds, self._shut = seconds, threading.Lock()
        self._watchdog = threading.Thread(target=self._watch, daemon=True)
        self.expired = False

    def __enter__(self) -> Self:
        self._shut.acquire()
        self._watchdog.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._shut.release()
        self._watchdog.join()

    def hold(self, stream: Stream) -> None:
        self._gate.hold(stream)

    def _watch(self) -> None:
        self.expired = not self._shut.acquire(timeout=self._seconds)
        self._gate.open()
