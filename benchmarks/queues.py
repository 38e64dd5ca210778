"""What one call costs in each queue mode, and through the Python API.

    python benchmarks/queues.py [--backend cublas]

Each figure is the median wall time of a chain of calls, with one wait at its end. The ways of
calling take turns, so that they all see the same machine.
"""

import argparse
import statistics
import time
from contextlib import nullcontext
from functools import partial
from itertools import pairwise

import numpy as np

from blasmatrix.api import Blas
from blasmatrix.dispatch.rt import ffi
from blasmatrix.queues import open_device
from blasmatrix.queues.base import CURRENT
from blasmatrix.queues.modes import MODES

LAYERS, BATCH = (128, 128, 128, 16), 64
ROUNDS = 15
CHAIN = 1200


def one_gemm(array):
    a, b, c = (array(64, 64) for _ in range(3))
    return [((a, b, c), {})]


def training_step(array):
    """Forward, backward and update of a linear dense network under a squared loss."""
    weights = [array(outputs, inputs) for inputs, outputs in pairwise(LAYERS)]
    values, errors = ([array(width, BATCH) for width in LAYERS] for _ in range(2))
    targets = array(LAYERS[-1], LAYERS[-1]), array(LAYERS[-1], BATCH)
    steps = [((w, values[i], values[i + 1]), {}) for i, w in enumerate(weights)]
    steps.append(((*targets, values[-1]), {"alpha": -1, "beta": 1}))
    errors[-1] = values[-1]
    for i, w in reversed(list(enumerate(weights))):
        if i:
            steps.append(((w, errors[i + 1], errors[i]), {"transa": "T"}))
        steps.append(((errors[i + 1], values[i], w), {"transb": "T", "alpha": -1e-4, "beta": 1}))
    return steps


def repeated(calls, times, wait):
    chain = calls * times

    def run():
        for call in chain:
            call()
        wait()

    return run


def bare(blas, stream, steps, times):
    """cffi and nothing else: no scope, no status check, and arguments that are ready."""
    handle = blas.backend.handle(stream.ptr if stream else None)
    checked = [blas.check("gemm", *arrays, **options) for arrays, options in steps]
    handle.bind(checked[0].function, checked[0].recipe.interface)
    context = [handle.address] if stream else []
    function, chain = checked[0].function, [(*context, *call.row) for call in checked] * times
    assert isinstance(function, ffi.CData)

    def run(kept=checked):
        for row in chain:
            function(*row)
        blas.wait()

    return run


def in_mode(queue, works, times):
    """Each call depends on the one before, and says so where the mode does not."""

    def run():
        event = None
        for work in works * times:
            event = queue.submit(work, () if queue.ordered or not event else (event,))
        queue.wait()

    return run


def ways(blas, stream, steps, times):
    prepared = [blas.prepare("gemm", *arrays, **options) for arrays, options in steps]
    unprepared = [partial(blas.gemm, *arrays, **options) for arrays, options in steps]
    yield "bare cffi call", bare(blas, stream, steps, times)
    yield "API, prepared", repeated(prepared, times, blas.wait)
    yield "API, unprepared", repeated(unprepared, times, blas.wait)
    if stream:
        from cupy import cublas

        theirs = [
            partial(cublas.gemm, *flags, *arrays, options.get("alpha", 1), options.get("beta", 0))
            for arrays, options in steps
            for flags in [[options.get(name, "N") for name in ("transa", "transb")]]
        ]
        yield "cupy.cublas.gemm", repeated(theirs, times, blas.wait)
        waited = [each for call in prepared for each in (call, blas.wait)]
        yield "API, prepared, a wait after each", repeated(waited, times, blas.wait)
    if "graph" in blas.backend.modes:
        for name, each in (("the whole chain", times), ("one step", 1)):
            replay = blas.capture(repeated(prepared, each, lambda: None))
            yield f"API, graph of {name}", repeated([replay], times // each, blas.wait)
    works = [blas.check("gemm", *arrays, **options) for arrays, options in steps]
    device = open_device(blas.backend.device, CURRENT)
    for mode in (mode for mode in blas.backend.modes if mode != "graph"):
        queue = MODES[mode](device, blas.backend.handle)
        yield f"queue `{mode}` ({queue.path})", in_mode(queue, works, times)


def measure(blas, stream, steps):
    times = CHAIN // len(steps)
    runs = dict(ways(blas, stream, steps, times))
    seconds = {name: [] for name in runs}
    for _ in range(ROUNDS + 1):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name].append((time.perf_counter() - start) / times)
    return {name: 1e6 * statistics.median(each[1:]) for name, each in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="openblas")
    backend, xp, stream = parser.parse_args().backend, np, None
    if backend in ("cublas", "rocblas"):
        import cupy as xp

        stream = xp.cuda.Stream(non_blocking=True)
    random = np.random.default_rng(0)

    def array(rows, cols):
        return xp.asarray(random.normal(0, cols**-0.5, (rows, cols)), np.float32, order="F")

    with stream or nullcontext(), Blas(backend, stream=stream) as blas:
        blas.backend.set_threads(1)
        steps = training_step(array)
        gemm, step = measure(blas, stream, one_gemm(array)), measure(blas, stream, steps)
    print(f"{blas.backend.properties['library_version']} on {blas.backend.properties['device']}\n")
    print(f"| Way of calling | 64³ sgemm, µs | Training step of {len(steps)} sgemms, µs |")
    print("|---|--:|--:|")
    for name in gemm:
        print(f"| {name} | {gemm[name]:.2f} | {step[name]:.1f} |")
    print(f"\nPrepared over bare: {gemm['API, prepared'] / gemm['bare cffi call']:.2f}×")
    for name in ("API, prepared", "API, graph of the whole chain") if stream else ():
        if name in gemm:
            print(f"cupy.cublas.gemm over {name}: {gemm['cupy.cublas.gemm'] / gemm[name]:.2f}×")


if __name__ == "__main__":
    main()
