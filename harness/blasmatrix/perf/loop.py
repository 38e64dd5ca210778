"""Timing loops in generated C, so that no Python runs between the two readings of the clock."""

import ctypes
import hashlib
from collections.abc import Iterable
from pathlib import Path

from blasmatrix.dispatch import ct
from blasmatrix.dispatch.prototype import Native, Prototype
from blasmatrix.dispatch.rt import (
    PAIRS,
    Library,
    flat_signature,
    flat_status,
    flat_types,
    value_type,
)

# The arguments that rotg and rotmg overwrite with values that make the next call trivial.
Restored = tuple[str, ...]

_PRELUDE = f"""#include <stddef.h>
#include <stdint.h>
#include <time.h>
{PAIRS}
struct {{ void *function; int64_t count, returns; double seconds; }} control;
#define TIMED(CALL) {{ \\
    struct timespec start, end; \\
    void *function = control.function; \\
    int64_t count = control.count; \\
    clock_gettime(CLOCK_MONOTONIC, &start); \\
    while (count--) {{ CALL }} \\
    clock_gettime(CLOCK_MONOTONIC, &end); \\
    control.seconds = (end.tv_sec - start.tv_sec) + 1e-9 * (end.tv_nsec - start.tv_nsec); }}
"""


class Control(ctypes.Structure):
    """What a loop calls and how often. With `returns`, the function returns its result."""

    _fields_ = (
        ("function", ctypes.c_void_p),
        ("count", ctypes.c_int64),
        ("returns", ctypes.c_int64),
        ("seconds", ctypes.c_double),
    )


def build(wanted: Iterable[tuple[Prototype, Restored]]) -> Path:
    """One build serves every library. Raises `UnavailableError` if there is no compiler."""
    bodies = sorted({(flat_status(each), _body(each, restored)) for each, restored in wanted})
    text = _PRELUDE + "".join(f"{returns} {_name(body)}{body}" for returns, body in bodies)
    return ct.build(text, ct.Headers(flags=("-O2",)), None)


def bind(loops: Path, prototype: Prototype, restored: Restored) -> tuple[Native, Control]:
    """A function that takes what the prototype's `Native` takes, and makes that call in a loop."""
    library = Library(loops)
    # Spelled as the `Native` is, since cffi is slow to parse a signature that it has not seen.
    native = library.function(_name(_body(prototype, restored)), flat_signature(prototype))
    return native, Control.from_address(library.address("control"))


def _name(body: str) -> str:
    return f"loop_{hashlib.sha256(body.encode()).hexdigest()[:12]}"


def _body(prototype: Prototype, restored: Restored) -> str:
    types = flat_types(prototype)
    names = [f"p{i}" for i in range(len(types))]

    def call(returns: str, count: int) -> str:
        return f"(({returns} (*)({', '.join(types[:count])}))function)({', '.join(names[:count])});"

    keep = restore = ""
    for name, param in zip(names, prototype.params, strict=False):
        if param.source in restored and param.passing == "host":
            ctype = value_type(param.element)
            keep += f"{ctype} old_{name} = *({ctype} *){name}; "
            restore += f"*({ctype} *){name} = old_{name}; "
    plain = call(flat_status(prototype), len(types))
    if prototype.status:
        keep, plain = f"{keep}int status = 0; ", f"status = {plain} if (status) break;"
    loop = f"TIMED({restore}{plain}) {restore}"
    if prototype.result and prototype.returned:
        store = f"*({value_type(prototype.result.element)} *){names[-1]}"
        returning = call(value_type(prototype.returned), len(types) - 1)
        loop = f"if (control.returns) TIMED({store} = {returning}) else {loop}"
    params = ", ".join(map(" ".join, zip(types, names, strict=True)))
    return f"({params}) {{ {keep}{loop} {'return status;' * bool(prototype.status)} }}\n"
