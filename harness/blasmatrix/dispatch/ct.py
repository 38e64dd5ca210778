"""Compile-time dispatch: generated C, built against the vendor's headers and linked to its library.

Static assertions hold every prototype and enumeration to what the table assumes, since C would
otherwise convert a changed type without a word.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from blasmatrix import linux
from blasmatrix.dispatch.prototype import Native, Param, Prototype
from blasmatrix.dispatch.rt import (
    PAIRS,
    Library,
    ffi,
    flat_signature,
    flat_status,
    flat_type,
    value_type,
)
from blasmatrix.errors import BlasmatrixError
from blasmatrix.toolchain import Toolchain

_PRELUDE = f"""#include <stddef.h>
#include <stdint.h>
{PAIRS}
/* Headers differ in const and in void *. A transparent union is compatible with each member. */
#define POINTER(T, PART) union __attribute__((transparent_union)) {{ \\
    T *a; const T *b; PART *c; const PART *d; void *e; const void *f; }}
#define TABLE(T) union __attribute__((transparent_union)) {{ \\
    T **a; const T **b; T *const *c; const T *const *d; \\
    void **e; const void **f; void *const *g; const void *const *h; void *i; const void *j; }}
#define SAME(NAME, TYPE) _Static_assert(__builtin_types_compatible_p(__typeof__(NAME), TYPE), \\
    "the header declares " #NAME " otherwise than as " #TYPE)
"""


@dataclass(frozen=True)
class Headers:
    """What to include. Prototypes in `undeclared` are linked to, but no header vouches for them."""

    includes: tuple[str, ...] = ()
    folders: tuple[Path, ...] = ()
    flags: tuple[str, ...] = ()
    undeclared: frozenset[str] = frozenset()


def source(prototypes: Iterable[Prototype], headers: Headers) -> str:
    """A wrapper `blasmatrix_<key>` per prototype, with the signature that `rt` gives it."""
    prototypes = list({key(prototype): prototype for prototype in prototypes}.values())
    types: dict[str, str] = {}
    wrappers = [line for p in prototypes for line in _wrapper(p, headers, types)]
    members = {
        member
        for prototype in prototypes
        for param in prototype.params
        if param.enumeration and prototype.symbol not in headers.undeclared
        for member in param.enumeration.members.values()
    }
    lines = [
        *(f"#include <{name}>" for name in headers.includes),
        _PRELUDE,
        *(
            f'_Static_assert({n} == {v}, "an enumeration changed its value");'
            for n, v in sorted(members)
        ),
        *(f"typedef {definition} {name};" for definition, name in types.items()),
        *wrappers,
    ]
    return "\n".join(lines) + "\n"


def key(prototype: Prototype) -> str:
    """One symbol can serve several routines, with different types."""
    types = repr([(p.passing == "value", p.element.name) for p in prototype.params])
    return f"{prototype.symbol}_{hashlib.sha256(types.encode()).hexdigest()[:6]}"


def _wrapper(prototype: Prototype, headers: Headers, types: dict[str, str]) -> Iterator[str]:
    symbol, result, returned = prototype.symbol, prototype.result, prototype.returned
    declared = symbol not in headers.undeclared
    spelled = [_spell(param, declared, types) for param in prototype.params]
    returns = (declared and prototype.status) or flat_status(prototype)
    if result and returned:
        returns = (declared and result.header) or returned.ctype
    signature = ", ".join(ctype for ctype, _ in spelled)
    if declared:
        yield f"SAME({symbol}, {returns}({signature}));"
    else:
        yield f'extern {returns} linked_{key(prototype)}({signature}) __asm__("{symbol}");'
    callee = symbol if declared else f"linked_{key(prototype)}"
    arguments = ", ".join(cast.format(f"p{i}") for i, (_, cast) in enumerate(spelled))
    flat = [f"{flat_type(param)} p{i}" for i, param in enumerate(prototype.params)]
    body = f"{'return ' if prototype.status else ''}{callee}({arguments});"
    if result:
        flat.append("uintptr_t result")
        body = f"{returns} value = {callee}({arguments}); *({result.element.ctype} *)result = "
        body += f"*({result.element.ctype} *)&value;" if result.element.is_complex else "value;"
    yield f"{flat_status(prototype)} blasmatrix_{key(prototype)}({', '.join(flat)}) {{ {body} }}"
    yield f"void *blasmatrix_target_{key(prototype)} = (void *){callee};"


def _spell(param: Param, declared: bool, types: dict[str, str]) -> tuple[str, str]:
    """The parameter's type in the header, and how to make it from the flat argument `{}`."""
    element = param.element
    ctype = (declared and param.header) or element.ctype
    if param.passing in ("value", "offset"):
        ctype = ctype if declared or not element.is_complex else value_type(element)
        return ctype, f"*({ctype} *)&{{}}" if element.is_complex else f"({ctype}){{}}"
    if not declared:
        return "void *", "(void *){}"
    if param.passing in ("context", "buffer"):
        return ctype, f"({ctype}){{}}"
    pointers = param.table and param.operand and param.passing == "device"
    part = element.real.ctype if element.is_complex else ctype
    definition = f"TABLE({ctype})" if pointers else f"POINTER({ctype}, {part})"
    return types.setdefault(definition, f"pointer{len(types)}"), "(void *){}"


def build(
    prototypes: Iterable[Prototype], headers: Headers, library: Path, toolchain: Toolchain
) -> Path:
    linking = (library, "-Xlinker", f"-rpath={library.parent}")
    return toolchain.build(source(prototypes, headers), headers.folders, headers.flags, linking)


def bind(shim: Library, prototype: Prototype, library: Path) -> Native:
    """The wrapper of one prototype, once it is certain that the linker chose `library`."""
    target = shim.address(f"blasmatrix_target_{key(prototype)}")
    reached = linux.origin(int(ffi.cast("uintptr_t *", target)[0]))
    if not library.samefile(reached):
        raise BlasmatrixError(f"{prototype.symbol} was linked to {reached}, not to {library}")
    native: Native = shim.function(f"blasmatrix_{key(prototype)}", flat_signature(prototype))
    return native
