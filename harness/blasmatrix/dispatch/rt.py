"""Run-time dispatch: open a shared library and call into it, with no compiler and no headers."""

from functools import cache
from pathlib import Path
from typing import Any

from cffi import FFI

from blasmatrix import linux
from blasmatrix.dispatch.prototype import Native, Param, Prototype
from blasmatrix.errors import UsageError
from blasmatrix.routines.elements import C, Element

ffi = FFI()
# cffi cannot pass _Complex by value. The x86-64 and AArch64 ABIs pass these pairs the same way.
PAIRS = "typedef struct { float re, im; } complex64; typedef struct { double re, im; } complex128;"
# So do the other ABIs return them, but for i686's, which has a complex float in two registers.
_RETURNED = "typedef {} returned_complex64;"
PAIRS_IN_C = f"""{PAIRS}
#ifdef __i386__
{_RETURNED.format("uint64_t")}
#else
{_RETURNED.format("complex64")}
#endif"""


@cache
def _function_type(signature: str) -> Any:
    start_parser()
    return ffi.typeof(signature.replace("(", "(*)(", 1))


@cache
def start_parser() -> None:
    """Its first use takes 50 ms, so the fork server does this once for all drivers."""
    ffi.cdef(PAIRS + _RETURNED.format("uint64_t" if linux.MACHINE == "i686" else "complex64"))


def value_type(element: Element) -> str:
    return element.name if element.is_complex else element.ctype.replace("char", "int8_t")


def returned_type(element: Element) -> str:
    return "returned_complex64" if element == C else value_type(element)


def flat_type(param: Param) -> str:
    """The type that cffi is told of. Addresses are integers, which it converts fastest."""
    return value_type(param.element) if param.passing in ("value", "offset") else "uintptr_t"


def flat_types(prototype: Prototype) -> tuple[str, ...]:
    """Those of all that its `Native` takes."""
    types = tuple(map(flat_type, prototype.params))
    return (*types, "uintptr_t") if prototype.result else types


def flat_status(prototype: Prototype) -> str:
    return "int" if prototype.status else "void"


def flat_signature(prototype: Prototype) -> str:
    return f"{flat_status(prototype)}({', '.join(flat_types(prototype))})"


class Library:
    """A loaded shared library."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._library = linux.open_library(path)
        except OSError as error:
            raise UsageError(f"cannot load {path} as a shared library: {error}") from None

    def address(self, symbol: str) -> int:
        """Where the library or one of its dependencies has the symbol, or 0."""
        return linux.symbol_address(self._library, symbol)

    def origin(self, symbol: str) -> Path | None:
        """The file that has the symbol: this one, or a library that it links to."""
        address = self.address(symbol)
        return linux.origin(address) if address else None

    def defines(self, symbol: str) -> bool:
        """Whether the symbol is in this very file."""
        origin = self.origin(symbol)
        return origin is not None and self.path.samefile(origin)

    def function(self, symbol: str, signature: str) -> Any:
        """`signature` is a C function type such as `int(double, char *)`."""
        return ffi.cast(_function_type(signature), self.address(symbol))

    def bind(self, prototype: Prototype) -> Native:
        if prototype.result and prototype.returned:
            params = ", ".join(map(flat_type, prototype.params))
            signature = f"{returned_type(prototype.returned)}({params})"
            return _Returning(self.function(prototype.symbol, signature), prototype.result.element)
        native: Native = self.function(prototype.symbol, flat_signature(prototype))
        return native


class _Returning:
    """A function that returns its result, as one that stores it at an address given last."""

    def __init__(self, function: Any, element: Element) -> None:
        self.function, self._is_index = function, element.is_integer
        self._pointer = ffi.typeof(f"{returned_type(element)} *")

    def __call__(self, *arguments: Any) -> None:
        value = self.function(*arguments[:-1])
        if self._is_index:  # A wild index must give a wrong value, not an error in here.
            value = ffi.cast("int32_t", value)
        ffi.cast(self._pointer, arguments[-1])[0] = value


def entry_point(native: Native) -> tuple[int, bool]:
    """The address at which C can call it, or 0, and whether it returns its result there."""
    function = native.function if isinstance(native, _Returning) else native
    address = int(ffi.cast("uintptr_t", function)) if isinstance(function, ffi.CData) else 0
    return address, function is not native
