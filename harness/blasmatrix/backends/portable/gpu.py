"""Kernels on a CUDA or HIP stream, through CuPy."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, runtime
from numpy.typing import NDArray

from blasmatrix.backends.portable import early_launch
from blasmatrix.backends.portable.kernels import SCRATCH_BYTES
from blasmatrix.backends.portable.runtime import Pointer, Target


@cache
def _function(device: int, source: str) -> Any:
    # cupy.RawKernel would compile with -ftz=true, and so lose subnormal floats.
    with cupy.cuda.Device(device):
        binary, _ = cupy.cuda.compiler.compile_using_nvrtc(source, ("--std=c++17",))
        module = cupy.cuda.Module()
        module.load(binary)
        return module.get_function("reduce")


class GpuRuntime:
    """One stream of the current device. Its kernels run in turn, so they share their scratch."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.device = runtime.getDevice()
        about = runtime.getDeviceProperties(self.device)
        if runtime.is_hip:
            name = "hip-" + about["gcnArchName"].decode().partition(":")[0]
        else:
            name = f"cuda-sm_{about['major']}{about['minor']}"
        self.target = Target(name, about["multiProcessorCount"], 32, about["maxThreadsPerBlock"])
        self.launches_early = (
            not runtime.is_hip and about["major"] >= 9 and runtime.driverGetVersion() >= 12030
        )
        self._scratch = cupy.cuda.Memory(SCRATCH_BYTES)
        aside = cupy.cuda.Stream(non_blocking=True)  # `stream` may be stalled, or capturing
        runtime.memsetAsync(self._scratch.ptr, 0, SCRATCH_BYTES, aside.ptr)
        aside.synchronize()

    def build(self, source: str) -> Any:
        return _function(self.device, source)

    def launch(self, kernel: Any, groups: int, group_size: int, arguments: Sequence[Any]) -> None:
        values = [
            np.int64(each.offset) if isinstance(each, Pointer) else each for each in arguments
        ]
        values.append(np.int64(self._scratch.ptr))
        if not self.launches_early:
            kernel((groups,), (group_size,), tuple(values), stream=self.stream)
            return
        if not driver.ctxGetCurrent():  # a thread's first CUDA call
            runtime.setDevice(self.device)
        if status := early_launch.launch(kernel.ptr, groups, group_size, values, self.stream.ptr):
            raise driver.CUDADriverError(status)

    def upload(self, array: NDArray[Any]) -> Pointer:
        memory = cupy.cuda.Memory(array.nbytes)
        self._copy(memory.ptr, array.ctypes.data, array.nbytes)
        return Pointer(memory, memory.ptr)

    def download(self, pointer: Pointer, array: NDArray[Any]) -> None:
        self._copy(array.ctypes.data, pointer.offset, array.nbytes)

    def _copy(self, to: int, source: int, size: int) -> None:
        runtime.memcpyAsync(to, source, size, runtime.memcpyDefault, self.stream.ptr)
        self.stream.synchronize()

    def timer(self, call: Callable[[], object], calls: int) -> Callable[[], float]:
        def make_calls() -> None:
            for _ in range(calls):
                call()

        call()
        graph = None
        if not runtime.is_hip:  # CuPy captures on CUDA only
            self.stream.begin_capture()
            make_calls()
            graph = self.stream.end_capture()
        replay = (lambda: graph.launch(self.stream)) if graph else make_calls

        def seconds() -> float:
            replay()  # keeps the device busy while the timed replay is submitted
            start = self.stream.record(cupy.cuda.Event())
            replay()
            end = self.stream.record(cupy.cuda.Event())
            end.synchronize()
            return float(cupy.cuda.get_elapsed_time(start, end)) / 1e3 / calls

        return seconds
