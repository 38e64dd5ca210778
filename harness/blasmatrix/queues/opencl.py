"""OpenCL devices, through pyopencl. A native stream is a `pyopencl.CommandQueue`.

OpenCL has no device addresses, so `upload` returns the arena's `cl_mem`, and prototypes pass each
operand as that buffer and an offset.
"""

import os

import pyopencl as cl

from blasmatrix.errors import UnavailableError
from blasmatrix.queues.base import Device, Stream

_COMPLETE = cl.command_execution_status.COMPLETE


class OpenclEvent:
    def __init__(self, native: cl.Event, queue: cl.CommandQueue) -> None:
        self.native = native
        queue.flush()  # Until then, another queue that waits for the event may wait for ever.

    def done(self) -> bool:
        return bool(self.native.command_execution_status <= _COMPLETE)  # Errors are negative.

    def wait(self) -> None:
        self.native.wait()


class OpenclStream(Stream):
    native: cl.CommandQueue

    def __init__(self, device: "Opencl") -> None:
        self._device, self.native = device, cl.CommandQueue(device.context)

    def after(self, event: OpenclEvent) -> None:
        cl.enqueue_barrier(self.native, wait_for=[event.native])

    def record(self) -> OpenclEvent:
        return OpenclEvent(cl.enqueue_marker(self.native), self.native)

    def copy(self, target: int, source: int, size: int) -> None:
        memory = self._device.memory
        cl.enqueue_copy(
            self.native, memory, memory, byte_count=size, src_offset=source, dst_offset=target
        )

    def wait(self) -> None:
        self.native.finish()


class OpenclGate:
    def __init__(self, context: cl.Context) -> None:
        self._opened = cl.UserEvent(context)

    def hold(self, stream: OpenclStream) -> None:
        cl.enqueue_barrier(stream.native, wait_for=[self._opened])

    def open(self) -> None:
        self._opened.set_status(_COMPLETE)


class Opencl(Device):
    errors = (cl.Error,)

    def __init__(self, device: cl.Device) -> None:
        self.context = cl.Context([device])
        self.alignment = device.mem_base_addr_align // 8
        floats = {"cl_khr_fp16": "float16", "cl_khr_fp64": "float64"}
        self.properties = {
            "device": device.name.strip(),
            "driver": f"{device.platform.name} {device.driver_version}",
            "alignment": str(self.alignment),
            "lacks": ",".join(floats[name] for name in floats if name not in device.extensions),
        }
        self._transfers = cl.CommandQueue(self.context)
        self.memory = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, 1)
        self._tails: dict[int, cl.Buffer] = {}

    def tail(self, start: int) -> tuple[int, int]:
        """The shortest sub-buffer that holds the arena from byte `start` on, and that byte's place.

        It lasts until the next upload.
        """
        inside = start % self.alignment
        if (origin := start - inside) not in self._tails:
            self._tails[origin] = self.memory.get_sub_region(origin, self.memory.size - origin)
        return self._tails[origin].int_ptr, inside

    def upload(self, host: memoryview) -> int:
        while self._tails:
            self._tails.popitem()  # The newest first: NVIDIA's driver crashes the other way round.
        if len(host) > self.memory.size:
            self.memory = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, len(host))
        cl.enqueue_copy(self._transfers, self.memory, host)
        self._transfers.finish()
        return int(self.memory.int_ptr)

    def download(self, host: memoryview, start: int) -> None:
        cl.enqueue_copy(self._transfers, host[start:], self.memory, src_offset=start)

    def stream(self) -> OpenclStream:
        return OpenclStream(self)

    def gate(self) -> OpenclGate:
        return OpenclGate(self.context)


def _devices() -> list[cl.Device]:
    """Those that `PYOPENCL_CTX` names, or else the first platform's, where a GPU's comes first."""
    if "PYOPENCL_CTX" in os.environ:
        return list(cl.choose_devices(interactive=False))
    found = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    found.sort(key=lambda device: not device.type & cl.device_type.GPU)
    return [d for d in found if (d.platform, d.type) == (found[0].platform, found[0].type)]


def open_device(index: int) -> Opencl:
    advice = "install the GPU's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)"
    try:
        devices = _devices()
    except cl.Error as error:
        raise UnavailableError(f"no OpenCL device ({error}): {advice}") from None
    if not devices:
        raise UnavailableError(f"no OpenCL device: {advice}")
    return Opencl(devices[index % len(devices)])
