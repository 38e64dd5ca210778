"""Properties of the generated calls, for every routine in the table."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix.cases import ids
from blasmatrix.cases.arena import Arena
from blasmatrix.cases.blocks import blocks
from blasmatrix.cases.calls import Data, Layout, Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators import invalid, large, memory, numerics, small
from blasmatrix.cases.validity import is_valid
from blasmatrix.errors import UsageError
from blasmatrix.oracle.bounds import is_exact
from blasmatrix.oracle.checks import prepare
from blasmatrix.repro.shrink import simpler_calls
from blasmatrix.routines import ROUTINES, select

quickly = settings(derandomize=True, deadline=None, max_examples=120, database=None)
routines = st.sampled_from([r for r in ROUTINES.values() if r.dimensions and not r.is_matmul])
layouts = st.sampled_from(list(Layout))


def draw_for(routine, layout, seed, tier="standard", part=(0, 1)):
    setup = Setup("cblas", Layout(layout) if routine.has_layout else Layout.COLUMN)
    return Draw(routine, setup, tier, seed, "", part)


def stored(calls, index):
    """The bytes of each operand of one call, when it is laid out among all of `calls`."""
    arena = Arena(calls, lambda _: np.zeros(1 << 24, np.uint8))
    prepare(arena)
    return {
        name: [
            operand.elements(arena.image)[start : start + extent].tolist()
            for start, extent in zip(
                operand.start[arena.owner == index],
                operand.geometry.extent[arena.owner == index],
                strict=True,
            )
        ]
        for name, operand in arena.operands.items()
    }


def test_the_table_has_all_of_standard_blas():
    levels = [routine.level for routine in ROUTINES.values() if not routine.extension]
    assert [levels.count(level) for level in (1, 2, 3)] == [50, 66, 30]


def test_patterns_select_routines_and_typos_are_named():
    assert [r.name for r in select("DGEMM, ?trsm")] == ["dgemm", "strsm", "dtrsm", "ctrsm", "ztrsm"]
    with pytest.raises(UsageError, match=r"no routine matches 'dgem'.*dgemm"):
        select("ddot,dgem")


@quickly
@given(routines, layouts, st.integers(0, 1000), st.sampled_from(["standard", "full"]))
def test_every_generator_gives_valid_calls_whose_ids_read_back(routine, layout, seed, tier):
    draw = draw_for(routine, layout, seed, tier)
    generators = [small.exact, large.sizes, large.threads, numerics.numerics]
    if memory.can_guard(routine):
        generators.append(memory.guarded)
    if invalid.can_be_invalid(routine, layout):
        generators.append(invalid.invalid)
    for calls in filter(len, generators[seed % len(generators)](draw)):
        assert is_valid(calls), ids.format_id(calls)
        name = ids.format_id(calls, seed % len(calls))
        assert ids.format_id(ids.parse_id(name)) == name
    # Whatever the shrinker tries in its place must have an id that reads back too.
    for simpler in filter(is_valid, islice(simpler_calls(ids.parse_id(name)), seed % 3, None, 3)):
        assert ids.format_id(ids.parse_id(ids.format_id(simpler))) == ids.format_id(simpler)


@quickly
@given(routines, layouts, st.integers(0, 1000), st.sampled_from(["exact", "sparse", "random"]))
def test_a_call_has_the_same_data_alone_as_in_its_block(routine, layout, seed, data):
    draw = draw_for(routine, layout, seed)
    count = 60 if seed % 2 else 4
    block = next(
        blocks(draw.calls(draw.shapes(range(6 if seed % 2 else 40), count), data=Data(data)))
    )
    index = seed % len(block)
    alone = ids.parse_id(ids.format_id(block, index))
    np.testing.assert_equal(stored(block, index), stored(alone, 0))


@quickly
@given(routines, st.integers(0, 1000))
def test_blocks_hold_each_call_once(routine, seed):
    draw = draw_for(routine, "col", seed)
    calls = draw.calls(draw.shapes((0, 1, 5, 60, 700), 50) | {"salt": np.arange(50)})
    assert sorted(np.concatenate([block["salt"] for block in blocks(calls)])) == list(range(50))


@pytest.mark.parametrize("name", ["sgemm", "cher2k", "ctrsm", "sgbmv", "cdotc", "scasum"])
def test_integer_data_is_checked_with_no_tolerance_at_every_size(name):
    draw = draw_for(ROUTINES[name], "col", 1)
    for calls in (*small.exact(draw), *large.sizes(draw)):
        assert is_exact(calls).all(), ids.format_id(calls)


def test_interfaces_together_try_every_option_past_a_thousand():
    routine, seen = ROUTINES["ztrsm"], set()
    for part in range(2):
        for calls in large.sizes(draw_for(routine, "col", 1, part=(part, 2))):
            big = calls.take(calls.size(routine.inner) > 1024)
            seen |= set(
                zip(*(big[flag] for flag in ("side", "uplo", "transa", "diag")), strict=True)
            )
    assert len(seen) == 24


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dgemx:n=1", "no routine matches"),
        ("ddot", "lacks n"),
        ("ddot:n=x", "n cannot be 'x'"),
        ("ddot:n=3,m=2", "has no 'm'"),
        ("ddot:n=3,incx=0", "does not define this incx"),
        ("ddot:n=99999999999", "n is above"),
        ("ddot:n=3,data=nan", "needs a focus"),
        ("ddot:n=3,place=far,focus=result", "focus"),
        ("ddot:n=3,data=peak", "reductions"),
        ("dscal:n=3,alpha=nan", "not finite"),
        ("d*:n=3", "one routine"),
        ("dgemv:trans=X,m=1,n=1,alpha=1,beta=1", "trans must be one of N, T, C"),
        ("dgemv:trans=N,m=3,n=1,alpha=1,beta=1,lda=2", "lda is too small"),
        ("dgemv:trans=N,m=99999,n=99999,alpha=1,beta=1", "more than"),
    ],
)
def test_a_bad_id_names_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        ids.parse_id(text)
