"""What takes the CUDA driver's own API: naming kernels, holding streams, mapping single pages."""

import ctypes
import sys
from collections.abc import Callable, Iterable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any

from blasmatrix.errors import OutOfMemoryError
from blasmatrix.queues.base import Device, Launch, LibraryError

_OUT_OF_MEMORY = 2
_RELAXED_CAPTURE, _KERNEL_NODE = 2, 0
_MAPS_PAGES, _BLOCKING_SYNC = 102, 4
_SMALLEST_REGION = 1 << 37
_PINNED, _ON_DEVICE, _READ, _READ_WRITE = 1, 1, 1, 3


class _KernelNode(ctypes.Structure):
    """CUDA_KERNEL_NODE_PARAMS_v2."""

    _fields_ = (
        ("function", c_void_p),
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        *((name, c_void_p) for name in ("parameters", "extra", "kernel", "context")),
    )


class _Allocation(ctypes.Structure):
    """CUmemAllocationProp."""

    _fields_ = (
        *((name, c_int) for name in ("kind", "handles", "location", "device")),
        ("windows", c_void_p),
        ("flags", c_uint64),
    )


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: Any) -> None:
    status = getattr(_driver(), name)(*arguments)
    if status == _OUT_OF_MEMORY:
        raise OutOfMemoryError("they need more memory than the GPU has free")
    if status:  # Once a call has brought the device down, everything fails.
        text = c_char_p()
        _driver().cuGetErrorName(status, byref(text))
        raise LibraryError(f"{name} returned {(text.value or b'an unknown status').decode()}")


def launches(stream: int, commands: Callable[[], object]) -> list[Launch]:
    """The kernels of a graph that is captured and never run. Empty if the capture is broken."""
    graph, count = c_void_p(), c_size_t()
    _call("cuStreamBeginCapture_v2", c_void_p(stream), _RELAXED_CAPTURE)
    try:
        commands()
    finally:
        broken = _driver().cuStreamEndCapture(c_void_p(stream), byref(graph))
    if broken:
        return []
    _call("cuGraphGetNodes", graph, None, byref(count))
    nodes = (c_void_p * count.value)()
    if nodes:
        _call("cuGraphGetNodes", graph, nodes, byref(count))
    found = [launch for node in nodes if (launch := _launch(c_void_p(node)))]
    _call("cuGraphDestroy", graph)
    return found


def _launch(node: c_void_p) -> Launch | None:
    kind, about, name = c_int(), _KernelNode(), c_char_p()
    _call("cuGraphNodeGetType", node, byref(kind))
    if kind.value != _KERNEL_NODE:
        return None
    _call("cuGraphKernelNodeGetParams_v2", node, byref(about))
    if about.function:
        _call("cuFuncGetName", byref(name), c_void_p(about.function))
    else:
        _call("cuKernelGetName", byref(name), c_void_p(about.kernel))
    x, y, z = about.grid
    return sys.intern((name.value or b"unnamed").decode()), x, y, z


def wait_for(stream: int, counter: int, least: int) -> None:
    """Hold the stream until the 64-bit counter at an address is at least so large."""
    _call("cuStreamWaitValue64_v2", c_void_p(stream), c_uint64(counter), c_uint64(least), 0)


def sleep_while_waiting(device: int) -> None:
    _call("cuDevicePrimaryCtxSetFlags_v2", device, _BLOCKING_SYNC)


def maps_pages(device: int) -> bool:
    answer = c_int()
    _call("cuDeviceGetAttribute", byref(answer), _MAPS_PAGES, device)
    return bool(answer.value)


def page_bytes(device: int) -> int:
    size, kind = c_size_t(), _Allocation(kind=_PINNED, location=_ON_DEVICE, device=device)
    _call("cuMemGetAllocationGranularity", byref(size), byref(kind), 0)
    return size.value


class SparseRegion:
    """A guarded region that has memory only in the pages that calls touch.

    As much unmapped address space as it has lies before, between and after its two views, so that
    an index which wraps round faults.
    """

    def __init__(self, device: Device, size: int, least: int = _SMALLEST_REGION) -> None:
        self._device, self._start = device, 0
        self._kind = _Allocation(kind=_PINNED, location=_ON_DEVICE, device=device.index)
        # The allocation of each page's number, and the addresses that are mapped.
        self._pages: dict[int, c_uint64] = {}
        self._mapped: set[int] = set()
        self._page = page_bytes(device.index)
        # Addresses cost nothing, and a larger region would have to map its pages again.
        self.size = max(1 << (size - 1).bit_length(), least)
        start, zero = c_uint64(), c_uint64()
        _call("cuMemAddressReserve", byref(start), c_size_t(5 * self.size), zero, zero, zero)
        self._start = start.value
        self.writable, self.read_only = self._start + self.size, self._start + 3 * self.size

    def back(self, spans: Iterable[tuple[int, int]], written: bool) -> None:
        wanted: set[int] = set()
        for start, size in spans:
            wanted.update(range(start // self._page, (start + size - 1) // self._page + 1))
        most = self._device.page_share
        if len(wanted) > most:
            raise OutOfMemoryError("they need more than a worker's share of the GPU's memory")
        with self._device.current():
            # Other drivers need the room, so many pages are kept only while many are wanted.
            has_spare = len(self._pages) > most // 8 and len(wanted) < most // 64
            if has_spare or len(wanted | self._pages.keys()) > most:
                self._release()
            for page in wanted:
                self._map(page, self.writable, _READ_WRITE)
                if not written:
                    self._map(page, self.read_only, _READ)

    def _map(self, page: int, view: int, access: int) -> None:
        address, size, zero = view + page * self._page, c_size_t(self._page), c_uint64()
        if address in self._mapped:
            return
        if page not in self._pages:
            allocation = c_uint64()
            _call("cuMemCreate", byref(allocation), size, byref(self._kind), zero)
            self._pages[page] = allocation
        _call("cuMemMap", c_uint64(address), size, zero, self._pages[page], zero)
        self._mapped.add(address)
        rights = (c_int * 3)(_ON_DEVICE, self._device.index, access)
        _call("cuMemSetAccess", c_uint64(address), size, rights, c_size_t(1))

    def _release(self) -> None:
        while self._mapped:
            _driver().cuMemUnmap(c_uint64(self._mapped.pop()), c_size_t(self._page))
        while self._pages:
            _driver().cuMemRelease(self._pages.popitem()[1])

    def __del__(self) -> None:
        if self._start:
            with self._device.current():
                self._release()
                _driver().cuMemAddressFree(c_uint64(self._start), c_size_t(5 * self.size))
