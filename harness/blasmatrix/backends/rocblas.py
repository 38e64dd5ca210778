"""rocBLAS, from ROCm or the system. Its prototypes depend on its version."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from blasmatrix.backends import _gpu
from blasmatrix.backends.base import locate
from blasmatrix.dispatch.ct import Headers
from blasmatrix.dispatch.prototype import Convention, Enumeration, Param, Prototype
from blasmatrix.dispatch.rt import ffi
from blasmatrix.routines.elements import BFLOAT, HALF, INT8, INT32, C, S, Z
from blasmatrix.routines.routine import Routine
from blasmatrix.settings import QUEUE_MODES


def _enumeration(kind: str, **members: tuple[str, int]) -> Enumeration:
    return Enumeration(f"rocblas_{kind}", members).prefixed(f"rocblas_{kind}_")


_HOST = Convention(
    {
        "trans": _enumeration(
            "operation", N=("none", 111), T=("transpose", 112), C=("conjugate_transpose", 113)
        ),
        "uplo": _enumeration("fill", U=("upper", 121), L=("lower", 122)),
        "diag": _enumeration("diagonal", N=("non_unit", 131), U=("unit", 132)),
        "side": _enumeration("side", L=("left", 141), R=("right", 142)),
    },
    scalars=("host", "host"),
    results=("last", "last"),
    status="rocblas_status",
    context=(Param("handle", "context", header="rocblas_handle"),),
    headers={C: "rocblas_float_complex", Z: "rocblas_double_complex", HALF: "rocblas_half"},
)
_TYPES = {
    element: _gpu.fixed("rocblas_datatype", f"rocblas_datatype_{name}_r", value)
    for element, name, value in (
        (HALF, "f16", 150),
        (S, "f32", 151),
        (INT8, "i8", 160),
        (INT32, "i32", 162),
        (BFLOAT, "bf16", 168),
    )
}
_DEFAULT_SOLUTION = (
    _gpu.fixed("rocblas_gemm_algo", "rocblas_gemm_algo_standard", 0),
    Param("solution", "value", INT32, constant=0),
    _gpu.fixed("uint32_t", "rocblas_gemm_flags_none", 0),
)
_ADVICE = "install ROCm 7, and set ROCM_HOME if it is not in /opt/rocm"
_FORMS = {"": "", "strided": "_strided_batched", "grouped": "_batched"}
_EXTENSIONS = ("iamin", "gemmt", "syrkx", "dgmm", "gemm_mixed", "omatadd")
_BATCHED = ("axpy", "copy", "gemv", "gemm", "syrk", "trsm")
_ABSENT = ("sdsdot", "dsdot", "gemm_s8s8f32")
# This release, that of ROCm 6.0, gave trmm a third matrix under the same symbol.
_OUT_OF_PLACE_TRMM = 4


class Rocblas(_gpu.GpuBackend):
    device = "hip"
    modes = tuple(mode for mode in QUEUE_MODES if mode != "graph")  # CuPy cannot capture on ROCm.
    conventions = _gpu.pointer_modes(_HOST)
    stride_type = "rocblas_stride"
    # Streams that share one of the default four hardware queues would wait for one another.
    environment = {"GPU_MAX_HW_QUEUES": "8"}  # noqa: RUF012
    runtime_header = "hip/hip_runtime_api.h"
    management = _gpu.Management(
        "rocblas_create_handle",
        "rocblas_destroy_handle",
        "rocblas_set_stream",
        "rocblas_set_pointer_mode",
        "rocblas_status_to_string",
    )

    def find(self) -> Path:
        return self.locate("AMD", ("/dev/kfd",), [_root() / "lib"], _ADVICE)

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        family, name = routine.family, routine.name.partition("_batch")[0]
        if family == "omatcopy" and not routine.batch:
            return _gpu.as_sum(
                routine, self.prototype_of(routine, interface, f"rocblas_{name[0]}geam")
            )
        if name in _ABSENT or (routine.extension and family not in _EXTENSIONS + _BATCHED):
            return f"rocBLAS has no {routine.name}"
        form = _FORMS[routine.batch]
        if name.startswith("gemm_"):
            return self._mixed(
                routine, self.prototype_of(routine, interface, f"rocblas_gemm{form}_ex")
            )
        name = name.replace("omatadd", "geam")
        prototype = self.prototype_of(routine, interface, f"rocblas_{name}{form}")
        if family == "trmm" and int(self._version[0]) >= _OUT_OF_PLACE_TRMM:
            return _gpu.with_target(prototype)
        return prototype

    def _mixed(self, routine: Routine, prototype: Prototype) -> Prototype:
        """gemm_ex writes a fourth matrix. C is passed for it, which is the in-place form."""
        prototype = _gpu.with_types(prototype, routine, _TYPES)
        params = prototype.params
        start, end = params.index(prototype.param("c")), len(params) - bool(routine.batch)
        twice = (*params[:end], *params[start:])
        return replace(prototype, params=(*twice, _TYPES[routine.element], *_DEFAULT_SOLUTION))

    def blocks_host(self, routine: Routine, interface: str) -> bool:
        """Level 3 fetches scalars from the device and, for hipBLASLt, tables of pointers."""
        fetches = routine.level == 3 and (interface == "device" or routine.batch == "grouped")
        return fetches or super().blocks_host(routine, interface)

    def versions(self) -> dict[str, str]:
        return {"library_version": f"rocBLAS {'.'.join(self._version)}"}

    @cached_property
    def _version(self) -> list[str]:
        text = ffi.new("char[256]")
        self.library.function("rocblas_get_version_string", "int(char *, size_t)")(text, len(text))
        return os.fsdecode(ffi.string(text)).split(".")[:3]

    def runtime_library(self) -> Path:
        return locate([self.path.parent, _root() / "lib"], "libamdhip64.so*", _ADVICE)

    def headers(self) -> Headers:
        folders = (self.path.parents[1] / "include", _root() / "include")
        return Headers(("rocblas/rocblas.h",), folders, ("-D__HIP_PLATFORM_AMD__",))


def _root() -> Path:
    """ROCm's own tools read the first variable, and CuPy the second."""
    return Path(os.environ.get("ROCM_PATH") or os.environ.get("ROCM_HOME") or "/opt/rocm")


BACKEND = Rocblas
