"""Kernels on a CUDA or HIP stream, through CuPy."""

import ctypes
import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupy.cuda import compiler, driver, nvrtc, runtime
from numpy.typing import NDArray

from blasmatrix.backends.portable import early_launch
from blasmatrix.backends.portable.kernels import SCRATCH_BYTES
from blasmatrix.backends.portable.runtime import DeviceModel, Pointer, does_not_compile
from blasmatrix.results.files import write_atomically
from blasmatrix.toolchain import cache_folder


def _compile(device: int, source: str) -> bytes:
    """cupy.RawKernel would compile with -ftz=true, and so lose subnormal floats."""
    with cupy.cuda.Device(device) as current:
        # AMD's gfx908 and gfx90a have one compute capability, and cannot run each other's code.
        target = current.compute_capability, runtime.getDeviceProperties(device).get("gcnArchName")
        inputs = f"{target}{nvrtc.getVersion()}{cupy.__version__}{source}"
        path = cache_folder() / "portable" / hashlib.sha256(inputs.encode()).hexdigest()
        if not path.exists():
            try:
                binary, _ = compiler.compile_using_nvrtc(source, ("--std=c++17",))
            except compiler.CompileException as error:
                raise does_not_compile(error) from None
            write_atomically(path, binary)
        return path.read_bytes()


@cache
def _function(device: int, code: str | bytes) -> Any:
    with cupy.cuda.Device(device):
        module = cupy.cuda.Module()
        module.load(_compile(device, code) if isinstance(code, str) else code)
        return module.get_function("reduce")


class GpuRuntime:
    """The stream at an address, on the current device."""

    def __init__(self, stream: int) -> None:
        self.stream, self.device = stream, runtime.getDevice()
        about = runtime.getDeviceProperties(self.device)
        if runtime.is_hip:
            name = "hip-" + about["gcnArchName"].decode().partition(":")[0]
        else:
            name = f"cuda-sm_{about['major']}{about['minor']}"
        self.target = DeviceModel(
            name, about["multiProcessorCount"], 32, about["maxThreadsPerBlock"]
        )
        self.launches_early = (
            not runtime.is_hip and about["major"] >= 9 and runtime.driverGetVersion() >= 12030
        )
        self._scratch = cupy.cuda.Memory(SCRATCH_BYTES)
        aside = cupy.cuda.Stream(non_blocking=True)  # `stream` may be stalled, or capturing.
        runtime.memsetAsync(self._scratch.ptr, 0, SCRATCH_BYTES, aside.ptr)
        aside.synchronize()

    def compile(self, source: str) -> bytes:
        return _compile(self.device, source)

    def load(self, code: str | bytes) -> Any:
        return _function(self.device, code)

    def launch(self, kernel: Any, groups: int, group_size: int, arguments: Sequence[Any]) -> None:
        values = [
            (np.int64(each.offset) if isinstance(each, Pointer) else each).tobytes()
            for each in (*arguments, self.pointer(self._scratch.ptr))
        ]
        table = (ctypes.c_char_p * len(values))(*values)
        if not runtime.is_hip and not driver.ctxGetCurrent():  # A thread's first CUDA call.
            runtime.setDevice(self.device)
        if not self.launches_early:
            shape = groups, 1, 1, group_size, 1, 1
            driver.launchKernel(kernel.ptr, *shape, 0, self.stream, ctypes.addressof(table), 0)
        elif status := early_launch.launch(kernel.ptr, groups, group_size, table, self.stream):
            raise driver.CUDADriverError(status)

    def pointer(self, native: int) -> Pointer:
        return Pointer(None, native)

    def upload(self, array: NDArray[Any]) -> Pointer:
        memory = cupy.cuda.Memory(array.nbytes)
        self._copy(memory.ptr, array.ctypes.data, array.nbytes)
        return Pointer(memory, memory.ptr)

    def download(self, pointer: Pointer, array: NDArray[Any]) -> None:
        self._copy(array.ctypes.data, pointer.offset, array.nbytes)

    def _copy(self, to: int, source: int, size: int) -> None:
        runtime.memcpyAsync(to, source, size, runtime.memcpyDefault, self.stream)
        runtime.streamSynchronize(self.stream)
