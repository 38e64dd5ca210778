"""The device's fill and comparison against the host's, for every routine whose data can repeat."""

import ctypes
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix import api
from blasmatrix.cases.arena import Arena, ScratchArena
from blasmatrix.cases.calls import Data, Layout, Setup
from blasmatrix.cases.data import tile
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.search import Candidates
from blasmatrix.cases.validity import is_valid
from blasmatrix.oracle import formulas
from blasmatrix.oracle.judge import judge
from blasmatrix.oracle.tiles import Tiles, can_tile
from blasmatrix.routines import ROUTINES
from blasmatrix.rules import Symptom
from search import device

REPEATING = sorted(
    name for name, routine in ROUTINES.items() if routine.can_repeat and not routine.is_matmul
)
seeded = settings(max_examples=150, deadline=None, derandomize=True)


@cache
def kernels():
    return ctypes.CDLL(device.variables()["SIMULATED_TILES"])


def memory(size):
    image = np.zeros(size, np.uint8)
    return lambda _: image


def small_call(name, layout, seed):
    routine = ROUTINES[name]
    setup = Setup("", layout if routine.has_layout else Layout.COLUMN, Data.PERIODIC)
    draw = Draw(routine, setup, "standard", seed)
    calls = Candidates(draw, zero_strides=True, longest=60, largest_batch=3).fresh(200)
    return calls.take(np.flatnonzero(can_tile(calls) & (calls.footprint() < 20_000))[:1])


class BothWays:
    """One call, laid out on the host and filled from tiles, with the right answer in each."""

    def __init__(self, call):
        self.host = Arena(call, memory(1 << 23))
        self.answers = formulas.prepare(self.host)
        self.tiled = ScratchArena(call, memory(1 << 20))
        self.tiles = Tiles(self.tiled)
        self.scratch = np.zeros(self.tiled.scratch_bytes[0], np.uint8)
        self.run(compare=False)

    def run(self, compare):
        numbers = self.tiled.image.ctypes.data, self.scratch.ctypes.data, self.tiles.table
        kernels().run(compare, self.tiles.stretches.size, *map(ctypes.c_uint64, numbers))

    def span(self, arena, memory, name):
        """An operand's members with the gaps between them, and one element on each side."""
        operand = arena.operands[name]
        end = operand.start[-1] + operand.geometry.extent[-1]
        return memory[operand.base :].view(operand.dtype)[operand.start[0] - 1 : end + 1]

    def spans(self, name):
        on_host = self.span(self.host, self.after, name)
        return on_host, self.span(self.tiled, self.scratch, name)

    def answer(self):
        self.after = self.host.image.copy()
        for name, expected in self.answers.outputs.items():
            operand = self.host.operands[name]
            operand.put(self.after, tile(expected.values, *operand.geometry.shape[1:]))
            on_host, on_device = self.spans(name)
            on_device[...] = on_host

    def verdicts(self):
        self.run(compare=True)
        found = judge(self.host, self.answers, self.after), self.tiles.judge(self.tiled.image)
        return [[(e.symptom, e.about, e.describe(0).spots[0]) for e in each] for each in found]


calls = st.builds(
    small_call, st.sampled_from(REPEATING), st.sampled_from(list(Layout)), st.integers(0, 999)
)


@seeded
@given(calls)
def test_the_device_makes_the_very_operands_that_the_host_does(call):
    both = BothWays(call)
    assert is_valid(call)
    for name in both.host.operands:
        on_host = both.span(both.host, both.host.image, name)
        assert on_host.tobytes() == both.span(both.tiled, both.scratch, name).tobytes()
    both.answer()
    assert both.verdicts() == [[], []]


@seeded
@given(calls, st.data())
def test_both_give_a_spoilt_element_the_same_verdict(call, data):
    both = BothWays(call)
    both.answer()
    spans = both.spans(data.draw(st.sampled_from(list(both.host.operands))))
    index = data.draw(st.integers(0, len(spans[0]) - 1))
    for span in spans:
        span[index] = 77 if span[index] != 77 else 78
    on_host, on_device = both.verdicts()
    assert on_host == on_device
    assert on_host[0][0] in (Symptom.WRONG, Symptom.INPUT_CHANGED, Symptom.STRAY_WRITE)


@pytest.mark.usefixtures("simulated")
def test_a_real_library_passes_from_tiles(tmp_path):
    routines = "saxpy,zgemv,cher2,dsymm,zher2k,sgemmt,comatcopy,dgemm_batch,dtrsm"
    result = api.run(api.Settings("tiled", routines=routines, jobs=1, out=tmp_path), ["-kkernels"])
    assert result.green
    assert all(test.calls for test in result.tests)
