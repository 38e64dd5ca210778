"""BLIS, from this environment or the system."""

from pathlib import Path

from blasmatrix.backends.base import locate
from blasmatrix.backends.host import HostBackend


class Blis(HostBackend):
    advice = "apt install libblis-serial-dev, or conda install -c conda-forge blis"
    index_type = "f77_int"

    def find(self) -> Path:
        return locate([], "libblis.so*", self.advice).resolve()

    def header_files(self) -> list[Path]:
        """Debian has one folder for each threading model, in both trees."""
        folder = self.path.parent
        debian = Path("/usr/include", *folder.parts[-2:])
        return [debian / "cblas.h", folder.parent / "include" / "blis" / "cblas.h"]


BACKEND = Blis
