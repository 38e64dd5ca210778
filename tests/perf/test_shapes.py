import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix.cases.ids import format_id
from blasmatrix.errors import UsageError
from blasmatrix.perf import cost, shapes
from blasmatrix.perf.options import BenchOptions
from blasmatrix.routines import ROUTINES


def labels(**request):
    return [each.label for each in shapes.choose(BenchOptions(**request), gpu=False)]


@pytest.mark.parametrize("gpu", [False, True])
def test_the_default_set_has_every_kind_of_shape(gpu):
    chosen = shapes.choose(BenchOptions(), gpu)
    assert len(chosen) == 32
    assert {"square", "tall", "wide", "deep"} <= {each.line for each in chosen}
    assert {each.routine.batch for each in chosen} == {"", "strided", "grouped"}


def test_every_routine_can_be_asked_for():
    chosen = shapes.choose(BenchOptions(routines="*"), gpu=True)
    assert {each.routine.name for each in chosen} == set(ROUTINES)
    assert all(cost.traffic(each.calls) > 0 <= cost.flops(each.calls) for each in chosen)


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(sorted(ROUTINES)), st.data())
def test_a_label_is_a_shape_for_the_same_call(name, data):
    sizes = [f"{each}={data.draw(st.integers(1, 9))}" for each in ROUTINES[name].dimensions]
    (first,) = shapes.parse(f"{name}:{','.join(sizes)}", threads=data.draw(st.integers(1, 2)))
    (again,) = shapes.parse(first.label)
    assert (again.label, format_id(again.calls)) == (first.label, format_id(first.calls))


def test_spellings_of_one_call_are_one_configuration():
    spelled = ["dgemm:8x8x8,transa=T", " DGEMM : 8 , transa = t,", "dgemm:k=8,m=8,n=8,transa=T"]
    spelled += ["dgemm:8,transa=T,alpha=1.0,transb=N", "dgemm:8 × 8 X 8,transa=T"]
    assert labels(shape=spelled) == ["dgemm:8,transa=T"]


def test_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "shapes.txt"
    path.write_bytes(b"\xef\xbb\xbf# ours\r\n\r\ndgemm:4x5x6  # why\r\n[sd]dot:7\r\n")
    assert labels(shapes=path) == ["dgemm:4x5x6", "sdot:7", "ddot:7"]
    assert labels(shapes=path, routines="d*") == ["dgemm:4x5x6", "ddot:7"]
    path.write_text("ddot:7\ndgemm:4x5\n")
    with pytest.raises(UsageError, match=r"shapes\.txt:2: .*dgemm takes mxnxk"):
        labels(shapes=path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dgem:4", "close names"),
        ("dgemm:m=4", "also needs n and k"),
        ("dgemm:0", "at least 1"),
        ("dgemm:1,024", "not NAME=VALUE"),
        ("dgemm:1e3", "cannot be"),
        ("dgemm:1000000", "more than"),
        ("dgemm:4,lda=2", "too small"),
        ("dgemm:4,data=nan", "has no 'data'"),
        ("dgemm:4,transa=Q", "one of N, T, C"),
        ("dgemm:4,alpha=nan", "finite"),
    ],
)
def test_a_bad_shape_names_its_fault(text, cause):
    with pytest.raises(UsageError, match=cause):
        labels(shape=[text])


@pytest.mark.parametrize(
    ("text", "flops", "elements"),
    [
        ("dgemm:3x5x7", 2 * 105, 21 + 35 + 15),
        ("dgemm:3x5x7,beta=1", 2 * 105, 21 + 35 + 2 * 15),
        ("zgemm:3x5x7", 8 * 105, 21 + 35 + 15),
        ("dgemm_batch_strided:2,batch=10", 160, 120),
        ("dsyrk:4x3", 4 * 5 * 3, 12 + 10),
        ("dsyr2k:4x3", 2 * 4 * 5 * 3, 24 + 10),
        ("dsymm:4x3", 2 * 16 * 3, 10 + 12 + 12),
        ("dtrmm:4x3,side=R", 4 * 3 * 4, 6 + 24),
        ("dgbmv:5x3,kl=1,ku=0", 12, 6 + 3 + 5),
        ("dsbmv:5,k=1", 2 * 13, 9 + 10),
        ("dger:3x5", 30, 8 + 30),
        ("daxpy:10", 20, 30),
        ("dscal:10", 10, 20),
        ("zdscal:10", 20, 20),
        ("drot:10", 60, 40),
        ("dcopy:10", 0, 20),
        ("ddot:10", 20, 21),
        ("dasum:10", 10, 11),
        ("dnrm2:10", 20, 11),
    ],
)
def test_cost(text, flops, elements):
    (found,) = shapes.parse(text)
    assert cost.flops(found.calls) == pytest.approx(flops)
    assert cost.traffic(found.calls) == elements * found.routine.element.size
