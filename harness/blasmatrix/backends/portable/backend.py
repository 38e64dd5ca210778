"""The kernels as the harness sees them: prototypes, and a function table made of launches."""

import ctypes
import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from blasmatrix.backends.base import Backend
from blasmatrix.backends.info import LibraryInfo
from blasmatrix.backends.portable import devices, precompile, tuning
from blasmatrix.backends.portable.kernels import DIALECTS, KERNEL, REDUCTIONS
from blasmatrix.backends.portable.launcher import Launcher, Vector
from blasmatrix.dispatch.prototype import SIZE, Convention, Native, Param, Prototype
from blasmatrix.queues.base import Handle
from blasmatrix.routines.elements import INT64
from blasmatrix.routines.routine import Routine
from blasmatrix.settings import QUEUE_MODES
from blasmatrix.toolchain import cache_folder

_ON_DEVICE = Convention({}, INT64, results=("last", "last"), written_scalars="device")
_LACKING = {"cuda": (), "hip": ("graph",), "opencl": ("graph", "external")}
_C_TYPES = {4: ctypes.c_float, 8: ctypes.c_double}


class PortableHandle(Handle):
    def __init__(self, stream: Any, kernel: Path) -> None:
        self._launchers: dict[Path | None, Launcher] = {
            None: Launcher(devices.runtime(stream), kernel)
        }

    def launcher(self, binaries: Path | None) -> Launcher:
        if binaries not in self._launchers:
            compiling = self._launchers[None]
            self._launchers[binaries] = Launcher(compiling.runtime, compiling.source, binaries)
        return self._launchers[binaries]

    def bind(self, native: Native, interface: str) -> Native:
        return partial(native, self, interface)


class Portable(Backend):
    """Its library is the kernel's source file, so `--library` tests an edited copy of that."""

    # The result is set on the device, added to there, or waited for.
    conventions = {  # noqa: RUF012
        "device": _ON_DEVICE,
        "accumulate": _ON_DEVICE,
        "host": replace(_ON_DEVICE, written_scalars="host"),
    }
    modes: tuple[str, ...] = QUEUE_MODES
    patience = 60.0  # The first call of a kernel compiles it.

    def __init__(self, name: str, replacement: Path | None = None) -> None:
        super().__init__(name, replacement)
        self.device = devices.kind()
        self.modes = tuple(mode for mode in QUEUE_MODES if mode not in _LACKING[self.device])
        for own in tuning.files()[1:]:
            tuning.read(own)  # A mistake in it is bad input, and is refused before any test.

    def find(self) -> Path:
        return KERNEL

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        if routine.name not in REDUCTIONS:
            return "portable has only the real dot products, asum and nrm2"
        prototype = self.conventions[interface].prototype(routine, routine.name)
        return replace(prototype, params=tuple(self._params(prototype)))

    def blocks_host(self, routine: Routine, interface: str) -> bool:
        return interface == "host"

    def versions(self) -> dict[str, str]:
        digest = _digest([DIALECTS, self.path, *tuning.files()])
        return {"library_version": f"portable {digest[:12]} for {self.device}"}

    def lack(self, routine: Routine, symbol: str) -> str:
        return ""

    def load(self) -> None:
        """There is nothing to load: kernels are compiled as they are needed."""

    def inspect(self) -> LibraryInfo:
        if self.replaced:  # A mistake in it is one message, not a failure of every call.
            stream = devices.new_stream()
            launcher = Launcher(devices.runtime(stream.native), self.path)
            shape = tuning.choose(None, launcher.runtime.target, 0)
            for reduction, contiguous in zip(REDUCTIONS.values(), cycle((True, False))):
                launcher.kernel(launcher.variant(reduction, contiguous, shape))
        return super().inspect()

    def handle(self, stream: Any) -> PortableHandle:
        return PortableHandle(stream, self.path)

    def compile(self) -> Path:
        """A folder with the binary of every kernel that the tuning table can ask for."""
        inputs = f"{self.properties}{_digest(sorted(KERNEL.parent.glob('*.py')))}"
        folder = cache_folder() / f"portable-{hashlib.sha256(inputs.encode()).hexdigest()[:24]}"
        if not folder.exists():
            precompile.in_new_process(self.path, folder)
        return folder

    def bind(self, prototype: Prototype, compiled: Path | None) -> Native:
        routine, params = prototype.symbol, prototype.inputs
        sizes = {param.source: param.element.size for param in params if param.passing == "buffer"}

        def call(handle: PortableHandle, interface: str, *row: Any) -> None:
            launcher = handle.launcher(compiled)
            given: dict[str, Any] = {}
            for param, value in zip(params, row, strict=True):
                if param.passing == "offset":
                    value = given[param.source].moved(value * sizes[param.source])
                elif param.passing in ("device", "buffer"):
                    value = launcher.runtime.pointer(value)
                given[param.source] = value
            vectors = [Vector(given[name], given[f"inc{name}"]) for name in "xy" if name in given]
            n, result, addend = given["n"], given["result"], given.get("sb", 0.0)
            if interface == "host":
                cell = _C_TYPES[REDUCTIONS[routine].result].from_address(result)
                cell.value = launcher.compute(routine, n, *vectors, addend=addend)
                return
            if accumulate := interface == "accumulate":
                launcher.enqueue(routine, 0, *vectors, result=result)  # The caller's zeroing.
            launcher.enqueue(
                routine, n, *vectors, result=result, addend=addend, accumulate=accumulate
            )

        return call

    def _params(self, prototype: Prototype) -> Iterator[Param]:
        for param in prototype.params:
            if param.passing == "device" and self.device == "opencl":
                yield replace(param, passing="buffer")
                yield Param(param.source, "offset", SIZE, operand=True)
            else:
                yield param


def _digest(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
