"""What oneMKL's SYCL interface and oneMath share: C++ functions behind a generated shim."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blasmatrix.backends import _cblas
from blasmatrix.backends._sycl import shim
from blasmatrix.backends.base import Backend, Dialect
from blasmatrix.dispatch.prototype import Native, Prototype
from blasmatrix.dispatch.rt import Library, ffi
from blasmatrix.queues import sycl
from blasmatrix.queues.base import Event, Handle
from blasmatrix.queues.sycl_compilers import BUILT_RUNTIME, Implementation, run_path
from blasmatrix.routines.routine import Routine

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column

_BUILT_SHIM = "BLASMATRIX_SYCL_SHIM"


@dataclass(frozen=True)
class BuildInputs:
    """What a program is built with to call a library through one API.

    `selector` is the oneMath backend that its calls name. Without one they pass a plain queue.
    """

    headers: tuple[Path, ...]
    libraries: tuple[Path, ...]
    flags: tuple[str, ...] = ()
    selector: str = ""


class SyclHandle(Handle):
    def __init__(self, stream: sycl.SyclStream) -> None:
        self._stream = stream

    def bind(self, native: Native, interface: str) -> Native:
        return partial(native, self._stream.address)

    def take_event(self) -> Event | None:
        return self._stream.take_event()


class SyclBackend(Backend):
    device = "sycl"
    modes = ("in_order", "discard_events", "out_of_order", "host_task")
    patience = 30.0  # The first call of a routine may compile its kernels.
    separate_routes = True
    # Its namespace under `oneapi`.
    space: str
    # Whether the arena is in shared memory, and not in the device's own.
    shared_memory = False

    # In the engine

    def find_implementation(self) -> Implementation:
        raise NotImplementedError

    def build_inputs(self, api: str) -> BuildInputs:
        raise NotImplementedError

    def variables(self) -> dict[str, str]:
        """What any program needs in its environment to call the library."""
        return self.implementation.variables

    @cached_property
    def implementation(self) -> Implementation:
        return self.find_implementation()

    @cached_property
    def environment(self) -> dict[str, str]:  # type: ignore[override]
        """The engine builds the runtime's wrapper and the shim, and names them to the driver."""
        built = {_BUILT_SHIM: self._shim(self.api), BUILT_RUNTIME: self._runtime}
        return self.variables() | {name: str(path) for name, path in built.items()}

    def compile(self) -> Path:
        return Path(self.environment[_BUILT_SHIM]) if self.api == "ct" else self._shim("ct")

    def shim_libraries(self, api: str) -> tuple[Path, ...]:
        """Those that the shim is linked to."""
        return self.build_inputs(api).libraries

    def supports(self, calls: "Calls") -> "Column | bool":
        """Options are typed, and the members of an in-place copy need more room than they fill."""
        from blasmatrix.cases.validity import BAD_LETTER, invalid_values

        if any(BAD_LETTER in values.tolist() for values in invalid_values(calls).values()):
            return False
        return super().supports(calls) & _cblas.has_room_in_place(calls)

    def dialect(self, interface: str) -> Dialect:
        implementation, inputs = self.implementation, self.build_inputs(self.api)
        compiler, *options = implementation.compiler
        headers = (f"-I{folder}" for folder in (*inputs.headers, *implementation.headers))
        linking = implementation.linked_to(*inputs.libraries, *run_path(self.path.parent))
        return Dialect(
            compiler,
            (*options, "-w", *inputs.flags, *headers, *map(str, linking), "-pthread"),
            runtime=self.device,
            handle="sycl::queue &",
            space=self.space,
            selector=inputs.selector,
            memory="shared" if self.shared_memory else "device",
            # By a host task, which AdaptiveCpp lacks.
            can_delay=interface == "usm" and self.properties["sycl"] == "DPC++",
        )

    @cached_property
    def _runtime(self) -> Path:
        return self.implementation.runtime(self.shared_memory)

    def _shim(self, api: str) -> Path:
        inputs = self.build_inputs(api)
        text = shim.source(self.space, list(self.conventions), inputs.selector)
        linking: list[str | Path] = [*run_path(self.path.parent), self._runtime]
        if libraries := self.shim_libraries(api):
            linking += [*libraries, "-Wl,-z,defs"]
        folders = (Path(__file__).parent, *inputs.headers)
        return self.implementation.build(text, folders, inputs.flags, linking)

    # In the driver

    @cached_property
    def library(self) -> Library:
        """The shim, of either API."""
        return Library(Path(os.environ[_BUILT_SHIM]))

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        return shim.prototype(routine, interface)

    def lack(self, routine: Routine, symbol: str) -> str:
        if ffi.cast("bool *", self.library.address(f"has_{symbol}"))[0]:
            return ""
        return f"the headers of {self.path.name} have no such overload of {routine.name}"

    def bind(self, prototype: Prototype, compiled: Path | None) -> Native:
        return self.library.bind(prototype)

    def handle(self, stream: Any) -> SyclHandle:
        return SyclHandle(stream)

    def describe_status(self, status: int) -> str:
        return sycl.message()
