"""Kernels on an OpenCL queue, through pyopencl."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from blasmatrix.backends.portable.kernels import SCRATCH_BYTES
from blasmatrix.backends.portable.runtime import Pointer, Target
from blasmatrix.errors import UnavailableError

EXTENSIONS = ("cl_khr_fp64", "cl_khr_int64_base_atomics")


@cache
def _program(context: cl.Context, device: cl.Device, source: str) -> cl.Program:
    return cl.Program(context, source).build(["-w"], [device])


class OpenclRuntime:
    """One queue. It may run kernels out of order, so each unfinished one has its own scratch."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue = queue
        device = queue.device
        if missing := [name for name in EXTENSIONS if name not in device.extensions.split()]:
            raise UnavailableError(f"portable needs {' and '.join(missing)} on {device.name}")
        name = "-".join(["opencl", *re.findall(r"[a-z0-9]+", device.name.lower())])
        is_cpu = bool(device.type & cl.device_type.CPU)
        self.target = Target(name, device.max_compute_units, 1, device.max_work_group_size, is_cpu)
        self._launched: deque[tuple[cl.Event, Pointer]] = deque()
        self._lock = threading.Lock()

    def build(self, source: str) -> cl.Kernel:
        return cl.Kernel(_program(self.queue.context, self.queue.device, source), "reduce")

    def launch(
        self, kernel: cl.Kernel, groups: int, group_size: int, arguments: Sequence[Any]
    ) -> cl.Event:
        values = []
        for each in arguments:
            values += [each.owner, np.int64(each.offset)] if isinstance(each, Pointer) else [each]
        with self._lock:  # a kernel object holds its arguments until it is enqueued
            scratch = self._idle_scratch()
            kernel.set_args(*values, scratch.owner)
            event = cl.enqueue_nd_range_kernel(
                self.queue, kernel, (groups * group_size,), (group_size,)
            )
            self._launched.append((event, scratch))
        return event

    def _idle_scratch(self) -> Pointer:
        complete = cl.command_execution_status.COMPLETE
        if self._launched and self._launched[0][0].command_execution_status == complete:
            return self._launched.popleft()[1]
        return self.upload(np.zeros(SCRATCH_BYTES, np.uint8))

    def upload(self, array: NDArray[Any]) -> Pointer:
        return Pointer(cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array), 0)

    def download(self, pointer: Pointer, array: NDArray[Any]) -> None:
        self.queue.finish()
        cl.enqueue_copy(self.queue, array, pointer.owner, src_offset=pointer.offset)

    def timer(self, call: Callable[[], object], calls: int) -> Callable[[], float]:
        def seconds() -> float:
            start = time.perf_counter()
            for _ in range(calls):
                call()
            self.queue.finish()
            return (time.perf_counter() - start) / calls

        seconds()
        return seconds
