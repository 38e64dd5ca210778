"""A user's build of oneMath: one of its BLAS backends, through buffers and through USM."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from blasmatrix import backends
from blasmatrix.backends._sycl import BuildInputs, SyclBackend, shim
from blasmatrix.backends.base import Backend, KnownDeviations
from blasmatrix.backends.onemath.build import Build, backend_of, blas_library
from blasmatrix.backends.onemath.wrapped import WRAPPED, Wrapped
from blasmatrix.dispatch.rt import Library
from blasmatrix.errors import UnavailableError, UsageError
from blasmatrix.queues.sycl_compilers import Implementation
from blasmatrix.routines.routine import Routine

# Any CBLAS can stand behind the netlib backend. These are told by the start of their version.
_OTHER_CBLAS = ("openblas", "blis", "mkl")


class OneMath(SyclBackend):
    space = "math"
    conventions = dict.fromkeys(("usm", "buffer"), shim.CONVENTION)
    # Its own tests keep every operand there, and its GPU backends write some results on the host.
    shared_memory = True
    declines = True

    def __init__(self, name: str, replacement: Path | None = None) -> None:
        super().__init__(name, replacement)
        self.build, self.own_backend = Build(self.path), backend_of(self.path)
        self.wrapped = WRAPPED.get(self.own_backend, Wrapped())
        if self.wrapped.hardware == "cpu":
            self.patience = Backend.patience  # There are no kernels to compile.

    @classmethod
    def given(cls, name: str, library: Path) -> Backend:
        return cls(name, blas_library(library).absolute())

    def find(self) -> Path:
        if not (root := os.environ.get("ONEMATH_ROOT")):
            raise UnavailableError(
                "no oneMath build was named: give its folder or its "
                "lib/libonemath_blas_<backend>.so as --library, or in ONEMATH_ROOT"
            )
        return blas_library(Path(root)).absolute()

    # In the driver

    def versions(self) -> dict[str, str]:
        found = {
            "library_version": f"oneMath {self.build.version}".strip(),
            "onemath_backend": self.own_backend,
        }
        if self.wrapped.backend and (file := Library(self.path).origin(self.wrapped.symbol)):
            own = _direct(self.wrapped.backend, file).versions()
            found |= {"underneath": own.pop("library_version"), "underneath_library": str(file)}
            found |= own
        return found

    # In the engine

    def find_implementation(self) -> Implementation:
        return self.build.implementation()

    def build_inputs(self, api: str) -> BuildInputs:
        if api == "ct":
            return BuildInputs(self.build.headers, (self.path,), selector=self.own_backend)
        # The loader opens the backend by itself, but only what we link gets our run path.
        return BuildInputs(self.build.headers, (self.build.loader, self.path))

    def variables(self) -> dict[str, str]:
        return super().variables() | self.wrapped.device_variables

    def check_reached(self, files: Sequence[Path]) -> None:
        for file in files:
            if backend_of(file) and not file.samefile(self.path):
                raise UsageError(
                    f"on this device oneMath's run-time dispatch loads {file}, not {self.path}: "
                    "use --api ct, or a build with only this backend for the device"
                )

    def blocks_host(self, routine: Routine, interface: str) -> bool:
        if self.wrapped.waits(routine, interface):
            return True
        # A buffer is the device's own memory, so no result of its call goes to the host.
        if interface == "buffer" or not self._underneath:
            return False
        return self._underneath.blocks_host(routine, self.wrapped.interface)

    def expectations(self) -> Path:
        return Path(__file__).parents[1] / "expectations" / "onemath.yaml"

    def known_deviations(self) -> list[KnownDeviations]:
        """Its own, though the build is the user's, and those of the library underneath."""
        found = [KnownDeviations(self.expectations(), self.properties)]
        if self._underneath:
            properties = {**self.properties, "library_version": self.properties["underneath"]}
            path = self._underneath.expectations()
            found.append(KnownDeviations(path, properties, self.wrapped.interface))
        return found

    @cached_property
    def _underneath(self) -> Backend | None:
        if "underneath" not in self.properties:
            return None
        maker = self.properties["underneath"].partition(" ")[0].lower()
        name = maker if maker in _OTHER_CBLAS else self.wrapped.backend
        return _direct(name, Path(self.properties["underneath_library"]))


def _direct(name: str, library: Path) -> Backend:
    """The backend that would test the library without oneMath."""
    return backends.kind(name)(name, library)


BACKEND = OneMath
