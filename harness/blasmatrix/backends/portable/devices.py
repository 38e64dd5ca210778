"""Which device the portable backend runs on."""

import os
from importlib.util import find_spec

from blasmatrix.backends.portable.runtime import Runtime


def new_runtime() -> Runtime:
    if find_spec("cupy") and os.environ.get("BLASMATRIX_PORTABLE") != "opencl":
        import cupy

        from blasmatrix.backends.portable.gpu import GpuRuntime

        return GpuRuntime(cupy.cuda.Stream(non_blocking=True))
    import pyopencl as cl

    from blasmatrix.backends.portable.opencl import OpenclRuntime

    return OpenclRuntime(cl.CommandQueue(cl.create_some_context(interactive=False)))
