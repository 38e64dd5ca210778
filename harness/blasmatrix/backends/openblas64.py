"""OpenBLAS with 64-bit integers, from the scipy-openblas64 wheel."""

from pathlib import Path

from blasmatrix.backends.openblas import OpenBLAS
from blasmatrix.errors import install_extra


class OpenBLAS64(OpenBLAS):
    package = "scipy_openblas64"
    advice = install_extra("openblas64")

    def expectations(self) -> Path:
        return super().expectations().with_stem("openblas")


BACKEND = OpenBLAS64
