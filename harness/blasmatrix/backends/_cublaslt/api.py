"""The functions and constants of cublasLt.h that are used. `ct` holds each to the header."""

from blasmatrix.dispatch.prototype import SIZE, Enumeration, Param, Prototype
from blasmatrix.routines.elements import INT32, INT64

_HANDLE, _DESCRIPTOR = "cublasLtHandle_t", "cublasLtMatmulDesc_t"
_LAYOUT, _PREFERENCE = "cublasLtMatrixLayout_t", "cublasLtMatmulPreference_t"
_ALGORITHM, _RESULT = "cublasLtMatmulAlgo_t *", "cublasLtMatmulHeuristicResult_t *"
_PROBLEM = _HANDLE, _DESCRIPTOR, *[_LAYOUT] * 4
_TYPES = _HANDLE, "cublasComputeType_t", *["cudaDataType_t"] * 5
_IN, _OUT = "const void *", "void *"
# The types of each function's parameters, by its name after `cublasLt`.
_SIGNATURES = {
    "Matmul": (
        *(_HANDLE, _DESCRIPTOR, _IN, _IN, _LAYOUT, _IN, _LAYOUT, _IN, _IN, _LAYOUT, _OUT, _LAYOUT),
        *(f"const {_ALGORITHM}", _OUT, "size_t", "cudaStream_t"),
    ),
    "MatmulDescCreate": (f"{_DESCRIPTOR} *", "cublasComputeType_t", "cudaDataType_t"),
    "MatmulDescSetAttribute": (_DESCRIPTOR, "cublasLtMatmulDescAttributes_t", _IN, "size_t"),
    "MatmulDescDestroy": (_DESCRIPTOR,),
    "MatrixLayoutCreate": (f"{_LAYOUT} *", "cudaDataType_t", "uint64_t", "uint64_t", "int64_t"),
    "MatrixLayoutSetAttribute": (_LAYOUT, "cublasLtMatrixLayoutAttribute_t", _IN, "size_t"),
    "MatrixLayoutDestroy": (_LAYOUT,),
    "MatmulPreferenceCreate": (f"{_PREFERENCE} *",),
    "MatmulPreferenceSetAttribute": (
        *(_PREFERENCE, "cublasLtMatmulPreferenceAttributes_t", _IN, "size_t"),
    ),
    "MatmulPreferenceDestroy": (_PREFERENCE,),
    "MatmulAlgoGetHeuristic": (*_PROBLEM, _PREFERENCE, "int", _RESULT, "int *"),
    "MatmulAlgoGetIds": (*_TYPES, "int", "int *", "int *"),
    "MatmulAlgoInit": (*_TYPES, "int", _ALGORITHM),
    "MatmulAlgoCheck": (*_PROBLEM, f"const {_ALGORITHM}", _RESULT),
    "MatmulAlgoCapGetAttribute": (
        *(f"const {_ALGORITHM}", "cublasLtMatmulAlgoCapAttributes_t", _OUT, "size_t", "size_t *"),
    ),
    "MatmulAlgoConfigSetAttribute": (
        *(_ALGORITHM, "cublasLtMatmulAlgoConfigAttributes_t", _IN, "size_t"),
    ),
    "MatmulAlgoConfigGetAttribute": (
        *(
            f"const {_ALGORITHM}",
            "cublasLtMatmulAlgoConfigAttributes_t",
            _OUT,
            "size_t",
            "size_t *",
        ),
    ),
}

BYTES = {
    "int8_t": 1,
    "uint16_t": 2,
    "int32_t": 4,
    "uint32_t": 4,
    "int64_t": 8,
    "uint64_t": 8,
    "void *": 8,
}
# Each attribute's number and the type of its value, by its name after `CUBLASLT_`.
ATTRIBUTES = {
    "MATRIX_LAYOUT_ORDER": (1, "int32_t"),
    "MATRIX_LAYOUT_BATCH_COUNT": (5, "int32_t"),
    "MATRIX_LAYOUT_STRIDED_BATCH_OFFSET": (6, "int64_t"),
    "MATMUL_DESC_POINTER_MODE": (2, "int32_t"),
    "MATMUL_DESC_TRANSA": (3, "int32_t"),
    "MATMUL_DESC_TRANSB": (4, "int32_t"),
    "MATMUL_DESC_EPILOGUE": (7, "uint32_t"),
    "MATMUL_DESC_BIAS_POINTER": (8, "void *"),
    "MATMUL_DESC_BIAS_BATCH_STRIDE": (10, "int64_t"),
    "MATMUL_DESC_EPILOGUE_AUX_POINTER": (11, "void *"),
    "MATMUL_DESC_EPILOGUE_AUX_LD": (12, "int64_t"),
    "MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE": (13, "int64_t"),
    "MATMUL_DESC_A_SCALE_POINTER": (17, "void *"),
    "MATMUL_DESC_B_SCALE_POINTER": (18, "void *"),
    "MATMUL_DESC_C_SCALE_POINTER": (19, "void *"),
    "MATMUL_DESC_D_SCALE_POINTER": (20, "void *"),
    "MATMUL_DESC_AMAX_D_POINTER": (21, "void *"),
    "MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE": (22, "int32_t"),
    "MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER": (23, "void *"),
    "MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER": (24, "void *"),
    "MATMUL_DESC_FAST_ACCUM": (25, "int8_t"),
    "MATMUL_DESC_BIAS_DATA_TYPE": (26, "int32_t"),
    "MATMUL_DESC_A_SCALE_MODE": (31, "int32_t"),
    "MATMUL_DESC_B_SCALE_MODE": (32, "int32_t"),
    "MATMUL_PREF_MAX_WORKSPACE_BYTES": (1, "uint64_t"),
    **{f"MATMUL_PREF_MIN_ALIGNMENT_{x}_BYTES": (n, "uint32_t") for n, x in enumerate("ABCD", 5)},
    "ALGO_CAP_SPLITK_SUPPORT": (0, "int32_t"),
    "ALGO_CAP_REDUCTION_SCHEME_MASK": (1, "uint32_t"),
    "ALGO_CAP_CTA_SWIZZLING_SUPPORT": (2, "uint32_t"),
    "ALGO_CAP_STRIDED_BATCH_SUPPORT": (3, "int32_t"),
    "ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT": (4, "int32_t"),
    "ALGO_CAP_TILE_IDS": (6, "uint32_t"),
    "ALGO_CAP_CUSTOM_OPTION_MAX": (7, "int32_t"),
    "ALGO_CAP_POINTER_MODE_MASK": (11, "uint32_t"),
    "ALGO_CAP_EPILOGUE_MASK": (12, "uint32_t"),
    "ALGO_CAP_STAGES_IDS": (13, "uint32_t"),
    **{f"ALGO_CAP_MIN_ALIGNMENT_{x}_BYTES": (n, "uint32_t") for n, x in enumerate("ABCD", 16)},
    "ALGO_CONFIG_ID": (0, "int32_t"),
    "ALGO_CONFIG_TILE_ID": (1, "uint32_t"),
    "ALGO_CONFIG_SPLITK_NUM": (2, "int32_t"),
    "ALGO_CONFIG_REDUCTION_SCHEME": (3, "uint32_t"),
    "ALGO_CONFIG_CTA_SWIZZLING": (4, "uint32_t"),
    "ALGO_CONFIG_CUSTOM_OPTION": (5, "uint32_t"),
    "ALGO_CONFIG_STAGES_ID": (6, "uint32_t"),
    "ALGO_CONFIG_INNER_SHAPE_ID": (7, "uint16_t"),
    "ALGO_CONFIG_CLUSTER_SHAPE_ID": (8, "uint16_t"),
}
# The attribute for each name of `routines.matmul.TUNING`.
CONFIGURATION = {
    "algorithm": "ALGO_CONFIG_ID",
    "tile": "ALGO_CONFIG_TILE_ID",
    "stages": "ALGO_CONFIG_STAGES_ID",
    "splits": "ALGO_CONFIG_SPLITK_NUM",
    "reduction": "ALGO_CONFIG_REDUCTION_SCHEME",
    "swizzle": "ALGO_CONFIG_CTA_SWIZZLING",
    "option": "ALGO_CONFIG_CUSTOM_OPTION",
    "instruction": "ALGO_CONFIG_INNER_SHAPE_ID",
    "cluster": "ALGO_CONFIG_CLUSTER_SHAPE_ID",
}


def _named(prefix: str, **numbers: int) -> dict[str, int]:
    return {prefix + name: number for name, number in numbers.items()}


CONSTANTS = {
    **{f"CUDA_R_{name}": n for name, n in (("32F", 0), ("16F", 2), ("8I", 3), ("32I", 10))},
    **{f"CUDA_R_{name}": n for name, n in (("16BF", 14), ("8F_E4M3", 28), ("8F_E5M2", 29))},
    **_named("CUBLAS_", COMPUTE_32F=68, COMPUTE_32I=72, COMPUTE_32F_FAST_TF32=77, OP_N=0, OP_T=1),
    **_named("CUBLAS_STATUS_", INVALID_VALUE=7, ARCH_MISMATCH=8, NOT_SUPPORTED=15),
    **_named("CUBLASLT_ORDER_", COL=0, ROW=1),
    **_named("CUBLASLT_POINTER_MODE_", HOST=0, DEVICE=1, DEVICE_VECTOR=2),
    **_named("CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_", ZERO=3, HOST=4),
    **_named("CUBLASLT_MATMUL_MATRIX_SCALE_", OUTER_VEC_32F=3, VEC128_32F=4, BLK128x128_32F=5),
    **_named("CUBLASLT_EPILOGUE_", DEFAULT=1, BIAS=4, BGRADA=256, BGRADB=512),
    **_named("CUBLASLT_EPILOGUE_", RELU=2, RELU_BIAS=6, RELU_AUX=130, RELU_AUX_BIAS=134),
    **_named("CUBLASLT_EPILOGUE_", GELU=32, GELU_BIAS=36, GELU_AUX=160, GELU_AUX_BIAS=164),
    **_named("CUBLASLT_EPILOGUE_", DRELU=136, DRELU_BGRAD=152, DGELU=192, DGELU_BGRAD=208),
}
# The statuses by which it says that it does not take a combination of arguments.
DECLINING = {number for name, number in CONSTANTS.items() if name.startswith("CUBLAS_STATUS_")}
# In a heuristic's result: its size, and where the workspace's size and its state lie. The
# algorithm comes first.
RESULT_BYTES, WORKSPACE_AT, STATE_AT = 96, 64, 72
_CHECKED = {
    **CONSTANTS,
    **{f"CUBLASLT_{name}": number for name, (number, _) in ATTRIBUTES.items()},
    "sizeof(cublasLtMatmulHeuristicResult_t)": RESULT_BYTES,
    "offsetof(cublasLtMatmulHeuristicResult_t, algo)": 0,
    "offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize)": WORKSPACE_AT,
    "offsetof(cublasLtMatmulHeuristicResult_t, state)": STATE_AT,
}
_ENUMERATION = Enumeration("int", {name: (name, number) for name, number in _CHECKED.items()})


def _param(ctype: str) -> Param:
    if ctype.endswith("*") or ctype in (*_PROBLEM, _PREFERENCE, "cudaStream_t"):
        return Param("", "buffer", header=ctype)
    element = {"size_t": SIZE, "uint64_t": SIZE, "int64_t": INT64}.get(ctype, INT32)
    return Param("", "value", element, ctype, _ENUMERATION)


FUNCTIONS = {
    name: Prototype(f"cublasLt{name}", tuple(map(_param, types)), "cublasStatus_t")
    for name, types in _SIGNATURES.items()
}
