"""cuBLASLt, NVIDIA's library for matmuls. It comes with cuBLAS, and is found as that is."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blasmatrix.backends import _gpu
from blasmatrix.backends._cublaslt import api, source
from blasmatrix.backends._cublaslt.calls import DECLINED, LtHandle, MatmulFunction
from blasmatrix.backends.base import Dialect
from blasmatrix.backends.cublas import Cublas
from blasmatrix.dispatch import ct
from blasmatrix.dispatch.prototype import Convention, Enumeration, Native, Param, Prototype
from blasmatrix.routines import matmul
from blasmatrix.routines.arguments import Flag
from blasmatrix.routines.routine import Routine
from blasmatrix.toolchain import Toolchain

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column


def _flags() -> dict[str, Enumeration]:
    """No flag is passed to the library as it is, so any numbers do for its words."""
    kinds = {"layout": ["col", "row"]}
    for routine in matmul.ROUTINES:
        for flag in routine.of_kind(Flag):
            kinds[flag.kind] = list(dict.fromkeys([*kinds.get(flag.kind, []), *flag.letters]))
    return {
        kind: Enumeration("int", {word: (word, number) for number, word in enumerate(words)})
        for kind, words in kinds.items()
    }


_HOST = Convention(
    {**Cublas.conventions["host"].enumerations, **_flags()},
    scalars=("host", "host"),
    status="cublasStatus_t",
    context=(Param("handle", "context", header="cublasLtHandle_t"),),
)


class CublasLt(Cublas):
    conventions = _gpu.pointer_modes(_HOST)
    title, stem, extra = "cuBLASLt", "cublasLt", "cublas"
    management = _gpu.Management(
        "cublasLtCreate", "cublasLtDestroy", "", "", "cublasLtGetStatusName"
    )

    @cached_property
    def _functions(self) -> dict[Path | None, dict[str, Native]]:
        """The library's functions, for each binding."""
        return {}

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        """All of a routine's arguments, which `MatmulFunction` turns into descriptors."""
        if not routine.is_matmul:
            return f"cuBLASLt has no {routine.name}"
        prototype = self.conventions[interface].prototype(routine, "cublasLtMatmul")
        handle, *params = prototype.params
        passed = (param for param in params if not param.source.startswith("scale_"))
        return replace(prototype, params=(replace(handle, source=routine.name), *passed))

    def bind(self, prototype: Prototype, compiled: Path | None) -> Native:
        if compiled not in self._functions:
            bind = super().bind
            self._functions[compiled] = {n: bind(p, compiled) for n, p in api.FUNCTIONS.items()}
        return MatmulFunction(self._functions[compiled], prototype)

    def handle(self, stream: Any) -> Any:
        return LtHandle(self.library, stream)

    def describe_status(self, status: int) -> str:
        return DECLINED.get(status) or super().describe_status(status)

    def supports(self, calls: "Calls") -> "Column | bool":
        # There is no pointer mode for the other mixes of vectors and scalars.
        served: Column = calls["vectors"] != "both"
        if calls.setup.interface == "device":
            served = (calls["vectors"] != "alpha") | (calls["beta"] == 0)
        served = served & super().supports(calls)
        # The manual wants 16 bytes of alignment from FP8's operands, but for single scales.
        single = (calls["scaling"] == "tensor") | (calls["scaling"] == "tensor_c")
        for array in calls.routine.arrays:
            aligned = calls.get(f"{array.name}_offset") * array.element.size % 16 == 0
            if array.name in ("sa", "sb"):
                served = served & (aligned | single)
            elif array.name == "bias" and "sa" in calls.routine.by_name:
                apart = calls["stridebias"] * (calls["batch"] > 1) * array.element.size
                served = served & aligned & (apart % 16 == 0)
        return served

    def headers(self) -> ct.Headers:
        return ct.Headers(("cublasLt.h",), super().headers().folders)

    def compile(self) -> Path:
        return ct.build(api.FUNCTIONS.values(), self.headers(), self.path, Toolchain())

    def dialect(self, interface: str) -> Dialect:
        usual = super().dialect(interface)
        return replace(usual, open="cublasLtCreate(&handle)", settings={}, spell=source.statements)


BACKEND = CublasLt
