"""Level 2: a matrix and vectors, in full, band and packed storage."""

from typing import Any

from blasmatrix.routines.arguments import (
    ALPHA,
    BETA,
    DIAG,
    KL,
    KU,
    REAL_ALPHA,
    TRANS,
    UPLO,
    Argument,
    By,
    K,
    M,
    N,
    Role,
    Storage,
    Structure,
    matrix,
    vector,
)
from blasmatrix.routines.checks import Formula, Solve
from blasmatrix.routines.routine import entry

X, Y = vector("x"), vector("y")
ROWS, COLS = By("trans", "m", "n"), By("trans", "n", "m")


def _square(structure: Structure, storage: Storage, role: Role = "in", op: str = "") -> Argument:
    return matrix("a", "n", "n", role, structure, storage, op)


def _sizes(storage: Storage) -> tuple[Argument, ...]:
    return (N, K) if storage == "band" else (N,)


def _general(storage: Storage) -> tuple[Argument, ...]:
    widths = (KL, KU) if storage == "band" else ()
    a = matrix("a", ROWS, COLS, storage=storage, op="trans")
    return (TRANS, M, N, *widths, ALPHA, a, vector("x", COLS), BETA, vector("y", ROWS, "inout"))


def _mirrored(structure: Structure, storage: Storage) -> tuple[Argument, ...]:
    a = _square(structure, storage)
    return (UPLO, *_sizes(storage), ALPHA, a, X, BETA, vector("y", role="inout"))


def _triangular(storage: Storage) -> tuple[Argument, ...]:
    a = _square("triangular", storage, op="trans")
    return (UPLO, TRANS, DIAG, *_sizes(storage), a, vector("x", role="inout"))


def _update(structure: Structure, storage: Storage, *middle: Argument) -> tuple[Argument, ...]:
    return (UPLO, N, *middle, _square(structure, storage, "inout"))


def gemv(v: Any) -> dict[str, Any]:
    return {"y": v.alpha * (v.a @ v.x) + v.beta * v.y}


def _in_place(v: Any) -> dict[str, Any]:
    return {"x": v.a @ v.x}


def _rank1(v: Any) -> dict[str, Any]:
    return {"a": v.alpha * v.x * v.x.H + v.a}


def _rank2(v: Any) -> dict[str, Any]:
    return {"a": v.alpha * v.x * v.y.H + v.alpha.H * v.y * v.x.H + v.a}


GEMV = _general("full")
_OUTER = (M, N, ALPHA, vector("x", "m"), Y, matrix("a", "m", "n", "inout"))

# fmt: off
ROUTINES = [
    *entry("gemv", "sdcz", 2, GEMV, Formula(gemv), inner=COLS, idle_when_empty=True,
           unread_at_zero_alpha=("a", "x")),
    *entry("gbmv", "sdcz", 2, _general("band"), Formula(gemv),
           inner=COLS, idle_when_empty=True),
    *entry("symv", "sd", 2, _mirrored("symmetric", "full"), Formula(gemv), inner="n"),
    *entry("sbmv", "sd", 2, _mirrored("symmetric", "band"), Formula(gemv), inner="n"),
    *entry("spmv", "sd", 2, _mirrored("symmetric", "packed"), Formula(gemv), inner="n"),
    *entry("hemv", "cz", 2, _mirrored("hermitian", "full"), Formula(gemv), inner="n"),
    *entry("hbmv", "cz", 2, _mirrored("hermitian", "band"), Formula(gemv), inner="n"),
    *entry("hpmv", "cz", 2, _mirrored("hermitian", "packed"), Formula(gemv), inner="n"),
    *entry("trmv", "sdcz", 2, _triangular("full"), Formula(_in_place), inner="n"),
    *entry("tbmv", "sdcz", 2, _triangular("band"), Formula(_in_place), inner="n"),
    *entry("tpmv", "sdcz", 2, _triangular("packed"), Formula(_in_place), inner="n"),
    *entry("trsv", "sdcz", 2, _triangular("full"), Solve(_in_place), inner="n"),
    *entry("tbsv", "sdcz", 2, _triangular("band"), Solve(_in_place), inner="n"),
    *entry("tpsv", "sdcz", 2, _triangular("packed"), Solve(_in_place), inner="n"),
    *entry("ger", "sd", 2, _OUTER, Formula(lambda v: {"a": v.alpha * v.x * v.y.T + v.a})),
    *entry("geru", "cz", 2, _OUTER, Formula(lambda v: {"a": v.alpha * v.x * v.y.T + v.a})),
    *entry("gerc", "cz", 2, _OUTER, Formula(lambda v: {"a": v.alpha * v.x * v.y.H + v.a})),
    *entry("syr", "sd", 2, _update("symmetric", "full", ALPHA, X), Formula(_rank1)),
    *entry("spr", "sd", 2, _update("symmetric", "packed", ALPHA, X), Formula(_rank1)),
    *entry("her", "cz", 2, _update("hermitian", "full", REAL_ALPHA, X), Formula(_rank1)),
    *entry("hpr", "cz", 2, _update("hermitian", "packed", REAL_ALPHA, X), Formula(_rank1)),
    *entry("syr2", "sd", 2, _update("symmetric", "full", ALPHA, X, Y),
           Formula(_rank2), products=2),
    *entry("spr2", "sd", 2, _update("symmetric", "packed", ALPHA, X, Y),
           Formula(_rank2), products=2),
    *entry("her2", "cz", 2, _update("hermitian", "full", ALPHA, X, Y),
           Formula(_rank2), products=2),
    *entry("hpr2", "cz", 2, _update("hermitian", "packed", ALPHA, X, Y),
           Formula(_rank2), products=2),
]
# fmt: on
