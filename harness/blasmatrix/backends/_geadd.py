"""OpenBLAS's geadd, which gained two transpositions in 0.3.34 under the same symbols."""

import re
from dataclasses import replace

from blasmatrix.dispatch.prototype import Convention, Prototype

_WITH_TRANSPOSITIONS = (0, 3, 34)


def respelled(prototype: Prototype, convention: Convention, version: str) -> Prototype | str:
    """The table's prototype as this library has it, with neither matrix transposed."""
    _, code = convention.enumerations["trans"].members["N"]
    flags = [replace(convention.flag(n, "trans"), constant=code) for n in ("transa", "transc")]
    if "layout" not in convention.enumerations:
        # Through Fortran they come last, so a release without them never sees them.
        return prototype.inserting("ldc", *flags)
    release = re.fullmatch(r"OpenBLAS (\d+)\.(\d+)\.(\d+)\S*", version)
    if not release or version == "OpenBLAS 0.3.33.dev":
        return f"the version does not tell whether {prototype.symbol} takes transpositions"
    if tuple(map(int, release.groups())) < _WITH_TRANSPOSITIONS:
        return prototype
    return prototype.inserting("layout", *flags)
