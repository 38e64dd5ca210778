"""The reference BLAS and CBLAS, as Debian and Ubuntu package them."""

from pathlib import Path
from typing import TYPE_CHECKING

from blasmatrix.backends.base import locate
from blasmatrix.backends.host import HostBackend

if TYPE_CHECKING:
    from blasmatrix.emulation.qemu import Emulator


class Netlib(HostBackend):
    advice = "apt install libblas-dev"

    def find(self) -> Path:
        """The libblas.so.3 outside this folder is whichever BLAS the system prefers."""
        return locate([], "blas/libblas.so.3", self.advice)

    @classmethod
    def find_emulated(cls, emulator: "Emulator") -> Path:
        return next(emulator.root.glob("usr/lib/*/blas/libblas.so.3"))

    def header_files(self) -> list[Path]:
        root = self.launcher.emulator.root if self.launcher.emulator else Path("/")
        return [root / "usr/include" / self.path.parents[1].name / "cblas-netlib.h"]


BACKEND = Netlib
