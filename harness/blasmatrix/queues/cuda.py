"""NVIDIA GPUs, through CuPy."""

from collections.abc import Sequence

import cupy
import numpy as np

from blasmatrix.errors import UnavailableError
from blasmatrix.queues.base import Event, Handles, Work


class CudaQueue:
    path = "native"

    def __init__(self, device: "Cuda", handles: Handles) -> None:
        self._device = device.native
        with self._device:
            self._stream = cupy.cuda.Stream(non_blocking=True)
            self._handle = handles(self._stream.ptr)

    def submit(self, work: Work, after: Sequence[Event] = ()) -> None:
        with self._device:
            work(self._handle)

    def wait(self) -> None:
        self._stream.synchronize()

    def close(self) -> None:
        self._handle.close()


class Cuda:
    def __init__(self, index: int) -> None:
        runtime = cupy.cuda.runtime
        try:
            self.native = cupy.cuda.Device(index % runtime.getDeviceCount())
        except runtime.CUDARuntimeError as error:
            raise UnavailableError(f"no usable NVIDIA GPU: {error}") from None
        self.native.use()
        name = runtime.getDeviceProperties(self.native.id)["name"].decode()
        self.properties = {"device": name, "driver": str(runtime.driverGetVersion())}
        self._memory = cupy.empty(0, np.uint8)

    def upload(self, host: memoryview) -> int:
        if len(host) > self._memory.size:
            self._memory = cupy.empty(len(host), np.uint8)
        self._memory[: len(host)].set(np.frombuffer(host, np.uint8))
        self.native.synchronize()
        return int(self._memory.data.ptr)

    def download(self, host: memoryview, start: int) -> None:
        self._memory[start : len(host)].get(out=np.frombuffer(host, np.uint8)[start:])

    def queue(self, mode: str, handles: Handles) -> CudaQueue:
        return CudaQueue(self, handles)


def open_device(index: int) -> Cuda:
    return Cuda(index)
