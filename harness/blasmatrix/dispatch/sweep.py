"""Generated C that makes a block's calls in a row, since a call from Python costs a microsecond."""

from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from blasmatrix.dispatch import ct
from blasmatrix.dispatch.prototype import Native, Prototype
from blasmatrix.dispatch.rt import Library, ffi, flat_types

_PARAMS = "uintptr_t function, int64_t i, int64_t stop, uintptr_t progress, uintptr_t table"
_SOURCE = """
void {name}({params}) {{
    const struct {{ void *column; int64_t base; }} *c = (void *)table;
    for (; i < stop; i++) {{
        *(volatile int64_t *)progress = i;
        ((void (*)({types}))function)({arguments});
    }}
}}"""


def build(prototypes: Iterable[Prototype]) -> Path:
    """One loop for each signature, so a build serves every library. It needs a compiler."""
    signatures = sorted({flat_types(each) for each in prototypes if _fits(each)})
    text = "#include <stddef.h>\n#include <stdint.h>" + "".join(map(_source, signatures))
    return ct.build(text, ct.Headers(), None)


class Sweep:
    """Calls `function` with row after row of the columns, each of which counts from its base."""

    def __init__(self, loops: Library, prototype: Prototype, function: Any) -> None:
        self._loop = loops.function(_name(flat_types(prototype)), f"void({_PARAMS})")
        self._function = int(ffi.cast("uintptr_t", function))

    @staticmethod
    def serves(prototype: Prototype, function: Native) -> bool:
        return isinstance(function, ffi.CData) and _fits(prototype)

    def __call__(self, columns: Sequence[tuple[int, Any]], rows: range, progress: int) -> None:
        """Each row's number is stored at the address `progress` before its call."""
        table = array("q", [n for base, column in columns for n in (column.buffer_info()[0], base)])
        self._loop(self._function, rows.start, rows.stop, progress, table.buffer_info()[0])


def _fits(prototype: Prototype) -> bool:
    """Whether every argument is one number of a column, and nothing comes back."""
    return not prototype.status and not any(
        param.passing == "context" or (param.passing == "value" and param.element.is_complex)
        for param in prototype.params
    )


def _name(types: Sequence[str]) -> str:
    return "_".join(["sweep", *types])


def _source(types: Sequence[str]) -> str:
    arguments = ", ".join(
        f"((double *)c[{at}].column)[i]"
        if ctype in ("float", "double")
        else f"c[{at}].base + ((int64_t *)c[{at}].column)[i]"
        for at, ctype in enumerate(types)
    )
    spelled = ", ".join(types)
    return _SOURCE.format(name=_name(types), params=_PARAMS, types=spelled, arguments=arguments)
