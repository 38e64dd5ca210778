"""The kernels through their launcher, for what a conformance run does not reach."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from blasmatrix.backends.portable import devices
from blasmatrix.backends.portable.kernels import REDUCTIONS
from blasmatrix.backends.portable.launcher import Launcher, Vector
from blasmatrix.backends.portable.tuning import Shape

quick = settings(derandomize=True, deadline=None, database=None, max_examples=40)
increments = st.sampled_from([1, 1, 1, -1, 2, -3])


def place(launcher, values, increment=1, shift=0):
    """On the device with NaN all around. `values` has a column per real of an element."""
    values = values.reshape(len(values), -1) if values.ndim == 1 else values
    n, width = values.shape
    stored = np.full((n * abs(increment) + 1, width), np.nan, values.dtype)
    stored[: n * abs(increment) : abs(increment)] = values[::-1] if increment < 0 else values
    margin = np.full(4 + shift, np.nan, values.dtype)
    pointer = launcher.runtime.upload(np.concatenate([margin, stored.ravel(), margin]))
    return Vector(pointer.moved(margin.nbytes), increment)


def run(launcher, routine, n, vectors, start=np.nan, **options):
    """The result, after checking that its neighbours are untouched."""
    seen = np.array([7, start, 7], f"f{REDUCTIONS[routine].result}")
    memory = launcher.runtime.upload(seen)
    launcher.enqueue(routine, n, *vectors, result=memory.moved(seen.itemsize), **options)
    launcher.runtime.download(memory, seen)
    assert seen[0] == seen[2] == 7
    return seen[1]


def integers(routine, n, seed=0):
    reduction = REDUCTIONS[routine]
    values = np.random.default_rng(seed).integers(-3, 4, (reduction.operands, n, reduction.width))
    exact = {
        "DOT": lambda: (values[0] * values[-1]).sum(),
        "ASUM": lambda: abs(values).sum(),
        "NRM2": lambda: math.sqrt((values**2).sum()),
    }[reduction.operation]()
    return values.astype(f"f{reduction.real}"), np.dtype(f"f{reduction.result}").type(exact)


@pytest.mark.parametrize("routine", REDUCTIONS)
@quick
@given(
    n=st.integers(0, 40) | st.integers(0, 70_000),
    steps=st.tuples(increments, increments),
    shifts=st.tuples(st.integers(0, 3), st.integers(0, 3)),
)
@example(n=1, steps=(1, 1), shifts=(1, 1))
@example(n=600_001, steps=(1, 1), shifts=(3, 3))
def test_integers_are_exact_in_any_layout(launcher, routine, n, steps, shifts):
    values, expected = integers(routine, n)
    vectors = [place(launcher, *each) for each in zip(values, steps, shifts, strict=False)]
    if "asum" in routine and steps[0] < 0:
        expected = 0
    assert run(launcher, routine, n, vectors) == expected


@pytest.mark.parametrize("local_memory", [True, False])
@pytest.mark.parametrize("routine", ["sdot", "dnrm2"])
def test_any_group_count_leaves_the_scratch_ready(launcher, routine, local_memory):
    values, expected = integers(routine, 50_003)
    vectors = [place(launcher, each, shift=1) for each in values]
    for groups in (1, 2, 161, 3, 33, 1):
        shape = Shape(64, groups if local_memory else min(groups, 64), 1, local_memory)
        assert run(launcher, routine, 50_003, vectors, shape=shape) == expected


@pytest.mark.parametrize("routine", ["sdot", "dasum", "sdsdot", "snrm2"])
@pytest.mark.parametrize("n", [-1, 5, 100_000])
def test_accumulate_adds_into_the_result(launcher, routine, n):
    values, expected = integers(routine, max(n, 0))
    vectors = [place(launcher, each) for each in values]
    assert run(launcher, routine, n, vectors, start=2, accumulate=True) == expected + 2


@pytest.mark.parametrize("accumulate", [False, True])
def test_subnormal_floats_are_not_flushed(launcher, accumulate):
    x = place(launcher, np.full(100_000, 2.0**-149, "f4"))
    assert run(launcher, "sasum", 100_000, [x], 0, accumulate=accumulate) == 100_000 * 2.0**-149


def test_sdsdot_works_in_double_and_adds_sb_once(launcher):
    x = place(launcher, np.full(1 << 16, 4097, "f4"))
    assert launcher.compute("sdsdot", 1 << 16, x, x, addend=-(2.0**40)) == 8193 << 16
    assert launcher.compute("sdsdot", -1, x, x, addend=1.5) == 1.5


def test_a_zero_increment_repeats_the_element(launcher):
    x = place(launcher, np.array([-3.0]))._replace(increment=0)
    assert launcher.compute("dnrm2", 4, x) == 6
    assert launcher.compute("dasum", 4, x) == 0
    assert launcher.compute("ddot", 4, x, x) == 36


@pytest.mark.parametrize(("routine", "bits"), [("snrm2", 32), ("dnrm2", 64)])
@settings(quick, max_examples=200)
@given(data=st.data(), repeats=st.sampled_from([1, 64 * 64]))
def test_nrm2_holds_at_every_scale(launcher, routine, bits, data, repeats):
    info = np.finfo(f"f{bits // 8}")
    top = data.draw(st.integers(info.minexp - info.nmant, info.maxexp - 8))
    parts = st.tuples(st.floats(-1, 1), st.integers(0, 3) | st.integers(0, 2 * info.maxexp))
    drawn = data.draw(st.lists(parts, min_size=1, max_size=4))
    values = np.array([math.ldexp(value, top - down) for value, down in drawn], info.dtype)
    expected = math.hypot(*(value * math.sqrt(repeats) for value in values.tolist()))
    x = place(launcher, np.repeat(values, repeats))
    assert launcher.compute(routine, len(values) * repeats, x) == pytest.approx(
        expected, rel=float(info.eps) * (2 + math.sqrt(repeats)), abs=float(info.smallest_subnormal)
    )


@pytest.mark.parametrize("power", [-1074, -1022, -900, -513, -402, 0, 484, 900, 1021])
def test_dnrm2_is_exact_across_its_thresholds(launcher, power):
    x = place(launcher, np.ldexp([3.0, -4.0], power))
    assert launcher.compute("dnrm2", 2, x) == math.ldexp(5, power)


@pytest.mark.parametrize("routine", ["sdot", "dasum", "snrm2", "dnrm2"])
@pytest.mark.parametrize("n", [3, 100_000])
def test_nan_and_infinity_propagate(launcher, routine, n):
    size = REDUCTIONS[routine].real
    all_ones = np.array(-1, f"i{size}").view(f"f{size}")  # its complement marks an empty slot
    for first, last in [(np.inf, np.inf), (1, np.nan), (np.inf, np.nan), (all_ones, 1)]:
        values = np.ones(n, f"f{size}")
        values[0], values[-1] = first, last
        vectors = [place(launcher, values)] * REDUCTIONS[routine].operands
        np.testing.assert_equal(launcher.compute(routine, n, *vectors), first + last)


def test_threads_with_their_own_or_a_shared_launcher_do_not_disturb_each_other(launcher):
    def work(seed):
        stream = devices.new_stream()
        own = Launcher(devices.runtime(stream.native)) if seed % 2 else launcher
        values, expected = integers("ddot", 200_000, seed)
        vectors = [place(own, each) for each in values]
        seen = np.full(100, np.nan)
        results = own.runtime.upload(seen)
        for index in range(len(seen)):
            own.enqueue("ddot", 200_000, *vectors, result=results.moved(8 * index))
        own.runtime.download(results, seen)
        return set(seen) == {expected}

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_arguments_that_a_routine_does_not_take_are_refused(launcher):
    x = place(launcher, np.ones(2))
    with pytest.raises(TypeError, match="x and y"):
        launcher.compute("ddot", 2, x)
    with pytest.raises(TypeError, match="x alone"):
        launcher.compute("dasum", 2, x, x)
    with pytest.raises(TypeError, match="no addend"):
        launcher.compute("dasum", 2, x, addend=1)


def test_a_call_reads_what_the_call_before_it_wrote(launcher, stream):
    """Each sum, ones and the previous sum, lands in the other vector. Replayed where possible."""
    n = 1 << 18
    vectors = [place(launcher, np.ones(n)) for _ in range(2)]
    calls = []

    def both_ways():
        for x, other in (vectors, vectors[::-1]):
            launcher.enqueue("dasum", n, x, result=other.pointer)

    seen = np.zeros(1)
    replay = devices.timer(stream, both_ways, 20)
    for _ in range(3):
        replay()
        launcher.runtime.download(vectors[0].pointer, seen)
        calls.append((seen[0] - 1) / (n - 1))
    assert calls == [82, 162, 242]
