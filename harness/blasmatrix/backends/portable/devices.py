"""Which kind of device the kernels run on, and the runtime for one of its streams."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from blasmatrix.backends.portable.runtime import Runtime
from blasmatrix.errors import UnavailableError, UsageError, install_extra, unknown
from blasmatrix.queues import open_device
from blasmatrix.queues.base import Stream

VARIABLE = "BLASMATRIX_PORTABLE_DEVICE"
_GPU_FILES = {"/dev/nvidiactl": "cuda", "/dev/kfd": "hip", "/dev/dxg": "cuda"}
_NEEDS = {
    "cuda": ("cupy", "cublas"),
    "hip": ("cupy", "rocblas"),
    "opencl": ("pyopencl", "portable"),
}


def kind() -> str:
    """The one that the user names, else a GPU that CuPy can drive, else OpenCL."""
    gpus = [name for file, name in _GPU_FILES.items() if Path(file).exists() and find_spec("cupy")]
    chosen = os.environ.get(VARIABLE, "").strip().lower() or [*gpus, "opencl"][0]
    if chosen not in _NEEDS:
        raise UsageError(f"{VARIABLE}: {unknown('device', chosen, _NEEDS)}")
    package, extra = _NEEDS[chosen]
    if not find_spec(package):
        raise UnavailableError(f"{package} is not installed: {install_extra(extra)}")
    return chosen


def runtime(native: Any) -> Runtime:
    """For the address of a stream of the current GPU, or for a `pyopencl.CommandQueue`."""
    if isinstance(native, int):
        from blasmatrix.backends.portable.gpu import GpuRuntime

        return GpuRuntime(native)
    from blasmatrix.backends.portable.opencl import OpenclRuntime

    return OpenclRuntime(native)


def new_stream() -> Stream:
    """On the first device of the chosen kind."""
    device = open_device(kind())
    with device.current():
        return device.stream()


def timer(stream: Stream, call: Callable[[], object], calls: int) -> Callable[[], float]:
    """The result makes the call `calls` times, on CUDA as a graph, and gives the seconds of one."""

    def make_calls() -> None:
        for _ in range(calls):
            call()

    call()
    replay = stream.capture(make_calls) if kind() == "cuda" else make_calls

    def seconds() -> float:
        replay()  # A GPU is then busy while the timed replay is submitted.
        if not isinstance(stream.native, int):
            stream.wait()
        stop = stream.stopwatch()
        replay()
        return stop()() / calls

    return seconds
