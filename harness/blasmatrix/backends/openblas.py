"""OpenBLAS, from the scipy-openblas32 wheel."""

from pathlib import Path

from blasmatrix.backends.base import locate, package_folders
from blasmatrix.backends.host import HostBackend


class OpenBLAS(HostBackend):
    package = "scipy_openblas32"
    advice = "pip install scipy-openblas32"

    def find(self) -> Path:
        return locate(package_folders(self.package), "lib/libscipy_openblas*.so", self.advice)

    def header_files(self) -> list[Path]:
        return [self.path.parents[1] / "include" / "cblas.h"]


BACKEND = OpenBLAS
