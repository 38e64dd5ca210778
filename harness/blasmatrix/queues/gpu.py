"""A GPU through CuPy, whose CUDA and ROCm builds have the same interface."""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

from blasmatrix.errors import OutOfMemoryError, UnavailableError, UsageError
from blasmatrix.gpus import SHARES
from blasmatrix.linux import address_of
from blasmatrix.queues.base import CURRENT, Ability, Buffer, Device, Stream

_HOLD = """
extern "C" __global__ void hold(volatile long long *opened, long long ticket) {
    while (*opened < ticket) {}
}
"""
_EMPTY = 'extern "C" __global__ void empty() {}'
_NO_TIMING = 2
# Pinned memory that the device sees as the host writes it. AMD's is so only when it is mapped.
_MAPPED = 2
_THREADS, _NUMBERS_PER_THREAD, _MOST_BLOCKS = 256, 8, 16_384


class GpuEvent:
    __slots__ = ("pointer",)

    def __init__(self, stream: int) -> None:
        self.pointer = 0  # After a fault the next line raises, and `__del__` still runs.
        self.pointer = runtime.eventCreateWithFlags(_NO_TIMING)
        runtime.eventRecord(self.pointer, stream)

    def done(self) -> bool:
        return bool(runtime.eventQuery(self.pointer) == 0)

    def wait(self) -> None:
        runtime.eventSynchronize(self.pointer)

    def __del__(self, destroy: Any = runtime.eventDestroy, error: Any = RuntimeError) -> None:
        try:  # noqa: SIM105 - this may run as the interpreter exits, when globals are gone
            destroy(self.pointer)
        except error:
            pass


class GpuStream(Stream):
    """`owner` keeps the stream alive."""

    def __init__(self, device: "Gpu", native: int, owner: object = None) -> None:
        self._device, self.native, self._owner = device, native, owner
        # DLPack has CUDA's default stream as 1, and ROCm's as 0.
        self.dlpack = native or int(not runtime.is_hip)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.native

    @cached_property
    def in_cupy(self) -> Any:
        if hasattr(cupy.cuda.Stream, "from_external"):
            return cupy.cuda.Stream.from_external(GpuStream(self._device, self.native))
        return cupy.cuda.ExternalStream(self.native)

    def after(self, event: GpuEvent) -> None:
        runtime.streamWaitEvent(self.native, event.pointer)

    def record(self) -> GpuEvent:
        return GpuEvent(self.native)

    def copy(self, target: int, source: int, size: int) -> None:
        start, kind = self._device.memory.data.ptr, runtime.memcpyDeviceToDevice
        runtime.memcpyAsync(start + target, start + source, size, kind, self.native)

    def move(self, target: int, source: int, size: int, lines: int, pitches: Sequence[int]) -> None:
        if lines > 1:
            self._launch("move", (1, lines), target, source, size, *pitches)
        elif lines and size:
            runtime.memcpyAsync(target, source, size, runtime.memcpyDeviceToDevice, self.native)

    def fill(self, address: int, byte: int, size: int) -> None:
        runtime.memsetAsync(address, byte, size, self.native)

    def run_on_tiles(self, kernel: str, at: int, stretches: int, longest: int) -> None:
        blocks = min(longest // (_THREADS * _NUMBERS_PER_THREAD), _MOST_BLOCKS // max(stretches, 8))
        addresses = self._device.memory.data.ptr, self._device.scratch_memory.data.ptr
        self._launch(kernel, (blocks + 1, stretches), *addresses, at)

    def _launch(self, kernel: str, grid: tuple[int, int], *arguments: int) -> None:
        numbers = tuple(map(np.int64, arguments))
        self._device.kernels[kernel](grid, (_THREADS,), numbers, stream=self.in_cupy)

    def wait(self) -> None:
        runtime.streamSynchronize(self.native)

    def capture(self, commands: Callable[[], object]) -> Callable[[], object]:
        if runtime.is_hip:
            raise UsageError("CuPy's ROCm build cannot capture a graph")
        if self.native in (0, runtime.streamLegacy):
            raise UsageError("the default stream cannot be captured: use a stream of your own")
        stream = self.in_cupy
        stream.begin_capture()
        try:
            commands()
        except BaseException:
            with suppress(runtime.CUDARuntimeError):
                stream.end_capture()
            raise
        graph = stream.end_capture()
        return lambda: graph.launch(stream)

    def stopwatch(self) -> Callable[[], Callable[[], float]]:
        start, end = self.in_cupy.record(), cupy.cuda.Event()

        def read() -> float:
            end.synchronize()
            return float(cupy.cuda.get_elapsed_time(start, end)) / 1e3

        def stop() -> Callable[[], float]:
            self.in_cupy.record(end)
            return read

        return stop


class GpuGate:
    """A one-thread kernel that watches a counter in pinned host memory."""

    def __init__(self, device: "Gpu") -> None:
        self._kernel, memory = device.gatekeeper
        self.counter = memory.ptr
        self._opened = ctypes.c_int64.from_address(self.counter)
        self.ticket = self._opened.value + 1

    def hold(self, stream: GpuStream) -> None:
        arguments = np.uint64(self.counter), np.int64(self.ticket)
        self._kernel((1,), (1,), arguments, stream=stream.in_cupy)

    def open(self) -> None:
        self._opened.value = self.ticket


class _Current:
    __slots__ = ("_before", "_index")

    def __init__(self, index: int) -> None:
        self._index = index

    def __enter__(self) -> None:
        self._before = runtime.getDevice()
        runtime.setDevice(self._index)  # Even if it is the same: a new thread has no context yet.

    def __exit__(self, *_: object) -> None:
        if self._before != self._index:
            runtime.setDevice(self._before)


def _allocate(size: int) -> Any:
    cupy.get_default_memory_pool().free_all_blocks()
    try:
        return cupy.empty(size, np.uint8)
    except cupy.cuda.memory.OutOfMemoryError:
        raise OutOfMemoryError("they need more memory than the GPU has free") from None


class Gpu(Device):
    abilities = Ability.TILES
    stream_type = GpuStream
    errors = (runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError)
    which_is_current = staticmethod(runtime.getDevice)

    def __init__(self, vendor: str, index: int) -> None:
        if runtime.is_hip != (vendor == "AMD"):
            raise UnavailableError(f"the CuPy that is installed is not built for {vendor} GPUs")
        try:
            self.index = (
                runtime.getDevice() if index == CURRENT else index % runtime.getDeviceCount()
            )
            about = runtime.getDeviceProperties(self.index)
        except (runtime.CUDARuntimeError, ZeroDivisionError) as error:
            raise UnavailableError(f"no usable {vendor} GPU: {error}") from None
        self.properties = {
            "device": about["name"].decode(),
            "driver": str(runtime.driverGetVersion()),
        }
        if not runtime.is_hip:  # Its number differs between CUDA and the management library.
            self.properties["pci_bus"] = runtime.deviceGetPCIBusId(self.index)
        self.memory_share = about["totalGlobalMem"] // SHARES
        self.memory: Any = None
        self.scratch_memory: Any = None
        self.kernels: dict[str, Any] = {}

    def current(self) -> _Current:
        return _Current(self.index)

    def upload(self, host: memoryview) -> int:
        address, (event,) = self.start_upload(host)
        event.wait()
        return address

    def start_upload(self, host: memoryview) -> tuple[int, Sequence[GpuEvent]]:
        with self.current():
            if self.memory is None or len(host) > self.memory.size:
                self.memory = None
                self.memory = _allocate(max(len(host) * 5 // 4, 32 << 20))
            address, stream = self.memory.data.ptr, self._transfers
            kind = runtime.memcpyHostToDevice
            runtime.memcpyAsync(address, address_of(host), len(host), kind, stream.native)
            return address, [stream.record()]

    def download(self, host: memoryview, start: int) -> None:
        self.download_after((), host, start)

    def download_after(self, events: Sequence[GpuEvent], host: memoryview, start: int) -> None:
        target, source = address_of(host) + start, self.memory.data.ptr + start
        with self.current():
            stream, kind = self._transfers, runtime.memcpyDeviceToHost
            for event in events:
                stream.after(event)
            runtime.memcpyAsync(target, source, len(host) - start, kind, stream.native)
            stream.wait()

    def scratch(self, size: int) -> int:
        # Allocating holds up every process on the GPU, so it grows in a few large steps. Past
        # what is `usual`, it is kept only while it is needed.
        usual = self.memory_share // 8
        with self.current():
            held = -1 if self.scratch_memory is None else self.scratch_memory.size
            if size > held or size <= usual < held:
                self.scratch_memory = None
                self.scratch_memory = _allocate(max(min(3 * size, usual), size))
                self.load_kernels()
        return int(self.scratch_memory.data.ptr)

    def buffer(self, size: int) -> Buffer:
        with self.current():
            memory = cupy.cuda.Memory(size)
        return Buffer(memory.ptr, memory)

    def load_kernels(self) -> None:
        """Our own, ahead of their use: a stream that is being captured could not load them."""
        if not self.kernels:
            module = cupy.RawModule(code=Path(__file__).with_name("tiles.cu").read_text())
            self.kernels = {name: module.get_function(name) for name in ("fill", "compare", "move")}

    def wait(self) -> None:
        with self.current():
            runtime.deviceSynchronize()

    def stream(self) -> GpuStream:
        return self.adopt(cupy.cuda.Stream(non_blocking=True))

    def gate(self) -> GpuGate:
        return GpuGate(self)

    def empty_kernel(self) -> Callable[[GpuStream], object]:
        kernel = cupy.RawKernel(_EMPTY, "empty")
        return lambda stream: kernel((1,), (1,), (), stream=stream.in_cupy)

    def default_stream(self) -> GpuStream:
        return GpuStream(self, 0)

    def adopt(self, stream: Any) -> GpuStream:
        stream = cupy.cuda.get_current_stream() if stream is None else stream
        if hasattr(stream, "__cuda_stream__"):
            return self.stream_type(self, stream.__cuda_stream__()[1], stream)
        # Streams of CuPy and PyTorch from before that protocol, and plain addresses.
        native = getattr(stream, "ptr", getattr(stream, "cuda_stream", stream))
        if not isinstance(native, int):
            raise UsageError(f"a {type(stream).__name__} is no stream: it has no __cuda_stream__")
        return self.stream_type(self, native, stream)

    def foreign_stream(self) -> object:
        return cupy.cuda.Stream(non_blocking=True, priority=-1)

    def memory_in_use(self) -> int:
        with self.current():
            free, total = runtime.memGetInfo()
        return int(total - free)

    @cached_property
    def gatekeeper(self) -> tuple[Any, Any]:
        with self.current():
            memory = cupy.cuda.PinnedMemory(8, _MAPPED)
            ctypes.memset(memory.ptr, 0, 8)
            kernel = cupy.RawKernel(_HOLD, "hold")
            # Loading a kernel waits for the whole device, so it must not happen behind a gate.
            kernel((1,), (1,), (np.uint64(memory.ptr), np.int64(0)), stream=self._transfers.in_cupy)
            self._transfers.wait()
            return kernel, memory

    @cached_property
    def _transfers(self) -> GpuStream:
        return self.stream()
