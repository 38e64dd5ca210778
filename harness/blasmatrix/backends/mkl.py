"""Intel's MKL for the CPU, through its single dynamic library."""

import os
from dataclasses import replace
from pathlib import Path

from blasmatrix.backends import _cblas
from blasmatrix.backends.base import locate
from blasmatrix.backends.host import HostBackend
from blasmatrix.dispatch.ct import Headers
from blasmatrix.errors import install_extra
from blasmatrix.routines.elements import INT64


class Mkl(HostBackend):
    advice = f"{install_extra('mkl')}, or set MKLROOT"
    cblas = replace(
        _cblas.with_layout_type(_cblas.CBLAS, "CBLAS_LAYOUT"), headers={INT64: "long long"}
    )

    def find(self) -> Path:
        roots = [Path(root, "lib") for root in [os.environ.get("MKLROOT")] if root]
        return locate(roots, "libmkl_rt.so*", self.advice)

    def header_files(self) -> list[Path]:
        return [self.path.parents[1] / "include" / "mkl.h", Path("/usr/include/mkl/mkl.h")]

    def headers(self) -> Headers:
        """MKL_INTERFACE_LAYER=ILP64 widens the library's integers, and the header must follow."""
        wide = any(convention.integer == INT64 for convention in self.conventions.values())
        return replace(super().headers(), flags=("-DMKL_ILP64",) if wide else ())


BACKEND = Mkl
