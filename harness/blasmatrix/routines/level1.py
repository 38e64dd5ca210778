"""Level 1: vectors and plane rotations."""

from typing import Any

from blasmatrix.routines.arguments import (
    ALPHA,
    REAL_RESULT,
    RESULT,
    Array,
    N,
    Scalar,
    number,
    vector,
)
from blasmatrix.routines.checks import Formula, Rotation
from blasmatrix.routines.elements import BY_LETTER, INT32, C, D, S, Z
from blasmatrix.routines.routine import Precision, entry, precisions

X, Y = vector("x"), vector("y")
X_INOUT, Y_INOUT = vector("x", role="inout"), vector("y", role="inout")


def real_valued(family: str) -> list[Precision]:
    """snrm2, dnrm2, scnrm2 and dznrm2, and their like."""
    prefixes = {"s": S, "d": D, "sc": C, "dz": Z}
    return [Precision(prefix + family, element) for prefix, element in prefixes.items()]


def index_valued(family: str) -> list[Precision]:
    return [
        Precision(f"i{p}{family}", element, {"result": INT32}) for p, element in BY_LETTER.items()
    ]


def _rotate(v: Any, h11: Any, h21: Any, h12: Any, h22: Any) -> dict[str, Any]:
    return {"x": h11 * v.x + h12 * v.y, "y": h21 * v.x + h22 * v.y}


# fmt: off
ROUTINES = [
    *entry("swap", "sdcz", 1, (N, X_INOUT, Y_INOUT),
           Formula(lambda v: {"x": v.y, "y": v.x}), degree=1, products=0),
    *entry("copy", "sdcz", 1, (N, X, vector("y", role="out")),
           Formula(lambda v: {"y": v.x}), degree=1, products=0),
    *entry("scal", [*precisions("sdcz", "?scal"),
                    Precision("csscal", C, {"alpha": S}), Precision("zdscal", Z, {"alpha": D})],
           1, (N, ALPHA, X_INOUT),
           Formula(lambda v: {"x": v.alpha * v.x}), degree=1),
    *entry("axpy", "sdcz", 1, (N, ALPHA, X, Y_INOUT),
           Formula(lambda v: {"y": v.alpha * v.x + v.y}), degree=1, unread_at_zero_alpha=("x",)),
    *entry("dot", [*precisions("sd", "?dot"), Precision("dsdot", S, {"result": D})],
           1, (N, X, Y, RESULT),
           Formula(lambda v: {"result": v.x.T @ v.y}), inner="n"),
    *entry("dotu", "cz", 1, (N, X, Y, RESULT),
           Formula(lambda v: {"result": v.x.T @ v.y}), inner="n"),
    *entry("dotc", "cz", 1, (N, X, Y, RESULT),
           Formula(lambda v: {"result": v.x.H @ v.y}), inner="n"),
    *entry("sdsdot", [Precision("sdsdot", S)], 1, (N, Scalar("sb", use="addend"), X, Y, RESULT),
           Formula(lambda v: {"result": v.sb + v.x.T @ v.y}), inner="n", sums_in=D),
    *entry("nrm2", real_valued("nrm2"), 1, (N, X, REAL_RESULT),
           Formula(lambda v: {"result": v.x.norm()}), inner="n", degree=1, inexact=True),
    *entry("asum", real_valued("asum"), 1, (N, X, REAL_RESULT),
           Formula(lambda v: {"result": v.x.abs1().sum()}), inner="n", degree=1),
    *entry("iamax", index_valued("amax"), 1, (N, X, RESULT),
           Formula(lambda v: {"result": v.x.abs1().first_largest(v.n)}), inner="n", degree=1),
    *entry("rot", [*precisions("sd", "?rot"), Precision("csrot", C), Precision("zdrot", Z)],
           1, (N, X_INOUT, Y_INOUT, Scalar("c", real=True), Scalar("s", real=True)),
           Formula(lambda v: _rotate(v, v.c, -v.s, v.s, v.c)), degree=1, products=2),
    *entry("rotm", "sd", 1,
           (N, X_INOUT, Y_INOUT, Array("param", 5, structure="rotation", scalar=True)),
           Formula(lambda v: _rotate(v, *(v.param.row(i) for i in (1, 2, 3, 4)))),
           degree=1, products=2),
    *entry("rotg", "sd", 1,
           (number("a", "inout"), number("b", "inout"), number("c", "out"), number("s", "out")),
           Rotation()),
    *entry("rotg", "cz", 1,
           (number("a", "inout"), number("b", "in"), number("c", "out", real=True),
            number("s", "out")),
           Rotation()),
    *entry("rotmg", "sd", 1,
           (number("d1", "inout"), number("d2", "inout"), number("x1", "inout"), Scalar("y1"),
            Array("param", 5, role="out", scalar=True)),
           Rotation(modified=True)),
]
# fmt: on
