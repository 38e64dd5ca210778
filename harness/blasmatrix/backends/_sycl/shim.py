"""The C interface to oneMKL's and oneMath's C++ functions, generated from the routine table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from blasmatrix.dispatch.prototype import Convention, Enumeration, Param, Prototype
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.elements import BFLOAT, HALF, INT8, INT64, C, S, Z
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import UNIMPLEMENTED


def _enumeration(name: str, **members: tuple[str, int]) -> Enumeration:
    return Enumeration(name, members, INT8).prefixed(f"{name}::")


CONVENTION = Convention(
    {
        "layout": _enumeration("layout", row=("row_major", 0), col=("col_major", 1)),
        "trans": _enumeration("transpose", N=("nontrans", 0), T=("trans", 1), C=("conjtrans", 3)),
        "uplo": _enumeration("uplo", U=("upper", 0), L=("lower", 1)),
        "diag": _enumeration("diag", N=("nonunit", 0), U=("unit", 1)),
        "side": _enumeration("side", L=("left", 0), R=("right", 1)),
        "offset": _enumeration("offset", R=("row", 0), C=("column", 1), F=("fix", 2)),
    },
    integer=INT64,
    scalars=("value", "value"),
    results=("last", "last"),
    written_scalars="device",
    index_base=0,
    status="int",
    context=(Param("stream", "context", header="Stream *"),),
    headers={
        C: "std::complex<float>",
        Z: "std::complex<double>",
        HALF: "sycl::half",
        BFLOAT: "bfloat16",
    },
)


def prototype(routine: Routine, interface: str) -> Prototype | str:
    """The wrapper's. It is the C++ function's, but for the stream and the layout in front.

    Even level 1 has a function in each layout. A buffer is given as an address and its length.
    """
    if reason := CONVENTION.lacks(routine):
        return reason
    if interface == "buffer" and routine.batch == "grouped":
        return "a grouped batch takes no buffers"
    spelled = CONVENTION.prototype(routine, f"blasmatrix_{interface}_{routine.name}")
    if not routine.has_layout:
        spelled = spelled.inserting("stream", CONVENTION.flag("layout", "layout"))
    params = []
    for param in map(_adjusted, spelled.params):
        params.append(param)
        if interface == "buffer" and param.operand:
            params.append(Param(param.source, "extent"))
    return replace(spelled, params=tuple(params))


def function_name(routine: Routine) -> str:
    return routine.family.removesuffix("_mixed") + ("_batch" if routine.batch else "")


def arguments(spelled: Prototype) -> list[Param]:
    """What the C++ function takes, between the queue and the events."""
    return [p for p in spelled.inputs if p.source != "layout" and p.passing != "extent"]


def is_wide_index(routine: Routine, param: Param, space: str) -> bool:
    """Whether it is an index that has 32 bits in the table, and that the library has with 64."""
    return space == "math" and routine.finds_index and param.source == "result"


def element_type(param: Param) -> str:
    return param.header or param.element.ctype


def cpp_type(routine: Routine, param: Param) -> str:
    """A parameter's type in the USM interface."""
    ctype = element_type(param)
    if param.operand and param.table:
        written = any(param.source in (array.name, array.alias) for array in routine.outputs)
        return f"{'' if written else 'const '}{ctype} **"
    return ctype if param.passing in ("value", "extent") else f"{ctype} *"


def source(space: str, interfaces: Sequence[str], selector: str = "") -> str:
    """For each prototype its symbol, and `has_<symbol>` to say if the overload exists."""
    members = [m for each in CONVENTION.enumerations.values() for m in each.members.values()]
    lines = [f"#include <oneapi/{space}/blas.hpp>", f"#define SPACE {space}"]
    if space == "math":
        lines.append(f'#define UNIMPLEMENTED "{UNIMPLEMENTED}"')
    if selector:
        lines.append(f"#define ONEMATH_BACKEND {selector}")
    lines += [
        '#include "shim.h"',
        *(f'static_assert(int({n}) == {v}, "{n} changed its value");' for n, v in members),
        *(f"FUNCTION({name})" for name in sorted(set(map(function_name, ROUTINES.values())))),
    ]
    for routine in ROUTINES.values():
        for interface in interfaces:
            lines += _wrapper(routine, interface, space)
    return "\n".join(lines) + "\n"


def _adjusted(param: Param) -> Param:
    if param.source == "layout":
        return replace(param, passing="value", table=False)
    if param.source in ("alpha", "beta") and param.element.is_integer:
        return replace(param, element=S)
    return param


def _wrapper(routine: Routine, interface: str, space: str) -> Iterator[str]:
    spelled, function = prototype(routine, interface), f"{function_name(routine)}_in"
    if isinstance(spelled, str):
        return
    values, types, narrows = [], [], False
    for param in arguments(spelled):
        value, extent = _name(param), _name(Param(param.source, "extent"))
        if is_wide_index(routine, param, space):
            param, value, extent, narrows = replace(param, element=INT64), "cell", "1", True
        if interface == "buffer" and param.operand:
            values.append(f"Staged({value}, {extent})")
            types.append(f"sycl::buffer<{element_type(param)}>")
        else:
            values.append(value)
            types.append(cpp_type(routine, param))
    if interface == "usm":
        types.append("Events")
    call = f"with_{interface}<{function}>(stream, layout_, {', '.join(values)})"
    if narrows:
        call = f"narrowing(stream, result_, [&](int64_t *cell) {{ return {call}; }})"
    signature = ", ".join(f"{cpp_type(routine, param)} {_name(param)}" for param in spelled.inputs)
    yield f'extern "C" int {spelled.symbol}(Stream *stream, {signature}) {{ return {call}; }}'
    yield f'extern "C" const bool has_{spelled.symbol} = offered<{function}, {", ".join(types)}>;'


def _name(param: Param) -> str:
    """The underscore keeps `side` and its like apart from their types."""
    return f"{param.source}_extent" if param.passing == "extent" else f"{param.source}_"
