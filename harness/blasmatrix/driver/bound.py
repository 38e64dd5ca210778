"""A block's calls, bound to the library and to their memory on the device."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any, Self

from blasmatrix.dispatch.call_loop import Columns
from blasmatrix.dispatch.prototype import Native, Row
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.linux import address_of
from blasmatrix.messages import Base, Block, PointerTable
from blasmatrix.queues.base import Device, Event, Handle


def start_upload(
    device: Device, memory: memoryview, tables: Sequence[PointerTable], scratch: int = 0
) -> tuple[int, Sequence[Event]]:
    """Start to copy an arena to the device, and return its address there and the copy's events.

    The offsets in its pointer tables are replaced by addresses: in the `scratch`, if there is one.
    """
    address = scratch or (device.upload(memory) if tables else 0)
    for start, entries in tables:
        # On a 32-bit machine the addresses take up the first half of the offsets' room.
        addresses = array("L", map(address.__add__, memory[start:][: 8 * entries].cast("q")))
        memory[start:].cast("L")[:entries] = addresses
    return device.start_upload(memory)


def upload(device: Device, memory: memoryview, tables: Sequence[PointerTable]) -> int:
    address, uploaded = start_upload(device, memory, tables)
    for event in uploaded:
        event.wait()
    return address


class BoundBlock:
    """The `chosen` calls of a block whose arena is `memory`, and at `address` on the device.

    `refusals` describes the status of each call that has returned one. `declined` says why, for
    those that had a right to. `moves` are a guarded operand's, with its two addresses as bases.
    """

    def __init__(
        self,
        library: LoadedLibrary,
        block: Block,
        memory: memoryview,
        address: int,
        chosen: Sequence[int] | None = None,
    ) -> None:
        self.library, self.block, self.memory = library, block, memory
        self.chosen = range(block.count) if chosen is None else chosen
        self.function = library.function(block.prototype)
        self.refusals: dict[int, str] = {}
        self.declined: dict[int, str] = {}
        library.configure(block.handle_setting)
        bases: dict[int, int] = {
            Base.ZERO: 0,
            Base.HOST_ARENA: address_of(memory),
            Base.DEVICE_ARENA: address,
        }
        if block.tiled:
            bases[Base.SCRATCH] = library.device.scratch(block.tiled.size)
        self.moves: Columns = ()
        if guarded := block.guarded:
            region = library.guarded_region(guarded.size)
            origin = region.size if guarded.at_end else 0
            bases[Base.GUARDED] = origin + (
                region.writable if guarded.written else region.read_only
            )
            home = bases[Base.SCRATCH if block.tiled else Base.DEVICE_ARENA]
            starts = home, region.writable + origin, 0, 0, 0, 0
            self.moves = list(zip(starts, guarded.moves, strict=True))
        # Each column, after the address that its numbers count from.
        self.columns = [(bases[base], values) for base, values in block.columns]

    def placed(self, alone: bool = True) -> Self:
        """Work out what Python is to pass in each call. `caller` needs that."""
        library, block, chosen = self.library, self.block, self.chosen
        columns: list[Any] = []
        for base, column in self.columns:
            values = column if len(chosen) == len(column) else [column[i] for i in chosen]
            columns.append(map(base.__add__, values) if base else values)
        rows = list(zip(*columns, strict=True))
        callers = max(block.callers, 1 if alone and library.queue.ordered else 2)
        placed = library.backend.placed(library.device, block.prototype, rows, callers)
        self._rows: dict[int, Row] = dict(zip(chosen, placed, strict=True))
        return self

    def caller(self, handle: Handle, function: Native | None = None) -> Callable[[int], None]:
        """A function that makes the call of an index on the handle's stream, and notes its status.

        `function` stands in for the library's.
        """
        bound, rows = handle.bind(function or self.function, self.block.interface), self._rows

        def call(index: int) -> None:
            if status := bound(*rows[index]):
                if reason := handle.declined(status):
                    self.declined[index] = reason
                else:
                    self.refused(index, status)

        return call

    def refused(self, index: int, status: int) -> None:
        self.refusals[index] = self.library.backend.describe_status(status)


def bound_to_scratch(library: LoadedLibrary, block: Block) -> BoundBlock:
    """For calls that will not run, so that what lies in the device's memory does not matter."""
    assert block.tiled
    memory = library.arena.view(block.size)[: block.size]
    return BoundBlock(library, block, memory, library.device.scratch(block.tiled.size)).placed()
