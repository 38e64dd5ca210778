"""Any BLAS for the CPU, through CBLAS and Fortran symbols, however it was built."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from blasmatrix import linux
from blasmatrix.backends import _cblas, _geadd, _identity
from blasmatrix.backends.base import Attempt, Backend
from blasmatrix.backends.info import LibraryInfo
from blasmatrix.dispatch.ct import Headers
from blasmatrix.dispatch.prototype import SIZE, Convention, Param, Prototype
from blasmatrix.errors import BlasmatrixError, UnavailableError
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.arguments import Flag
from blasmatrix.routines.elements import INT8, INT32, INT64, D, S
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Symptom

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column

# A library with 32-bit integers never sees these bits. With 64 they make a size negative.
_HIGH_BITS = -1 << 32
# So many routines are tried for the width of integers, and so many of those calls may hang.
_TRIED, _HANGS = 12, 3
# An emulator takes about 50 ms over so many real ones. Larger products are 99% of a tier's work.
_INTERPRETED_MULTIPLY_ADDS = 1 << 22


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
        self.conventions = {"cblas": self.cblas, "fortran": _cblas.FORTRAN}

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
        prototypes = self.info.prototypes.items()
        fortran = (each.symbol for (_, interface), each in prototypes if interface == "fortran")
        return Headers((header.name,), (header.parent,), undeclared=frozenset(fortran))

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        if not (symbol := self._symbols[routine.name, interface]):
            return f"libraries do not agree on what {routine.name} takes through {interface}"
        convention = _cblas.MKL_COPIES if symbol.startswith("MKL_") else self.conventions[interface]
        prototype = convention.prototype(routine, symbol)
        if routine.family == "geadd":
            return _geadd.respelled(prototype, convention, self._version)
        params, result = prototype.params, prototype.result
        if interface == "fortran":
            # Fortran passes the length of each character argument after all the others.
            length = Param("length", "value", SIZE, constant=1)
            params += tuple(length for _ in routine.of_kind(Flag))
        elif result and result.element.is_integer:
            result = replace(result, header=self.index_type)
        elif routine.family == "gemm_bias":
            # MKL adds the offsets that the table subtracts.
            params = tuple(
                replace(p, element=INT8, header="char", sign=-1) if p.source in ("ao", "bo") else p
                for p in params
            )
        architecture = self.launcher.architecture
        address = INT32 if architecture and architecture.bits == 32 else INT64
        return replace(prototype, params=params, result=result, address=address)

    def supports(self, calls: "Calls") -> "Column | bool":
        is_mkl = self.properties["library_version"].startswith("MKL")
        return super().supports(calls) & (not is_mkl or _cblas.mkl_serves(calls))

    def is_slow(self, calls: "Calls") -> "Column | bool":
        if not self.launcher.interprets or calls.routine.level < 3:
            return False
        per_product = 4 if calls.routine.element.is_complex else 1
        return calls.multiply_adds() * per_product > _INTERPRETED_MULTIPLY_ADDS

    def inspect(self) -> LibraryInfo:
        info, linked = super().inspect(), {}
        tested = {name for name, _ in info.prototypes}
        for (name, _), symbol in self._symbols.items():
            if symbol and name not in tested and (file := self.library.origin(symbol)):
                linked[name] = str(file)
        return replace(info, linked=linked, thread_setter=self._thread_setter)

    def versions(self) -> dict[str, str]:
        vectors = {f"{name}_bits": str(bits) for name, bits in linux.vector_bits().items()}
        return _identity.versions(self.library) | vectors

    def set_threads(self, count: int) -> None:
        if self._thread_setter:
            self.library.function(self._thread_setter, "void(int64_t)")(count)

    @cached_property
    def _version(self) -> str:
        return (self.properties if hasattr(self, "info") else self.versions())["library_version"]

    @cached_property
    def _thread_setter(self) -> str:
        return _identity.thread_setter(self.library)

    @cached_property
    def _symbols(self) -> dict[tuple[str, str], str]:
        """The symbol that means each routine in each interface, or nothing if none is known to."""
        if hasattr(self, "info"):
            return {key: prototype.symbol for key, prototype in self.info.prototypes.items()}
        return _cblas.choose_symbols(self.library, self.symbols, _identity.is_mkl(self.library))

    def calibrate(self, attempt: Attempt) -> LibraryInfo:
        conventions = {name: self._with_integers(name, attempt) for name in self.conventions}
        architecture = self.launcher.architecture
        if architecture and architecture.extends and "cblas" in conventions:
            conventions["cblas"] = self._where_integers_are_extended(conventions)
        if "fortran" in conventions:
            conventions["fortran"] = self._with_returns(conventions["fortran"], attempt)
        prototypes = dict(self.info.prototypes)
        for name, interface in prototypes:
            if conventions[interface] != self.conventions[interface]:
                respelled = self._respelled(ROUTINES[name], interface, conventions[interface])
                prototypes[name, interface] = respelled
        bits = sorted({str(8 * convention.integer.size) for convention in conventions.values()})
        properties = {**self.properties, "integer_bits": ",".join(bits)}
        return replace(
            self.info, properties=properties, conventions=conventions, prototypes=prototypes
        )

    def _respelled(self, routine: Routine, interface: str, convention: Convention) -> Prototype:
        trial = self.described(replace(self.info, conventions={interface: convention}))
        trial._symbols = self._symbols
        prototype = trial.spell(routine, interface)
        assert isinstance(prototype, Prototype)
        return prototype

    def _present(self, interface: str, *families: str) -> list[Routine]:
        routines = (ROUTINES[name] for name, its in self.info.prototypes if its == interface)
        return [routine for routine in routines if not families or routine.family in families]

    def _with_integers(self, interface: str, attempt: Attempt) -> Convention:
        """Pass 64-bit integers, and see whether their high half counts.

        They suit both widths, but not on the stack, nor by address on a big-endian machine.
        """
        wide = replace(self.conventions[interface], integer=INT64)
        narrow = replace(wide, integer=INT32)
        sized = [routine for routine in self._present(interface) if routine.dimensions]
        # A negative size must change the result, which an index of 0 or an identity would hide.
        sized.sort(key=lambda routine: routine.finds_index or routine.family == "rotm")
        hung: list[Routine] = []
        for routine in sized[:_TRIED]:
            prototype = self._respelled(routine, interface, wide)
            plain = attempt(routine, prototype, {})
            with_high_half = plain or attempt(routine, prototype, {"n": _HIGH_BITS})
            if Symptom.HANG in with_high_half:
                hung.append(routine)
            elif not plain:
                return wide if with_high_half else narrow
            elif not attempt(routine, self._respelled(routine, interface, narrow), {}):
                return narrow
            if len(hung) == _HANGS:
                break
        if hung:
            raise _timed_out("how wide its integers are", hung)
        # Every routine is wrong with either width, so only the names are left to go by.
        return wide if self._is_named_wide(interface) else narrow

    def _is_named_wide(self, interface: str) -> bool:
        symbol = self.prototype(self._present(interface)[0], interface).symbol
        return symbol.rstrip("_").endswith("64")

    def _where_integers_are_extended(self, tried: Mapping[str, Convention]) -> Convention:
        """CBLAS's convention where the high half of a register may count even in a 32-bit integer.

        Fortran passes integers by address, so its trial tells. Without it, the names must.
        """
        cblas = tried["cblas"]
        if "fortran" in tried and self._is_named_wide("fortran") == self._is_named_wide("cblas"):
            is_wide = tried["fortran"].integer == INT64
        else:
            is_wide = self._is_named_wide("cblas")
        return cblas if is_wide else replace(cblas, integer=INT32)

    def _with_returns(self, usual: Convention, attempt: Attempt) -> Convention:
        """Intel Fortran returns complex values through a hidden argument, f2c floats as doubles."""

        def choose(routines: list[Routine], first: Convention, second: Convention) -> Convention:
            shown: set[Symptom] = set()
            for convention in (first, second):
                for routine in routines:
                    symptoms = attempt(routine, self._respelled(routine, "fortran", convention), {})
                    if not symptoms:
                        return convention
                    shown |= symptoms
                if second.results != first.results and shown <= {Symptom.WRONG, Symptom.NOT_FINITE}:
                    break  # A hidden result would have been written over the first argument.
            if Symptom.HANG in shown:
                raise _timed_out("how its Fortran functions return", routines)
            return first

        dots = self._present("fortran", "dotu", "dotc")
        chosen = choose(dots, usual, replace(usual, results=("return", "first")))
        functions = self._present("fortran", "dot", "asum", "nrm2")
        floats = [routine for routine in functions if routine.outputs[0].element == S]
        return choose(floats, chosen, replace(chosen, float_return=D))


def _timed_out(question: str, routines: Sequence[Routine]) -> BlasmatrixError:
    names = ", ".join(routine.name for routine in routines)
    return BlasmatrixError(
        f"cannot tell {question}: trial calls of {names} did not return in time. "
        "If the library is only slow, raise --timeout"
    )
