"""Spells one call of oneMKL's or oneMath's C++ interface, for a reproducer."""

from dataclasses import dataclass, field, replace
from typing import Any

from blasmatrix.backends._sycl import shim
from blasmatrix.backends.base import Dialect
from blasmatrix.cases.arena import Arena
from blasmatrix.cases.calls import Layout
from blasmatrix.dispatch.prototype import Param, Prototype
from blasmatrix.engine import marshal
from blasmatrix.repro.literals import literal
from blasmatrix.routines.elements import INT64, D


@dataclass
class SyclCall:
    """`arguments` are expressions with their names. `buffers` are declared before the call.

    With a `wide_index`, the result goes to `index`, and from there to its 32 bits in the operand.
    """

    function: str
    arguments: list[tuple[str, str]] = field(default_factory=list)
    buffers: list[str] = field(default_factory=list)
    wide_index: bool = False


def spell(arena: Arena, prototype: Prototype, dialect: Dialect) -> SyclCall:
    calls, routine = arena.calls, arena.calls.routine
    major = "row_major" if calls.setup.layout is Layout.ROW else "column_major"
    call = SyclCall(f"blas::{major}::{shim.function_name(routine)}")
    values = marshal.argument_values(calls, prototype)
    for param in shim.arguments(prototype):
        if param.table:
            text = _table(arena, param)
        elif not param.operand:
            text = _value(param, marshal.numbers(param, values, 1)[0])
        else:
            operand, name = arena.operands[param.source], param.source
            extent = operand.size - int(operand.start[0])
            if shim.is_wide_index(routine, param, dialect.space):
                call.wide_index, name, extent = True, "index", 1
                param = replace(param, element=INT64)
            ctype = shim.element_type(param)
            text = f"({ctype} *){name}"
            if calls.setup.interface == "buffer":
                call.buffers.append(f"sycl::buffer<{ctype}> {name}_buffer({text}, {extent});")
                text = f"{name}_buffer"
        call.arguments.append((text, param.source))
    return call


def _table(arena: Arena, param: Param) -> str:
    """A grouped batch's values for each group, or its addresses for each member."""
    if param.operand:
        starts = arena.operands[param.source].start
        ctype = shim.cpp_type(arena.calls.routine, param).removesuffix("*")
        entries = [f"({ctype}){param.source} + {step}" for step in starts - starts[0]]
    else:
        ctype = shim.element_type(param)
        entries = [_value(param, number) for number in marshal.per_group(arena, param)]
    return f"shared<{ctype}>({{{', '.join(entries)}}})"


def _value(param: Param, number: Any) -> str:
    if param.enumeration:
        return next(name for name, code in param.enumeration.members.values() if code == number)
    if param.element == INT64:
        return str(int(number))
    parts = (number.real, number.imag) if param.element.is_complex else (number,)
    text = ", ".join(literal(float(part), D) for part in parts)
    return f"{shim.element_type(param)}({f'float({text})' if param.element.is_narrow else text})"
