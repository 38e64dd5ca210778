"""What each of oneMath's BLAS backends wraps, where it runs, and which of its wrappers wait."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine

# What makes DPC++, and what makes AdaptiveCpp, offer only one kind of device.
_MASKS = {
    "cpu": {"ONEAPI_DEVICE_SELECTOR": "*:cpu", "ACPP_VISIBILITY_MASK": "omp"},
    "intel": {"ONEAPI_DEVICE_SELECTOR": "level_zero:gpu;opencl:gpu"},
    "nvidia": {"ONEAPI_DEVICE_SELECTOR": "cuda:*", "ACPP_VISIBILITY_MASK": "cuda"},
    "amd": {"ONEAPI_DEVICE_SELECTOR": "hip:*", "ACPP_VISIBILITY_MASK": "hip"},
}


@dataclass(frozen=True)
class Wrapped:
    """The library underneath a backend, and the `hardware` that it needs, if any.

    It is the file that defines `symbol`. Our own `backend` tests it directly, and oneMath calls it
    as that backend's `interface` does. For each of oneMath's interfaces, `waiting` has the
    routines whose wrappers wait for the queue by themselves.
    """

    hardware: str = ""
    backend: str = ""
    symbol: str = ""
    interface: str = ""
    waiting: Mapping[str, str] = field(default_factory=dict)

    @property
    def device_variables(self) -> dict[str, str]:
        return _MASKS.get(self.hardware, {})

    def waits(self, routine: Routine, interface: str) -> bool:
        return interface in self.waiting and routine in select(self.waiting[interface])


# These finish on the host: an index is counted from 0 there, and sdsdot gets its addend.
_FINISHED_ON_HOST = "i?amax, i?amin, sdsdot"
# In row-major, these wait for kernels that conjugate their vectors.
_CONJUGATING = "[cz]g[be]mv*, ?gerc, ?h[bep]mv, ?h[ep]r, ?h[ep]r2, [cz]t[bpr][ms]v"
# A backend that is not here, such as `generic`, inherits nothing and takes the default device.
WRAPPED = {
    "netlib": Wrapped("cpu", "netlib", "dgemm_", "cblas"),
    "openblas": Wrapped("cpu", "openblas", "cblas_dgemm", "cblas"),
    "armpl": Wrapped("cpu"),
    "mklcpu": Wrapped("cpu", "onemkl_sycl", "MKL_Get_Version", "usm"),
    "mklgpu": Wrapped("intel", "onemkl_sycl", "MKL_Get_Version", "usm"),
    "cublas": Wrapped(
        "nvidia",
        "cublas",
        "cublasCreate_v2",
        "host",
        {"usm": _FINISHED_ON_HOST, "buffer": "sdsdot"},
    ),
    "rocblas": Wrapped(
        "amd",
        "rocblas",
        "rocblas_create_handle",
        "host",
        {"usm": f"{_FINISHED_ON_HOST}, {_CONJUGATING}", "buffer": "sdsdot"},
    ),
}
