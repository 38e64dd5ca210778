"""Call ids. An id spells out the whole call, so it can be rerun, edited and compared as text."""

from dataclasses import fields
from typing import Any

import numpy as np

from blasmatrix.cases.arena import dtype_of
from blasmatrix.cases.calls import (
    Calls,
    Column,
    Context,
    Data,
    HandleSetting,
    Layout,
    LetterCase,
    Placement,
    Setup,
)
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.validity import check
from blasmatrix.errors import UsageError
from blasmatrix.routines import ROUTINES, select
from blasmatrix.routines.arguments import Array, Flag, Scalar
from blasmatrix.routines.routine import Routine

_SETUP: dict[str, Any] = {field.name: field.default for field in fields(Setup)}
_ENUMS = {
    "data": Data,
    "place": Placement,
    "layout": Layout,
    "case": LetterCase,
    "handle": HandleSetting,
    "context": Context,
}
# Stands between the ids of calls that are to be made one after another.
THEN = ";"


def required(routine: Routine) -> list[str]:
    """The columns that every call has, in the order of the routine's arguments."""
    listed = []
    for argument in routine.arguments:
        if not isinstance(argument, Array) or (routine.makes_rotation and argument.role != "out"):
            listed.append(argument.name)
        elif argument.structure == "rotation":
            listed.append("form")
    return [*(name for name in listed if name not in routine.defaults), "salt"]


def optional(routine: Routine) -> dict[str, Any]:
    """The columns that a call may have, with their defaults."""
    offsets = {f"{array.name}_offset": 0 for array in routine.arrays if not array.scalar}
    return {**routine.defaults, **offsets, "at": 0, "tie": -1, "scale": 0, "value": 1}


def names(routine: Routine) -> list[str]:
    """Everything that an id can set."""
    return [*required(routine), *optional(routine), *_SETUP]


def column(calls: Calls, name: str) -> Column:
    """The values of anything that an id can set, or the `lines` of the operand in focus."""
    if name == "lines":
        for array in calls.routine.arrays:
            if array.name == calls.setup.focus:
                geometry = Geometry(calls, array)
                return geometry.lines if array.matrix else geometry.rows
    if name in calls.routine.derived:
        return np.asarray(calls.routine.derived[name].of(calls))
    if name in _SETUP:
        value = getattr(calls.setup, name)
        return np.full(len(calls), value if isinstance(value, int) else spell(value))
    return calls.get(name, optional(calls.routine).get(name, 0))


def number(value: complex) -> str:
    """A value in full, as short as it can be written."""
    value = complex(value)
    text = repr(value.real) if value.imag == 0 else repr(value).strip("()")
    return text.removesuffix(".0")


def spell(value: Any) -> str:
    """A value as an id has it."""
    if isinstance(value, tuple):
        return "+".join(value)
    return str(value) if isinstance(value, str | int | np.integer) else number(value)


def arguments(calls: Calls, index: int = 0) -> dict[str, str]:
    """One call's arguments, then whatever else differs from the default."""
    values = {name: calls[name][index] for name in required(calls.routine)}
    for name, default in optional(calls.routine).items():
        if name in calls.columns and calls[name][index] != default:
            values[name] = calls[name][index]
    for name, default in _SETUP.items():
        if (name == "layout" and calls.routine.has_layout) or getattr(calls.setup, name) != default:
            values[name] = getattr(calls.setup, name)
    return {name: spell(value) for name, value in values.items()}


def format_id(calls: Calls, index: int = 0) -> str:
    pairs = ",".join(f"{name}={value}" for name, value in arguments(calls, index).items())
    return f"{calls.routine.name}:{pairs}"


def parse_value(routine: Routine, name: str, text: str) -> Any:
    """One value of an id or of an expectation."""
    argument = routine.by_name.get(name)
    arrays = [array.name for array in routine.arrays]
    choices: dict[str, Any] = _ENUMS | {"focus": ("", *arrays)}
    allowed = list(argument.letters if isinstance(argument, Flag) else choices.get(name, ()))
    if allowed and text not in allowed:
        raise UsageError(f"{name} must be one of {', '.join(filter(None, allowed))}, not {text!r}")
    if name in _ENUMS:
        return _ENUMS[name](text)
    if name == "invalid":
        return tuple(filter(None, text.split("+")))
    if allowed or name in ("interface", "beside"):
        return text
    try:
        if isinstance(argument, Scalar | Array):
            value = complex(text) if argument.element.is_complex else float(text)
            return np.array(value).astype(dtype_of(argument.element)).astype(type(value)).item()
        if name == "value":
            return float(text)
        return np.int64(text).item()
    except (ValueError, OverflowError):
        raise UsageError(f"{name} cannot be {text!r}") from None


def parse_id(text: str, interface: str = "") -> Calls:
    """The call that an id names. Strides and the salt may be left out."""
    name, _, rest = text.strip().partition(":")
    bare = name.removeprefix("cblas_").removesuffix("_sub").rstrip("_")
    if bare != name and bare in ROUTINES:
        raise UsageError(f"a call id starts with the routine's name, {bare}, and not its symbol")
    routine, *others = select(name)
    if others:
        raise UsageError(f"a call id starts with one routine and a colon, unlike {text!r}")
    values: dict[str, Any] = {"interface": interface, "salt": 0, **routine.defaults}
    for pair in filter(str.strip, rest.split(",")):
        key, _, value = map(str.strip, pair.partition("="))
        if key not in names(routine):
            raise UsageError(f"{routine.name} has no {key!r}; it has {', '.join(names(routine))}")
        values[key] = parse_value(routine, key, value)
    setup = Setup(**{key: values.pop(key) for key in _SETUP if key in values})
    strides = {array.stride: array for array in routine.arrays if array.stride}
    if missing := [key for key in required(routine) if key not in values | strides]:
        raise UsageError(f"the call id {text!r} lacks {', '.join(missing)}")
    calls = Calls(routine, setup, {key: np.array([value]) for key, value in values.items()})
    for key, array in strides.items():
        if key not in values:
            calls = calls.having(**{key: Geometry(calls, array).tight if array.matrix else 1})
    check(calls)
    return calls
