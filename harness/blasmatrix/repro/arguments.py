"""A call's arguments as C spells them."""

from collections.abc import Iterator
from typing import Any

from blasmatrix.cases.arena import Arena, Operand, dtype_of
from blasmatrix.cases.data import parts
from blasmatrix.dispatch.prototype import Param, Prototype
from blasmatrix.engine import marshal
from blasmatrix.repro.literals import listing


def width_of(operand: Operand) -> int:
    """The real numbers in one element."""
    return 2 if operand.array.element.is_complex else 1


def declared(param: Param) -> str:
    if param.passing != "value":
        return "void *"
    return param.element.ctype


def expressions(
    arena: Arena, prototype: Prototype, on_device: bool = False
) -> Iterator[tuple[str, str]]:
    """Each argument as a C expression, with its name."""
    values = marshal.argument_values(arena.calls, prototype)
    for param in prototype.params:
        element = param.element
        operand = arena.operands.get(param.source) if param.constant is None else None
        if param.passing == "context":
            yield "handle", "handle"
            continue
        if operand and not param.table:
            yield f"(void *){operand.array.alias or param.source}", param.source
            continue
        ctype = element.real.ctype
        if operand:
            owner, steps = operand.array.alias or param.source, operand.start - operand.start[0]
            ctype, words = "void *", ", ".join(f"{owner} + {i}" for i in steps * width_of(operand))
        else:
            numbers = (
                marshal.per_group(arena, param)
                if param.table
                else marshal.numbers(param, values, 1)
            )
            words = listing(parts(numbers.astype(dtype_of(element))).ravel(), element.real)
        if element.ctype == "char":
            words = repr(chr(int(words)))
        if param.passing == "value":
            yield number(numbers[0]) if element.is_complex else words, param.source
        elif param.passing == "device" and on_device:
            yield f"UPLOAD({ctype}, {words})", param.source
        else:
            yield f"(void *)({ctype}[]){{{words}}}", param.source


def number(value: Any) -> str:
    return (
        f"({float(value.real)!r} + {float(value.imag)!r} * I)"
        if value.imag
        else repr(float(value.real))
    )
