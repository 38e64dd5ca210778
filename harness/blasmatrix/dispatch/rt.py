"""Run-time dispatch: open a shared library and call into it, with no compiler and no headers."""

import ctypes
import mmap
import os
from pathlib import Path
from typing import Any

import _cffi_backend
from cffi import FFI

from blasmatrix.dispatch.prototype import Native, Param, Prototype
from blasmatrix.errors import UsageError
from blasmatrix.routines.elements import Element

LIBC = ctypes.CDLL(None, use_errno=True)
ffi = FFI()
# cffi cannot pass _Complex by value. The x86-64 and AArch64 ABIs pass these pairs the same way.
PAIRS = "typedef struct { float re, im; } complex64; typedef struct { double re, im; } complex128;"
ffi.cdef(PAIRS)
# The class behind cffi's compiled modules. It knows no structs, but parses types 100 times faster.
_COMPILED = _cffi_backend.FFI()


class _SymbolInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in ("file", "base", "name", "address")]


def value_type(element: Element) -> str:
    return element.name if element.is_complex else element.ctype.replace("char", "int8_t")


def flat_type(param: Param) -> str:
    """The type that cffi is told of. Addresses are integers, which it converts fastest."""
    return value_type(param.element) if param.passing in ("value", "offset") else "uintptr_t"


def flat_types(prototype: Prototype) -> tuple[str, ...]:
    """Those of all that its `Native` takes."""
    return (*map(flat_type, prototype.params), *["uintptr_t"] * bool(prototype.result))


def flat_status(prototype: Prototype) -> str:
    return "int" if prototype.status else "void"


def flat_signature(prototype: Prototype) -> str:
    return f"{flat_status(prototype)}({', '.join(flat_types(prototype))})"


class Library:
    """A shared library whose calls bind to its own symbols before any that are already loaded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._library = ctypes.CDLL(str(path), os.RTLD_NOW | os.RTLD_LOCAL | os.RTLD_DEEPBIND)
        except OSError as error:
            raise UsageError(f"cannot load {path} as a shared library: {error}") from None

    def address(self, symbol: str) -> int:
        """Where the library or one of its dependencies has the symbol, or 0."""
        return ctypes.cast(getattr(self._library, symbol, 0), ctypes.c_void_p).value or 0

    def defines(self, symbol: str) -> bool:
        """Whether the symbol is in this very file, and not in a library that it links to."""
        address = self.address(symbol)
        return bool(address) and self.path.samefile(origin(address))

    def function(self, symbol: str, signature: str) -> Any:
        """`signature` is a C function type such as `int(double, char *)`."""
        parser = ffi if "complex" in signature else _COMPILED
        return parser.cast(signature.replace("(", "(*)(", 1), self.address(symbol))

    def bind(self, prototype: Prototype) -> Native:
        if not (prototype.result and prototype.returned):
            native: Native = self.function(prototype.symbol, flat_signature(prototype))
            return native
        params = ", ".join(map(flat_type, prototype.params))
        function = self.function(prototype.symbol, f"{value_type(prototype.returned)}({params})")
        pointer, cast = ffi.typeof(f"{value_type(prototype.result.element)} *"), ffi.cast
        # A library that returns a wild index must give a wrong value, not an error in here.
        narrow = prototype.result.element.is_integer

        def storing(*arguments: Any) -> None:
            value = function(*arguments[:-1])
            cast(pointer, arguments[-1])[0] = cast("int32_t", value) if narrow else value

        return storing


def address_of(memory: mmap.mmap | memoryview) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def origin(address: int) -> Path:
    """The file that the code at an address was loaded from."""
    info = _SymbolInfo()
    LIBC.dladdr(ctypes.c_void_p(address), ctypes.byref(info))
    return Path(os.fsdecode(ctypes.string_at(info.file)))
