"""oneMKL's SYCL interface, with unified shared memory, or a oneMath build in its place."""

import os
import re
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blasmatrix.backends import _cblas
from blasmatrix.backends.base import Backend, locate
from blasmatrix.backends.onemkl_sycl import shim
from blasmatrix.dispatch.prototype import Native, Prototype
from blasmatrix.dispatch.rt import Library, ffi
from blasmatrix.errors import UsageError
from blasmatrix.queues import sycl
from blasmatrix.queues.base import Event, Handle
from blasmatrix.routines.routine import Routine

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column

_ADVICE = "install blasmatrix's extra `onemkl_sycl`, or set MKLROOT"
# What oneMKL's SYCL library calls, without naming them as its dependencies.
_LAYERS = ("core", "sequential", "intel_ilp64")
_SHIM = "BLASMATRIX_SYCL_SHIM"
_OPENED: list[Any] = []  # cffi closes a library that nothing refers to.


class SyclHandle(Handle):
    def __init__(self, stream: sycl.SyclStream) -> None:
        self._stream = stream

    def bind(self, native: Native, interface: str) -> Native:
        return partial(native, self._stream.address)

    def take_event(self) -> Event | None:
        return self._stream.take_event()


class OnemklSycl(Backend):
    device = "sycl"
    modes = ("in_order", "discard_events", "out_of_order", "host_task")
    conventions = {"usm": shim.CONVENTION}  # noqa: RUF012
    patience = 30.0  # The first call of a routine may compile its kernels.

    @cached_property
    def environment(self) -> dict[str, str]:  # type: ignore[override]
        """The engine builds the runtime's wrapper and the shim, and names them to the driver."""
        runtime = sycl.Installation()
        return runtime.environment(runtime.runtime()) | {_SHIM: str(self._build("rt"))}

    def find(self) -> Path:
        folders = [Path(root, "lib") for root in filter(None, [os.environ.get("MKLROOT")])]
        return locate(folders, "libmkl_sycl_blas.so.*", _ADVICE)

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        return shim.prototype(routine)

    def supports(self, calls: "Calls") -> "Column | bool":
        """Options are typed, and the members of an in-place copy need more room than they fill."""
        from blasmatrix.cases.validity import BAD_LETTER, invalid_values

        if any(BAD_LETTER in values.tolist() for values in invalid_values(calls).values()):
            return False
        return super().supports(calls) & _cblas.has_room_in_place(calls)

    @cached_property
    def library(self) -> Library:
        """The shim of run-time dispatch. oneMKL's is not linked to it, so that is opened first."""
        needed = [] if self._is_onemath else [sycl.built_runtime(), *self._onemkl()]
        for path in needed:
            try:
                # The layers need one another's symbols.
                _OPENED.append(ffi.dlopen(str(path), os.RTLD_LAZY | os.RTLD_GLOBAL))
            except OSError as error:
                raise UsageError(str(error)) from None
        return Library(Path(os.environ[_SHIM]))

    def lack(self, routine: Routine, symbol: str) -> str:
        offered = ffi.cast("bool *", self.library.address(f"has_{routine.name}"))[0]
        return "" if offered else f"{self.path.name} has no {routine.name}"

    def versions(self) -> dict[str, str]:
        if self._is_onemath:
            return {"library_version": "oneMath"}
        version = ffi.new("int[32]")
        Library(self._onemkl()[2]).function("MKL_Get_Version", "void(int *)")(version)
        return {"library_version": f"oneMKL {version[0]}.{version[2]}"}

    def expectations(self) -> Path:
        return Path(__file__).parents[1] / "expectations" / "onemkl_sycl.yaml"

    def compile(self) -> Path:
        return self._build("ct")

    def bind(self, prototype: Prototype, compiled: Path | None) -> Native:
        return (Library(compiled) if compiled else self.library).bind(prototype)

    def handle(self, stream: Any) -> SyclHandle:
        return SyclHandle(stream)

    def describe_status(self, status: int) -> str:
        return sycl.message()

    @property
    def _is_onemath(self) -> bool:
        return self.path.name.startswith("libonemath")

    def _onemkl(self) -> list[Path]:
        layers = (locate([self.path.parent], f"libmkl_{name}.so.*", _ADVICE) for name in _LAYERS)
        return [*layers, self.path]

    def _build(self, api: str) -> Path:
        folder, flags = self.path.parent, ["-DMKL_ILP64"]
        if not self._is_onemath:
            linked = self._onemkl() if api == "ct" else []
        elif api == "rt":
            linked = [locate([folder], "libonemath.so", "oneMath's run-time dispatch needs it")]
        elif named := re.match(r"libonemath_blas_(\w+)\.", self.path.name):
            linked, flags = [self.path], [f"-DONEMATH_BACKEND={named[1]}"]
        else:
            raise UsageError("oneMath's compile-time dispatch needs libonemath_blas_<backend>.so")
        options = ["-Xlinker", f"-rpath={folder}"]
        if linked:
            options.append("-Wl,-z,defs")
        text = shim.source("math" if self._is_onemath else "mkl")
        folders = (Path(__file__).parent, folder.parent / "include")
        runtime = sycl.Installation()
        return runtime.build(text, folders, flags, (*options, *linked, runtime.runtime()))


BACKEND = OnemklSycl
