"""How libraries for the CPU pass arguments, and the names under which they export a routine."""

from dataclasses import replace
from string import ascii_uppercase
from typing import TYPE_CHECKING

from blasmatrix.backends.info import SymbolSet
from blasmatrix.dispatch.prototype import CHAR, SIZE, Convention, Enumeration
from blasmatrix.dispatch.rt import Library
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.elements import C, Z
from blasmatrix.routines.routine import Routine

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column


def _enumeration(name: str, **members: tuple[str, int]) -> Enumeration:
    return Enumeration(f"enum CBLAS_{name}", members).prefixed("Cblas")


def _characters(**letters: str) -> Enumeration:
    return Enumeration("char", {key: (f"'{c}'", ord(c)) for key, c in letters.items()}, CHAR)


CBLAS = Convention(
    {
        "layout": _enumeration("ORDER", row=("RowMajor", 101), col=("ColMajor", 102)),
        "trans": _enumeration(
            "TRANSPOSE", N=("NoTrans", 111), T=("Trans", 112), C=("ConjTrans", 113)
        ),
        "uplo": _enumeration("UPLO", U=("Upper", 121), L=("Lower", 122)),
        "diag": _enumeration("DIAG", N=("NonUnit", 131), U=("Unit", 132)),
        "side": _enumeration("SIDE", L=("Left", 141), R=("Right", 142)),
        "offset": _enumeration(
            "OFFSET", R=("RowOffset", 171), C=("ColOffset", 172), F=("FixOffset", 173)
        ),
    },
    index_base=0,
)
_LETTERS = _characters(**{letter: letter for letter in ascii_uppercase})
FORTRAN = Convention(
    dict.fromkeys(("trans", "uplo", "diag", "side"), _LETTERS),
    integers="host",
    scalars=("host", "host"),
    results=("return", "return"),
)
# MKL's copies and transposes are C functions, but not CBLAS ones.
MKL_COPIES = Convention(
    {"layout": _characters(row="R", col="C"), "trans": _LETTERS},
    integer=SIZE,
    scalars=("value", "value"),
    headers={C: "MKL_Complex8", Z: "MKL_Complex16"},
)

_COPIES = ("omatcopy", "omatcopy2", "imatcopy", "omatadd")
# The extensions whose Fortran arguments differ between the libraries that have them.
_DISPUTED = (*_COPIES, "dgmm", "gemm_mixed", "gemm_bias")
_OTHER_NAMES = {"gemmt": "gemmtr", "gemm_bf16bf16f32": "sbgemm", "gemm_f16f16f32": "shgemm"}
# MKL has one function for both. Its A is signed in column-major calls, its B in row-major ones.
_MKL_BIASED = {"gemm_bias_s8u8s32": "col", "gemm_bias_u8s8s32": "row"}


def choose_symbols(
    library: Library, chosen: SymbolSet | None, mkl: bool
) -> dict[tuple[str, str], str]:
    """For each routine and interface, its symbol, or nothing if none is known to mean it.

    Each interface takes the first set of symbols that has a standard routine.
    """
    found = {}
    standard = [routine for routine in ROUTINES.values() if not routine.extension]
    for interface in ("cblas", "fortran"):
        patterns = _patterns(interface, chosen)
        defined = (
            pattern
            for pattern in patterns
            if any(library.defines(_symbols(r, interface, pattern, mkl)[0]) for r in standard)
        )
        pattern = next(defined, patterns[0])
        # SciPy's builds of OpenBLAS have left their prefix off some new routines.
        spellings = dict.fromkeys([pattern, pattern if chosen else pattern.removeprefix("scipy_")])
        for name, routine in ROUTINES.items():
            symbols = [s for each in spellings for s in _symbols(routine, interface, each, mkl)]
            found[name, interface] = next(filter(library.defines, symbols), [*symbols, ""][0])
    return found


def _patterns(interface: str, chosen: SymbolSet | None) -> list[str]:
    """In the order in which they are tried. `NAME` is the routine's name in upper case."""
    if chosen:
        prefix, suffix = (part.replace("{", "{{").replace("}", "}}") for part in chosen)
        if interface == "cblas":
            return [f"{prefix}cblas_{{name}}{suffix}"]
        endings = (f"_{suffix}", f"{suffix}_", suffix)
        return [f"{prefix}{{{name}}}{ending}" for name in ("name", "NAME") for ending in endings]
    prefixes = ("", "scipy_")
    if interface == "cblas":
        return [f"{p}cblas_{{name}}{s}" for p in prefixes for s in ("", "64_", "_64")]
    return [
        *(f"{p}{{name}}{s}" for p in prefixes for s in ("_", "_64_", "64_", "_64", "", "__")),
        *(f"{{NAME}}{s}" for s in ("", "_", "_64")),
    ]


def _symbols(routine: Routine, interface: str, pattern: str, mkl: bool) -> list[str]:
    """Where to look for a routine, best first."""
    name, family = routine.name, routine.family
    if interface == "cblas" and family in ("dotu", "dotc"):
        name += "_sub"
    if interface == "fortran" and (routine.batch or family in _DISPUTED):
        return []
    if mkl and family in _COPIES:
        return [f"MKL_{name.capitalize()}"]
    if mkl and name in _MKL_BIASED:
        name = "gemm_s8u8s32"
    elif family == "gemm_bias" or (name.startswith("hgemm") and not mkl):
        # MKL passes a half-precision scalar as an integer, others in a floating-point register.
        return []
    names = [name, *(name.replace(*pair) for pair in _OTHER_NAMES.items() if pair[0] in name)]
    return [pattern.format(name=each, NAME=each.upper()) for each in names]


def mkl_serves(calls: "Calls") -> "Column | bool":
    """The conditions that MKL's manual adds to the table's."""
    routine = calls.routine
    if layout := _MKL_BIASED.get(routine.name):
        # On Intel CPUs without VNNI, sums of two full-range products saturate at 16 bits.
        fits = calls.setup.layout == layout and calls.setup.data != "random"
        served: Column = fits & (calls["transa"] != "C") & (calls["transb"] != "C")
        return served
    return has_room_in_place(calls)


def has_room_in_place(calls: "Calls") -> "Column | bool":
    """MKL wants the members of a strided imatcopy further apart than they are long."""
    if (calls.routine.family, calls.routine.batch) != ("imatcopy", "strided"):
        return True
    # The larger of each pair. The driver loads this module, and must not import NumPy.
    room: Column = calls["lda"].clip(min=calls["ldb"]) * calls["m"].clip(min=calls["n"])
    return calls["stridea"] >= room


def with_layout_type(convention: Convention, ctype: str) -> Convention:
    layout = replace(convention.enumerations["layout"], ctype=ctype)
    return replace(convention, enumerations={**convention.enumerations, "layout": layout})
