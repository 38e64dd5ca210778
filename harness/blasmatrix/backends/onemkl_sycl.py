"""oneMKL's SYCL interface, with unified shared memory."""

import os
from pathlib import Path
from typing import Any

from blasmatrix.backends import onemath
from blasmatrix.backends._sycl import BuildInputs, SyclBackend, shim
from blasmatrix.backends.base import Backend, locate
from blasmatrix.dispatch.rt import Library, ffi
from blasmatrix.errors import UsageError, install_extra
from blasmatrix.queues import sycl
from blasmatrix.queues.sycl_compilers import Implementation, dpcpp

_EXTRA = install_extra("onemkl_sycl")
_ADVICE = f"{_EXTRA}, or set MKLROOT"
# What oneMKL's SYCL library calls, without naming them as its dependencies.
_LAYERS = ("core", "sequential", "intel_ilp64")
_OPENED: list[Any] = []  # cffi closes a library that nothing refers to.


class OnemklSycl(SyclBackend):
    space = "mkl"
    conventions = {"usm": shim.CONVENTION}  # noqa: RUF012

    @classmethod
    def given(cls, name: str, library: Path) -> Backend:
        """oneMath has the same interface, so one of its libraries may stand in."""
        if library.name.startswith("libonemath"):
            return onemath.BACKEND.given(name, library)
        return super().given(name, library)

    def find(self) -> Path:
        folders = [Path(root, "lib") for root in filter(None, [os.environ.get("MKLROOT")])]
        return locate(folders, "libmkl_sycl_blas.so.*", _ADVICE)

    def find_implementation(self) -> Implementation:
        return dpcpp(f"{_EXTRA}, or set CMPLR_ROOT")

    def build_inputs(self, api: str) -> BuildInputs:
        return BuildInputs((self.path.parents[1] / "include",), self._libraries(), ("-DMKL_ILP64",))

    def shim_libraries(self, api: str) -> tuple[Path, ...]:
        """That of run-time dispatch is linked to none. It gets what `load` has opened."""
        return self._libraries() if api == "ct" else ()

    def load(self) -> object:
        for path in (sycl.built_runtime(), *self._libraries()):
            try:
                # The layers need one another's symbols.
                _OPENED.append(ffi.dlopen(str(path), os.RTLD_LAZY | os.RTLD_GLOBAL))
            except OSError as error:
                raise UsageError(str(error)) from None
        return super().load()

    def versions(self) -> dict[str, str]:
        version = ffi.new("int[32]")
        Library(self._layer("intel_ilp64")).function("MKL_Get_Version", "void(int *)")(version)
        return {"library_version": f"oneMKL {version[0]}.{version[2]}"}

    def _layer(self, name: str) -> Path:
        return locate([self.path.parent], f"libmkl_{name}.so.*", _ADVICE)

    def _libraries(self) -> tuple[Path, ...]:
        return (*map(self._layer, _LAYERS), self.path)


BACKEND = OnemklSycl
