"""The C interface to oneMKL's and oneMath's C++ functions, generated from the routine table."""

from collections.abc import Iterator
from dataclasses import replace

from blasmatrix.dispatch.prototype import Convention, Enumeration, Param, Prototype
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.elements import BFLOAT, HALF, INT8, INT64, C, S, Z
from blasmatrix.routines.routine import Routine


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


def prototype(routine: Routine) -> Prototype:
    """The wrapper's. It is the C++ function's, but for the stream and the layout in front."""
    spelled = CONVENTION.prototype(routine, f"blasmatrix_{routine.name}")
    return replace(spelled, params=tuple(map(_adjusted, spelled.params)))


def _adjusted(param: Param) -> Param:
    if param.source == "layout":
        return replace(param, passing="value", table=False)
    if param.source in ("alpha", "beta") and param.element.is_integer:
        return replace(param, element=S)
    return param


def source(space: str) -> str:
    """For each routine, `blasmatrix_<name>`, and `has_<name>` to say if the overload exists."""
    members = [m for each in CONVENTION.enumerations.values() for m in each.members.values()]
    lines = [
        f"#include <oneapi/{space}/blas.hpp>",
        f"#define SPACE {space}",
        '#include "shim.h"',
        *(f'static_assert(int({n}) == {v}, "{n} changed its value");' for n, v in members),
        *(f"FUNCTION({name})" for name in sorted(set(map(_function, ROUTINES.values())))),
        *(line for routine in ROUTINES.values() for line in _wrapper(routine, space)),
    ]
    return "\n".join(lines) + "\n"


def _function(routine: Routine) -> str:
    return routine.family.removesuffix("_mixed") + ("_batch" if routine.batch else "")


def _wrapper(routine: Routine, space: str) -> Iterator[str]:
    spelled, function = prototype(routine), f"{_function(routine)}_in"
    types = {param.source: _type(routine, param) for param in spelled.inputs}
    signature = ", ".join(f"{ctype} {name}_" for name, ctype in types.items())
    order = "layout_" if types.pop("layout", None) else "layout::col_major"
    arguments = ", ".join(f"{name}_" for name in types)
    caller = "call"
    if space == "math" and types.get("result") == "int32_t *":
        caller, types["result"] = "call_narrowing", "int64_t *"
    yield f'extern "C" int {spelled.symbol}(Stream *stream, {signature}) {{'
    yield f"    return {caller}<{function}>(stream, {order}, {arguments});"
    yield "}"
    overload = ", ".join(types.values())
    yield f'extern "C" const bool has_{routine.name} = offered<{function}, {overload}>;'


def _type(routine: Routine, param: Param) -> str:
    ctype = param.header or param.element.ctype
    if param.operand and param.table:
        written = any(param.source in (array.name, array.alias) for array in routine.outputs)
        return f"{'' if written else 'const '}{ctype} **"
    return ctype if param.passing == "value" else f"{ctype} *"
