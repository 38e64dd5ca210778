"""cuBLAS, from NVIDIA's wheels or the CUDA toolkit."""

import os
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blasmatrix.backends import _cublas_handle, _gpu
from blasmatrix.backends.base import Dialect, locate, package_folders
from blasmatrix.backends.info import LibraryInfo
from blasmatrix.dispatch.ct import Headers
from blasmatrix.dispatch.prototype import Convention, Enumeration, Param, Prototype
from blasmatrix.dispatch.rt import ffi
from blasmatrix.errors import install_extra
from blasmatrix.routines.elements import BFLOAT, HALF, INT8, INT32, INT64, C, S, Z
from blasmatrix.routines.routine import Routine

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column


def _enumeration(ctype: str, prefix: str, **members: tuple[str, int]) -> Enumeration:
    return Enumeration(f"cublas{ctype}_t", members).prefixed(f"CUBLAS_{prefix}_")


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
_POINTER_MODES = _gpu.pointer_modes(_HOST)
_TYPES = {
    element: _gpu.fixed("cudaDataType", f"CUDA_R_{name}", value)
    for element, name, value in (
        (S, "32F", 0),
        (HALF, "16F", 2),
        (INT8, "8I", 3),
        (INT32, "32I", 10),
        (BFLOAT, "16BF", 14),
    )
}
_COMPUTE = {
    S: _gpu.fixed("cublasComputeType_t", "CUBLAS_COMPUTE_32F", 68),
    INT32: _gpu.fixed("cublasComputeType_t", "CUBLAS_COMPUTE_32I", 72),
}
_ALGORITHM = _gpu.fixed("cublasGemmAlgo_t", "CUBLAS_GEMM_DEFAULT", -1)
_ADVICE = f"{install_extra('cublas')} ('.[cublas12]' for CUDA 12), or set CUDA_PATH"
_FAST_MATH = ("tf32", "emulated")
_FORMS = {"": "", "strided": "StridedBatched", "grouped": "Batched"}
# cuBLAS's name for each extension that it has, and the forms that it has it in.
_EXTENSIONS = {
    "gemm3m": ("gemm3m", ("",)),
    "syrkx": ("syrkx", ("",)),
    "dgmm": ("dgmm", ("",)),
    "omatadd": ("geam", ("",)),
    "omatcopy": ("geam", ("",)),
    "gemm": ("gemm", _FORMS),
    "gemm_mixed": ("gemm", _FORMS),
    "gemv": ("gemv", _FORMS),
    "trsm": ("trsm", ("grouped",)),
}


class Cublas(_gpu.GpuBackend):
    device = "cuda"
    title, stem = "cuBLAS", "cublas"
    conventions = _POINTER_MODES | {
        "host64": replace(_POINTER_MODES["host"], integer=INT64, sampled=True)
    }
    stride_type = "long long"
    runtime_header = "cuda_runtime_api.h"
    management = _gpu.Management(
        "cublasCreate_v2",
        "cublasDestroy_v2",
        "cublasSetStream_v2",
        "cublasSetPointerMode_v2",
        "cublasGetStatusName",
    )

    def find(self) -> Path:
        return self.locate("NVIDIA", ("/dev/nvidiactl", "/dev/dxg"), _folders(), _ADVICE)

    def inspect(self) -> LibraryInfo:
        info, settings = super().inspect(), _cublas_handle.settings_of(self.library)
        conventions = {
            name: replace(convention, handle_settings=settings)
            for name, convention in info.conventions.items()
        }
        return replace(info, conventions=conventions)

    def handle(self, stream: Any) -> _cublas_handle.CublasHandle:
        return _cublas_handle.CublasHandle(self.library, self.management, stream)

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        spelled = self._spell_without_suffix(routine, interface)
        if interface != "host64" or isinstance(spelled, str):
            return spelled
        if routine.makes_rotation:
            return f"{routine.name} takes no integers"
        if routine.finds_index:
            return f"the index of {routine.name} is checked in 32 bits only"
        return replace(spelled, symbol=f"{spelled.symbol}_64")

    def _spell_without_suffix(self, routine: Routine, interface: str) -> Prototype | str:
        name = routine.name
        if name not in ("sdsdot", "dsdot") and (not routine.extension or routine.family == "iamin"):
            prototype = self.prototype_of(routine, interface, f"cublas{name.capitalize()}_v2")
            return _gpu.with_target(prototype) if routine.family == "trmm" else prototype
        own, forms = _EXTENSIONS.get(routine.family, ("", ()))
        if routine.batch not in forms:
            return f"cuBLAS has no {name}"
        form = _FORMS[routine.batch]
        if name.startswith("gemm_"):
            prototype = self.prototype_of(routine, interface, f"cublasGemm{form}Ex")
            prototype = _gpu.with_types(prototype, routine, _TYPES)
            last = prototype.params[-1].source
            return prototype.inserting(last, _COMPUTE[routine.element], _ALGORITHM)
        if name in ("sgemm_batch", "dgemm_batch") and interface != "device":
            # The form with several groups exists for these two, and for scalars on the host only.
            symbol = f"cublas{name[0].upper()}gemmGroupedBatched"
            return self.conventions[interface].prototype(routine, symbol)
        prototype = self.prototype_of(routine, interface, f"cublas{name[0].upper()}{own}{form}")
        return _gpu.as_sum(routine, prototype) if routine.family == "omatcopy" else prototype

    def supports(self, calls: "Calls") -> "Column | bool":
        """The manual's conditions on alignment, under cublasGemmEx and the batched products."""
        served, routine = super().supports(calls), calls.routine
        factors = routine.data[0].element if routine.family == "gemm_mixed" else None
        if factors == INT8:
            for name in ("lda", "ldb", "a_offset", "b_offset", "stridea", "strideb"):
                served = served & (calls.get(name) % 4 == 0)
            if calls.setup.place == "end" and calls.setup.focus != "c":
                # Its start is then aligned only if its length is.
                served = served & (calls["m"] % 4 + calls["n"] % 4 + calls["k"] % 4 == 0)
        elif routine.batch == "grouped" and (factors or calls.setup.handle in _FAST_MATH):
            for array in routine.arrays:
                served = served & (calls.get(f"{array.name}_offset") * array.element.size % 16 == 0)
        return served

    def allowance(self, calls: "Calls") -> float:
        """Band products take time for the whole matrix, and band solves go row by row.

        These rates are a seventieth of an H100's, since GPUs are slower and workers share them.
        """
        seconds = super().allowance(calls)
        if calls.routine.banded:
            order = float(calls.order().max())
            seconds += order / 3e4 if calls.routine.family == "tbsv" else order**2 / 5e10
        return seconds

    def is_slow(self, calls: "Calls") -> "Column | bool":
        return calls.routine.banded and calls.order() > 1 << 20

    def skip_reason(self, routine: Routine, interface: str, mode: str) -> str:
        if mode == "graph" and routine.name in ("cgemm_batch", "zgemm_batch", "gemm_s8s8s32_batch"):
            return f"cuBLAS breaks the capture in {routine.name} at some shapes, such as k = 0"
        return super().skip_reason(routine, interface, mode)

    def versions(self) -> dict[str, str]:
        number = ffi.new("int *")
        query = self.library.function(f"{self.stem}GetProperty", "int(int, int *)")
        parts = [str(number[0]) for part in range(3) if query(part, number) == 0]
        return {"library_version": f"{self.title} {'.'.join(parts)}"}

    def runtime_library(self) -> Path:
        return locate(_folders(), "libcudart.so*", _ADVICE)

    def dialect(self, interface: str) -> Dialect:
        return replace(super().dialect(interface), settings=_cublas_handle.SETTINGS_IN_C)

    def headers(self) -> Headers:
        folders = (self.path.parents[1] / "include", *(root / "include" for root in _roots()))
        # The header shows the routines that take __half to C++ only.
        halves = frozenset(symbol for symbol in self.exported if symbol.startswith("cublasH"))
        return Headers(("cublas_v2.h",), folders, undeclared=halves)


def _roots() -> list[Path]:
    """NVIDIA's wheels, first those for the release that CuPy is built for, then the toolkit."""
    names = ["cu13", "cublas", "cuda_runtime", "cuda_nvcc", "cuda_cccl"]
    if any(metadata.distributions(name="cupy-cuda12x")):
        names.append(names.pop(0))
    wheels = [folder / name for folder in package_folders("nvidia") for name in names]
    return [*wheels, Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))]


def _folders() -> list[Path]:
    return [root / name for root in _roots() for name in ("lib", "lib64")]


BACKEND = Cublas
