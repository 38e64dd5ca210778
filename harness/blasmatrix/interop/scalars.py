"""Python numbers as a binding takes them."""

import numbers
from typing import Any

import numpy as np

from blasmatrix.cases.arena import dtype_of
from blasmatrix.dispatch.prototype import Param
from blasmatrix.dispatch.rt import ffi, value_type
from blasmatrix.errors import UsageError


def passed(param: Param, value: Any, kept: list[object]) -> Any:
    """If the parameter takes the number's address, `kept` gains the owner of that memory."""
    element = param.element
    if not isinstance(value, int | float):
        if not isinstance(value, numbers.Complex) or (value.imag and not element.is_complex):
            raise UsageError(f"{param.source} must be a {element.name} number, not {value!r}")
        value = complex(value) if element.is_complex else float(value.real)
    if element.is_integer:
        if value % 1 or abs(value) >= 1 << element.digits:
            raise UsageError(
                f"{param.source} is {value}, which the library's {element.name} is not"
            )
        value = int(value)
    elif element.is_complex:
        value = value.real, value.imag
    elif element.size == 2:
        value = int(np.array(value, dtype_of(element)).view(np.uint16))
    if param.passing == "value":
        return value
    cell = ffi.new(f"{value_type(element)} *", value)
    kept.append(cell)
    return int(ffi.cast("uintptr_t", cell))
