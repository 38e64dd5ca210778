"""What cuBLAS and rocBLAS share: a handle per stream, and two pointer modes as the interfaces."""

import importlib.util
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blasmatrix.backends.base import Backend, Dialect, locate
from blasmatrix.backends.info import LibraryInfo
from blasmatrix.dispatch.prototype import Convention, Enumeration, Native, Param, Prototype
from blasmatrix.dispatch.rt import Library, ffi
from blasmatrix.errors import UnavailableError, UsageError, install_extra
from blasmatrix.queues.base import Handle
from blasmatrix.routines.arguments import Stride
from blasmatrix.routines.elements import INT32, INT64, Element
from blasmatrix.routines.routine import Routine
from blasmatrix.settings import QUEUE_MODES

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column


@dataclass(frozen=True)
class Management:
    """The symbols that look after a handle. Both vendors give them the same signatures."""

    create: str
    destroy: str
    set_stream: str
    set_pointer_mode: str
    status_name: str


class GpuHandle(Handle):
    def __init__(self, library: Library, symbols: Management, stream: int) -> None:
        self._destroy = library.function(symbols.destroy, "int(uintptr_t)")
        self._set_mode = library.function(symbols.set_pointer_mode, "int(uintptr_t, int)")
        out = ffi.new("uintptr_t *")
        require(symbols.create, library.function(symbols.create, "int(uintptr_t *)")(out))
        self.address: int = out[0]
        set_stream = library.function(symbols.set_stream, "int(uintptr_t, uintptr_t)")
        require(symbols.set_stream, set_stream(self.address, stream))

    def bind(self, native: Native, interface: str) -> Native:
        self._set_mode(self.address, _pointer_mode(interface))
        return partial(native, self.address)

    def close(self) -> None:
        self._destroy(self.address)


def require(symbol: str, status: int) -> None:
    if status:
        raise UnavailableError(f"{symbol} returned status {status}")


def _pointer_mode(interface: str) -> int:
    return int(interface == "device")


def pointer_modes(host: Convention) -> dict[str, Convention]:
    host = replace(host, zero_strides=True)
    device = replace(host, scalars=("device", "device"), written_scalars="device")
    return {"host": host, "device": device}


def fixed(ctype: str, name: str, value: int) -> Param:
    """An argument that is always the same member of an enumeration."""
    return Param(name, "value", INT32, ctype, Enumeration(ctype, {"": (name, value)}), value)


class GpuBackend(Backend):
    modes: tuple[str, ...] = QUEUE_MODES
    patience = 30.0  # The first call of a routine loads its kernels.
    management: Management
    # The header's type for the distance between the members of a batch.
    stride_type: str
    runtime_header: str
    # The name of its library's file and that of the extra which installs it, if not its own.
    stem = extra = ""

    def locate(self, maker: str, nodes: tuple[str, ...], folders: list[Path], advice: str) -> Path:
        """The library, if one of the driver's device `nodes` exists and CuPy is installed."""
        if not any(Path(node).exists() for node in nodes):
            raise UnavailableError(f"this machine has no {maker} GPU, or its driver is not loaded")
        if not importlib.util.find_spec("cupy"):
            extra = self.extra or self.name
            raise UnavailableError(f"CuPy is not installed: {install_extra(extra)}")
        return locate(folders, f"lib{self.stem or self.name}.so.*", advice)

    def _seconds_of_arithmetic(self, calls: "Calls") -> float:
        """Calls are only enqueued, so one wait is for all. An H100 is a thousand times as fast."""
        element = calls.routine.data[0].element if calls.routine.data else calls.routine.element
        work = float(calls.multiply_adds().sum()) * (4 if element.is_complex else 1)
        return work / (1e11 if element.size <= 2 else 1e10)

    def inspect(self) -> LibraryInfo:
        if not self.library.defines(self.management.create):
            raise UsageError(f"{self.path} is not {self.name}: it lacks {self.management.create}")
        return super().inspect()

    def prototype_of(self, routine: Routine, interface: str, symbol: str) -> Prototype:
        """A grouped batch becomes one group: tables of pointers, and one value for all else."""
        convention = self.conventions[interface]
        prototype = convention.prototype(replace(routine, batch=""), symbol)
        params = []
        for param in prototype.params:
            argument = routine.by_name.get(param.source)
            if isinstance(argument, Stride) and argument.name.startswith("stride"):
                params.append(replace(param, element=INT64, header=self.stride_type))
            elif param.source != "groups":
                params.append(replace(param, table=param.operand and routine.batch == "grouped"))
        return replace(prototype, params=tuple(params))

    def supports(self, calls: "Calls") -> "Column | bool":
        prototype = self.prototype(calls.routine, calls.setup.interface)
        sources = [param.source for param in prototype.params]
        expressible: Column = (calls.get("groups", 1) == 1) | ("groups" in sources)
        return expressible & super().supports(calls)

    def blocks_host(self, routine: Routine, interface: str) -> bool:
        return interface != "device" and any(array.scalar for array in routine.outputs)

    def runtime_library(self) -> Path:
        """The CUDA or HIP runtime, which a reproducer links to."""
        raise NotImplementedError

    def dialect(self, interface: str) -> Dialect:
        headers, runtime, symbols = self.headers(), self.runtime_library(), self.management
        folders = (f"-I{folder}" for folder in dict.fromkeys(headers.folders) if folder.is_dir())
        mode = _pointer_mode(interface)
        return Dialect(
            flags=(
                *folders,
                *headers.flags,
                str(runtime),
                f"-Wl,-rpath,{runtime.parent}",
                "-pthread",
            ),
            includes=(*headers.includes, self.runtime_header),
            runtime=self.device,
            handle=self.conventions[interface].context[0].header,
            open=f"{symbols.create}(&handle) || {symbols.set_pointer_mode}(handle, {mode})",
        )

    def handle(self, stream: Any) -> GpuHandle:
        return GpuHandle(self.library, self.management, stream)

    def describe_status(self, status: int) -> str:
        name = self.library.function(self.management.status_name, "char *(int)")(status)
        return os.fsdecode(ffi.string(name))


def with_target(prototype: Prototype) -> Prototype:
    """trmm with a third matrix for its result. B is passed for it, which is the in-place form."""
    return prototype.inserting("ldb", prototype.param("b"), prototype.param("ldb"))


def as_sum(routine: Routine, prototype: Prototype) -> Prototype:
    """omatcopy as both manuals spell it: geam with a beta of 0, and the sizes of the result."""
    handle, trans, m, n, alpha, a, lda, b, ldb = prototype.params
    target = routine.outputs[0]
    assert trans.enumeration
    plain = fixed(trans.header, *trans.enumeration.members["N"])
    sizes = replace(m, source="rows", dim=target.rows), replace(n, source="cols", dim=target.cols)
    zero = replace(alpha, source="beta", constant=0)
    return replace(
        prototype, params=(handle, trans, plain, *sizes, alpha, a, lda, zero, b, ldb, b, ldb)
    )


def with_types(prototype: Prototype, routine: Routine, types: Mapping[Element, Param]) -> Prototype:
    """The `Ex` form of gemm: each matrix is followed by its type, and every pointer is void."""
    for array in routine.arrays:
        prototype = prototype.inserting(array.name, types[array.element])
    addresses = ("host", "device")
    params = (replace(p, header="") if p.passing in addresses else p for p in prototype.params)
    return replace(prototype, params=tuple(params))
