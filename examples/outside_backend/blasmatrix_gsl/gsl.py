"""The CBLAS that comes with the GNU Scientific Library."""

from pathlib import Path

from blasmatrix.backends.base import locate
from blasmatrix.backends.host import HostBackend


class Gsl(HostBackend):
    advice = "apt install libgsl-dev"

    def find(self) -> Path:
        return locate([], "libgslcblas.so*", self.advice)

    def header_files(self) -> list[Path]:
        return [Path("/usr/include/gsl/gsl_cblas.h")]
