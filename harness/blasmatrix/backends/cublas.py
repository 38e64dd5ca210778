"""cuBLAS. Its two interfaces are its pointer modes: scalars on the host, or on the device."""

import importlib.util
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from blasmatrix.backends.base import Backend, locate, package_folders
from blasmatrix.dispatch.ct import Headers
from blasmatrix.dispatch.prototype import Convention, Enumeration, Native, Param, Prototype
from blasmatrix.dispatch.rt import Library, ffi
from blasmatrix.errors import UnavailableError
from blasmatrix.queues.base import Handle
from blasmatrix.routines.elements import C, Z
from blasmatrix.routines.routine import Routine
from blasmatrix.settings import QUEUE_MODES


def _enumeration(ctype: str, prefix: str, **members: tuple[str, int]) -> Enumeration:
    named = {
        letter: (f"CUBLAS_{prefix}_{name}", value) for letter, (name, value) in members.items()
    }
    return Enumeration(f"cublas{ctype}_t", named)


_HOST = Convention(
    {
        "trans": _enumeration("Operation", "OP", N=("N", 0), T=("T", 1), C=("C", 2)),
        "uplo": _enumeration("FillMode", "FILL_MODE", L=("LOWER", 0), U=("UPPER", 1)),
        "diag": _enumeration("DiagType", "DIAG", N=("NON_UNIT", 0), U=("UNIT", 1)),
        "side": _enumeration("SideMode", "SIDE", L=("LEFT", 0), R=("RIGHT", 1)),
    },
    scalars=("host", "host"),
    results=("last", "last"),
    status="cublasStatus_t",
    context=(Param("handle", "context", header="cublasHandle_t"),),
    headers={C: "cuComplex", Z: "cuDoubleComplex"},
)
_POINTER_MODES = {"host": 0, "device": 1}


class CublasHandle(Handle):
    def __init__(self, library: Library, stream: int) -> None:
        self._library = library
        out = ffi.new("uintptr_t *")
        if status := library.function("cublasCreate_v2", "int(uintptr_t *)")(out):
            raise UnavailableError(f"cublasCreate returned status {status}")
        self.address: int = out[0]
        library.function("cublasSetStream_v2", "int(uintptr_t, uintptr_t)")(self.address, stream)
        self._set_mode = library.function("cublasSetPointerMode_v2", "int(uintptr_t, int)")

    def bind(self, native: Native, interface: str) -> Native:
        self._set_mode(self.address, _POINTER_MODES[interface])
        return partial(native, self.address)

    def close(self) -> None:
        self._library.function("cublasDestroy_v2", "int(uintptr_t)")(self.address)


class Cublas(Backend):
    device = "cuda"
    modes = QUEUE_MODES
    patience = 30.0  # The first call of a routine loads its kernels.
    conventions = {  # noqa: RUF012
        "host": _HOST,
        "device": replace(_HOST, scalars=("device", "device"), written_scalars="device"),
    }

    def find(self) -> Path:
        if not Path("/dev/nvidiactl").exists() and not Path("/dev/dxg").exists():
            raise UnavailableError("this machine has no NVIDIA GPU, or its driver is not loaded")
        if not importlib.util.find_spec("cupy"):
            raise UnavailableError("CuPy is not installed: install blasmatrix's extra `cublas`")
        folders = [root / "lib" for root in _roots()] + [root / "lib64" for root in _roots()]
        return locate(folders, "libcublas.so.*", "install blasmatrix's extra `cublas`")

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        name = routine.name
        if routine.extension or name in ("sdsdot", "dsdot"):
            return f"cuBLAS has no {name}"
        prototype = self.conventions[interface].prototype(routine, f"cublas{name.capitalize()}_v2")
        if routine.family == "trmm":
            # It writes a third matrix, which may be B.
            return prototype.inserting("ldb", prototype.param("b"), prototype.param("ldb"))
        return prototype

    def blocks_host(self, routine: Routine, interface: str) -> bool:
        return interface == "host" and any(array.scalar for array in routine.outputs)

    def versions(self) -> dict[str, str]:
        number, query = (
            ffi.new("int *"),
            self.library.function("cublasGetProperty", "int(int, int *)"),
        )
        parts = [str(number[0]) for part in range(3) if query(part, number) == 0]
        return {"library_version": f"cuBLAS {'.'.join(parts)}"}

    def headers(self) -> Headers:
        folders = (self.path.parents[1] / "include", *(root / "include" for root in _roots()))
        return Headers(("cublas_v2.h",), folders)

    def handle(self, stream: Any) -> CublasHandle:
        return CublasHandle(self.library, stream)

    def describe_status(self, status: int) -> str:
        name = self.library.function("cublasGetStatusName", "char *(int)")(status)
        return os.fsdecode(ffi.string(name))


def _roots() -> list[Path]:
    """NVIDIA's wheels for CUDA 13 and for CUDA 12, then the toolkit."""
    wheels = [folder / name for folder in package_folders("nvidia") for name in ("cu13", "cublas")]
    return [*wheels, Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))]


BACKEND = Cublas
