"""SYCL devices, through the C interface of sycl.cpp. A native stream is a `SyclStream`."""

import ctypes
import os
import weakref
from functools import cache
from pathlib import Path
from typing import Any

from blasmatrix.dispatch.rt import Library, ffi
from blasmatrix.errors import UnavailableError
from blasmatrix.linux import address_of
from blasmatrix.queues.base import Device, Stream
from blasmatrix.queues.sycl_compilers import BUILT_RUNTIME

# The variables that narrow the choice of devices.
_CHOOSING = ("ONEAPI_DEVICE_SELECTOR", "ACPP_VISIBILITY_MASK", "OCL_ICD_VENDORS")
_ONE_LANE = "on a CPU AdaptiveCpp runs all queues' kernels in one line, so none can be held back"


class SyclError(Exception):
    """An exception of the SYCL runtime."""


def built_runtime() -> Path:
    """In the driver: the build of sycl.cpp."""
    return Path(os.environ[BUILT_RUNTIME])


@cache
def _function(name: str, signature: str) -> Any:
    return Library(built_runtime()).function(name, signature)


def message() -> str:
    """What the last failed call on this thread threw."""
    return os.fsdecode(ffi.string(_function("blasmatrix_text", "char *(void)")()))


def _call(name: str, *arguments: int) -> None:
    if _function(name, f"int({', '.join(['uintptr_t'] * len(arguments))})")(*arguments):
        raise SyclError(message())


def _make(name: str, *arguments: int) -> int:
    """Call a function that stores its result through its first argument."""
    made = ctypes.c_size_t()
    _call(name, ctypes.addressof(made), *arguments)
    return made.value


class SyclEvent:
    def __init__(self, address: int) -> None:
        self.address = address
        weakref.finalize(self, _call, "event_close", address)

    def done(self) -> bool:
        return bool(_make("event_done", self.address))

    def wait(self) -> None:
        _call("event_wait", self.address)


class SyclStream(Stream):
    """`address` is that of the `Stream` in sycl.h."""

    def __init__(self, device: "Sycl") -> None:
        self._device, self.native = device, self
        self.address = _make("stream_open", device.address)

    def after(self, event: SyclEvent) -> None:
        _call("stream_after", self.address, event.address)

    def take_event(self) -> SyclEvent | None:
        address = _make("event_take", self.address)
        return SyclEvent(address) if address else None

    def record(self) -> SyclEvent:
        _call("stream_mark", self.address)
        return SyclEvent(_make("event_take", self.address))

    def copy(self, target: int, source: int, size: int) -> None:
        start = self._device.memory
        _call("stream_copy", self.address, start + target, start + source, size)

    def wait(self) -> None:
        _call("stream_wait", self.address)

    def close(self) -> None:
        _call("stream_close", self.address)


class SyclGate:
    def __init__(self, device: "Sycl") -> None:
        self._address = _make("gate_make", device.address)
        weakref.finalize(self, _call, "gate_close", self._address)

    def hold(self, stream: SyclStream) -> None:
        _call("stream_hold", stream.address, self._address)

    def open(self) -> None:
        _call("gate_open", self._address)


class Sycl(Device):
    errors = (SyclError,)
    reads_host_at_once = False  # A grouped batch reads its tables when it runs.

    def __init__(self, index: int) -> None:
        try:
            self.address = _make("device_open", index)
        except SyclError as error:
            given = ", ".join(f"{v}={os.environ[v]}" for v in _CHOOSING if v in os.environ)
            among = f" with {given}" if given else ""
            raise UnavailableError(f"no usable SYCL device{among}: {error}") from None
        lines = map(str.strip, message().split("\n"))
        self.properties = dict(
            zip(("sycl", "device", "device_type", "driver", "lacks"), lines, strict=True)
        )
        if (self.properties["sycl"], self.properties["device_type"]) == ("AdaptiveCpp", "cpu"):
            self.properties["no_gates"] = _ONE_LANE
        self.memory = self._size = 0

    def upload(self, host: memoryview) -> int:
        if len(host) > self._size:
            self.memory = _make("device_reallocate", self.address, self.memory, len(host))
            self._size = len(host)
        _call("device_copy", self.address, self.memory, address_of(host), len(host))
        return self.memory

    def download(self, host: memoryview, start: int) -> None:
        size = len(host) - start
        _call("device_copy", self.address, address_of(host) + start, self.memory + start, size)

    def stream(self) -> SyclStream:
        return SyclStream(self)

    def gate(self) -> SyclGate:
        return SyclGate(self)


def open_device(index: int) -> Sycl:
    return Sycl(index)
