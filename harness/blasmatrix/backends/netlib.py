"""The reference BLAS and CBLAS, as Debian and Ubuntu package them."""

from pathlib import Path

from blasmatrix.backends.base import locate
from blasmatrix.backends.host import HostBackend


class Netlib(HostBackend):
    advice = "apt install libblas-dev"

    def find(self) -> Path:
        """The libblas.so.3 outside this folder is whichever BLAS the system prefers."""
        return locate([], "blas/libblas.so.3", self.advice)

    def header_files(self) -> list[Path]:
        return [Path("/usr/include", self.path.parents[1].name, "cblas-netlib.h")]


BACKEND = Netlib
