"""The Python API, on NumPy arrays and, where there is a GPU, on CuPy's and PyTorch's."""

import copy
import gc
import itertools
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix import api
from blasmatrix.errors import UnavailableError, UsageError

RANDOM = np.random.default_rng(0)


def opened(backend, **options):
    try:
        return api.Blas(backend, **options)
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def blas():
    with api.Blas() as blas:
        yield blas


@pytest.fixture(scope="module", params=["cblas", "fortran", "cublas"])
def vendor(request):
    """Only the first has row-major calls of its own."""
    with opened("cublas" if request.param == "cublas" else "openblas") as blas:
        if request.param == "fortran":
            blas.backend = copy.copy(blas.backend)
            blas.backend.conventions = {"fortran": blas.backend.conventions["fortran"]}
        xp = pytest.importorskip("cupy") if request.param == "cublas" else np
        yield SimpleNamespace(blas=blas, xp=xp, name=request.param)


def numbers(*shape, dtype=complex):
    parts = RANDOM.integers(-3, 4, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def placed(xp, values, order):
    """As a block of a larger array, with NaN around it."""
    room = xp.full([size + 3 for size in values.shape], np.nan, values.dtype, order=order)
    view = room[tuple(slice(1, 1 + size) for size in values.shape)]
    view[...] = xp.asarray(values)
    return view


def op(a, letter):
    return {"N": a, "T": a.T, "C": a.conj().T}[letter]


def half(a, uplo):
    return np.triu(a) if uplo == "U" else np.tril(a)


def mirrored(a, uplo, letter):
    off = half(a, uplo) - np.diag(np.diag(a))
    return off + op(off, letter) + np.diag(np.diag(a).real if letter == "C" else np.diag(a))


def problems(dtype):
    """(routine, operands, options, expected output), with the output last."""
    is_complex, m, n, k = dtype is complex, 4, 3, 5
    alpha = 2 + 1j if is_complex else 2

    def some(*shape):
        return numbers(*shape, dtype=dtype)

    for p, q in itertools.product("NTC", repeat=2):
        a, b, c = some(m, k), some(k, n), some(m, n)
        options = {"transa": p, "transb": q, "alpha": alpha, "beta": -1}
        yield "gemm", (op(a, p), op(b, q), c), options, alpha * a @ b - c
    for p in "NTC":
        a, x = some(m, n), some(n)
        yield "gemv", (op(a, p), x, some(m)), {"trans": p}, a @ x
    x, y, a = some(m), some(n), some(m, n)
    yield "geru" if is_complex else "ger", (x, y, a), {}, a + np.outer(x, y)
    for uplo, side in itertools.product("UL", "LR"):
        a, b = some(*[m if side == "L" else n] * 2), some(m, n)
        sided = (lambda a, b=b: a @ b) if side == "L" else (lambda a, b=b: b @ a)
        options = {"uplo": uplo, "side": side}
        yield "symm", (a, b, some(m, n)), options, sided(mirrored(a, uplo, "T"))
        if is_complex:
            yield "hemm", (a, b, some(m, n)), options, sided(mirrored(a, uplo, "C"))
        for p in "NTC":
            yield "trmm", (a, b), options | {"transa": p}, sided(op(half(a, uplo), p))
    for uplo in "UL":
        a, b, c, t, x = some(n, k), some(n, k), some(n, n), some(n, n), some(n)
        kept = c - half(c, uplo)
        for p in "NT":
            options = {"uplo": uplo, "trans": p}
            yield "syrk", (op(a, p), c), options, kept + half(a @ a.T, uplo)
            yield "syr2k", (op(a, p), op(b, p), c), options, kept + half(a @ b.T + b @ a.T, uplo)
            yield "trmv", (t, x), options, op(half(t, uplo), p) @ x
        for p in "NC" if is_complex else ():
            options, ab = {"uplo": uplo, "trans": p}, alpha * a @ op(b, "C")
            yield "herk", (op(a, p), c), options, kept + half(a @ op(a, "C"), uplo)
            whole = kept + half(ab + op(ab, "C"), uplo)
            yield "her2k", (op(a, p), op(b, p), c), options | {"alpha": alpha}, whole
        name, letter = ("hemv", "C") if is_complex else ("symv", "T")
        yield name, (t, x, some(n)), {"uplo": uplo}, mirrored(t, uplo, letter) @ x
        if not is_complex:
            yield "syr", (x, c), {"uplo": uplo}, c + half(np.outer(x, x), uplo)


@pytest.mark.parametrize("dtype", [float, complex])
def test_every_mix_of_memory_orders_is_right_or_refused(vendor, dtype):
    refused = set()
    for name, operands, options, expected in problems(dtype):
        for orders in itertools.product(*("CF"[: each.ndim] for each in operands)):
            arrays = [placed(vendor.xp, *each) for each in zip(operands, orders, strict=True)]
            try:
                vendor.blas.call(name, *arrays, **options)
            except UsageError:
                alike = {o for o, each in zip(orders, operands, strict=True) if each.ndim == 2}
                refused.add((name, len(alike) == 1))
            else:
                assert arrays[-1].tolist() == expected.tolist(), (name, options, orders)
    # A conjugate without a transpose is the one thing that column-major BLAS cannot say.
    cannot = {"gemv", "hemv"} if dtype is complex and vendor.name != "cblas" else set()
    assert {name for name, alike in refused if alike} == cannot
    assert dtype is complex or {name for name, _ in refused} == {"symm", "syr2k"}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.tuples(*[st.integers(0, 3)] * 3), st.text("CF", min_size=3, max_size=3))
def test_thin_and_empty_matrices(blas, sizes, orders):
    m, n, k = sizes
    operands = [numbers(*shape, dtype=np.float32) for shape in ((m, k), (k, n), (m, n))]
    a, b, c = map(placed, [np] * 3, operands, orders)
    blas.gemm(a, b, c, beta=2)
    assert c.tolist() == (operands[0] @ operands[1] + 2 * operands[2]).tolist()


def test_vectors_with_any_stride_and_their_reductions(vendor):
    blas, values = vendor.blas, np.array([1.0, -7, 2, 4, 5, -6, 3, 0])
    x = vendor.xp.asarray(values)
    assert blas.dot(x[::-2], x[:4]) == values[::-2] @ values[:4]
    assert blas.asum(x[::-3]) == 12
    assert blas.iamax(x[2:]) == 3
    result = vendor.xp.zeros(())
    blas.ddot(x, x, result)
    assert float(result) == values @ values


def test_band_packed_and_batched_operands(vendor):
    blas, xp = vendor.blas, vendor.xp
    x, y = xp.asarray([1.0, 2, 3]), xp.zeros(3)
    blas.gbmv(xp.asarray([[1.0, 2, 3], [4, 5, 0]], order="F"), x, y, kl=1, ku=0)
    assert y.tolist() == [1, 8, 19]
    blas.tpmv(xp.asarray([1.0, 2, 3, 4, 5, 6]), x, uplo="U")
    assert x.tolist() == [17, 21, 18]
    if vendor.name != "fortran":
        a, b, c = numbers(2, 3, 4, dtype=float), numbers(2, 4, 5, dtype=float), xp.zeros((2, 3, 5))
        blas.gemm_batch_strided(xp.asarray(a), xp.asarray(b), c)
        assert c.tolist() == (a @ b).tolist()


def test_a_prepared_call_sees_new_data_and_keeps_its_operands_alive(blas):
    x, y = np.ones(3, complex), np.zeros(3, complex)
    call = blas.prepare("axpy", x, y, alpha=1j)
    call()
    x[:] = 2
    del x
    gc.collect()
    _reuse = [np.full(3, 9, complex) for _ in range(50)]
    call()
    assert y.tolist() == [3j] * 3


def test_blocks_of_one_matrix_are_no_overlap(blas):
    a = numbers(6, 6, dtype=float)
    expected = a[2:, 2:] - a[2:, :2] @ a[:2, 2:]
    blas.gemm(a[2:, :2], a[:2, 2:], a[2:, 2:], alpha=-1, beta=1)
    assert a[2:, 2:].tolist() == expected.tolist()


A, X = np.zeros((4, 4)), np.zeros(4)
HUGE = np.lib.stride_tricks.as_strided(X, (1 << 31,))


@pytest.mark.parametrize(
    ("name", "arrays", "options", "message"),
    [
        ("gemn", (), {}, "did you mean"),
        ("gemm", (A, A), {}, "takes the arrays a, b, c"),
        ("gemm", (A, A[:3], A.copy()), {}, r"k is 4, but b has shape \(3, 4\)"),
        ("gemm", (A, A, X), {}, "must be 2-dimensional"),
        ("gemm", (A, A.astype("f"), A.copy()), {}, "b is float32 where dgemm takes float64"),
        ("gemm", (A, A.copy(), A), {}, "c is written to, but overlaps a"),
        ("gemm", (A, A, np.zeros((8, 8))[::2, ::2]), {}, "c is not row- or column-major"),
        ("gemm", (A, A, np.broadcast_to(A.copy(), (4, 4))), {}, "read-only"),
        ("gemm", (A, A, A.tolist()), {}, "c is a list"),
        ("gemm", (A, A, A.astype(">f8")), {}, "c cannot be used in place"),
        ("gemm", (A, A, A.copy()), {"transa": "X"}, "one of N, T, C"),
        ("gemm", (A, A, A.copy()), {"alfa": 1}, "alpha"),
        ("gemm", (A, A, A.copy()), {"alpha": 1j}, "alpha must be a float64"),
        ("trsv", (A, X), {}, "uplo must be given"),
        ("tpsv", (X, X.copy()), {"uplo": "U"}, "no triangle"),
        ("tbsv", (A.T, X), {"uplo": "U", "k": 4}, "needs 5 rows"),
        ("iamax", (X[::-1],), {}, "backwards"),
        ("dot", (X, X, np.zeros(2)), {}, "must hold 1 element"),
        ("dot", (np.broadcast_to(1.0, 4), X), {}, "stride is 0"),
        ("scal", (np.zeros(33, "u1")[1:].view(float),), {}, "not aligned"),
        ("scal", (HUGE,), {}, "n is 2147483648"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_named(blas, name, arrays, options, message):
    with pytest.raises(UsageError, match=message):
        blas.call(name, *arrays, **options)


def test_nothing_is_called_through_a_closed_handle():
    with api.Blas() as blas:
        call = blas.prepare("scal", X)
    for late in (call, lambda: blas.scal(X)):
        with pytest.raises(UsageError, match="closed"):
            late()


def test_the_example_runs():
    script = Path(__file__).parents[2] / "examples/native_api/layer.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, "exact" in done.stdout) == (0, True), done.stderr


def test_a_graph_reads_device_scalars_and_data_as_it_is_replayed():
    cupy = pytest.importorskip("cupy")
    with opened("cublas", stream=(stream := cupy.cuda.Stream(non_blocking=True))) as blas, stream:
        alpha, x, y = cupy.zeros(()), cupy.ones(3), cupy.zeros(3)
        replay = blas.capture(lambda: blas.axpy(x, y, alpha=alpha))
        alpha += 2
        x += 1
        replay()
        replay()
        assert y.tolist() == [8] * 3
        with pytest.raises(UsageError, match="in cuda memory"):
            blas.axpy(np.ones(3), y)


def test_pytorch_tensors_on_a_pytorch_stream():
    torch = pytest.importorskip("torch")
    opened("cublas").close()
    stream = torch.cuda.Stream()
    with api.Blas("cublas", stream=stream) as blas, torch.cuda.stream(stream):
        a, c = torch.zeros((8, 8), device="cuda"), torch.empty((8, 8), device="cuda")
        call = blas.prepare("gemm", a, a.T, c)
        call()
        torch.cuda._sleep(50_000_000)
        a += 1
        call()
        assert not stream.query()
        assert c.sum().item() == 512
        with pytest.raises(UsageError, match="cannot be used in place"):
            blas.gemm(a.requires_grad_(), a, c)
