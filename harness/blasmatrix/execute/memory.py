"""Memory shared with the supervised process, and pages that the library may not touch."""

import ctypes
import mmap
import os
from functools import cache

from blasmatrix.dispatch.rt import LIBC, address_of

# Address space only: pages exist once they are touched.
ARENA_BYTES = 16 << 30
SLOT_BYTES = 256 << 30
_GUARD_BYTES = 16 << 20
_PROT_NONE, _MFD_CLOEXEC = 0, 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def shared_file(size: int) -> int:
    # conda's builds of Python lack os.memfd_create.
    if (descriptor := int(LIBC.memfd_create(b"blasmatrix", _MFD_CLOEXEC))) < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    os.ftruncate(descriptor, size)
    return descriptor


def keep_freed_memory() -> None:
    """Have malloc reuse freed arrays: faulting fresh pages in costs more than filling them."""
    LIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    LIBC.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def _protect(address: int, size: int, access: int) -> None:
    if LIBC.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(size), access):
        raise OSError(ctypes.get_errno(), "mprotect failed")


class Slot:
    """Room for one operand between inaccessible pages, mapped twice: writable and read-only.

    Copying through one mapping and calling on the other needs no system call per operand.
    """

    def __init__(self) -> None:
        size = SLOT_BYTES + 2 * _GUARD_BYTES
        descriptor = shared_file(size)
        self._mappings = [mmap.mmap(descriptor, size) for _ in range(2)]
        os.close(descriptor)
        self.writable, self.read_only = (address_of(m) + _GUARD_BYTES for m in self._mappings)
        _protect(self.read_only, SLOT_BYTES, mmap.PROT_READ)
        for start in (self.writable, self.read_only):
            _protect(start - _GUARD_BYTES, _GUARD_BYTES, _PROT_NONE)
            _protect(start + SLOT_BYTES, _GUARD_BYTES, _PROT_NONE)
        self.bytes = memoryview(self._mappings[0])[_GUARD_BYTES:-_GUARD_BYTES]


@cache
def slot() -> Slot:
    return Slot()
