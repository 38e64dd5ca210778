"""Any BLAS for the CPU, through CBLAS and Fortran symbols, however it was built."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from blasmatrix.backends import _cblas, _identity
from blasmatrix.backends.base import Attempt, Backend
from blasmatrix.dispatch.ct import Headers
from blasmatrix.dispatch.prototype import SIZE, Convention, Param, Prototype
from blasmatrix.errors import UnavailableError
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.arguments import Flag
from blasmatrix.routines.elements import INT8, INT32, INT64, D, S
from blasmatrix.routines.routine import Routine

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column

# A library with 32-bit integers never sees these bits. With 64 they make a size negative.
_HIGH_BITS = -1 << 32


class HostBackend(Backend):
    """A vendor's subclass supplies `find` and `header_files`. The library tells the rest."""

    environment = {  # noqa: RUF012
        # The same cases mean the same thing on any machine only if it starts with as many threads.
        **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "2"),
        "MKL_DYNAMIC": "false",
        # Idle threads that spin would take the cores of other workers.
        "OPENBLAS_THREAD_TIMEOUT": "12",
        "OMP_WAIT_POLICY": "passive",
        "GFORTRAN_UNBUFFERED_ALL": "y",
    }
    # How to get the library and its header, for the message when one is missing.
    advice = ""
    # The header's types where vendors differ.
    cblas = _cblas.CBLAS
    index_type = "size_t"

    def __init__(self, name: str, replacement: Path | None = None) -> None:
        super().__init__(name, replacement)
        self.conventions: dict[str, Convention] = {"cblas": self.cblas, "fortran": _cblas.FORTRAN}
        self.patterns = {interface: found[0] for interface, found in _cblas.PATTERNS.items()}
        self.floats_come_back_double = self.mkl = False

    def header_files(self) -> list[Path]:
        """Where the header with the C interface may be, best first."""
        return []

    def headers(self) -> Headers:
        if self.replaced or not (files := self.header_files()):
            return super().headers()
        header = next(filter(Path.is_file, files), None)
        if not header:
            raise UnavailableError(f"ct needs {files[0]}: {self.advice}, or use --api rt")
        # C headers leave out the hidden lengths of Fortran's character arguments.
        fortran = {s for routine in ROUTINES.values() for s in self._symbols(routine, "fortran")}
        return Headers((header.name,), (header.parent,), undeclared=frozenset(fortran))

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        if not (symbols := self._symbols(routine, interface)):
            return f"libraries do not agree on what {routine.name} takes through {interface}"
        symbol = next((symbol for symbol in symbols if symbol in self.exported), symbols[0])
        convention = _cblas.MKL_COPIES if symbol.startswith("MKL_") else self.conventions[interface]
        prototype = convention.prototype(routine, symbol)
        params, result = prototype.params, prototype.result
        if interface == "fortran":
            # Fortran passes the length of each character argument after all the others.
            params += (Param("length", "value", SIZE, constant=1),) * len(routine.of_kind(Flag))
            if prototype.returned == S and self.floats_come_back_double:
                prototype = replace(prototype, returned=D)
        elif result and result.element.is_integer:
            result = replace(result, header=self.index_type)
        elif routine.family == "gemm_bias":
            # MKL adds the offsets that the table subtracts.
            params = tuple(
                replace(p, element=INT8, header="char", sign=-1) if p.source in ("ao", "bo") else p
                for p in params
            )
        return replace(prototype, params=params, result=result)

    def supports(self, calls: "Calls") -> "Column | bool":
        return super().supports(calls) & (not self.mkl or _cblas.mkl_serves(calls))

    def inspect(self) -> None:
        library = self.library
        self.mkl, self.thread_setter = _identity.is_mkl(library), _identity.thread_setter(library)
        standard = [routine for routine in ROUTINES.values() if not routine.extension]
        for interface, patterns in _cblas.PATTERNS.items():
            for self.patterns[interface] in (*patterns, patterns[0]):
                if self._defined(standard, interface):
                    break
            self.exported |= self._defined(list(ROUTINES.values()), interface)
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
        return _identity.versions(self.library)

    def set_threads(self, count: int) -> None:
        if self.thread_setter:
            self.library.function(self.thread_setter, "void(int64_t)")(count)

    def _symbols(self, routine: Routine, interface: str) -> list[str]:
        return _cblas.symbols(routine, interface, self.patterns[interface], self.mkl)

    def _defined(self, routines: list[Routine], interface: str) -> set[str]:
        symbols = (symbol for routine in routines for symbol in self._symbols(routine, interface))
        return set(filter(self.library.defines, symbols))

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
        # A negative size must change the result, which an index of 0 or an identity would hide.
        sized.sort(key=lambda routine: routine.finds_index or routine.family == "rotm")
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
