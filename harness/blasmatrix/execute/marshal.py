"""Spells a block's calls as a vendor's prototype wants them."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from blasmatrix.cases.arena import Arena, Operand, dtype_of
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.validity import invalid_values
from blasmatrix.dispatch.prototype import CHAR, Param, Prototype
from blasmatrix.execute.memory import SLOT_BYTES
from blasmatrix.execute.program import Base, Program
from blasmatrix.routines.elements import INT64

# No vendor's enumeration has this value, and it is no letter of Fortran's.
_BAD_CODE = 63


def host_results(calls: Calls, prototype: Prototype) -> set[str]:
    """The outputs that the library writes to host memory even when it runs on a device."""
    outputs = {array.name for array in calls.routine.outputs}
    return {p.source for p in prototype.inputs if p.passing == "host" and not p.table} & outputs


def far_stride(prototype: Prototype) -> int:
    """A stride that takes the third line past 2^31 elements, and past 2^32 if integers allow."""
    return (1 << 31 if prototype.param("n").element.size == 8 else 1 << 30) + 64


def argument_values(calls: Calls, prototype: Prototype) -> dict[str, Column]:
    """What the library is told, which for an invalid or a far call is not what lays it out."""
    setup = calls.setup
    values = dict(calls.columns, layout=np.full(len(calls), setup.layout))
    values |= {param.source: calls.size(param.dim) for param in prototype.params if param.dim}
    values |= invalid_values(calls)
    values["case"] = np.full(len(calls), ord("a") - ord("A") if setup.case == "lower" else 0)
    for operand in calls.routine.arrays if setup.place == "far" else ():
        if operand.name == setup.focus:
            values[operand.stride] = np.full(len(calls), far_stride(prototype))
    return values


def marshal(arena: Arena, prototype: Prototype, added: Mapping[str, int] | None = None) -> Program:
    """Scalars that are passed by address go into the arena, where changing them shows."""
    calls, setup = arena.calls, arena.calls.setup
    values = argument_values(calls, prototype)
    values |= {name: calls[name] + extra for name, extra in (added or {}).items()}
    program = Program(prototype, setup.interface, [], 0, arena.split, setup.threads, setup.callers)
    staged = arena.operands[setup.focus] if setup.place != "packed" else None
    firsts = np.searchsorted(arena.owner, np.arange(len(calls)))
    for param in prototype.inputs:
        base: Base = "host" if param.passing == "host" else "device"
        operand = arena.operands.get(param.source) if param.constant is None else None
        if param.table:
            column = _table(arena, param, firsts, program)
        elif operand and operand is staged:
            base, column = "slot", _stage(operand, far_stride(prototype), program)
        elif operand and param.passing == "offset":
            base, column = "", operand.addresses[firsts] // operand.dtype.itemsize
        elif operand:
            column = operand.addresses[firsts] * (param.passing != "buffer")
        elif param.passing == "value":
            base, column = "", numbers(param, values, len(calls))
        else:
            column = arena.append(param.source, numbers(param, values, len(calls)), param.element)
        program.columns.append((base, _plain(column, param) if not base else _plain(column)))
    if setup.callers > 1 and not calls.routine.batch:
        written = (arena.operands[array.alias or array.name] for array in calls.routine.outputs)
        spans = [(o.addresses, np.append(o.addresses[1:], o.end)) for o in written]
        program.outputs = np.transpose(spans, (2, 0, 1)).tolist()
    program.size = arena.size
    return program


def numbers(param: Param, values: Mapping[str, Column], count: int) -> Column:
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


def _plain(column: Column, param: Param | None = None) -> Sequence[Any]:
    element = param.element if param else INT64
    if element.is_complex:
        return list(zip(column.real.tolist(), column.imag.tolist(), strict=True))
    if element.size == 2 and not element.is_integer:
        column = column.astype(dtype_of(element)).view(np.uint16)
    elif not element.is_integer:
        return array("d", column.astype(np.float64, copy=False).tobytes())
    return array("q", column.astype(np.int64, copy=False).tobytes())


def _table(arena: Arena, param: Param, firsts: Column, program: Program) -> Column:
    """A grouped batch's table of pointers, one per member, or of values, one per group."""
    members = arena.members
    if param.operand:
        base = arena.append_table(arena.operands[param.source].addresses, INT64)
        program.pointers.append((base, len(members)))
        return np.asarray(base + INT64.size * firsts)
    base, groups = arena.append_table(per_group(arena, param), param.element), arena.calls["groups"]
    return np.asarray(base + param.element.size * (np.cumsum(groups) - groups))


def per_group(arena: Arena, param: Param) -> Column:
    members = arena.members
    return np.asarray(
        numbers(param, members.columns, len(members))[members["member"] % members["batch"] == 0]
    )


def _stage(operand: Operand, far: int, program: Program) -> Column:
    """Have the operand copied to the slot for each call, and return its offset there."""
    geometry, width = operand.geometry, operand.dtype.itemsize
    program.writes_slot = operand.array.role != "in"
    place, sizes = geometry.calls.setup.place, geometry.extent * width
    offsets: Column = (SLOT_BYTES - sizes) * (place == "end")
    if place != "far":
        program.moves = np.stack([operand.addresses, offsets, sizes], 1)[:, None].tolist()
        return offsets
    matrix = operand.array.matrix
    lines, spans = (geometry.lines, geometry.span) if matrix else (geometry.rows, geometry.cols)
    table = np.stack([operand.addresses, geometry.calls[operand.array.stride], lines, spans], 1)
    program.moves = [
        [(start + line * stride * width, line * far * width, span * width) for line in range(count)]
        for start, stride, count, span in table.tolist()
    ]
    return offsets
