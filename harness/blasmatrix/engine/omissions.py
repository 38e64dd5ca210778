"""What a library has, or a run asks for, that the cell does not test."""

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import Path

from blasmatrix.binaries import linkage
from blasmatrix.engine.target import Target
from blasmatrix.results.model import Omission
from blasmatrix.results.text import listed
from blasmatrix.routines import ROUTINES, select
from blasmatrix.shell import shell_line

# A prefix, `cblas_` or not, a word that may be a routine's name, and a suffix.
_SYMBOL = re.compile(r"(\w+?_)??(cblas_)?([a-z]+(?:2k?)?)(?:_sub)?(_*(?:64)?_*)", re.IGNORECASE)
# BLIS's typed API, GSL's own and MKL's JIT borrow the routines' names, but take other arguments.
_OWN_INTERFACES = re.compile(r"bli_|gsl_blas_|mkl_(cblas_)?jit_", re.IGNORECASE)
_HOST_ONLY = (
    "of scale, callers, the calling convention, special values and the process",
    "they are for libraries that run on the caller's own threads",
)
_STANDARD = {name for name, routine in ROUTINES.items() if not routine.extension}


def of_library(target: Target) -> Iterator[Omission]:
    backend, info = target.backend, target.backend.info
    tested = {name for name, _ in info.prototypes}
    reasons: defaultdict[str, list[str]] = defaultdict(list)
    for routine in select(target.settings.routines):
        if file := info.linked.get(routine.name):
            reason = f"only {file}, which the library links to, defines them"
            reasons[reason].append(routine.name)
        elif routine.name not in tested:
            kind = "extensions" if routine.extension else "standard routines"
            reasons[f"{kind} that the library lacks"].append(routine.name)
    for reason, names in reasons.items():
        yield Omission("routines", listed(names, 8), reason, len(names))
    if backend.device == "host":
        yield from symbol_sets(backend.path, backend.exported)
    elif target.settings.tier != "quick" or target.required:
        yield Omission("tests", *_HOST_ONLY)


def symbol_sets(library: Path, tested: Set[str]) -> Iterator[Omission]:
    """The library's other spellings of standard routines, unless they lead to tested code."""
    addresses = linkage(library).defined
    reached = {addresses.get(symbol) for symbol in tested}
    own_sets = set(map(_set_of, tested))
    sets: defaultdict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for symbol, address in addresses.items():
        if (its := _set_of(symbol)) and its not in own_sets and address not in reached:
            sets[its].append(symbol)
    counted: set[int] = set()
    for (prefix, suffix, _), symbols in sorted(sets.items()):
        if own := {addresses[symbol] for symbol in symbols} - counted:
            counted |= own
            options = shell_line([f"--prefix={prefix}", f"--suffix={suffix}"])
            reason = f"another set, which {options} tests if they take BLAS's arguments"
            yield Omission("symbols", listed(sorted(symbols), 2), reason, len(symbols))


def _set_of(symbol: str) -> tuple[str, str, bool] | None:
    """The prefix and suffix of a standard routine's symbol, and whether it is CBLAS's."""
    match = _SYMBOL.fullmatch(symbol)
    if not match or match[3].lower() not in _STANDARD or _OWN_INTERFACES.match(symbol):
        return None
    return match[1] or "", match[4], bool(match[2])
