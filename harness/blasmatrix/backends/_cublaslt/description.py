"""A matmul in cuBLASLt's terms. The driver makes descriptors of it, and a reproducer C."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from blasmatrix.routines.arguments import Array, Derived, Dim
from blasmatrix.routines.checks import Matmul
from blasmatrix.routines.elements import BFLOAT, E4M3, E5M2, HALF, INT8, INT32, S
from blasmatrix.routines.routine import Routine

# What the manual advises on Hopper, and the alignment that a workspace must have.
WORKSPACE_BYTES, WORKSPACE_ALIGNMENT = 32 << 20, 256
# The byte that a workspace of the exact size is filled with. 0xFF is NaN, and -1 as a counter.
FILLINGS = {"exact": 0, "dirty": 0xFF}
# The most that a matrix is ever said to have.
_ALIGNMENT = 256
# A number, the name of one of the header's constants or, in a reproducer, a pointer in C.
Value = int | str
Attributes = tuple[tuple[str, Value], ...]
# A call's arguments by name, with its `layout`. Flags are words, and operands are addresses.
Call = Mapping[str, Any]

_TYPES = {
    S: "CUDA_R_32F",
    HALF: "CUDA_R_16F",
    BFLOAT: "CUDA_R_16BF",
    INT8: "CUDA_R_8I",
    INT32: "CUDA_R_32I",
    E4M3: "CUDA_R_8F_E4M3",
    E5M2: "CUDA_R_8F_E5M2",
}
_POINTER_MODES = {
    ("none", "host"): "HOST",
    ("none", "device"): "DEVICE",
    ("alpha", "host"): "ALPHA_DEVICE_VECTOR_BETA_HOST",
    ("alpha", "device"): "ALPHA_DEVICE_VECTOR_BETA_ZERO",
    ("both", "device"): "DEVICE_VECTOR",
}
_SCALE_MODES = {
    "outer": ("OUTER_VEC", "OUTER_VEC"),
    "groups": ("VEC128", "VEC128"),
    "blocks_a": ("BLK128x128", "VEC128"),
    "blocks_b": ("VEC128", "BLK128x128"),
}
# The attribute that points to each operand which is no argument of cublasLtMatmul.
_POINTERS = {
    **dict.fromkeys(("bias", "dbias"), "BIAS"),
    **dict.fromkeys(("aux", "aux_in", "mask", "mask_in"), "EPILOGUE_AUX"),
    **{f"s{x}": f"{x.upper()}_SCALE" for x in "abcd"},
    "saux": "EPILOGUE_AUX_SCALE",
    "amax": "AMAX_D",
    "aux_amax": "EPILOGUE_AUX_AMAX",
}


class Layout(NamedTuple):
    """One matrix: the arguments of cublasLtMatrixLayoutCreate, and its other attributes."""

    type: str
    rows: int
    cols: int
    ld: int
    attributes: Attributes
    # The bytes of which its lines and its members lie a multiple apart.
    alignment: int


class Description(NamedTuple):
    """All that decides which algorithms can make a call. The last two fields go from A to D.

    `in_place`, C's descriptor is D's.
    """

    compute: str
    scale_type: str
    attributes: Attributes
    workspace_bytes: int
    k: int
    in_place: bool
    layouts: tuple[Layout, ...]
    addresses: tuple[Value, ...]

    @property
    def types(self) -> tuple[str, ...]:
        """As cublasLtMatmulAlgoInit takes them."""
        return self.compute, self.scale_type, *(layout.type for layout in self.layouts)


def describe(routine: Routine, interface: str, call: Call) -> Description:
    arrays = {array.name: array for array in routine.arrays}
    assert isinstance(routine.check, Matmul)
    compute = "32I" if arrays["d"].element.is_integer else "32F"
    if arrays["a"].element == S and routine.check.factor_digits < S.digits:
        compute = "32F_FAST_TF32"
    in_place = call["source"] == "in_place"
    names = "abdd" if in_place else "abcd"
    return Description(
        f"CUBLAS_COMPUTE_{compute}",
        _TYPES[arrays["alphas"].element],
        tuple((f"MATMUL_DESC_{name}", v) for name, v in _attributes(routine, interface, call)),
        0 if call["workspace"] == "absent" else WORKSPACE_BYTES,
        call["k"],
        in_place,
        tuple(_layout(arrays[name], call) for name in names),
        tuple(call[name] for name in names),
    )


def scalars(call: Call) -> tuple[Value, Value]:
    """The addresses that are passed as alpha and beta."""
    alpha = "alpha" if call["vectors"] == "none" else "alphas"
    beta = "betas" if call["vectors"] == "both" else "beta"
    return call[alpha], call[beta]


def _layout(array: Array, call: Call) -> Layout:
    name, by_rows = array.name, call["layout"] == "row"
    rows, cols = (call[side] for side in {"a": "mk", "b": "kn"}.get(name, "mn"))
    if array.op and call[array.op] != "N":
        rows, cols = cols, rows
    if array.reordered and array.reordered.holds(call):
        by_rows = not by_rows
    attributes: dict[str, Value] = {"ORDER": "CUBLASLT_ORDER_ROW"} if by_rows else {}
    if call["batch"] > 1:
        attributes |= {"BATCH_COUNT": call["batch"], "STRIDED_BATCH_OFFSET": call[f"stride{name}"]}
    ld = 0 if name == "c" and call["source"] != "apart" else int(call[array.stride])
    apart = math.gcd(ld, int(attributes.get("STRIDED_BATCH_OFFSET", 0))) * array.element.size
    named = tuple((f"MATRIX_LAYOUT_{key}", value) for key, value in attributes.items())
    return Layout(_TYPES[array.element], rows, cols, ld, named, math.gcd(apart, _ALIGNMENT))


def _attributes(routine: Routine, interface: str, call: Call) -> Iterator[tuple[str, Value]]:
    yield "TRANSA", f"CUBLAS_OP_{call['transa']}"
    yield "TRANSB", f"CUBLAS_OP_{call['transb']}"
    yield "POINTER_MODE", f"CUBLASLT_POINTER_MODE_{_POINTER_MODES[call['vectors'], interface]}"
    yield "EPILOGUE", f"CUBLASLT_EPILOGUE_{call['epilogue'].replace('none', 'default').upper()}"
    if call["accumulation"] == "fast":
        yield "FAST_ACCUM", 1
    for operand, mode in zip("AB", _SCALE_MODES.get(call["scaling"], ()), strict=False):
        yield f"{operand}_SCALE_MODE", f"CUBLASLT_MATMUL_MATRIX_SCALE_{mode}_32F"
    for array in routine.arrays:
        if array.name in _POINTERS and array.when and array.when.holds(call):
            yield from _operand_attributes(routine, array, call)


def _operand_attributes(routine: Routine, array: Array, call: Call) -> Iterator[tuple[str, Value]]:
    """A mask's strides count bits. A type is named only where it is not D's, the default."""
    kind, unit = _POINTERS[array.name], 8 if array.bits else 1
    yield f"{kind}_POINTER", call[array.name]
    if kind not in ("BIAS", "EPILOGUE_AUX"):
        return
    if array.pitch:
        yield f"{kind}_LD", unit * _size(array.pitch, call)
    if call["batch"] > 1:
        yield f"{kind}_BATCH_STRIDE", unit * _size(array.spacing or array.batch_stride, call)
    if not array.bits and (array.element != routine.element or array.element.size == 1):
        yield f"{kind}_DATA_TYPE", _TYPES[array.element]


def _size(dim: Dim, call: Call) -> int:
    return int(dim.of(call) if isinstance(dim, Derived) else call[str(dim)])
