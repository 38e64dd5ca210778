"""CLBlast, on any OpenCL device. It takes each operand as a buffer and an offset into it."""

import importlib.util
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blasmatrix.backends.base import Backend, locate
from blasmatrix.dispatch.ct import Headers
from blasmatrix.dispatch.prototype import (
    SIZE,
    Convention,
    Enumeration,
    Native,
    Param,
    Passing,
    Prototype,
    Row,
)
from blasmatrix.errors import UnavailableError, install_extra
from blasmatrix.queues.base import Handle
from blasmatrix.routines.arguments import Size
from blasmatrix.routines.elements import C, Z
from blasmatrix.routines.routine import Routine

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column


def _enumeration(name: str, first: int, **members: str) -> Enumeration:
    ctype, values = f"CLBlast{name}", enumerate(members.items(), first)
    return Enumeration(ctype, {key: (ctype + word, value) for value, (key, word) in values})


_CONVENTION = Convention(
    {
        "layout": _enumeration("Layout", 101, row="RowMajor", col="ColMajor"),
        "trans": _enumeration("Transpose", 111, N="No", T="Yes", C="Conjugate"),
        "uplo": _enumeration("Triangle", 121, U="Upper", L="Lower"),
        "diag": _enumeration("Diagonal", 131, N="NonUnit", U="Unit"),
        "side": _enumeration("Side", 141, L="Left", R="Right"),
    },
    integer=SIZE,
    scalars=("value", "value"),
    results=("last", "last"),
    written_scalars="device",
    index_base=0,
    status="CLBlastStatusCode",
    headers={C: "cl_float2", Z: "cl_double2"},
)
_CONTEXT = (
    Param("queue", "context", header="cl_command_queue *"),
    Param("event", "context", header="cl_event *"),
)
_DECLARED_ONLY = ("rot", "rotg", "rotm", "rotmg", "tbsv", "tpsv")
# These wait for one of their own copies or kernels before they enqueue the next.
_BLOCKING = ("trmv", "tbmv", "tpmv", "trsv", "symm", "hemm", "syr2k", "her2k", "trmm", "trsm")
# Its band kernels visit every element of the whole matrix, so a long band would take hours.
_DENSE_ELEMENTS = 5000**2
_CALLS_IN_SUB_BUFFERS = 16
_BATCH_SUFFIXES = {"": "", "grouped": "Batched", "strided": "StridedBatched"}
_EXTENSIONS = re.compile(
    r"i.amin|[sd]sum|.omatcopy|.axpy_batch|hgemm|.gemm_batch|.gemm_batch_strided"
)
_STATUSES = {
    -11: "a kernel did not build",
    -1007: "the buffer of y is too small",
    -1008: "the buffer of x is too small",
    -1009: "the buffer of C is too small",
    -1010: "the buffer of B is too small",
    -1011: "the buffer of A is too small",
    -1012: "invalid incy",
    -1013: "invalid incx",
    -1014: "invalid ldc",
    -1015: "invalid ldb",
    -1016: "invalid lda",
    -1017: "invalid dimension",
    -1024: "not implemented",
}


class Clblast(Backend):
    device = "opencl"
    modes = ("in_order", "discard_events", "out_of_order", "host_task")
    conventions = {"c": _CONVENTION}  # noqa: RUF012
    patience = 300.0  # The first call of a routine compiles its kernels.
    preload = ("blasmatrix.backends._clblast",)

    def find(self) -> Path:
        if not importlib.util.find_spec("pyopencl"):
            raise UnavailableError(f"pyopencl is missing: {install_extra('clblast')}")
        listed = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
        folders = [Path(folder).absolute() for folder in (*listed, "/usr/local/lib")]
        advice = "install libclblast-dev (Debian, Ubuntu) or clblast (conda-forge)"
        return locate(folders, "libclblast.so.*", advice)

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        name = routine.name
        if routine.family in _DECLARED_ONLY:
            return f"CLBlast does not implement {name}"
        if routine.family == "sum" and routine.element.is_complex:
            return f"CLBlast's {name} is another routine: it returns the complex sum"
        if name in ("sdsdot", "dsdot", "csscal", "zdscal") or (
            routine.extension and not _EXTENSIONS.fullmatch(name)
        ):
            return f"CLBlast has no {name}"
        index, stem = re.findall(r"(i?)([^_]+)", name)[0]
        symbol = f"CLBlast{index}{stem.capitalize()}{_BATCH_SUFFIXES[routine.batch]}"
        prototype = _CONVENTION.prototype(routine, symbol)
        params = list(prototype.params)
        if params[-1].source == "result":
            params.insert(1, params.pop())
        return replace(prototype, params=(*(q for p in params for q in _spelled(p)), *_CONTEXT))

    def blocks_host(self, routine: Routine, interface: str) -> bool:
        return routine.family in _BLOCKING or routine.batch == "grouped"

    def supports(self, calls: "Calls") -> "Column | bool":
        """Its integers are unsigned, an empty size is an error, and any of a tie may be chosen."""
        routine, invalid = calls.routine, calls.setup.invalid
        wanted: Column = (calls.get("groups", 1) == 1) & super().supports(calls)
        for name in routine.dimensions:
            wanted &= calls[name] > 0
        for vector in (a for a in routine.arrays if a.stride and not a.matrix):
            wanted &= calls[vector.stride] >= 0
        if routine.banded:
            wanted &= calls["n"] * calls.order() <= _DENSE_ELEMENTS
        if routine.family in ("iamax", "iamin"):
            wanted &= (calls.setup.data == "peak") & (calls.get("tie", -1) < 0) | (calls["n"] == 1)
        return wanted & all(size.name not in invalid for size in routine.of_kind(Size))

    def versions(self) -> dict[str, str]:
        """CLBlast has no function that tells, and some releases' headers name the one before."""
        version = self.path.resolve().name.partition(".so.")[2]
        return {"library_version": f"CLBlast {version if '.' in version else 'unknown'}"}

    def headers(self) -> Headers:
        folders = tuple(parent / "include" for parent in self.path.parents[1:2])
        return Headers(("clblast_c.h",), folders, ("-DCL_TARGET_OPENCL_VERSION=120",))

    def bind(self, prototype: Prototype, compiled: Path | None) -> Native:
        from blasmatrix.backends._clblast import adapted

        return adapted(super().bind(prototype, compiled), prototype)

    def handle(self, stream: Any) -> Handle:
        from blasmatrix.backends._clblast import ClblastHandle

        return ClblastHandle(stream)

    def placed(self, device: Any, prototype: Prototype, rows: list[Row], callers: int) -> list[Row]:
        from blasmatrix.backends._clblast import in_sub_buffers

        if prototype.has_tables:
            return rows
        most = len(rows)
        if callers > 1:
            most = 0  # OpenCL leaves it undefined to use overlapping sub-buffers at the same time.
        elif "NVIDIA" in device.properties["driver"]:
            most = _CALLS_IN_SUB_BUFFERS  # Each live sub-buffer slows every call.
        return in_sub_buffers(device, prototype.inputs, rows, most)

    def describe_status(self, status: int) -> str:
        return f"status {status} ({_STATUSES.get(status, 'see clblast_c.h')})"


def _spelled(param: Param) -> Iterator[Param]:
    """CLBlast's batches are one group, whose members each have an offset and their own scalars."""
    if param.operand:
        yield Param(param.source, "buffer", param.element, "cl_mem", operand=True)
        passing: Passing = "host" if param.table else "offset"
        yield Param(param.source, passing, SIZE, operand=True, table=param.table)
    elif param.table and param.source not in ("alpha", "beta"):
        yield replace(param, passing="value", table=False)
    elif param.source != "groups":
        yield param


BACKEND = Clblast
