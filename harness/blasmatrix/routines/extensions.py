"""Routines outside standard BLAS that several vendors offer.

Names and arguments follow oneMath or, where it has no such routine, OpenBLAS.
"""

from dataclasses import replace
from typing import Any

from blasmatrix.routines.arguments import (
    ALPHA,
    BETA,
    REAL_RESULT,
    RESULT,
    SIDE,
    TRANS,
    TRANSA,
    TRANSB,
    UPLO,
    Argument,
    Array,
    By,
    Flag,
    K,
    M,
    N,
    Scalar,
    matrix,
    vector,
)
from blasmatrix.routines.checks import Formula
from blasmatrix.routines.elements import BFLOAT, HALF, INT8, INT32, UINT8, D, S
from blasmatrix.routines.level1 import Y_INOUT, X, Y, index_valued, real_valued
from blasmatrix.routines.level2 import COLS, GEMV, ROWS, gemv
from blasmatrix.routines.level3 import GEMM, A, B, C, gemm
from blasmatrix.routines.routine import Batching, Precision, Routine, entry

_SOURCE, _TARGET = matrix("a", ROWS, COLS, op="trans"), matrix("b", ROWS, COLS, "out")
_SUM = matrix("c", "m", "n", "out")
_MIXED = [
    Precision("hgemm", HALF),
    Precision("gemm_f16f16f32", S, {"a": HALF, "b": HALF}),
    Precision("gemm_bf16bf16f32", S, {"a": BFLOAT, "b": BFLOAT}),
    Precision("gemm_s8s8f32", S, {"a": INT8, "b": INT8}),
    Precision("gemm_s8s8s32", INT32, {"a": INT8, "b": INT8}),
]
_BYTES = {"s8": INT8, "u8": UINT8}
_BIASED = [
    Precision(
        f"gemm_bias_{p}{q}s32", INT32, {"a": a, "ao": a, "b": b, "bo": b, "alpha": S, "beta": S}
    )
    for p, a in _BYTES.items()
    for q, b in _BYTES.items()
]
_TO_BFLOAT = [Precision("sbstobf16", S, {"y": BFLOAT}), Precision("sbdtobf16", D, {"y": BFLOAT})]
_FROM_BFLOAT = [Precision("sbf16tos", S, {"x": BFLOAT}), Precision("dbf16tod", D, {"x": BFLOAT})]
_CONVERSION = (N, X, vector("y", role="out"))
# offsetc: one Fixed offset for all of C, a Column of m offsets, or a Row of n.
_OFFSETS = Array("co", By("offsetc", "m", 1, "C"), By("offsetc", "n", 1, "R"))


def _copy(source: Array, target: Array) -> tuple[Argument, ...]:
    return (TRANS, M, N, ALPHA, source, target)


def _scaled(v: Any) -> dict[str, Any]:
    return {"b": v.alpha * v.a}


def _symmetric_product(letters: str) -> tuple[Argument, ...]:
    """Vendors ask that A·Bᵀ be symmetric, which it is when B is A with its columns scaled."""
    a = matrix("a", "n", "k", op="trans")
    b = replace(matrix("b", "n", "k", op="trans"), scaled_from="a")
    c = matrix("c", "n", "n", "inout", "symmetric")
    return (UPLO, replace(TRANS, letters=letters), N, K, ALPHA, a, b, BETA, c)


def _syrkx(v: Any) -> dict[str, Any]:
    return {"c": v.alpha * (v.a @ v.b.T) + v.beta * v.c}


def _biased(v: Any) -> dict[str, Any]:
    product = (v.a - v.ao).within(v.m, v.k) @ (v.b - v.bo)
    return {"c": v.alpha * product + v.beta * v.c + v.co}


def _real_index_valued(family: str) -> list[Precision]:
    return [each for each in index_valued(family) if not each.element.is_complex]


# fmt: off
_SINGLE = [
    *entry("axpby", "sdcz", 1, (N, ALPHA, X, BETA, Y_INOUT),
           Formula(lambda v: {"y": v.alpha * v.x + v.beta * v.y}), degree=1,
           zero_beta_ignores_output=False),
    *entry("iamin", index_valued("amin"), 1, (N, X, RESULT),
           Formula(lambda v: {"result": (-v.x.abs1()).first_largest(v.n)}),
           inner="n", degree=1, seeks_minimum=True),
    *entry("imax", _real_index_valued("max"), 1, (N, X, RESULT),
           Formula(lambda v: {"result": v.x.first_largest(v.n)}), inner="n", degree=1),
    *entry("imin", _real_index_valued("min"), 1, (N, X, RESULT),
           Formula(lambda v: {"result": (-v.x).first_largest(v.n)}), inner="n", degree=1),
    *entry("amax", real_valued("amax"), 1, (N, X, REAL_RESULT),
           Formula(lambda v: {"result": v.x.abs1().largest(v.n)}), degree=1, products=0),
    *entry("amin", real_valued("amin"), 1, (N, X, REAL_RESULT),
           Formula(lambda v: {"result": -(-v.x.abs1()).largest(v.n)}), degree=1, products=0,
           seeks_minimum=True),
    *entry("max", "sd", 1, (N, X, RESULT),
           Formula(lambda v: {"result": v.x.largest(v.n)}), degree=1, products=0),
    *entry("min", "sd", 1, (N, X, RESULT),
           Formula(lambda v: {"result": -(-v.x).largest(v.n)}), degree=1, products=0),
    *entry("axpyc", "cz", 1, (N, ALPHA, X, Y_INOUT),
           Formula(lambda v: {"y": v.alpha * v.x.H.T + v.y}), degree=1),
    *entry("tobf16", _TO_BFLOAT, 1, _CONVERSION,
           Formula(lambda v: {"y": v.x.rounded_to(BFLOAT)}), degree=1, products=0),
    *entry("frombf16", _FROM_BFLOAT, 1, _CONVERSION,
           Formula(lambda v: {"y": v.x}), degree=1, products=0),
    *entry("dot_bf16", [Precision("sbdot", S, {"x": BFLOAT, "y": BFLOAT})], 1, (N, X, Y, RESULT),
           Formula(lambda v: {"result": v.x.T @ v.y}), inner="n"),
    *entry("gemv_bf16",
           [Precision("sbgemv", S, {"a": BFLOAT, "x": BFLOAT}), Precision("bgemv", BFLOAT)],
           2, GEMV, Formula(gemv), inner=COLS, idle_when_empty=True, validates=True),
    *entry("gemm_bf16", [Precision("bgemm", BFLOAT)], 3, GEMM, Formula(gemm), inner="k",
           validates=True),
    *entry("geadd", "sdcz", 2, (M, N, ALPHA, matrix("a", "m", "n"), BETA, C),
           Formula(lambda v: {"c": v.alpha * v.a + v.beta * v.c}), degree=1,
           zero_beta_ignores_output=False, validates=True),
    *entry("sum", real_valued("sum"), 1, (N, X, REAL_RESULT),
           Formula(lambda v: {"result": v.x.parts().sum()}), inner="n", degree=1),
    *entry("gemmt", "sdcz", 3,
           (UPLO, TRANSA, TRANSB, N, K, ALPHA, replace(A, rows="n"), B, BETA,
            matrix("c", "n", "n", "inout", "triangle")),
           Formula(gemm), inner="k", validates=True),
    *entry("syrkx", "sd", 3, _symmetric_product("NTC"), Formula(_syrkx), inner="k"),
    *entry("syrkx", "cz", 3, _symmetric_product("NT"), Formula(_syrkx), inner="k"),
    *entry("gemm3m", "cz", 3, GEMM, Formula(gemm), inner="k", validates=True),
    *entry("gemm_mixed", _MIXED, 3, GEMM, Formula(gemm), inner="k", mainstream=True),
    *entry("gemm_bias", _BIASED, 3,
           (TRANSA, TRANSB, Flag("offsetc", "offset", "FCR"), M, N, K, ALPHA,
            A, Scalar("ao", use="shift"), B, Scalar("bo", use="shift"), BETA, C, _OFFSETS),
           Formula(_biased), inner="k"),
    *entry("omatcopy", "sdcz", 2, _copy(_SOURCE, _TARGET), Formula(_scaled), degree=1),
    *entry("omatcopy2", "sdcz", 2,
           _copy(replace(_SOURCE, step="stepa"), replace(_TARGET, step="stepb")),
           Formula(_scaled), degree=1),
    *entry("imatcopy", "sdcz", 2, _copy(_SOURCE, replace(_TARGET, alias="a")),
           Formula(_scaled), degree=1),
    *entry("omatadd", "sdcz", 2,
           (TRANSA, TRANSB, M, N, ALPHA, replace(A, cols="n"), BETA, replace(B, rows="m"), _SUM),
           Formula(lambda v: {"c": v.alpha * v.a + v.beta * v.b}), degree=1, products=2),
    *entry("dgmm", "sdcz", 2,
           (SIDE, M, N, matrix("a", "m", "n"), vector("x", By("side", "m", "n", "L")), _SUM),
           Formula(lambda v: {"c": v.a * (v.x if v.side == "L" else v.x.T)})),
]
# fmt: on
ROUTINES: list[Routine] = [replace(routine, extension=True) for routine in _SINGLE]

# The families that also come as batches of equal calls, evenly spaced or in groups of pointers.
_BOTH = (
    "axpy",
    "copy",
    "dgmm",
    "gemm",
    "gemm_mixed",
    "gemv",
    "imatcopy",
    "omatcopy",
    "syrk",
    "trsm",
)
BATCHED: dict[Batching, tuple[str, ...]] = {"strided": (*_BOTH, "omatadd"), "grouped": _BOTH}
