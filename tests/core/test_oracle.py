"""The oracle against values worked out by hand, and against faults planted in memory."""

import re

import numpy as np
import pytest

from blasmatrix.cases import ids
from blasmatrix.cases.arena import Arena
from blasmatrix.oracle.algebra import Value
from blasmatrix.oracle.checks import prepare
from blasmatrix.oracle.judge import judge
from blasmatrix.rules import Symptom


class Staged:
    """One call's memory, for a test to play the library on."""

    def __init__(self, call_id):
        self.arena = Arena(ids.parse_id(call_id), lambda _: np.zeros(1 << 26, np.uint8))
        self.answers = prepare(self.arena)
        self.after = self.arena.image.copy()

    def __getitem__(self, name):
        operand = self.arena.operands[name]
        return operand.elements(self.after)[operand.start[0] :]

    def matrix(self, name, rows, cols, ld):
        return self[name][: ld * cols].reshape(cols, ld).T[:rows]

    def evidence(self):
        return judge(self.arena, self.answers, self.after)

    def symptoms(self):
        return {found.symptom for found in self.evidence()}


def axpy(data="exact"):
    staged = Staged(f"daxpy:n=5,alpha=2,incx=1,incy=2,data={data}")
    staged["y"][:10:2] += 2 * staged["x"][:5]
    return staged


def test_a_right_result_shows_nothing():
    assert axpy().symptoms() == set()


@pytest.mark.parametrize(
    ("operand", "index", "value", "symptom", "message"),
    [
        ("y", 4, 99, Symptom.WRONG, r"y\[2\]: expected -?\d+, got 99; 1 of 5"),
        ("y", 0, np.nan, Symptom.NOT_FINITE, r"y\[0\].*got nan"),
        ("y", 1, 0, Symptom.STRAY_WRITE, r"y\[1\] in memory"),
        ("y", 1, np.nan, Symptom.STRAY_WRITE, r"y\[1\] in memory"),
        ("y", 9, 0, Symptom.STRAY_WRITE, r"y\[9\] in memory"),
        ("x", 3, 77, Symptom.INPUT_CHANGED, r"x\[3\] in memory.* to 77"),
    ],
)
def test_each_planted_change_has_its_symptom(operand, index, value, symptom, message):
    staged = axpy()
    staged[operand][index] = value
    (found,) = staged.evidence()
    assert found.symptom is symptom
    assert re.search(message, found.describe(0).message)


def test_one_unit_in_the_last_place_is_wrong_on_exact_data_and_right_on_random():
    for data, symptoms in (("exact", {Symptom.WRONG}), ("random", set())):
        staged = axpy(data)
        staged["y"][0] = np.nextafter(staged["y"][0], np.inf)
        assert staged.symptoms() == symptoms


def test_a_dropped_nan_shows():
    staged = Staged("dasum:n=9,data=nan,focus=x,at=4")
    assert np.isnan(staged["x"][4])
    staged["result"][0] = np.nansum(abs(staged["x"][:9]))
    assert staged.symptoms() == {Symptom.NAN_LOST}


def test_all_that_must_not_be_read_holds_nan():
    staged = Staged("dtrmm:side=L,uplo=U,transa=N,diag=U,m=3,n=2,alpha=1,lda=4")
    finite = np.isfinite(staged["a"][:12].reshape(3, 4).T)
    assert finite.astype(int).tolist() == [[0, 1, 1], [0, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert np.isnan(Staged("dgemv:trans=N,m=2,n=2,alpha=1,beta=0")["y"][:2]).all()
    assert np.isnan(Staged("dgemv:trans=N,m=2,n=2,alpha=0,beta=1")["a"][:4]).all()


def test_band_and_packed_storage_follow_the_reference():
    band = Staged("dgbmv:trans=N,m=4,n=3,kl=2,ku=1,alpha=1,beta=0")
    assert np.isfinite(band.matrix("a", 4, 3, 4)).astype(int).tolist() == [
        [0, 1, 1],
        [1, 1, 1],
        [1, 1, 1],
        [1, 1, 0],
    ]
    packed = Staged("dspmv:uplo=L,n=2,alpha=1,beta=0")
    (a00, a10, a11), (x0, x1) = packed["a"][:3], packed["x"][:2]
    packed["y"][:2] = a00 * x0 + a10 * x1, a10 * x0 + a11 * x1
    assert packed.symptoms() == set()


@pytest.mark.parametrize("k", [16, 1024, 4096])
@pytest.mark.parametrize(("kept", "symptoms"), [(24, set()), (11, {Symptom.IMPRECISE})])
def test_the_bound_passes_the_worst_float_order_and_fails_tf32(k, kept, symptoms):
    staged = Staged(f"sgemm:transa=N,transb=N,m=40,n=40,k={k},alpha=1,beta=0,data=random")
    a, b = staged.matrix("a", 40, k, 40), staged.matrix("b", k, 40, k)
    a, b = (np.round(factor * 2.0**kept) / 2**kept for factor in (a, b))
    total = np.zeros((40, 40), np.float32)
    for step in range(k):
        total += a[:, step, None] * b[step]
    staged.matrix("c", 40, 40, 40)[...] = total
    assert staged.symptoms() == symptoms


def test_every_element_of_a_large_product_is_checked():
    staged = Staged("dgemm:transa=N,transb=N,m=300,n=200,k=100,alpha=1,beta=0")
    c = staged.matrix("c", 300, 200, 300)
    c[...] = np.einsum(
        "ik,kj", staged.matrix("a", 300, 100, 300), staged.matrix("b", 100, 200, 100)
    )
    c[299, 171] += 1
    (found,) = staged.evidence()
    detail = found.describe(0)
    assert detail.message.startswith("c[299,171]")
    assert "".join(detail.picture).count("#") == 1


@pytest.mark.parametrize(("h21", "h12", "wrong"), [(-3584, 1792, False), (-4096, 1, True)])
def test_rotmg_is_judged_by_its_properties(h21, h12, wrong):
    staged = Staged("drotmg:d1=1.6e9,d2=8e8,x1=8,y1=7")
    growth = 1 + 7 / 8 * 7 / 16
    staged["d1"][0], staged["d2"][0] = 1.6e9 / growth / 4096**2, 8e8 / growth / 4096**2
    staged["x1"][0] = 8 * growth * 4096
    staged["param"][:5] = -1, 4096, h21, h12, 4096
    assert bool(staged.symptoms()) == wrong


@pytest.mark.parametrize(("s", "r", "wrong"), [(1, 2j, False), (-1j, 2, False), (1j, 2, True)])
def test_both_conventions_of_complex_rotg_pass(s, r, wrong):
    staged = Staged("zrotg:a=0,b=2j")
    staged["c"][0], staged["s"][0], staged["a"][0] = 0, s, r
    assert bool(staged.symptoms()) == wrong


@pytest.mark.parametrize(
    ("alpha", "error", "symptoms"),
    [(-3, 0, set()), (-3, 2.0**-12, {Symptom.WRONG}), (2, 2.0**-21, {Symptom.WRONG})],
)
def test_alpha_may_be_taken_out_of_the_whole_sum(alpha, error, symptoms):
    staged = Staged(f"sgemm:transa=N,transb=N,m=9,n=9,k=2,alpha={alpha},beta=2")
    a, b, c = staged.matrix("a", 9, 2, 9), staged.matrix("b", 2, 9, 2), staged.matrix("c", 9, 9, 9)
    exact = alpha * np.einsum("ik,kj", a, b) + 2 * c
    c[...] = np.float32(alpha) * (np.einsum("ik,kj", a, b) + np.float32(2 / alpha) * c) + error
    assert (c != exact).any()
    assert staged.symptoms() == symptoms


def test_a_difference_keeps_its_order_whatever_the_sizes():
    one, many = Value(np.full((1, 1, 1), 1.0)), Value(np.full((1, 2, 2), 5.0))
    assert ((many - one).array == 4).all()
    assert ((one - many).array == -4).all()


@pytest.mark.parametrize(
    ("call_id", "output", "has_leeway"),
    [
        ("sgemm:transa=N,transb=N,m=1,n=1,k=1,alpha=-3,beta=2", "c", True),
        ("sgemm:transa=N,transb=N,m=1,n=1,k=1,alpha=2,beta=2", "c", False),
        ("ctrsv:uplo=L,trans=N,diag=N,n=1", "x", True),
        ("ctrsv:uplo=L,trans=N,diag=U,n=1", "x", False),
        ("strsv:uplo=L,trans=N,diag=N,n=1", "x", False),
    ],
)
@pytest.mark.parametrize("error", [2.0**-22, 2.0**-14])
def test_only_an_inexact_quotient_excuses_a_last_bit(call_id, output, has_leeway, error):
    staged = Staged(call_id)
    staged[output][0] = staged.answers.outputs[output].values.item() * (1 + error)
    excused = has_leeway and error < 1e-6
    assert staged.symptoms() == (set() if excused else {Symptom.WRONG})
