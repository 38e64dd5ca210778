"""Restates a call on matrices in either memory order as one on column-major matrices.

A row-major matrix is the column-major one of its transpose, so only flags and roles change.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from blasmatrix.errors import UsageError
from blasmatrix.interop.buffers import Form
from blasmatrix.interop.sizes import leading, transposed
from blasmatrix.routines.arguments import Array
from blasmatrix.routines.routine import Routine

_OTHER = {"uplo": {"U": "L", "L": "U"}, "side": {"L": "R", "R": "L"}}
_PRODUCTS = ("gemm", "gemm3m", "gemm_mixed", "gemmt")
_SIDED = ("symm", "hemm", "trmm", "trsm", "dgmm")
_UPDATES = {"syrk": "T", "syr2k": "T", "herk": "C", "her2k": "C"}
# The operands that change places when the whole equation is transposed.
_SWAPPED = dict.fromkeys((*_PRODUCTS, "her2k"), "ab") | {"ger": "xy", "geru": "xy"}
_TRANSPOSABLE = (*_SWAPPED, *_SIDED, *_UPDATES, "syr", "syr2", "omatcopy", "omatadd")


@dataclass
class Restated:
    """`sources` names the caller's array that stands for an operand, where that is another."""

    forms: dict[str, Form]
    flags: dict[str, Any]
    sources: dict[str, str] = field(default_factory=dict)
    layout: str = "col"


def restate(
    routine: Routine, forms: Mapping[str, Form], flags: Mapping[str, Any], layouts: tuple[str, ...]
) -> Restated:
    matrices = [array for array in routine.arrays if array.matrix and array.storage != "packed"]
    for array in matrices:
        form = forms[array.name]
        if not leading(form) and (array.storage == "band" or not leading(transposed(form))):
            order = "column" if array.storage == "band" else "row- or column"
            raise UsageError(f"{array.name} is not {order}-major: its strides are {form.strides}")
    for call in _equations(routine, matrices, Restated(dict(forms), dict(flags))):
        if _flip_inputs(routine, matrices, call):
            return call
    if "row" in layouts and all(leading(transposed(forms[array.name])) for array in matrices):
        return Restated(dict(forms), dict(flags), layout="row")
    orders = (
        f"{a.name} is {'column' if leading(forms[a.name]) else 'row'}-major" for a in matrices
    )
    raise UsageError(
        f"{', '.join(orders)}, and with these options the library cannot take that without a "
        "copy: make every matrix column-major"
    )


def _equations(routine: Routine, matrices: list[Array], call: Restated) -> Iterator[Restated]:
    """The equation as it is given, and with both of its sides transposed."""
    forms, flags, family = dict(call.forms), dict(call.flags), routine.family
    yield call
    if family not in _TRANSPOSABLE:
        return
    forms |= {array.name: transposed(forms[array.name]) for array in matrices}
    flags |= {name: _OTHER[name][flags[name]] for name in _OTHER if name in flags}
    if family in _UPDATES:
        flags["trans"] = _UPDATES[family] if flags["trans"] == "N" else "N"
    if family in _PRODUCTS:
        flags["transa"], flags["transb"] = flags["transb"], flags["transa"]
    pair = _SWAPPED.get(family, "")
    sources = dict(zip(pair, reversed(pair), strict=True))
    yield Restated({name: forms[sources.get(name, name)] for name in forms}, flags, sources)


def _flip_inputs(routine: Routine, matrices: list[Array], call: Restated) -> bool:
    """Take each row-major input as the transpose of a column-major one, if the flags can say so."""
    flipped = [array for array in matrices if not leading(call.forms[array.name])]
    for op in {array.op for array in flipped} - {""}:
        sharing = [array for array in matrices if array.op == op]
        conjugates = call.flags[op] == "C" or routine.family in ("herk", "her2k")
        if (conjugates and routine.element.is_complex) or not set(sharing) <= set(flipped):
            return False
        call.flags[op] = "T" if call.flags[op] == "N" else "N"
    for array in flipped:
        if array.role != "in" or not (array.op or array.structure == "symmetric"):
            return False
        if array.structure != "general":
            call.flags["uplo"] = _OTHER["uplo"][call.flags["uplo"]]
        call.forms[array.name] = transposed(call.forms[array.name])
    return True
