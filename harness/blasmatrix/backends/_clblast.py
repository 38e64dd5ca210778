"""The part of the CLBlast backend that needs pyopencl. It runs in the driver."""

from array import array
from collections.abc import Sequence
from functools import partial
from typing import Any

import pyopencl as cl

from blasmatrix.dispatch.prototype import Native, Param, Prototype, Row
from blasmatrix.dispatch.rt import ffi
from blasmatrix.queues.base import Handle
from blasmatrix.queues.opencl import Opencl, OpenclEvent


class ClblastHandle(Handle):
    """Every routine ends in the address of a queue, and one at which it leaves its event."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._slots = queue, array("Q", [queue.int_ptr, 0])
        self._event: cl.Event | None = None

    def bind(self, native: Native, interface: str) -> Native:
        """`native` is what `adapted` made."""
        return partial(native, self)

    def call(self, native: Native, row: Sequence[Any]) -> int | None:
        slots, start = self._slots, self._slots.buffer_info()[0]
        slots[1] = 0
        status = native(*row, start, start + slots.itemsize)
        self._event = cl.Event.from_int_ptr(slots[1], retain=False) if slots[1] else None
        return status

    def take_event(self) -> OpenclEvent | None:
        event, self._event = self._event, None
        return OpenclEvent(event, self._queue) if event else None


def adapted(native: Native, prototype: Prototype) -> Native:
    """`native` with a handle as its first argument."""
    if prototype.has_tables:
        return _per_member(native, prototype.inputs)
    return lambda handle, *row: handle.call(native, row)


def in_sub_buffers(
    device: Opencl, params: Sequence[Param], rows: list[Row], most: int
) -> list[Row]:
    """Start each operand's buffer just before it, in `most` calls. The rest keep the arena's.

    The fast kernels need offsets of 0, so calls that can have those come first.
    """
    buffers = {at: p.element for at, p in enumerate(params) if p.passing == "buffer"}
    widest = max(element.size for element in buffers.values())

    def unaligned(index: int) -> bool:
        return any(rows[index][at + 1] * e.size % device.alignment for at, e in buffers.items())

    every = range(len(rows))
    chosen = every if most >= len(rows) else set(sorted(every, key=unaligned)[:most])

    def moved(index: int) -> Row:
        row = list(rows[index])
        for at, element in buffers.items():
            start = row[at + 1] * element.size
            if index in chosen:
                row[at], start = device.tail(start)
            # The offset of a complex routine's real result counts complex elements.
            row[at + 1] = start // (element.size if element.is_integer else widest)
        return tuple(row)

    return list(map(moved, every))


def _per_member(native: Native, params: Sequence[Param]) -> Native:
    """Turn a group's tables of addresses into offsets, and repeat its scalars for each member."""
    tables = [(at, param) for at, param in enumerate(params) if param.table]

    def call(handle: ClblastHandle, *given: Any) -> int | None:
        row, count, held = list(given), given[-1], []
        for at, param in tables:
            if param.operand:
                addresses = ffi.unpack(ffi.cast("int64_t *", row[at]), count)
                width = params[at - 1].element.size
                held.append(array("Q", [(each - row[at - 1]) // width for each in addresses]))
            else:
                scalar = ffi.buffer(ffi.cast("char *", row[at]), param.element.size)
                held.append(array("B", scalar[:] * count))
            row[at] = held[-1].buffer_info()[0]
        return handle.call(native, row)

    return call
