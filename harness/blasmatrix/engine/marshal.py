"""Prepares a block: its arena, its answers, and its calls as a vendor's prototype wants them."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from blasmatrix.cases.arena import Arena, Operand, dtype_of
from blasmatrix.cases.calls import Calls, Column, LetterCase, Placement
from blasmatrix.cases.validity import invalid_values
from blasmatrix.dispatch.prototype import CHAR, Param, Prototype
from blasmatrix.messages import ArgumentColumn, Base, Block, PointerTable, SlotUse
from blasmatrix.oracle import checks
from blasmatrix.oracle.evidence import Answers
from blasmatrix.routines.elements import INT64, Element

# No vendor's enumeration has this value, and it is no letter of Fortran's.
_BAD_CODE = 63


@dataclass(frozen=True)
class PreparedBlock:
    """Calls that are ready for any driver with their prototype."""

    arena: Arena
    answers: Answers
    block: Block


def prepare(
    calls: Calls,
    prototype: Prototype,
    memory: Callable[[int], Column],
    added: Mapping[str, int] | None = None,
) -> PreparedBlock:
    """Lay the calls out in `memory`. `added` changes arguments without the oracle's knowledge."""
    # The outputs that the library writes to host memory even when it runs on a device.
    on_host = {p.source for p in prototype.inputs if p.passing == "host" and not p.table}
    arena = Arena(calls, memory, on_host & {array.name for array in calls.routine.outputs})
    answers = checks.prepare(arena, prototype.index_base)
    values = argument_values(calls, prototype)
    values |= {name: calls[name] + extra for name, extra in (added or {}).items()}
    return PreparedBlock(arena, answers, _marshal(arena, prototype, values))


def far_stride(prototype: Prototype) -> int:
    """A stride that takes the third line past 2^31 elements, and past 2^32 if integers allow."""
    return (1 << 31 if prototype.param("n").element.size == 8 else 1 << 30) + 64


def argument_values(calls: Calls, prototype: Prototype) -> dict[str, Column]:
    """What the library is told, which for an invalid or a far call is not what lays it out."""
    setup = calls.setup
    values = dict(calls.columns, layout=np.full(len(calls), setup.layout))
    values |= {param.source: calls.size(param.dim) for param in prototype.params if param.dim}
    values |= invalid_values(calls)
    lower = setup.case is LetterCase.LOWER
    values["case"] = np.full(len(calls), ord("a") - ord("A") if lower else 0)
    for operand in calls.routine.arrays:
        if setup.place is Placement.FAR and operand.name == setup.focus:
            values[operand.stride] = np.full(len(calls), far_stride(prototype))
    return values


def _marshal(arena: Arena, prototype: Prototype, values: Mapping[str, Column]) -> Block:
    """Scalars that are passed by address go into the arena, where changing them shows."""
    calls, setup = arena.calls, arena.calls.setup
    firsts = np.searchsorted(arena.owner, np.arange(len(calls)))
    columns, tables, slot = [], [], None
    for param in prototype.inputs:
        base = Base.HOST_ARENA if param.passing == "host" else Base.DEVICE_ARENA
        operand = arena.operands.get(param.source) if param.constant is None else None
        if param.table and operand:
            start = arena.append_table(operand.addresses, INT64)
            tables.append(PointerTable(start, len(arena.members)))
            column = start + INT64.size * firsts
        elif param.table:
            start, groups = (
                arena.append_table(per_group(arena, param), param.element),
                calls["groups"],
            )
            column = start + param.element.size * (np.cumsum(groups) - groups)
        elif operand and setup.guarded and param.source == setup.focus:
            base, (column, slot) = Base.SLOT, _in_slot(operand, far_stride(prototype))
        elif operand and param.passing == "offset":
            base, column = Base.ZERO, operand.addresses[firsts] // operand.dtype.itemsize
        elif operand and param.passing == "buffer":
            column = np.zeros(len(calls), int)
        elif operand:
            column = operand.addresses[firsts]
        elif param.passing == "value":
            base, column = Base.ZERO, numbers(param, values, len(calls))
        else:
            column = arena.append(param.source, numbers(param, values, len(calls)), param.element)
        element = param.element if base is Base.ZERO else INT64
        columns.append(ArgumentColumn(base, _plain(column, element)))
    outputs = _output_spans(arena) if setup.callers > 1 and not calls.routine.batch else []
    return Block(
        *(prototype, setup.interface, len(calls), columns, arena.size, arena.split),
        *(setup.threads, setup.callers, tables, slot, outputs),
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
    # Flags are told apart by their first letter, which makes this one look-up.
    table = np.full(128, _BAD_CODE)
    for letter, (_, code) in param.enumeration.members.items():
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


def _in_slot(operand: Operand, far: int) -> tuple[Column, SlotUse]:
    """The operand's offset in the guarded slot in each call, and how it gets there."""
    geometry, width = operand.geometry, operand.dtype.itemsize
    place, written = geometry.calls.setup.place, operand.array.role != "in"
    sizes, at_end = geometry.extent * width, place is Placement.END
    offsets = -sizes if at_end else np.zeros_like(sizes)
    if place is not Placement.FAR:
        moves = np.stack([operand.addresses, offsets, sizes], 1)[:, None].tolist()
        return offsets, SlotUse(int(sizes.max()) + 1, at_end, written, moves)
    matrix = operand.array.matrix
    lines, spans = (geometry.lines, geometry.span) if matrix else (geometry.rows, geometry.cols)
    table = np.stack([operand.addresses, geometry.calls[operand.array.stride], lines, spans], 1)
    moves = [
        [(start + line * stride * width, line * far * width, span * width) for line in range(count)]
        for start, stride, count, span in table.tolist()
    ]
    return offsets, SlotUse(max(int(lines.max()), 1) * far * width, at_end, written, moves)
