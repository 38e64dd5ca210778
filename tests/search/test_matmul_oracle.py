"""The calls, the data and the answers of matmuls, with no library."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix.cases import ids
from blasmatrix.cases.arena import Arena, dtype_of, poison
from blasmatrix.cases.calls import Data, Layout, Setup
from blasmatrix.cases.data import tile
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.matmuls import Matmuls, forms
from blasmatrix.cases.validity import check
from blasmatrix.errors import UsageError
from blasmatrix.oracle import matmuls
from blasmatrix.routines import matmul
from blasmatrix.routines.elements import E4M3, E5M2

SIZES = "transa=T,transb=N,m=40,n=24,k=96,alpha=2,beta=-1"
seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)
routines, layouts = st.sampled_from(matmul.ROUTINES), st.sampled_from(list(Layout))


def answers(calls):
    image = np.zeros(1 << 22, np.uint8)
    arena = Arena(calls, lambda _: image)
    with np.errstate(all="ignore"):
        return arena, matmuls.prepare(arena).outputs


@seeded
@given(routines, layouts, st.sampled_from(["host", "device"]), st.integers(0, 999))
def test_drawn_calls_are_valid_and_their_ids_read_back(routine, layout, interface, seed):
    draw = Draw(routine, Setup(interface, layout, Data.PERIODIC), "standard", seed)
    candidates = Matmuls(draw, longest=300, form=next(forms(draw, 1)))
    fresh = candidates.fresh(4)
    for calls in (fresh, candidates.grown(fresh), candidates.near(fresh), candidates.uneven()):
        check(calls)
        name = ids.format_id(calls, seed % len(calls))
        assert ids.format_id(ids.parse_id(name)) == name


@seeded
@given(routines, st.sampled_from([Data.EXACT, Data.PERIODIC, Data.RANDOM]), st.integers(0, 999))
def test_an_answer_does_not_depend_on_the_other_calls_of_its_block(routine, data, seed):
    draw = Draw(routine, Setup("host", data=data), "standard", seed)
    calls = Matmuls(draw, longest=48, form=next(forms(draw, 1)), largest_batch=2).fresh(3)
    (arena, together), (_, alone) = answers(calls), answers(calls.take([0]))
    for name, expected in alone.items():
        geometry = arena.operands[name].geometry
        rows, cols = geometry.rows[0], geometry.cols[0]
        rows = calls["m"][0] // 8 if name == "mask" else rows
        first, second = (tile(each.values, rows, cols) for each in (expected, together[name]))
        assert first[0, :rows, :cols].tolist() == second[0, :rows, :cols].tolist()


@pytest.mark.parametrize(
    "call",
    [
        "matmul_bf16_bf16_bf16:epilogue=relu_bias",
        "matmul_f16_f16_f16:epilogue=drelu_bgrad",
        "matmul_tf32_tf32_f32:epilogue=bgradb",
        "matmul_s8_s8_s8:vectors=alpha",
        "matmul_e4m3_e4m3_f32:scaling=groups,scale_a=0.5",
        "matmul_e4m3_e5m2_e5m2:scaling=tensor,scale_d=2,maxima=d",
    ],
)
def test_small_integers_allow_one_answer(call):
    _, outputs = answers(ids.parse_id(f"{call},{SIZES}"))
    assert [name for name, expected in outputs.items() if expected.bound.any()] == []


@pytest.mark.parametrize("element", [E4M3, E5M2], ids=lambda element: element.name)
def test_every_poison_of_an_8_bit_float_is_nan(element):
    values = [poison(element, serial).view(dtype_of(element))[0] for serial in range(20)]
    assert np.isnan(np.array(values, float)).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("matmul_s8_s8_s32:epilogue=relu", "epilogue must be one of none"),
        ("matmul_f16_f16_f16:source=row", "only a column can be broadcast"),
        ("matmul_f16_f16_f16:epilogue=gelu_aux,layout=row", "no order of rows"),
        ("matmul_f16_f16_f16:splits=2", "splits needs an algorithm"),
        ("matmul_f16_f16_f16:batch=2", "strided is too small"),
        ("matmul_f16_f16_f16:data=huge", "data is one of"),
        ("matmul_f16_f16_f16:place=end,focus=bias", "no operand bias"),
        ("matmul_e4m3_e4m3_f16:scale_a=2", "nothing uses its scale_a"),
    ],
)
def test_a_call_that_means_nothing_is_refused_with_the_cause(call, cause):
    with pytest.raises(UsageError, match=cause):
        ids.parse_id(f"{call},{SIZES}")
