"""Where an array lies, read through DLPack without a copy."""

import ctypes
import math
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from cffi import FFI

from blasmatrix.errors import UsageError

_ffi: Any = FFI()
_ffi.cdef("""
typedef struct {
    uintptr_t data; int32_t device_type, device_id, ndim;
    uint8_t code, bits; uint16_t lanes;
    int64_t *shape, *strides; uint64_t byte_offset;
} DLTensor;
typedef struct { uint32_t major, minor; void *context, *deleter; uint64_t flags; DLTensor tensor; }
    DLManagedTensorVersioned;
""")
_PLAIN, _VERSIONED = _ffi.typeof("DLTensor *"), _ffi.typeof("DLManagedTensorVersioned *")
_READ_ONLY, _IS_COPY = 1, 2
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
# Pinned memory is the host's, and managed memory is a GPU's.
_PLACES = {1: "host", 2: "cuda", 3: "host", 10: "hip", 11: "host", 13: "cuda"}
_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Form(NamedTuple):
    """All about an array but its address. `strides` count elements."""

    place: str
    element: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    writable: bool = True


class Buffer(NamedTuple):
    """`owner` keeps the memory alive."""

    form: Form
    address: int
    width: int
    device: int
    owner: object


def borrow(name: str, array: Any, stream: int | None) -> Buffer:
    """The array's library makes `stream` wait for what it has enqueued on its current stream."""
    try:
        kind, device = array.__dlpack_device__()
        place = _PLACES.get(kind, "some other")
        capsule = _export(array, None if place == "host" else stream)
    except AttributeError:
        raise UsageError(f"{name} is a {type(array).__name__}, not an array with DLPack") from None
    except (BufferError, RuntimeError) as error:
        raise UsageError(f"{name} cannot be used in place: {error}") from None
    label, flags = _name(capsule), 0
    if label == b"dltensor":
        tensor = _ffi.cast(_PLAIN, _pointer(capsule, label))
    else:
        managed = _ffi.cast(_VERSIONED, _pointer(capsule, label))
        tensor, flags = managed.tensor, managed.flags
    count = tensor.ndim
    shape = tuple(_ffi.unpack(tensor.shape, count)) if count else ()
    strides = tuple(_ffi.unpack(steps, count)) if (steps := tensor.strides) else None
    bits = tensor.bits * tensor.lanes
    form = _form(place, tensor.code, bits, shape, strides, flags)
    return Buffer(form, tensor.data + tensor.byte_offset, bits // 8, device, capsule)


@lru_cache(4096)
def _form(
    place: str,
    code: int,
    bits: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...] | None,
    flags: int,
) -> Form:
    width = max(bits // 8, 1)
    if strides is None:
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    # CuPy divides a negative stride by the element's size as if it were unsigned.
    strides = tuple(ctypes.c_int64(stride * width).value // width for stride in strides)
    element = f"{_KINDS.get(code, 'unknown')}{bits}"
    return Form(place, element, shape, strides, not flags & (_READ_ONLY | _IS_COPY))


def _export(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # The standard's own way to find a producer from before DLPack 1.0.
        return array.__dlpack__(stream=stream)


def reach(form: Form) -> tuple[int, int]:
    """The offsets of the lowest element and of the one past the highest, in elements."""
    spans = [(size - 1) * stride for size, stride in zip(form.shape, form.strides, strict=True)]
    return sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans) + 1


def share_elements(first: Buffer, second: Buffer) -> bool:
    """Exactly: blocks of one matrix interleave without sharing. No memory is touched."""
    return bool(np.shares_memory(_outline(first), _outline(second)))


def _outline(buffer: Buffer) -> np.ndarray:
    interface = {
        "version": 3,
        "typestr": f"|V{buffer.width}",
        "data": (buffer.address, True),
        "shape": buffer.form.shape,
        "strides": tuple(stride * buffer.width for stride in buffer.form.strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
