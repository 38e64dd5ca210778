"""Every routine that the Python API offers, on views of an arena, with the oracle as judge."""

import numpy as np
import pytest

from blasmatrix import api
from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.trials import candidates
from blasmatrix.interop.recipe import CALLABLE
from blasmatrix.oracle import expectations
from blasmatrix.oracle.judge import judge
from blasmatrix.routines.arguments import Flag, Scalar

# NumPy cannot export bfloat16 through DLPack.
ROUTINES = [
    found[0] for name, found in CALLABLE.items() if found[0].name == name and "bf16" not in name
]


def view(xp, memory, operand, call):
    """The operand as a user would hold it."""
    array, geometry = operand.array, operand.geometry
    rows, cols = int(geometry.rows[0]), int(geometry.cols[0])
    rows, cols = (cols, rows) if geometry.flipped[0] else (rows, cols)
    stride, start = int(call.get(array.stride, 1)[0]), int(operand.addresses[0])
    if array.storage == "packed":
        shape, strides = [rows * (rows + 1) // 2], [1]
    elif array.matrix:
        shape, strides = [int(geometry.span[0]) if geometry.banded else rows, cols], [1, stride]
    else:
        shape, strides = [rows], [abs(stride)]
    if call.routine.batch:
        shape, strides = [call["batch"][0], *shape], [call[f"stride{array.name}"][0], *strides]
    flat = memory[start : operand.end].view(operand.dtype)
    width = operand.dtype.itemsize
    whole = xp.lib.stride_tricks.as_strided(
        flat, tuple(map(int, shape)), tuple(int(width * each) for each in strides)
    )
    return whole[..., ::-1] if stride < 0 else whole


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_every_routine(start, device):
    checker = start(device, "in_order")
    backend, wrong, tried = checker.backend, [], 0
    xp = pytest.importorskip("cupy") if device == "gpu" else np
    setup = Setup(next(iter(backend.conventions)))
    deviations = expectations.load(backend.expectations(), backend.properties)
    with api.Blas(backend.name) as blas:
        for routine in ROUTINES:
            if backend.skip_reason(routine, setup.interface, "in_order"):
                continue
            calls = candidates(Draw(routine, setup, "quick", 0), (4, 8, 12))
            known = np.any([np.zeros(len(calls)), *(d.covers(calls) for d in deviations)], axis=0)
            for index in np.flatnonzero(backend.supports(calls) & ~known)[:2]:
                call = calls.take([index])
                prepared, host = checker.stage(call)
                arena = prepared.arena
                memory, operands = xp.asarray(host), arena.operands
                arrays = [
                    view(
                        *((np, host) if array.scalar else (xp, memory)), operands[array.name], call
                    )
                    for array in routine.arrays
                ]
                names = [each.name for each in (*routine.of_kind(Flag), *routine.of_kind(Scalar))]
                names += [n for n in ("k", "kl", "ku") if routine.banded and n in routine.by_name]
                blas.call(routine.name, *arrays, **{n: call[n][0].item() for n in names})
                if device == "gpu":
                    host[arena.split :] = memory[arena.split :].get()
                tried += 1
                evidence = judge(arena, prepared.answers, host)
                wrong += [(routine.name, found.describe(0).message) for found in evidence]
    assert not wrong
    assert tried > 300
