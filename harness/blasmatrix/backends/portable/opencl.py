"""Kernels on an OpenCL queue, through pyopencl."""

import re
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from blasmatrix.backends.portable.kernels import SCRATCH_BYTES
from blasmatrix.backends.portable.runtime import DeviceModel, Pointer, does_not_compile
from blasmatrix.errors import UnavailableError

EXTENSIONS = ("cl_khr_fp64", "cl_khr_int64_base_atomics")


@cache
def _program(context: cl.Context, device: cl.Device, code: str | bytes) -> Any:
    if isinstance(code, bytes):
        return cl.Program(context, [device], [code]).build()
    try:
        return cl.Program(context, code).build(["-w"], [device])
    except cl.RuntimeError as error:
        raise does_not_compile(error) from None


class OpenclRuntime:
    """One queue, in order or not."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue = queue
        device = queue.device
        if missing := [name for name in EXTENSIONS if name not in device.extensions.split()]:
            raise UnavailableError(f"portable needs {' and '.join(missing)} on {device.name}")
        name = "-".join(["opencl", *re.findall(r"[a-z0-9]+", device.name.lower())])
        is_cpu = bool(device.type & cl.device_type.CPU)
        self.target = DeviceModel(
            name, device.max_compute_units, 1, device.max_work_group_size, is_cpu
        )
        self._scratch = self.upload(np.zeros(SCRATCH_BYTES, np.uint8))
        self._last: list[cl.Event] = []
        self._lock = threading.Lock()

    def compile(self, source: str) -> bytes:
        program = _program(self.queue.context, self.queue.device, source)
        devices = program.get_info(cl.program_info.DEVICES)
        return bytes(program.get_info(cl.program_info.BINARIES)[devices.index(self.queue.device)])

    def load(self, code: str | bytes) -> cl.Kernel:
        return cl.Kernel(_program(self.queue.context, self.queue.device, code), "reduce")

    def launch(
        self, kernel: cl.Kernel, groups: int, group_size: int, arguments: Sequence[Any]
    ) -> cl.Event:
        values = []
        for each in arguments:
            values += [each.owner, np.int64(each.offset)] if isinstance(each, Pointer) else [each]
        sizes = (groups * group_size,), (group_size,)
        with self._lock:  # A kernel object holds its arguments until it is enqueued.
            kernel.set_args(*values, self._scratch.owner)
            event = cl.enqueue_nd_range_kernel(self.queue, kernel, *sizes, wait_for=self._last)
            self._last = [event]
        return event

    def pointer(self, native: int) -> Pointer:
        return Pointer(cl.Buffer.from_int_ptr(native), 0)

    def upload(self, array: NDArray[Any]) -> Pointer:
        return Pointer(cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array), 0)

    def download(self, pointer: Pointer, array: NDArray[Any]) -> None:
        cl.enqueue_copy(
            self.queue, array, pointer.owner, src_offset=pointer.offset, wait_for=self._last
        )
