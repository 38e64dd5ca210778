"""Level 3: products of matrices."""

from dataclasses import replace
from typing import Any

from blasmatrix.routines.arguments import (
    ALPHA,
    BETA,
    DIAG,
    REAL_ALPHA,
    REAL_BETA,
    SIDE,
    TRANS,
    TRANSA,
    TRANSB,
    UPLO,
    Argument,
    By,
    K,
    M,
    N,
    Scalar,
    Structure,
    matrix,
)
from blasmatrix.routines.checks import Formula, Solve
from blasmatrix.routines.routine import entry

ORDER = By("side", "m", "n", "L")
A, B = matrix("a", "m", "k", op="transa"), matrix("b", "k", "n", op="transb")
C = matrix("c", "m", "n", "inout")
GEMM = (TRANSA, TRANSB, M, N, K, ALPHA, A, B, BETA, C)
_TRIANGULAR = (
    *(SIDE, UPLO, TRANSA, DIAG, M, N, ALPHA),
    matrix("a", ORDER, ORDER, structure="triangular", op="transa"),
    matrix("b", "m", "n", "inout"),
)


def _mirrored(structure: Structure) -> tuple[Argument, ...]:
    a = matrix("a", ORDER, ORDER, structure=structure)
    return (SIDE, UPLO, M, N, ALPHA, a, matrix("b", "m", "n"), BETA, C)


def _update(letters: str, alpha: Scalar, factors: str, beta: Scalar) -> tuple[Argument, ...]:
    c = matrix("c", "n", "n", "inout", "hermitian" if beta.real else "symmetric")
    tall = (matrix(name, "n", "k", op="trans") for name in factors)
    return (UPLO, replace(TRANS, letters=letters), N, K, alpha, *tall, beta, c)


def gemm(v: Any) -> dict[str, Any]:
    return {"c": v.alpha * (v.a @ v.b) + v.beta * v.c}


def _sided(v: Any) -> Any:
    return v.alpha * (v.a @ v.b if v.side == "L" else v.b @ v.a)


def _in_place(v: Any) -> dict[str, Any]:
    return {"b": _sided(v)}


def _symm(v: Any) -> dict[str, Any]:
    return {"c": _sided(v) + v.beta * v.c}


def _syrk(v: Any) -> dict[str, Any]:
    return {"c": v.alpha * (v.a @ v.a.T) + v.beta * v.c}


def _syr2k(v: Any) -> dict[str, Any]:
    return {"c": v.alpha * (v.a @ v.b.T + v.b @ v.a.T) + v.beta * v.c}


def _herk(v: Any) -> dict[str, Any]:
    return {"c": v.alpha * (v.a @ v.a.H) + v.beta * v.c}


def _her2k(v: Any) -> dict[str, Any]:
    return {"c": v.alpha * (v.a @ v.b.H) + v.alpha.H * (v.b @ v.a.H) + v.beta * v.c}


# fmt: off
ROUTINES = [
    *entry("gemm", "sdcz", 3, GEMM, Formula(gemm), inner="k", unread_at_zero_alpha=("a", "b")),
    *entry("symm", "sdcz", 3, _mirrored("symmetric"), Formula(_symm), inner=ORDER),
    *entry("hemm", "cz", 3, _mirrored("hermitian"), Formula(_symm), inner=ORDER),
    *entry("syrk", "sd", 3, _update("NTC", ALPHA, "a", BETA),
           Formula(_syrk), inner="k", unread_at_zero_alpha=("a",)),
    *entry("syrk", "cz", 3, _update("NT", ALPHA, "a", BETA),
           Formula(_syrk), inner="k", unread_at_zero_alpha=("a",)),
    *entry("herk", "cz", 3, _update("NC", REAL_ALPHA, "a", REAL_BETA), Formula(_herk), inner="k"),
    *entry("syr2k", "sd", 3, _update("NTC", ALPHA, "ab", BETA),
           Formula(_syr2k), inner="k", products=2),
    *entry("syr2k", "cz", 3, _update("NT", ALPHA, "ab", BETA),
           Formula(_syr2k), inner="k", products=2),
    *entry("her2k", "cz", 3, _update("NC", ALPHA, "ab", REAL_BETA),
           Formula(_her2k), inner="k", products=2),
    *entry("trmm", "sdcz", 3, _TRIANGULAR,
           Formula(_in_place), inner=ORDER, unread_at_zero_alpha=("a", "b")),
    *entry("trsm", "sdcz", 3, _TRIANGULAR,
           Solve(_in_place), inner=ORDER, unread_at_zero_alpha=("a", "b")),
]
# fmt: on
