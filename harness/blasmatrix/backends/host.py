"""Any BLAS for the CPU, through CBLAS and Fortran symbols, however it was built."""

import re
from dataclasses import replace
from pathlib import Path

from blasmatrix.backends.base import Attempt, Backend
from blasmatrix.dispatch.prototype import CHAR, SIZE, Convention, Enumeration, Param, Prototype
from blasmatrix.dispatch.rt import ffi
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.arguments import Flag
from blasmatrix.routines.elements import INT32, INT64, D, S
from blasmatrix.routines.routine import Routine


def _enumeration(name: str, **members: tuple[str, int]) -> Enumeration:
    return Enumeration(f"enum CBLAS_{name}", members)


CBLAS = Convention(
    {
        "layout": _enumeration("ORDER", row=("CblasRowMajor", 101), col=("CblasColMajor", 102)),
        "trans": _enumeration(
            "TRANSPOSE", N=("CblasNoTrans", 111), T=("CblasTrans", 112), C=("CblasConjTrans", 113)
        ),
        "uplo": _enumeration("UPLO", U=("CblasUpper", 121), L=("CblasLower", 122)),
        "diag": _enumeration("DIAG", N=("CblasNonUnit", 131), U=("CblasUnit", 132)),
        "side": _enumeration("SIDE", L=("CblasLeft", 141), R=("CblasRight", 142)),
    },
    index_base=0,
)
_LETTERS = {letter: (f"'{letter}'", ord(letter)) for letter in "NTCULR"}
FORTRAN = Convention(
    dict.fromkeys(("trans", "uplo", "diag", "side"), Enumeration("char", _LETTERS, CHAR)),
    integers="host",
    scalars=("host", "host"),
    results=("return", "return"),
)
_PATTERNS = {
    "cblas": [f"{p}cblas_{{}}{s}" for p in ("", "scipy_") for s in ("", "64_", "_64")],
    "fortran": [f"{p}{{}}{s}" for p in ("", "scipy_") for s in ("_", "_64_", "_64", "", "__")],
}
# The extensions whose Fortran arguments are the same in every library that has them.
_FORTRAN_EXTENSIONS = ("axpby", "iamin", "sum", "gemmt", "gemm3m")
_THREAD_SETTERS = ("openblas_set_num_threads", "MKL_Set_Num_Threads", "bli_thread_set_num_threads")
# A library with 32-bit integers never sees these bits. With 64 they make a size negative.
_HIGH_BITS = -1 << 32


class HostBackend(Backend):
    environment = {  # noqa: RUF012
        # The same cases mean the same thing on any machine only if it starts with as many threads.
        **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "2"),
        # Idle threads that spin would take the cores of other workers.
        "OPENBLAS_THREAD_TIMEOUT": "12",
        "OMP_WAIT_POLICY": "passive",
        "GFORTRAN_UNBUFFERED_ALL": "y",
    }

    def __init__(self, name: str, replacement: Path | None = None) -> None:
        super().__init__(name, replacement)
        self.conventions: dict[str, Convention] = {"cblas": CBLAS, "fortran": FORTRAN}
        self.patterns = {interface: patterns[0] for interface, patterns in _PATTERNS.items()}
        self.floats_come_back_double = False

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        convention, name = self.conventions[interface], routine.name
        if routine.family == "gemm_bias":
            return "CBLAS and Fortran have no gemm_bias"
        if interface == "cblas":
            name += "_sub" * (routine.family in ("dotu", "dotc"))
            return convention.prototype(routine, self.patterns[interface].format(name))
        if routine.extension and (routine.batch or routine.family not in _FORTRAN_EXTENSIONS):
            return f"libraries do not agree on a Fortran {name}"
        prototype = convention.prototype(routine, self.patterns[interface].format(name))
        # Fortran passes the length of each character argument after all the others.
        lengths = [Param("length", "value", SIZE, constant=1)] * len(routine.of_kind(Flag))
        prototype = replace(prototype, params=(*prototype.params, *lengths))
        if prototype.returned == S and self.floats_come_back_double:
            return replace(prototype, returned=D)
        return prototype

    def inspect(self) -> None:
        standard = [routine.name for routine in ROUTINES.values() if not routine.extension]
        for interface, patterns in _PATTERNS.items():
            found = (
                p for p in patterns if any(self.library.defines(p.format(n)) for n in standard)
            )
            self.patterns[interface] = next(found, patterns[0])
        super().inspect()
        self.conventions = {
            interface: convention
            for interface, convention in self.conventions.items()
            if self._present(interface)
        }

    def calibrate(self, attempt: Attempt) -> None:
        for interface in self.conventions:
            self._choose_integers(interface, attempt)
        if "fortran" in self.conventions:
            self._choose_returns(attempt)
        self.properties["integer_bits"] = ",".join(
            sorted({str(8 * convention.integer.size) for convention in self.conventions.values()})
        )

    def versions(self) -> dict[str, str]:
        if config := self._text("openblas_get_config"):
            version = re.search(r"\d+\.\d+[\w.]*", config)
            return {
                "library_version": f"OpenBLAS {version[0] if version else ''}".strip(),
                "kernel": self._text("openblas_get_corename"),
            }
        return super().versions()

    def set_threads(self, count: int) -> None:
        for name in (*_THREAD_SETTERS, "omp_set_num_threads"):
            if symbol := self._utility(name):
                self.library.function(symbol, "void(int64_t)")(count)
                return

    def _utility(self, name: str) -> str:
        spellings = (f"{p}{name}{s}" for p in ("", "scipy_") for s in ("", "64_", "_64"))
        return next(filter(self.library.address, spellings), "")

    def _text(self, name: str) -> str:
        symbol = self._utility(name)
        text = ffi.string(self.library.function(symbol, "char *(void)")()) if symbol else b""
        return text.decode(errors="replace") if isinstance(text, bytes) else text

    def _present(self, interface: str, *families: str) -> list[Routine]:
        chosen = (r for r in ROUTINES.values() if not families or r.family in families)
        return [r for r in chosen if isinstance(self.prototype(r, interface), Prototype)]

    def _passes(self, attempt: Attempt, routine: Routine, interface: str, **added: int) -> bool:
        prototype = self.prototype(routine, interface)
        return isinstance(prototype, Prototype) and attempt(routine, prototype, added)

    def _choose_integers(self, interface: str, attempt: Attempt) -> None:
        """Pass 64-bit integers, which suits both widths, and see whether their high half counts."""
        self.conventions[interface] = replace(self.conventions[interface], integer=INT64)
        sized = [routine for routine in self._present(interface) if routine.maths]
        working = (routine for routine in sized[:12] if self._passes(attempt, routine, interface))
        routine = next(working, None)
        if routine:
            wide = not self._passes(attempt, routine, interface, n=_HIGH_BITS)
        else:
            wide = "64" in self.patterns[interface]
        integer = INT64 if wide else INT32
        self.conventions[interface] = replace(self.conventions[interface], integer=integer)

    def _choose_returns(self, attempt: Attempt) -> None:
        """Intel Fortran returns complex values through a hidden argument, f2c floats as doubles."""

        def works(routines: list[Routine]) -> bool:
            return any(self._passes(attempt, routine, "fortran") for routine in routines)

        usual, dots = self.conventions["fortran"], self._present("fortran", "dotu", "dotc")
        if not works(dots):
            self.conventions["fortran"] = replace(usual, results=("return", "first"))
            if not works(dots):
                self.conventions["fortran"] = usual
        functions = self._present("fortran", "dot", "asum", "nrm2")
        if not works(floats := [r for r in functions if r.outputs[0].element == S]):
            self.floats_come_back_double = True
            self.floats_come_back_double = works(floats)
