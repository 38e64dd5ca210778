"""A cuBLAS handle, with the workspaces and the math modes that a call may ask for."""

from functools import partial
from typing import Any

from blasmatrix.backends._gpu import GpuHandle, Management, require
from blasmatrix.dispatch.prototype import Native
from blasmatrix.dispatch.rt import Library

# 16 KiB is what the manual calls enough for every routine, and 32 MiB what it advises on Hopper.
WORKSPACES = {"no-workspace": 0, "small-workspace": 16 << 10, "dirty-workspace": 32 << 20}
# The emulated mode is that of BF16x9 with that of fixed-point FP64. A GPU uses those that it has.
MATH_MODES = {"tf32": 3, "emulated": 4 | 8}
_EAGER = 2
_EMULATION = "cublasSetEmulationStrategy"


_WORKSPACE_IN_C = "cublasSetWorkspace_v2(handle, dirty_memory({0}), {0})"
# The same settings as a reproducer makes them.
SETTINGS_IN_C = {
    **{name: _WORKSPACE_IN_C.format(size) for name, size in WORKSPACES.items()},
    "no-workspace": "cublasSetWorkspace_v2(handle, NULL, 0)",
    "atomics": "cublasSetAtomicsMode(handle, CUBLAS_ATOMICS_ALLOWED)",
    "tf32": "cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH)",
    "emulated": (
        f"cublasSetMathMode(handle, {MATH_MODES['emulated']}) || {_EMULATION}(handle, {_EAGER})"
    ),
}


def settings_of(library: Library) -> tuple[str, ...]:
    """Those that this release has."""
    if not library.defines("cublasSetWorkspace_v2"):
        return ()
    emulates = library.defines("cublasSetFixedPointEmulationMantissaControl")
    return (*WORKSPACES, "atomics", "tf32", *(["emulated"] if emulates else []))


class CublasHandle(GpuHandle):
    def __init__(self, library: Library, symbols: Management, stream: int) -> None:
        super().__init__(library, symbols, stream)
        self._library, self._symbols, self._stream = library, symbols, stream
        self._setting = "default"
        self._workspace: Any = None

    def configure(self, setting: str) -> None:
        import cupy

        self._set("cublasSetMathMode", MATH_MODES.get(setting, 0))
        self._set("cublasSetAtomicsMode", setting == "atomics")
        if "emulated" in (setting, self._setting):
            self._set(_EMULATION, _EAGER if setting == "emulated" else 0)
        self._set(self._symbols.set_stream, self._stream)  # This brings its own workspace back.
        self._setting, self._workspace = setting, None
        if setting in WORKSPACES:
            self._workspace = cupy.cuda.Memory(WORKSPACES[setting])
            self._set("cublasSetWorkspace_v2", self._workspace.ptr, WORKSPACES[setting])

    def bind(self, native: Native, interface: str) -> Native:
        bound = super().bind(native, interface)
        return partial(self._dirtying, bound) if self._setting == "dirty-workspace" else bound

    def declined(self, status: int) -> str:
        """The manual names one status for too small a workspace, but reductions give others."""
        if self._setting == "no-workspace":
            return "cuBLAS may decline them when it has no workspace, and did"
        return ""

    def _dirtying(self, bound: Native, *row: Any) -> int | None:
        """Bytes of 0xFF are NaN as any float, and -1 as any counter."""
        from cupy.cuda import runtime

        runtime.memsetAsync(self._workspace.ptr, 0xFF, self._workspace.size, self._stream)
        return bound(*row)

    def _set(self, symbol: str, *values: int) -> None:
        signature = f"int(uintptr_t{', uintptr_t' * len(values)})"
        require(symbol, self._library.function(symbol, signature)(self.address, *map(int, values)))
