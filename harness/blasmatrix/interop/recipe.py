"""Works out, once for arrays of one form, which routine to call and what to pass to it."""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from blasmatrix.backends.base import Backend
from blasmatrix.dispatch.prototype import Param, Prototype
from blasmatrix.errors import UsageError, unknown
from blasmatrix.interop import sizes
from blasmatrix.interop.buffers import Form, reach
from blasmatrix.interop.order import Restated, restate
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.arguments import Array, Flag, Scalar
from blasmatrix.routines.routine import Routine

_USUAL_FLAGS = {"trans": "N", "diag": "N", "side": "L"}
# Their operands are tables of pointers, or are not described by one array each.
_LEFT_OUT = ("imatcopy", "omatcopy2", "gemm_bias", "matmul")


def _by_name() -> dict[str, list[Routine]]:
    found: dict[str, list[Routine]] = {}
    for routine in ROUTINES.values():
        if routine.batch != "grouped" and routine.family not in _LEFT_OUT:
            generic = routine.family.removesuffix("_mixed")
            if routine.batch:
                generic += "_batch_strided"
            for name in {routine.name, generic}:
                found.setdefault(name, []).append(routine)
    return found


CALLABLE = _by_name()


def candidates(name: str) -> list[Routine]:
    if name not in CALLABLE:
        raise UsageError(unknown("routine", name, list(CALLABLE)))
    return CALLABLE[name]


@dataclass
class Recipe:
    """`row` has the arguments that are the same for all such calls.

    `addresses` lists the other places in it as (position, argument, byte offset), and `numbers`
    those of scalars. `spans` gives the bytes that each array reaches, from its address.
    """

    routine: Routine
    interface: str
    prototype: Prototype
    row: list[Any]
    addresses: list[tuple[int, str, int]]
    numbers: list[tuple[int, Param]]
    spans: dict[str, tuple[int, int]]


def devise(
    backend: Backend, name: str, forms: Mapping[str, Form], options: Mapping[str, Any]
) -> Recipe:
    """`forms` also holds the scalars that are arrays, and `options` the flags and bandwidths."""
    routine = _typed(candidates(name), forms)
    flags = _flags(routine, options)
    sizes.sizes(routine, forms, flags)  # So that a complaint is in the caller's own terms.
    for array in routine.arrays:
        if array.role != "in" and not forms[array.name].writable:
            raise UsageError(f"{array.name} is written to, but is read-only")
    for scalar in routine.of_kind(Scalar):
        if scalar.name in forms and math.prod(forms[scalar.name].shape) != 1:
            raise UsageError(f"{scalar.name} must hold one element")
    interface, prototype = _interface(backend, routine, forms)
    call = restate(routine, forms, flags, backend.conventions[interface].layouts)
    values, lowest = _values(routine, call)
    recipe = Recipe(routine, interface, prototype, [], [], [], {})
    for position, param in enumerate(prototype.inputs):
        source, width = call.sources.get(param.source, param.source), param.element.size
        value = param.constant
        if value is None and source in forms:
            recipe.addresses.append((position, source, lowest.get(param.source, 0) * width))
            if all(forms[source].shape):
                low, high = reach(forms[source])
                recipe.spans[source] = low * width, high * width
        elif value is None and param.enumeration:
            value = param.enumeration.members[values[param.source]][1]
        elif value is None and not isinstance(routine.by_name.get(source), Scalar):
            dim = sizes.resolve(param.dim or param.source, values)
            value = values[dim] if isinstance(dim, str) else dim
        elif value is None:
            recipe.numbers.append((position, param))
        recipe.row.append(value)
    return recipe


def _typed(routines: list[Routine], forms: Mapping[str, Form]) -> Routine:
    def takes(routine: Routine) -> dict[str, str]:
        typed: tuple[Array | Scalar, ...] = (*routine.arrays, *routine.of_kind(Scalar))
        return {each.name: each.element.name for each in typed if each.name in forms}

    given = {name: form.element for name, form in forms.items()}
    for routine in routines:
        if takes(routine) == given:
            return routine
    nearest = max(routines, key=lambda routine: len(takes(routine).items() & given.items()))
    wrong = (
        f"{name} is {given[name]} where {nearest.name} takes {element}"
        for name, element in takes(nearest).items()
        if given[name] != element
    )
    raise UsageError(", ".join(wrong))


def _flags(routine: Routine, options: Mapping[str, Any]) -> dict[str, Any]:
    letters = {flag.name: flag for flag in routine.of_kind(Flag)}
    widths = routine.bandwidths
    for name in options.keys() - {*letters, *widths}:
        known = [*letters, *widths, *(scalar.name for scalar in routine.of_kind(Scalar))]
        raise UsageError(unknown("option", name, known))
    flags: dict[str, Any] = {}
    for name, flag in letters.items():
        flags[name] = str(options.get(name, _USUAL_FLAGS.get(flag.kind))).upper()
        if flags[name] not in list(flag.letters):
            raise UsageError(f"{name} must be given as one of {', '.join(flag.letters)}")
    for name in widths:
        if not hasattr(options.get(name), "__index__") or options[name] < 0:
            raise UsageError(f"{name} must be given as a count of diagonals")
        flags[name] = operator.index(options[name])
    return flags


def _interface(
    backend: Backend, routine: Routine, forms: Mapping[str, Form]
) -> tuple[str, Prototype]:
    """The first one that takes each scalar and array from the memory that it lies in."""
    reasons = []
    for interface, skip in backend.interfaces(routine).items():
        if skip:
            reasons.append(skip)
            continue
        prototype = backend.prototype(routine, interface)
        misplaced = (_misplaced(backend, param, forms) for param in prototype.inputs)
        if not (reason := next(filter(None, misplaced), "")):
            return interface, prototype
        reasons.append(f"through its {interface} interface, {backend.name} takes {reason}")
    raise UsageError("; ".join(dict.fromkeys(reasons)))


def _misplaced(backend: Backend, param: Param, forms: Mapping[str, Form]) -> str:
    wanted = backend.device if param.passing == "device" else "host"
    form = forms.get(param.source) if param.constant is None else None
    place = form.place if form else "host"
    if form and param.passing == "value":
        return f"{param.source} as a number"
    return "" if place == wanted else f"{param.source} in {wanted} memory, not in {place} memory"


def _values(routine: Routine, call: Restated) -> tuple[dict[str, Any], dict[str, int]]:
    """Every integer and flag of the call, and the offset of each vector's lowest element."""
    values = call.flags | sizes.sizes(routine, call.forms, call.flags) | {"layout": call.layout}
    lowest = {}
    for array in routine.arrays:
        form = call.forms[array.name]
        if array.matrix and array.storage != "packed":
            by_rows = call.layout == "row"
            values[array.stride] = sizes.leading(sizes.transposed(form) if by_rows else form)
        else:
            values[array.stride], lowest[array.name] = sizes.increment(routine, array, form)
        if routine.batch:
            between = values[array.batch_stride] = form.strides[0] if form.shape[0] > 1 else 0
            low, high = reach(form._replace(shape=form.shape[1:], strides=form.strides[1:]))
            if form.shape[0] <= 1:
                values[array.batch_stride] = high - low
            elif between < 0 or (array.role != "in" and between < high - low):
                raise UsageError(f"the members of {array.name} must follow one another in memory")
    return values, lowest
