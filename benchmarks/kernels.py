"""The share of cuBLAS's reachable kernels that a tier runs. It needs nvidia-cuda-cupti.

Both sides are seen through CUPTI, so nothing rests on the search's own records. The reachable
kernels are those of fresh random calls, which are made here with ctypes, captured and never run.
"""

import argparse
import ctypes
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from blasmatrix import backends
from blasmatrix.backends.base import locate, package_folders
from blasmatrix.toolchain import Toolchain

# Each routine's symbol, the bytes of its factors and of its result, and its factors' cudaDataType.
ROUTINES = {
    "sgemm": ("cublasSgemm_v2", 4, 4, None),
    "dgemm": ("cublasDgemm_v2", 8, 8, None),
    "cgemm": ("cublasCgemm_v2", 8, 8, None),
    "zgemm": ("cublasZgemm_v2", 16, 16, None),
    "hgemm": ("cublasHgemm", 2, 2, None),
    "gemm_f16f16f32": ("cublasGemmEx", 2, 4, 2),
    "gemm_bf16bf16f32": ("cublasGemmEx", 2, 4, 14),
    "sgemv": ("cublasSgemv_v2", 4, 4, None),
}
SCALARS = {"h": "float16", "d": "float64", "c": "complex64", "z": "complex128"}
LONGEST, CALLS_PER_GRAPH = 16_384, 100


def sample(name: str, count: int, seed: int) -> None:
    """Capture so many random calls.

    Each dimension is log-uniform and rounded up to a multiple of 1 to 128. All transposes occur,
    beta is 0 or 1, and a quarter of the calls have odd strides and offsets.
    """
    import cupy
    import numpy as np

    symbol, width, result_width, data_type = ROUTINES[name]
    library = ctypes.CDLL(str(backends.create("cublas").path))
    function = library[symbol]
    handle, draw = ctypes.c_void_p(), random.Random(seed)
    stream = cupy.cuda.Stream(non_blocking=True)
    library.cublasCreate_v2(ctypes.byref(handle))
    library.cublasSetStream_v2(handle, ctypes.c_void_p(stream.ptr))
    memory = cupy.cuda.Memory(1 << 20)
    scalars = [np.array([value], SCALARS.get(name[0], "float32")) for value in (0, 1)]
    zero, one = (ctypes.c_void_p(each.ctypes.data) for each in scalars)

    def size() -> int:
        multiple = 1 << draw.randrange(8)
        return -(-int(LONGEST ** draw.random()) // multiple) * multiple

    def call() -> None:
        m, n, k, odd = size(), size(), size(), draw.random() < 0.25
        transa, transb, beta = draw.randrange(3), draw.randrange(3), draw.choice((zero, one))

        def operand(bytes_each: int, kind: int | None, line: int) -> list[object]:
            address = ctypes.c_void_p(memory.ptr + odd * draw.randrange(16) * bytes_each)
            return [address, *([] if data_type is None else [kind]), line + odd * draw.randrange(8)]

        if name == "sgemv":
            a, x, y = (operand(width, None, line) for line in (m, 1, 1))
            function(handle, transa, m, n, one, *a, *x, beta, *y)
        else:
            a = operand(width, data_type, k if transa else m)
            b = operand(width, data_type, n if transb else k)
            c, rest = operand(result_width, 0, m), [] if data_type is None else [68, -1]
            function(handle, transa, transb, m, n, k, one, *a, *b, beta, *c, *rest)

    # CuPy would instantiate each graph, which takes longer than capturing it.
    driver, graph = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    for _ in range(count // CALLS_PER_GRAPH):
        driver.cuStreamBeginCapture_v2(ctypes.c_void_p(stream.ptr), 2)
        for _ in range(CALLS_PER_GRAPH):
            call()
        if not driver.cuStreamEndCapture(ctypes.c_void_p(stream.ptr), ctypes.byref(graph)):
            driver.cuGraphDestroy(graph)


def injection() -> Path:
    roots = [folder / "cu13" for folder in package_folders("nvidia")]
    roots += [Path("/usr/local/cuda"), Path("/usr/local/cuda/extras/CUPTI")]
    folders = [root / name for root in roots for name in ("lib", "lib64")]
    cupti = locate(folders, "libcupti.so*", "pip install nvidia-cuda-cupti")
    source = Path(__file__).with_suffix(".c").read_text()
    linking = (cupti, f"-Wl,-rpath,{cupti.parent}")
    return Toolchain().build(source, [root / "include" for root in roots], ["-O2"], linking)


def watched(command: list[str], log: Path) -> subprocess.Popen[bytes]:
    variables = {"CUDA_INJECTION64_PATH": str(injection()), "LAUNCH_LOG": str(log)}
    return subprocess.Popen([sys.executable, *command], env=os.environ | variables)


def kernels(log: Path, how: str) -> set[str]:
    lines = (line.split() for line in log.read_text().splitlines())
    return {words[1] for words in lines if words[0] == how}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiers", nargs="*", default=["standard"])
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    parser.add_argument("--logs", type=Path, help="keep the lists of kernels in this folder")
    parser.add_argument("--sample", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.sample:
        return sample(args.sample, args.calls, args.seed)
    with tempfile.TemporaryDirectory() as scratch:
        logs = args.logs or Path(scratch)
        options = ["--calls", str(args.calls), "--seed", str(args.seed)]
        running = [watched([__file__, "--sample", n, *options], logs / n) for n in ROUTINES]
        for tier in args.tiers:
            run = ["run", "--backend", "cublas", "--tier", tier, "--routines", ",".join(ROUTINES)]
            only = ["--out", str(logs / f"{tier}-results"), "--", "-k", "test_kernels"]
            running.append(watched(["-m", "blasmatrix", *run, *only], logs / tier))
        failed = any([process.wait() for process in running])  # noqa: C419 - wait for all
        if failed:
            print("A run or a sample failed, so these shares may be wrong.")
        print(f"{args.calls:,} calls of each routine, from seed {args.seed}\n")
        print(f"| Routine | Reachable | {' | '.join(args.tiers)} |")
        print(f"|---|--:|{'--:|' * len(args.tiers)}")
        for name in ROUTINES:
            reachable = kernels(logs / name, "captured")
            ran = (kernels(logs / tier, "ran") & reachable for tier in args.tiers)
            shares = " | ".join(f"{len(each) / len(reachable):.1%}" for each in ran)
            print(f"| {name} | {len(reachable):,} | {shares} |")
    return None


if __name__ == "__main__":
    main()
