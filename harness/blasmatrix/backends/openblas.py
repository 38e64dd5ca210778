"""OpenBLAS, from the scipy-openblas32 wheel."""

from pathlib import Path
from typing import TYPE_CHECKING

from blasmatrix.backends.base import locate, package_folders
from blasmatrix.backends.host import HostBackend

if TYPE_CHECKING:
    from blasmatrix.emulation.qemu import Emulator

_FILE = "lib/libscipy_openblas*.so"


class OpenBLAS(HostBackend):
    package = "scipy_openblas32"
    advice = "pip install scipy-openblas32"

    def find(self) -> Path:
        return locate(package_folders(self.package), _FILE, self.advice)

    @classmethod
    def find_emulated(cls, emulator: "Emulator") -> Path:
        if not emulator.wheel.exists():
            raise emulator.architecture.not_set_up("OpenBLAS of this release")
        fetched = next((emulator.wheel / cls.package).glob(_FILE), None)
        return fetched or super().find_emulated(emulator)

    def header_files(self) -> list[Path]:
        return [self.path.parents[1] / "include" / "cblas.h"]


BACKEND = OpenBLAS
