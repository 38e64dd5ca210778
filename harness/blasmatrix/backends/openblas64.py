"""OpenBLAS with 64-bit integers, from the scipy-openblas64 wheel."""

from pathlib import Path

from blasmatrix.backends.openblas import OpenBLAS


class OpenBLAS64(OpenBLAS):
    package = "scipy_openblas64"
    advice = "pip install 'blasmatrix[openblas64]'"

    def expectations(self) -> Path:
        return super().expectations().with_stem("openblas")


BACKEND = OpenBLAS64
