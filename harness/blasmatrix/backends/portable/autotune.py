"""Measure every sensible launch shape at every size, and keep the fastest."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np

from blasmatrix.backends.portable import devices
from blasmatrix.backends.portable.kernels import REDUCTIONS, Reduction
from blasmatrix.backends.portable.launcher import Launcher, Vector, groups_for
from blasmatrix.backends.portable.runtime import DeviceModel
from blasmatrix.backends.portable.tuning import GROUP_SIZES, UNROLLS, Rows, Shape
from blasmatrix.queues.base import Stream

SMALLEST = 1 << 12
FINALISTS = 4
REUSE_MARGIN = 1.01  # a kernel that earlier rows use wins within this, so fewer get compiled


def designs(target: DeviceModel) -> list[Shape]:
    """The compile-time choices, each with one group."""
    if target.is_cpu:
        return [Shape(size, 1, unroll, size > 1) for size, unroll in product((1, 8), (1, 4))]
    sizes = [size for size in GROUP_SIZES if 32 <= size <= target.largest_group]
    return [
        Shape(size, 1, unroll, local_memory)
        for size, unroll, local_memory in product(sizes, UNROLLS, (True, False))
        if (size > target.lanes if local_memory else size <= 4 * target.lanes)
        and size * unroll <= 4096  # beyond this the loads no longer fit in registers
    ]


def candidates(reduction: Reduction, target: DeviceModel, size: int) -> Iterator[Shape]:
    for design in designs(target):
        one_pass = groups_for(reduction, size, design.group_size, design.unroll)
        counts = {target.units * each for each in (1, 2, 4, 8, 16)}
        if target.is_cpu or one_pass <= 2:
            counts.add(1)
        for groups in sorted({min(count, one_pass) for count in counts}):
            starved = groups * design.group_size < 256 * target.units and one_pass > 4 * groups
            shape = design._replace(groups=groups)
            if shape.fits(target) and (target.is_cpu or not starved):
                yield shape


def search(
    stream: Stream, routine: str, contiguous: bool, largest: int
) -> Iterator[tuple[int, Shape, float]]:
    """For each power of two of bytes up to `largest`: the best shape and its seconds per call."""
    reduction, runtime = REDUCTIONS[routine], devices.runtime(stream.native)
    launcher, target = Launcher(runtime), runtime.target
    variants = [launcher.variant(reduction, contiguous, each) for each in designs(target)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(launcher.kernel, variants))
    values = np.random.default_rng(0).standard_normal(1 << 16).astype(f"f{reduction.real}")
    data = runtime.upload(np.resize(values, largest // reduction.real + 1))
    result = runtime.upload(np.zeros(1))
    used: set[Shape] = set()

    def seconds(size: int, repeats: int, shape: Shape) -> float:
        each = size // reduction.operands
        # The strided kernel works hardest on dense vectors that differ in alignment.
        if reduction.operands == 2:
            vectors = [
                Vector(data),
                Vector(data.moved(each if contiguous else each + reduction.real)),
            ]
        else:
            vectors = [Vector(data, 1 if contiguous else 2)]
        n = each // reduction.real // vectors[0].increment
        call = partial(launcher.enqueue, routine, n, *vectors, result=result, shape=shape)
        timer = devices.timer(stream, call, max(1, min(8 * repeats, (repeats << 26) // size)))
        return min(timer() for _ in range(repeats))

    for power in range(SMALLEST.bit_length() - 1, largest.bit_length()):
        size = 1 << power
        ranked = sorted(candidates(reduction, target, size), key=partial(seconds, size, 2))
        familiar = [shape for shape in ranked if shape._replace(groups=1) in used]
        times = {shape: seconds(size, 8, shape) for shape in ranked[:FINALISTS] + familiar[:1]}
        best = min(times, key=lambda each: times[each] / (REUSE_MARGIN if each in familiar else 1))
        used.add(best._replace(groups=1))
        yield size, best, times[best]


def merged(rows: Rows) -> Rows:
    """Without the rows that the next one repeats."""
    sizes = sorted(rows)
    following = dict(zip(sizes, map(rows.get, sizes[1:]), strict=False))
    return {size: rows[size] for size in sizes if rows[size] != following.get(size)}
