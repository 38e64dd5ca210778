"""OpenBLAS, from the scipy-openblas32 wheel."""

from dataclasses import replace
from pathlib import Path

from blasmatrix.backends.base import locate, package_folders
from blasmatrix.backends.host import HostBackend
from blasmatrix.dispatch.ct import Headers
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.routines.routine import Routine


class OpenBLAS(HostBackend):
    package = "scipy_openblas32"

    def find(self) -> Path:
        folders = package_folders(self.package)
        return locate(folders, "lib/libscipy_openblas*.so", f"pip install {self.package}")

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        spelled = super().spell(routine, interface)
        if isinstance(spelled, Prototype) and spelled.result and spelled.result.element.is_integer:
            return replace(spelled, result=replace(spelled.result, header="CBLAS_INDEX"))
        return spelled

    def headers(self) -> Headers:
        if self.replaced:
            return super().headers()
        # f77blas.h leaves out the hidden lengths of character arguments.
        fortran = frozenset(symbol for symbol in self.exported if "cblas_" not in symbol)
        return Headers(("cblas.h",), (self.path.parents[1] / "include",), undeclared=fortran)


BACKEND = OpenBLAS
