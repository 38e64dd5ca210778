"""Programmatic dependent launch, which CuPy does not offer (CUDA 12.3, compute capability 9.0).

The device sets such a kernel up while the one before it drains. The kernel then waits for that one
itself, before it touches memory, so the stream's order holds.
"""

import ctypes
from functools import cache
from typing import Any

PROGRAMMATIC_STREAM_SERIALIZATION = 6
# One CUlaunchAttribute: its id, padding, and a 64-byte value.
_ATTRIBUTE = (ctypes.c_uint * 18)(PROGRAMMATIC_STREAM_SERIALIZATION, 0, 1)


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.c_void_p),
        ("attribute_count", ctypes.c_uint),
    )


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def launch(function: int, groups: int, group_size: int, arguments: Any, stream: int) -> int:
    """`arguments` is a ctypes array of their addresses. Returns the driver's status."""
    attributes = ctypes.addressof(_ATTRIBUTE)
    config = _LaunchConfig((groups, 1, 1), (group_size, 1, 1), 0, stream, attributes, 1)
    handle = ctypes.c_void_p(function)
    return int(_driver().cuLaunchKernelEx(ctypes.byref(config), handle, arguments, None))
