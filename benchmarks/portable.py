"""The portable backend against cuBLAS, on an NVIDIA GPU: `python benchmarks/portable.py`.

Both sides leave their result on the device, and are timed in turn as replays of a CUDA graph that
holds one call many times over. A figure is cuBLAS's time over ours. `--sizes` lists every time.
"""

import argparse
import ctypes
import math
from functools import partial
from statistics import geometric_mean, median
from typing import NamedTuple

import cupy
import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from blasmatrix.backends.portable import devices
from blasmatrix.backends.portable.kernels import REDUCTIONS
from blasmatrix.backends.portable.launcher import Launcher, Vector
from blasmatrix.backends.portable.runtime import Pointer

ROUTINES = ("sdot", "ddot", "sasum", "dasum", "snrm2", "dnrm2")
LARGEST = 1 << 28
SHORT = [1 << power for power in range(10, 21)]
LONG = [1 << power for power in range(21, 29)]
ODD = [1, 37, 301] + [int(1.37 * (1 << power)) | 1 for power in range(9, 28)]


class Series(NamedTuple):
    sizes: list[int]
    increment: int = 1
    shift: int = 0  # elements that x starts after a 16-byte boundary
    accumulate: bool = False
    early_launch: bool = True


SERIES = {
    "2^10..2^20": Series(SHORT),
    "the same, no early launch": Series(SHORT, early_launch=False),
    "the same, accumulating": Series(SHORT, accumulate=True),
    "2^21..2^28": Series(LONG),
    "odd n, 1..2^28": Series(ODD),
    "odd n, x unaligned": Series(ODD[1::2], shift=1),
    "increment 2": Series(ODD[:-1:2], increment=2),
    "increment 17": Series(ODD[:-4:2], increment=17),
}


class Cublas:
    def __init__(self, stream):
        self.stream = stream
        self.library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
        self.handle = ctypes.c_void_p()
        self.workspace = cupy.empty(32 << 20, "u1")  # or it allocates inside the graph
        assert self.library.cublasCreate_v2(ctypes.byref(self.handle)) == 0
        self.call("SetStream", stream.native)
        self.call("SetWorkspace", self.workspace.data.ptr, self.workspace.nbytes)
        self.call("SetPointerMode", 1)

    def call(self, name, *words):
        function = getattr(self.library, f"cublas{name}_v2")
        assert function(self.handle, *map(ctypes.c_void_p, words)) == 0, name

    def version(self):
        number = ctypes.c_int()
        self.call("GetVersion", ctypes.addressof(number))
        return f"{number.value // 10000}.{number.value // 100 % 100}"


def compare(ours, cublas, routine, arrays, n, increment, accumulate):
    """Seconds per call of cuBLAS and of ours, which must agree on the result."""
    results = cupy.zeros(2, arrays[0].dtype)
    operands = [word for array in arrays for word in (array.data.ptr, increment)]
    vectors = [Vector(Pointer(array, array.data.ptr), increment) for array in arrays]
    result = Pointer(results, results[1:].data.ptr)
    calls = [
        partial(cublas.call, routine.capitalize(), n, *operands, results.data.ptr),
        partial(ours.enqueue, routine, n, *vectors, result=result, accumulate=accumulate),
    ]
    for call in calls:
        call()
    assert math.isclose(*results.tolist(), rel_tol=1e-3), (routine, n, increment, results)
    count = max(2, min(200, LARGEST // 4 // (n * increment)))
    timers = [devices.timer(cublas.stream, call, count) for call in calls]
    rounds = [[timer() for timer in timers] for _ in range(5)]
    return [median(times) for times in zip(*rounds, strict=True)]


def measure(ours, cublas, routine, verbose):
    reduction = REDUCTIONS[routine]
    can_launch_early = ours.runtime.launches_early
    block = cupy.asarray(np.random.default_rng(1).random(1 << 20, f"f{reduction.real}"))
    arrays = [cupy.tile(block, LARGEST >> 20) for _ in range(reduction.operands)]
    for name, (sizes, increment, shift, accumulate, early_launch) in SERIES.items():
        ours.runtime.launches_early = can_launch_early and early_launch
        ratios = []
        for n in sizes:
            shifted = [arrays[0][shift:], *arrays[1:]]
            theirs, mine = compare(ours, cublas, routine, shifted, n, increment, accumulate)
            ratios.append(theirs / mine)
            if verbose:
                print(f"{routine}, {name}, n={n}: {theirs * 1e6:.2f} us over {mine * 1e6:.2f}")
        yield f"{geometric_mean(ratios):.2f} ({min(ratios):.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", action="store_true")
    verbose = parser.parse_args().sizes
    stream = devices.new_stream()
    with stream.in_cupy:
        ours, cublas = Launcher(devices.runtime(stream.native)), Cublas(stream)
        rows = [[name, *measure(ours, cublas, name, verbose)] for name in ROUTINES]
    device = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"{device}, cuBLAS {cublas.version()}. Speed-up: geometric mean (worst size).\n")
    for row in [["Routine", *SERIES], ["---"] * (len(SERIES) + 1), *rows]:
        print("| " + " | ".join(row) + " |")


if __name__ == "__main__":
    main()
