"""Writes a failure as a C file that needs nothing but the library."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.arena import Arena, Operand, dtype_of
from blasmatrix.cases.data import parts, tile
from blasmatrix.cases.validity import position
from blasmatrix.dispatch.prototype import Param, Prototype
from blasmatrix.execute import marshal
from blasmatrix.execute.checker import Checker
from blasmatrix.oracle.answers import Answer, prepare, written
from blasmatrix.oracle.symptoms import Symptom
from blasmatrix.repro.literals import compress, listing, literal
from blasmatrix.repro.shrink import Failure, repeated
from blasmatrix.routines.elements import D

# An output up to this size is checked whole. Of a larger one, only the elements that were wrong.
_CHECKED_WHOLE = 2048
# A reproducer gets published, so no wider prefix: NVIDIA_ would take in NVIDIA_API_KEY.
_LIBRARY_VARIABLES = (
    "OPENBLAS_", "MKL_", "BLIS_", "OMP_NUM", "NVIDIA_TF32_", "CUBLAS_", "ROCBLAS_",
)  # fmt: skip


@dataclass
class _Memory:
    """An operand in the C file. `first` is the index of its address, in real parts."""

    name: str
    ctype: str
    count: int
    first: int
    values: str
    runs: list[tuple[int, int, int]]
    place: str


def reproducer(failure: Failure, checker: Checker) -> str:
    """The C file, or nothing if the backend cannot be driven from plain C."""
    backend, call = checker.backend, failure.call
    setup, prototype = call.setup, checker.prototype(call)
    if (dialect := backend.dialect(setup.interface)) is None:
        return ""
    variants = repeated(call, min(failure.rounds, 2))
    attempts = []
    for index in range(len(variants)):
        arena = Arena(variants.take([index]), checker.image)
        with np.errstate(all="ignore"):
            answers = prepare(arena, prototype.index_base)
        attempts.append(
            {
                "memories": list(_memories(arena, prototype)),
                "arguments": list(_arguments(arena, prototype, backend.device != "host")),
                "checks": [
                    c for name in answers for c in _checks(arena, name, answers[name], failure)
                ],
                "untouched": list(_untouched(arena, failure)),
            }
        )
    environment = {**backend.environment, **os.environ}
    environment = {k: v for k, v in environment.items() if k.startswith(_LIBRARY_VARIABLES)}
    environment |= checker.supervisor.target.environment
    library = [str(backend.path), f"-Wl,-rpath,{backend.path.parent}"]
    return _template().render(
        failure=failure,
        call=call,
        call_id=ids.format_id(call),
        properties=backend.properties,
        build=shlex.join([dialect.compiler, "repro.c", "-o", "repro", *library, *dialect.flags]),
        environment=shlex.join(f"{name}={value}" for name, value in sorted(environment.items())),
        dialect=dialect,
        prototype=prototype,
        declaration=[_declared(param) for param in prototype.params],
        attempts=attempts,
        seconds=int(backend.patience + failure.rounds * backend.allowance(call)) + 5,
        position=position(call) if failure.symptom is Symptom.MISNUMBERED else 0,
        given={
            name: _number(column[0])
            for name, column in call.columns.items()
            if column.dtype.kind in "fc"
        },
        Symptom=Symptom,
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    # What a library printed, and paths, must not be able to end the comment that they stand in.
    environment.filters["comment"] = lambda text: re.sub(
        r"\*/|/\*|[\x00-\x1f]|\?\?", " ", str(text)
    )
    return environment.get_template("reproducer.c.j2")


def _width(operand: Operand) -> int:
    return 2 if operand.array.element.is_complex else 1


def _memories(arena: Arena, prototype: Prototype) -> Iterator[_Memory]:
    setup = arena.calls.setup
    for name, operand in arena.operands.items():
        if operand.array.alias:
            continue
        element, width, geometry = operand.array.element.real, _width(operand), operand.geometry
        values = parts(operand.elements(arena.image)).ravel()
        gap, first = values[:1], int(operand.start[0]) * width
        place = f"ALIGNED, {operand.base % 64}, 0, 0, 0"
        if name == setup.focus and setup.place != "packed":
            values, first = values[first:][: int(geometry.extent[0]) * width], 0
            size, lines = element.size * width, "0, 0, 0"
            if setup.place == "far":
                span = int(geometry.span[0]) if operand.array.matrix else 1
                stride = int(arena.calls[operand.array.stride][0])
                lines = f"{span * size}, {stride * size}, {marshal.far_stride(prototype) * size}"
            place = (
                f"{setup.place.upper()}{' | READ_ONLY' * (operand.array.role == 'in')}, 0, {lines}"
            )
        elif any(
            p.source == name and p.passing == "host" and not p.table for p in prototype.inputs
        ):
            place = "ON_HOST, 0, 0, 0, 0"
        listed, runs = compress(values)
        yield _Memory(
            name, element.ctype, len(values), first, listing(listed, element, gap), runs, place
        )


def _declared(param: Param) -> str:
    if param.passing != "value":
        return "void *"
    return param.element.ctype


def _arguments(arena: Arena, prototype: Prototype, on_device: bool) -> Iterator[tuple[str, str]]:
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
            ctype, words = "void *", ", ".join(f"{owner} + {i}" for i in steps * _width(operand))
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
            yield _number(numbers[0]) if element.is_complex else words, param.source
        elif param.passing == "device" and on_device:
            yield f"UPLOAD({ctype}, {words})", param.source
        else:
            yield f"(void *)({ctype}[]){{{words}}}", param.source


def _number(value: Any) -> str:
    return (
        f"({float(value.real)!r} + {float(value.imag)!r} * I)"
        if value.imag
        else repr(float(value.real))
    )


def _checks(arena: Arena, name: str, answer: Answer, failure: Failure) -> Iterator[dict[str, Any]]:
    """The output's elements, as (index, real part, imaginary part, tolerance)."""
    operand = arena.operands[name]
    shape = operand.geometry.shape
    chosen = operand.mask(written(arena.members))
    chosen = np.ones(shape, bool) if chosen is None else chosen
    if answer.tainted is not None:
        chosen = chosen & answer.tainted
    index = operand.geometry.index(operand.start - operand.start[0])
    if chosen.sum() > _CHECKED_WHOLE:
        chosen = chosen & np.isin(index, [i for about, i in failure.detail.spots if about == name])
    limit = np.zeros((1, 1, 1)) if answer.bound is None else answer.bound
    expected, limit = (
        np.broadcast_to(tile(a, *shape[1:]) if a.size > 1 else a, shape)[chosen].astype(complex)
        for a in (answer.expected, limit)
    )
    expected = expected + (np.nan if answer.tainted is not None else 0)
    real = np.broadcast_to(np.eye(*shape[1:]) * (operand.array.structure == "hermitian"), shape)
    rows = [
        f"{{{i}, {_real(e.real)}, {_real(e.imag)}, {t.real * 1.01:.3g}{', 1' * bool(r)}}}"
        for i, e, t, r in zip(index[chosen], expected, limit, real[chosen], strict=True)
    ]
    if rows:
        element = operand.array.element
        yield {
            "name": operand.array.alias or name,
            "width": _width(operand),
            "rows": rows,
            "element": element.real.name,
        }


def _real(value: float) -> str:
    return literal(value, D)


def _untouched(arena: Arena, failure: Failure) -> Iterator[tuple[str, int, int]]:
    """The elements that the call changed and should not have, as (operand, index, real parts)."""
    if failure.symptom in (Symptom.INPUT_CHANGED, Symptom.STRAY_WRITE):
        for name, index in failure.detail.spots:
            yield name, index, _width(arena.operands[name])
