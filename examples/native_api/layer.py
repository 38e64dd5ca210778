"""One dense layer: our kernel, the vendor's gemm, our kernel, all on one stream."""

import sys
from contextlib import nullcontext

import numpy as np

from blasmatrix.api import Blas

BATCH, INPUTS, OUTPUTS = 256, 96, 48
KERNELS = """
extern "C" __global__ void fill(float *w, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) w[i] = i % 7 - 3;
}
extern "C" __global__ void activate(float *y, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] = fmaxf(y[i] + 1, 0);
}
"""


def fill_on_cpu(w):
    w.flat = np.arange(w.size) % 7 - 3


def activate_on_cpu(y):
    np.maximum(y + 1, 0, out=y)


def gpu():
    """The backend, array module, stream and kernels of the GPU, or None if there is none."""
    try:
        import cupy

        stream = cupy.cuda.Stream(non_blocking=True)
    except (ImportError, RuntimeError):
        return None

    def kernel(name):
        compiled = cupy.RawKernel(KERNELS, name)
        return lambda array: compiled(
            (-(-array.size // 256),), (256,), (array, np.int32(array.size))
        )

    backend = "rocblas" if cupy.cuda.runtime.is_hip else "cublas"
    return backend, cupy, stream, kernel("fill"), kernel("activate")


def main():
    cpu = "openblas", np, None, fill_on_cpu, activate_on_cpu
    backend, xp, stream, fill, activate = cpu if "--cpu" in sys.argv else gpu() or cpu
    data = np.random.default_rng(0).integers(-4, 5, (BATCH, INPUTS)).astype(np.float32)
    with stream or nullcontext(), Blas(backend, stream=stream) as blas:
        x = xp.asarray(data)
        w, y = xp.empty((INPUTS, OUTPUTS), np.float32), xp.empty((BATCH, OUTPUTS), np.float32)
        fill(w)
        blas.gemm(x, w, y)
        activate(y)
        result = np.array(y.tolist())

    weights = np.empty(w.shape)
    fill_on_cpu(weights)
    right = np.array_equal(result, np.maximum(np.einsum("ik,kj", data, weights) + 1, 0))
    print(f"{backend}: the layer's output is {'exact' if right else 'WRONG'}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
