"""A matmul as the statements of a reproducer."""

from collections.abc import Iterator, Mapping
from typing import Any

from blasmatrix.backends._cublaslt import api
from blasmatrix.backends._cublaslt.calls import subject_of
from blasmatrix.backends._cublaslt.description import (
    FILLINGS,
    Attributes,
    Call,
    Description,
    describe,
    scalars,
)
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.routines.matmul import FIRST_OFFERED, TUNING

_PROBLEM = "handle, operation, layout_a, layout_b, layout_c, layout_d"


def statements(prototype: Prototype, values: Mapping[str, Any], spelled: Mapping[str, str]) -> str:
    """They leave cublasLtMatmul's `status`. If the call is declined before that, they return."""
    addresses = (param.source for param in prototype.inputs if param.passing != "value")
    call = {**values, **{name: spelled[name] for name in addresses}}
    about = describe(*subject_of(prototype), call)
    lines = [*_descriptors(about), *_algorithm(about, call), *_launch(about, call)]
    return "\n".join(f"    {line}" for line in lines)


def _set(kind: str, target: str, attributes: Attributes) -> Iterator[str]:
    for name, value in attributes:
        ctype = api.ATTRIBUTES[name][1]
        pointed = f"&({ctype}){{{value}}}, sizeof({ctype})"
        yield f"cublasLt{kind}SetAttribute({target}, CUBLASLT_{name}, {pointed});"


def _descriptors(about: Description) -> Iterator[str]:
    yield "cublasLtMatmulDesc_t operation;"
    yield f"cublasLtMatmulDescCreate(&operation, {about.compute}, {about.scale_type});"
    yield from _set("MatmulDesc", "operation", about.attributes)
    yield "cublasLtMatrixLayout_t layout_a, layout_b, layout_c, layout_d;"
    for name, layout in zip("abcd", about.layouts, strict=True):
        if name == "d" and about.in_place:
            yield "layout_d = layout_c;"
        else:
            yield f"cublasLtMatrixLayoutCreate(&layout_{name}, {', '.join(map(str, layout[:4]))});"
            yield from _set("MatrixLayout", f"layout_{name}", layout.attributes)


def _algorithm(about: Description, call: Call) -> Iterator[str]:
    yield "cublasLtMatmulHeuristicResult_t chosen;"
    if call["algorithm"] == FIRST_OFFERED:
        wishes = [("MATMUL_PREF_MAX_WORKSPACE_BYTES", str(about.workspace_bytes))]
        for name, address, layout in zip("ABCD", about.addresses, about.layouts, strict=True):
            bits = f"((uintptr_t){address} | {layout.alignment})"
            wishes.append((f"MATMUL_PREF_MIN_ALIGNMENT_{name}_BYTES", f"{bits} & -{bits}"))
        yield "cublasLtMatmulPreference_t preference;"
        yield "cublasLtMatmulPreferenceCreate(&preference);"
        yield from _set("MatmulPreference", "preference", tuple(wishes))
        yield "int offers = 0;"
        yield f"cublasLtMatmulAlgoGetHeuristic({_PROBLEM}, preference, 1, &chosen, &offers);"
        yield "if (!offers) {"
    else:
        types = ", ".join(about.types)
        yield f"cublasLtMatmulAlgoInit(handle, {types}, {call['algorithm']}, &chosen.algo);"
        configuration = tuple((api.CONFIGURATION[name], call[name]) for name in TUNING[1:])
        yield from _set("MatmulAlgoConfig", "&chosen.algo", configuration)
        yield f"if (cublasLtMatmulAlgoCheck({_PROBLEM}, &chosen.algo, &chosen)) {{"
    yield '    puts("the library declines the call");'
    yield "    return;"
    yield "}"


def _launch(about: Description, call: Call) -> Iterator[str]:
    filling = FILLINGS.get(call["workspace"])
    yield f"size_t room = {about.workspace_bytes if filling is None else 'chosen.workspaceSize'};"
    yield "char *workspace = room ? dirty_memory(room) : NULL;"
    if not filling:
        yield "if (room) cudaMemset(workspace, 0, room);"
    alpha, beta = scalars(call)
    a, b, c, d = (f"{each}, layout_{x}" for each, x in zip(about.addresses, "abcd", strict=True))
    yield f"int status = cublasLtMatmul(handle, operation, {alpha}, {a}, {b},"
    yield f"    {beta}, {c}, {d}, &chosen.algo, workspace, room, 0);"
