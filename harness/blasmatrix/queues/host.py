"""The CPU. Its memory is the arena itself, and its calls are made by host tasks."""

import ctypes
import threading
from collections.abc import Sequence

from blasmatrix.errors import OutOfMemoryError, UsageError
from blasmatrix.linux import GuardedRegion, address_of, cpu_model
from blasmatrix.queues.base import Ability, Device, Stream


class HostStream(Stream):
    """Each command is complete when it returns."""

    def __init__(self, device: "Host") -> None:
        self._device = device

    def copy(self, target: int, source: int, size: int) -> None:
        ctypes.memmove(self._device.address + target, self._device.address + source, size)

    def move(self, target: int, source: int, size: int, lines: int, pitches: Sequence[int]) -> None:
        for line in range(lines):
            ctypes.memmove(target + line * pitches[0], source + line * pitches[1], size)

    def fill(self, address: int, byte: int, size: int) -> None:
        ctypes.memset(address, byte, size)

    def wait(self) -> None:
        pass


class HostGate:
    def __init__(self) -> None:
        self._opened = threading.Event()

    def hold(self, stream: Stream) -> None:
        self._opened.wait()

    def open(self) -> None:
        self._opened.set()


class Host(Device):
    abilities = Ability.GUARDS
    native_enqueue = False

    def __init__(self) -> None:
        self.properties = {"device": cpu_model(), "driver": "none"}
        self.address = 0

    def upload(self, host: memoryview) -> int:
        self.address = address_of(host)
        return self.address

    def download(self, host: memoryview, start: int) -> None:
        pass

    def guarded_region(self, size: int) -> GuardedRegion:
        try:
            return GuardedRegion(size)
        except (OSError, OverflowError):
            raise OutOfMemoryError("they need more address space than there is") from None

    def stream(self) -> HostStream:
        return HostStream(self)

    def gate(self) -> HostGate:
        return HostGate()

    def adopt(self, stream: object) -> HostStream:
        if stream is not None:
            raise UsageError("a CPU library runs on the calling thread, and takes no stream")
        return HostStream(self)


def open_device(index: int) -> Host:
    return Host()
