"""Prepares a block: its arena, its answers, and its calls as a vendor's prototype wants them."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.arena import Arena, Memory, Operand, ScratchArena, dtype_of
from blasmatrix.cases.calls import Calls, Column, LetterCase, Placement
from blasmatrix.cases.data import generate
from blasmatrix.cases.validity import invalid_values
from blasmatrix.dispatch.prototype import CHAR, Param, Prototype
from blasmatrix.linux import SharedMemory
from blasmatrix.messages import (
    Base,
    Block,
    GuardedOperand,
    PointerTable,
    TiledOperands,
)
from blasmatrix.oracle import checks
from blasmatrix.oracle.evidence import Answers, Evidence
from blasmatrix.oracle.judge import judge
from blasmatrix.oracle.tiles import Tiles
from blasmatrix.routines.elements import INT64, Element

# No vendor's enumeration has this value, and it is no letter of Fortran's.
_BAD_CODE = 63
# A captured kernel may be given any address, but a captured copy must lie in real memory.
_CHECKED_BY_CAPTURE = 64 << 20


@dataclass(frozen=True)
class PreparedBlock:
    """Calls that are ready for any driver with their prototype. The host judges them."""

    arena: Arena
    answers: Answers
    block: Block

    def judge(self, after: Column) -> list[Evidence]:
        return judge(self.arena, self.answers, after)

    def accuracy(self) -> list[tuple[int, float]]:
        return self.answers.accuracy()


@dataclass(frozen=True)
class TiledBlock:
    """The same, for calls whose operands the device makes and compares."""

    arena: Arena
    tiles: Tiles
    block: Block

    def judge(self, after: Column) -> list[Evidence]:
        return self.tiles.judge(after)

    def accuracy(self) -> list[tuple[int, float]]:
        return []


def bytes_of(memory: SharedMemory, size: int) -> Column:
    """At least so many bytes of it. With its first argument given, this is a `Memory`."""
    return np.frombuffer(memory.view(size), np.uint8)


def prepare(
    calls: Calls, prototype: Prototype, memory: Memory, added: Mapping[str, Any] | None = None
) -> PreparedBlock:
    """Lay the calls out in `memory`. `added` changes arguments without the oracle's knowledge."""
    arena = Arena(calls, memory, _results_on_host(calls, prototype))
    answers = checks.prepare(arena, prototype.index_base)
    values = argument_values(calls, prototype)
    values |= {name: calls[name] + extra for name, extra in (added or {}).items()}
    return PreparedBlock(arena, answers, _marshal(arena, prototype, values))


def prepare_tiles(calls: Calls, prototype: Prototype, memory: Memory) -> TiledBlock:
    arena = ScratchArena(calls, memory)
    tiles = Tiles(arena)
    width = tiles.stretches[0].nbytes
    longest = np.maximum.reduceat(tiles.stretches["count"].max(axis=1), arena.firsts)
    counts = calls.counts() * len(arena.operands)
    stretches = np.stack([tiles.table + width * arena.firsts, counts, longest], 1).tolist()
    tiled = TiledOperands(int(arena.scratch_bytes.max()), stretches)
    block = _marshal(arena, prototype, argument_values(calls, prototype))
    return TiledBlock(arena, tiles, replace(block, tiled=tiled))


def without_data(calls: Calls, prototype: Prototype, memory: Memory) -> tuple[Arena, Block]:
    """The calls with their addresses and scalars, which is all that decides what they launch."""
    arena = ScratchArena(calls, memory, _results_on_host(calls, prototype))
    for operand in arena.operands.values():
        if operand.array.scalar and operand.array.role == "in":
            operand.put(arena.image, generate(operand.geometry, precise=False))
    block = _marshal(arena, prototype, argument_values(calls, prototype))
    size = min(int(arena.scratch_bytes.max()), _CHECKED_BY_CAPTURE)
    return arena, replace(block, tiled=TiledOperands(max(size, block.size), ()))


def _results_on_host(calls: Calls, prototype: Prototype) -> set[str]:
    """The outputs that the library writes to host memory even when it runs on a device."""
    on_host = {p.source for p in prototype.inputs if p.passing == "host" and not p.table}
    return on_host & {array.name for array in calls.routine.outputs}


def far_stride(calls: Calls, prototype: Prototype) -> Column:
    """The stride that takes the operand in focus past 2^31 elements, and 2^32 if integers allow.

    Up to five lines, that is the third line. Past that it is a line whose number is a power of
    two, so that calls touch the same few pages, and the stride keeps the id's alignment.
    """
    (array,) = (array for array in calls.routine.arrays if array.name == calls.setup.focus)
    lines = ids.column(calls, "lines")
    span = 1 << 32 if prototype.param(array.stride).element.size == 8 else 1 << 31
    small = calls.shapes().max(axis=(0, 1)) <= 5
    steps = 2 ** np.log2(np.maximum(lines - 1, 2)).astype(int)
    return np.where(small, span // 2 + 64, span // steps + 64 + abs(calls[array.stride]) % 64)


def argument_values(calls: Calls, prototype: Prototype) -> dict[str, Column]:
    """The values that the library is passed. In invalid and far calls, some replace the id's."""
    setup = calls.setup
    values = dict(calls.columns, layout=np.full(len(calls), setup.layout))
    values |= {param.source: calls.size(param.dim) for param in prototype.params if param.dim}
    values |= invalid_values(calls)
    # An operand that the calls lack is a null pointer.
    values |= {array.name: calls.size(0) for array in calls.routine.arrays if array.when}
    lower = setup.case is LetterCase.LOWER
    values["case"] = np.full(len(calls), ord("a") - ord("A") if lower else 0)
    for operand in calls.routine.arrays:
        if setup.place is Placement.FAR and operand.name == setup.focus:
            values[operand.stride] = far_stride(calls, prototype)
    return values


def _marshal(arena: Arena, prototype: Prototype, values: Mapping[str, Column]) -> Block:
    """Scalars that are passed by address go into the arena, where changing them shows."""
    calls, setup = arena.calls, arena.calls.setup
    firsts, columns, tables, guarded = arena.firsts, [], [], None
    for param in prototype.inputs:
        base = Base.HOST_ARENA if param.passing == "host" else Base.DEVICE_ARENA
        operand = arena.operands.get(param.source) if param.constant is None else None
        if param.table and operand:
            start = arena.append_table(operand.addresses, INT64)
            tables.append(PointerTable(start, len(arena.members)))
            column = start + prototype.address.size * firsts
        elif param.table:
            start, groups = (
                arena.append_table(per_group(arena, param), param.element),
                calls["groups"],
            )
            column = start + param.element.size * (np.cumsum(groups) - groups)
        elif operand and setup.guarded and param.source == setup.focus:
            far = values.get(operand.array.stride, firsts)
            base, (column, guarded) = Base.GUARDED, _guarded(arena, operand, far)
        elif operand and param.passing == "offset":
            base, column = Base.ZERO, operand.addresses[firsts] // operand.dtype.itemsize
        elif operand and param.passing == "extent":
            starts = operand.addresses[firsts]
            base, column = Base.ZERO, np.diff(starts, append=operand.end) // operand.dtype.itemsize
        elif operand and param.passing == "buffer":
            column = np.zeros(len(calls), int)
        elif operand:
            column = operand.addresses[firsts]
            if isinstance(arena, ScratchArena) and not operand.array.scalar:
                base = Base.SCRATCH
        elif param.passing == "value" or (param.operand and param.constant is None):
            base, column = Base.ZERO, numbers(param, values, len(calls))
        else:
            column = arena.append(param.source, numbers(param, values, len(calls)), param.element)
        element = param.element if base is Base.ZERO and not param.operand else INT64
        columns.append((int(base), _plain(column, element)))
    outputs = _output_spans(arena) if setup.callers > 1 and not calls.routine.batch else []
    return Block(
        prototype,
        setup.interface,
        len(calls),
        columns,
        arena.size,
        split=arena.split,
        threads=setup.threads,
        callers=setup.callers,
        tables=tables,
        guarded=guarded,
        outputs=outputs,
        handle_setting=str(setup.handle),
        sections=arena.sections,
    )


def _output_spans(arena: Arena) -> list[list[list[int]]]:
    written = (arena.operands[array.alias or array.name] for array in arena.calls.routine.outputs)
    spans = [(each.addresses, np.append(each.addresses[1:], each.end)) for each in written]
    return list(np.transpose(spans, (2, 0, 1)).tolist())


def numbers(param: Param, values: Mapping[str, Column], count: int) -> Column:
    """What is passed for a parameter that is no operand, in each of `count` calls."""
    if param.constant is not None:
        return np.full(count, param.constant)
    column = values[param.source]
    if param.enumeration is None:
        return column * param.sign
    members = param.enumeration.members
    if len({word[0] for word in members}) < len(members):
        return np.array([members[word][1] for word in column.tolist()])
    # Most flags are told apart by their first letter, which makes this one look-up.
    table = np.full(128, _BAD_CODE)
    for letter, (_, code) in members.items():
        table[ord(letter[0])] = code
    codes = table[column.astype("U1", copy=False).view(np.uint32)]
    return codes + values.get("case", 0) if param.element == CHAR else codes


def _plain(column: Column, element: Element) -> Sequence[Any]:
    """The numbers without NumPy, which the driver does not import."""
    if element.is_complex:
        return list(zip(column.real.tolist(), column.imag.tolist(), strict=True))
    if element.is_narrow:
        column = column.astype(dtype_of(element)).view(np.uint16)
    elif not element.is_integer:
        return array("d", column.astype(np.float64, copy=False).tobytes())
    return array("q", column.astype(np.int64, copy=False).tobytes())


def per_group(arena: Arena, param: Param) -> Column:
    """The table of a grouped batch that has one value for each group."""
    members = arena.members
    return np.asarray(
        numbers(param, members.columns, len(members))[members["member"] % members["batch"] == 0]
    )


def _guarded(arena: Arena, operand: Operand, far: Column) -> tuple[Column, GuardedOperand]:
    """The operand's offset in the guarded region in each call, and how it gets there."""
    geometry, width, place = operand.geometry, operand.dtype.itemsize, arena.calls.setup.place
    starts = operand.addresses[arena.firsts]
    sizes = (operand.addresses + geometry.extent * width)[arena.is_last] - starts
    zeros = np.zeros_like(sizes)
    offsets = -sizes if place is Placement.END else zeros
    lines, pitches = zeros + 1, (zeros, zeros)
    if place is Placement.FAR:
        lines, sizes = geometry.rows, geometry.cols * width
        if operand.array.matrix:
            lines, sizes = geometry.lines, geometry.span * width
        pitches = geometry.calls[operand.array.stride] * width, far * width
    moves = [_plain(column, INT64) for column in (starts, offsets, sizes, lines, *pitches)]
    size = int((np.maximum(lines - 1, 0) * pitches[1] + sizes).max()) + 1
    return offsets, GuardedOperand(size, place is Placement.END, operand.array.role != "in", moves)
