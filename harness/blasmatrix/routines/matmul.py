"""The matrix product as frameworks call it: narrow types, scales, and an epilogue.

    x = alpha · (sa ∘ A)(sb ∘ B) + beta · sc · C + bias        D = sd · activation(x)

Flags say which operands a call has. docs/matmul.md describes each flag and each operand.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from blasmatrix.routines.arguments import (
    ALPHA,
    BETA,
    TRANSA,
    TRANSB,
    Argument,
    Array,
    Derived,
    Flag,
    K,
    M,
    N,
    Role,
    Scalar,
    Setting,
    Size,
    Stride,
    When,
    matrix,
)
from blasmatrix.routines.checks import Matmul
from blasmatrix.routines.elements import BFLOAT, E4M3, E5M2, HALF, INT8, INT32, UINT8, Element, S
from blasmatrix.routines.routine import Precision, Routine, entry

# A block of scales is so long, and a mask's columns are padded to so many bits.
BLOCK = 128
EPILOGUES = (
    *("none", "bias", "relu", "relu_bias", "relu_aux", "relu_aux_bias"),
    *("gelu", "gelu_bias", "gelu_aux", "gelu_aux_bias"),
    *("drelu", "drelu_bgrad", "dgelu", "dgelu_bgrad", "bgrada", "bgradb"),
)
SCALINGS = ("none", "tensor", "tensor_c", "outer", "groups", "blocks_a", "blocks_b")
# Which of the library's algorithms makes the call, and how it is configured. The numbers are the
# vendor's own, but for `splits`: the parts into which each sum is split.
TUNING = (
    *("algorithm", "tile", "stages", "splits", "reduction"),
    *("swizzle", "option", "instruction", "cluster"),
)
FIRST_OFFERED = -1
# The scalar that each operand of scales or of scalars is a multiple of.
FACTORS = {
    "sa": "scale_a",
    "sb": "scale_b",
    "sc": "scale_c",
    "sd": "scale_d",
    "saux": "scale_aux",
    "alphas": "alpha",
    "betas": "beta",
}


def _epilogues(test: Callable[[str], bool]) -> When:
    return When("epilogue", tuple(filter(test, EPILOGUES)))


_KEEPS_INPUT = _epilogues(lambda word: word.startswith("gelu_aux"))
_SCALED = When("scaling", SCALINGS[1:])
_BY_TENSOR = When("scaling", ("tensor", "tensor_c"))
IN_GROUPS = When("scaling", ("groups", "blocks_a", "blocks_b"))


def _up(size: Any, multiple: int) -> Any:
    return -(-size // multiple) * multiple


def _optional(
    name: str, when: When, rows: Callable[[Any], Any] = lambda _: 1, role: Role = "in"
) -> Array:
    return Array(name, Derived(lambda v: when.holds(v) * rows(v)), role=role, when=when)


def _beside_d(name: str, when: When, role: Role, is_mask: bool) -> Array:
    """A matrix that a forward epilogue keeps for the backward one: x itself, or where x > 0."""

    def rows(v: Any) -> Any:
        return _up(v["m"], BLOCK) // 8 if is_mask else v["m"]

    def pitch(v: Any) -> Any:
        return _up(rows(v) + (v["m"] == 0), 16) + 16 * v["padding"]

    return replace(
        _optional(name, when, rows, role),
        cols="n",
        matrix=True,
        pitch=Derived(pitch),
        spacing=Derived(lambda v: pitch(v) * v["n"]),
        bits="m" if is_mask else 0,
    )


def _scales(name: str, side: str, blocks: str) -> Array:
    """One scale, one for each line, one for each group of a line, or one for each square block.

    Groups lie side by side across the lines, and blocks along the sums.
    """

    def shape(v: Any) -> tuple[Any, Any]:
        lines, groups = v[side], _up(v["k"], BLOCK) // BLOCK
        one, squares = _BY_TENSOR.holds(v), v["scaling"] == blocks
        rows = lines + one * (1 - lines) + squares * (groups - lines)
        cols = (
            1 + IN_GROUPS.holds(v) * (groups - 1) + squares * (_up(lines, BLOCK) // BLOCK - groups)
        )
        return rows, cols

    return replace(
        _optional(name, _SCALED, lambda v: shape(v)[0]),
        cols=Derived(lambda v: shape(v)[1]),
        matrix=True,
        pitch=Derived(lambda v: _up(shape(v)[0] + (shape(v)[0] == 0), 4)),
    )


def _gradient_length(v: Any) -> Any:
    return v["m"] + (v["epilogue"] == "bgradb") * (v["n"] - v["m"])


def _operands() -> Iterator[Array]:
    """Those of every routine. In place there is no `c`, and `d` holds its values beforehand."""
    yield replace(matrix("a", "m", "k", op="transa"), reordered=When("mixed", ("a", "both")))
    yield replace(matrix("b", "k", "n", op="transb"), reordered=When("mixed", ("b", "both")))
    apart = When("source", ("apart", "column", "row"))
    rows = Derived(lambda v: apart.holds(v) * (v["m"] + (v["source"] == "row") * (1 - v["m"])))
    cols = Derived(lambda v: v["n"] + (v["source"] == "column") * (1 - v["n"]))
    yield replace(matrix("c", rows, cols), when=apart)
    yield matrix("d", "m", "n", "inout")
    yield _optional("alphas", When("vectors", ("alpha", "both")), lambda v: v["m"])
    yield _optional("betas", When("vectors", ("both",)), lambda v: v["m"])


def _epilogue_operands() -> Iterator[Array]:
    yield _optional("bias", _epilogues(lambda word: word.endswith("bias")), lambda v: v["m"])
    gradient = _optional("dbias", _epilogues(lambda word: "bgrad" in word), _gradient_length, "out")
    spacing = Derived(lambda v: _up(_gradient_length(v), 16) + 16 * v["padding"])
    yield replace(gradient, spacing=spacing)
    yield _beside_d("aux", _KEEPS_INPUT, "out", False)
    yield _beside_d("aux_in", _epilogues(lambda word: word.startswith("dgelu")), "in", False)
    yield _beside_d("mask", _epilogues(lambda word: word.startswith("relu_aux")), "out", True)
    yield _beside_d("mask_in", _epilogues(lambda word: word.startswith("drelu")), "in", True)


def _scale_operands(d: Element, aux: Element) -> Iterator[Array]:
    """Only an 8-bit output has a scale."""
    yield _scales("sa", "m", "blocks_a")
    yield _scales("sb", "n", "blocks_b")
    yield _optional("sc", When("scaling", ("tensor_c",)))
    yield _optional("amax", When("maxima", ("d", "both")), role="out")
    if d.size == 1:
        yield _optional("sd", _BY_TENSOR)
    if aux.size == 1:
        yield _optional("saux", When("maxima", ("both",)))
        yield _optional("aux_amax", When("maxima", ("both",)), role="out")


def _parts(v: Any) -> Any:
    return v["splits"] + (v["splits"] < 1) * (1 - v["splits"])


_DERIVED = {
    # The terms in each part of a split sum, and those that are left over.
    "part": Derived(lambda v: v["k"] // _parts(v)),
    "rest": Derived(lambda v: v["k"] % _parts(v)),
    # By how much the leading dimension that the library is given for C exceeds that of D.
    "ld_excess": Derived(
        lambda v: (v["source"] != "in_place") * ((v["source"] == "apart") * v["ldc"] - v["ldd"])
    ),
}


def _matmul(name: str, a: Element, b: Element, c: Element, d: Element, check: Matmul) -> Routine:
    is_fp8 = a in (E4M3, E5M2)
    aux = d if a == b == d else c
    arrays = list(_operands())
    if not a.is_integer:
        arrays += _epilogue_operands()
    if is_fp8:
        arrays += _scale_operands(d, aux)
    words = {
        "epilogue": EPILOGUES[:1] if a.is_integer else EPILOGUES,
        "scaling": SCALINGS[: 3 if d.size == 1 else None] if is_fp8 else SCALINGS[:1],
        "maxima": ("none", "d", "both")[: 1 + is_fp8 + (is_fp8 and aux.size == 1)],
        "source": ("apart", "column", "row", *(["in_place"] if c == d else [])),
        "vectors": ("none", "alpha", "both"),
        "mixed": ("none", "a", "b", "both"),
        "accumulation": ("usual", "fast") if is_fp8 else ("usual",),
        "workspace": ("ample", "absent", "exact", "dirty"),
    }
    names = [array.name for array in arrays]
    scales = [FACTORS[each] for each in names if each.startswith("s")]
    strides = [Stride(f"stride{each}", each) for each in names if each in (*"abcd", "bias")]
    arguments: tuple[Argument, ...] = (
        *(replace(flag, letters="NT") for flag in (TRANSA, TRANSB)),
        *(M, N, K),
        *(ALPHA, BETA),
        *arrays,
        Size("batch"),
        *strides,
        *(Flag(flag, flag, values) for flag, values in words.items()),
        *map(Scalar, scales),
        *map(Setting, ("padding", *TUNING)),
    )
    defaults = {
        **{flag: values[0] for flag, values in words.items()},
        **dict.fromkeys(scales, 1.0),
        "batch": 1,
        **dict.fromkeys([*(each.name for each in strides), "padding", *TUNING], 0),
        "algorithm": FIRST_OFFERED,
    }
    bias = BFLOAT if is_fp8 and c == S else c
    types = {
        **dict.fromkeys([*FACTORS, *scales, "amax", "aux_amax"], S),
        **dict.fromkeys(("alpha", "beta", "alphas", "betas"), INT32 if d == INT32 else S),
        "a": a,
        "b": b,
        "c": c,
        "bias": bias,
        "dbias": bias,
        "aux": aux,
        "aux_in": c,
        "mask": UINT8,
        "mask_in": UINT8,
    }
    (routine,) = entry("matmul", [Precision(name, d, types)], 3, arguments, check, inner="k")
    return replace(routine, extension=True, batch="strided", defaults=defaults, derived=_DERIVED)


_TYPES = {
    "f32": S,
    "tf32": S,
    "f16": HALF,
    "bf16": BFLOAT,
    "s8": INT8,
    "s32": INT32,
    "e4m3": E4M3,
    "e5m2": E5M2,
}
# Matrix units keep only about 14 bits of a sum of FP8 products.
_FP8 = Matmul(sum_digits=13)
_CHECKS = {"tf32": Matmul(factor_digits=11), "e4m3": _FP8, "e5m2": _FP8}
# The types of A, B, C and D. A routine's name leaves C's out.
_COMBINATIONS = """
    f32 f32 f32 f32       tf32 tf32 f32 f32
    f16 f16 f16 f16       f16 f16 f32 f32        bf16 bf16 bf16 bf16    bf16 bf16 f32 f32
    s8 s8 s32 s32         s8 s8 s8 s8            s8 s8 f32 f32
    e4m3 e4m3 bf16 bf16   e4m3 e4m3 f16 f16      e4m3 e4m3 f32 f32      e4m3 e4m3 f16 e4m3
    e4m3 e5m2 bf16 bf16   e4m3 e5m2 f16 e5m2     e5m2 e4m3 f16 f16      e5m2 e4m3 bf16 e5m2
""".split()  # noqa: SIM905

ROUTINES = [
    _matmul(
        f"matmul_{a}_{b}_{d}", _TYPES[a], _TYPES[b], _TYPES[c], _TYPES[d], _CHECKS.get(a, Matmul())
    )
    for a, b, c, d in (_COMBINATIONS[at : at + 4] for at in range(0, len(_COMBINATIONS), 4))
]
