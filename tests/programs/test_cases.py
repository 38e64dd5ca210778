"""Properties of hollow data, special values, and the calls that are made in a context."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix.cases import contexts, ids, special
from blasmatrix.cases.arena import Arena
from blasmatrix.cases.blocks import blocks
from blasmatrix.cases.calls import Data, Layout, Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators import callers, scale, specials
from blasmatrix.cases.validity import is_valid
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.errors import UsageError
from blasmatrix.oracle.formulas import work_out
from blasmatrix.pytest_plugin.recorder import families
from blasmatrix.pytest_plugin.routes import Route, Scope
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import Settings

quickly = settings(derandomize=True, deadline=None, max_examples=100, database=None)
SIZED = [routine for routine in ROUTINES.values() if routine.dimensions and not routine.is_matmul]
seeds = st.integers(0, 1000)


def draw_for(routine, seed, tier="standard"):
    layout = Layout.ROW if routine.has_layout and seed % 2 else Layout.COLUMN
    return Draw(routine, Setup("cblas", layout), tier, seed)


@pytest.fixture(scope="module")
def openblas():
    with Checker(detect(Settings("openblas"), loops=True)) as checker:
        yield checker


@quickly
@given(st.sampled_from(SIZED), seeds, st.sampled_from(["standard", "full"]))
def test_generators_give_valid_calls_whose_ids_read_back(routine, seed, tier):
    generators = [scale.scale, callers.dirty]
    if contexts.can_be_moved(routine):
        generators.append(callers.crowds)
    if special.has_special_values(routine):
        generators.append(specials.specials)
    for generator in generators:
        for calls in filter(len, generator(draw_for(routine, seed, tier))):
            assert is_valid(calls), ids.format_id(calls)
            name = ids.format_id(calls, seed % len(calls))
            assert ids.format_id(ids.parse_id(name)) == name


@quickly
@given(st.sampled_from(list(filter(special.has_special_values, SIZED))), seeds)
def test_special_values_give_results_that_their_type_holds_exactly(routine, seed):
    drawn = [c for c in specials.specials(draw_for(routine, seed)) if c.setup.data.is_special]
    block = next(blocks(drawn[seed % len(drawn)].take(slice(60))))
    arena = Arena(block, lambda _: np.zeros(1 << 23, np.uint8))
    with np.errstate(all="ignore"):
        given_values, outputs = work_out(arena)
    for name, values in [*given_values.items(), *((n, e.values) for n, e in outputs.items())]:
        assert np.isfinite(values).all()
        assert (values.astype(arena.operands[name].dtype) == values).all()


def test_each_special_value_takes_each_position_with_and_without_a_stride():
    (_, among, _) = specials.specials(draw_for(ROUTINES["isamin"], 1, "full"))
    short = among.take(among["n"] <= 12)
    bits = abs(short["value"]), np.signbit(short["value"])
    seen = set(zip(*bits, short["at"], short["incx"] > 1, strict=True))
    assert len(seen) > 0.97 * 8 * 12 * 2


@quickly
@given(st.sampled_from([r for r in SIZED if contexts.can_be_hollow(r) and not r.extension]), seeds)
def test_a_sound_library_gives_a_hollow_call_the_results_of_its_core(openblas, routine, seed):
    draw = draw_for(routine, seed)
    columns = draw.shapes(range(6, 70), 3) | ({"diag": "U"} if routine.solves else {})
    columns |= {flag.name: flag.letters[seed // 2 % 2] for flag in routine.maths_flags}
    result = openblas.check(draw.calls(columns, data=Data.HOLLOW))
    assert result.judged.all()
    assert not result.evidence


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ddot:n=3,value=0", "have a value"),
        ("ddot:n=3,data=lone,focus=x,value=7", "one of 0, 1"),
        ("ddot:n=3,data=among,focus=x,value=0", "no arithmetic"),
        ("dscal:n=3,alpha=5e-324,data=lone,focus=x,value=5e-324", "only one"),
        ("dtrsv:uplo=U,trans=N,diag=N,n=2,data=lone,focus=a,value=0", "pivot"),
        ("dtrsv:uplo=U,trans=N,diag=N,n=2,data=hollow", "diag=U"),
        ("idamin:n=9,data=hollow", "not for idamin"),
        ("ddot:n=3,cutoff=5", "hollow"),
        ("ddot:n=3,context=held", "several callers"),
        ("ddot:n=3,callers=500", "from 1 to 64"),
        ("ddot:n=3,callers=4,beside=ddot", "level 3"),
        ("ddot:n=3,context=dirty,threads=2", "one thread"),
    ],
)
def test_a_bad_id_names_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        ids.parse_id(text)


@pytest.mark.parametrize("name", ["scale", "callers", "convention", "special_values", "process"])
@pytest.mark.parametrize(("device", "count"), [("host", 1), ("cuda", 0), ("sycl", 0)])
def test_only_a_library_for_the_cpu_gets_these_tests(name, device, count):
    backend = SimpleNamespace(device=device, conventions={"c": SimpleNamespace(sampled=False)})
    target = SimpleNamespace(settings=Settings(), backend=backend, required=())
    scope = Scope(**families()[f"test_{name}"].kwargs)
    assert len(scope.choose([Route(ROUTINES["dgemm"], Setup("c"))], target)) == count
