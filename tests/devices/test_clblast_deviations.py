"""Each known deviation of CLBlast, in plain calls that use nothing of the harness."""

import ctypes
import threading
import time

import numpy as np
import pytest
from packaging.version import Version

cl = pytest.importorskip("pyopencl")
COL, NO, UPPER, UNIT = 102, 111, 121, 132
INVALID_LDA = -1016


class Plain:
    def __init__(self, name):
        self.library, self.context = ctypes.CDLL(name), cl.create_some_context(interactive=False)
        self.queue = cl.CommandQueue(self.context)

    def buffer(self, array):
        return cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def __call__(self, name, *arguments):
        """Arrays are sent to the device and fetched back. Integers all fit a `size_t`."""
        given = [self.buffer(a) if isinstance(a, np.ndarray) else a for a in arguments]
        words = [
            ctypes.c_float(a) if isinstance(a, float) else ctypes.c_size_t(getattr(a, "int_ptr", a))
            for a in given
        ]
        queue = ctypes.byref(ctypes.c_size_t(self.queue.int_ptr))
        status = self.library[f"CLBlast{name}"](*words, queue, None)
        self.queue.finish()
        for array, buffer in zip(arguments, given, strict=True):
            if array is not buffer:
                cl.enqueue_copy(self.queue, array, buffer)
        return status


@pytest.fixture(scope="module")
def call(start):
    return Plain(start("clblast").backend.path)


def floats(*values):
    return np.array(values, np.float32)


def gemv(call, trans, beta, y):
    return call("Sgemv", COL, trans, 1, 1, 1.0, floats(1), 0, 1, floats(1), 0, 1, beta, y, 0, 1)


def test_an_unknown_option_is_accepted(call):
    assert gemv(call, 63, 1.0, floats(1)) == 0


def test_a_zero_alpha_lets_nan_through(call):
    assert call("Saxpy", 1, 0.0, floats(np.nan), 0, 1, y := floats(1), 0, 1) == 0
    assert np.isnan(y).all()


def test_a_zero_beta_lets_nan_through(call):
    assert gemv(call, NO, 0.0, y := floats(np.nan)) == 0
    assert np.isnan(y).all()


@pytest.mark.parametrize("front", [("Ssbmv", COL, UPPER, 2, 0), ("Sgbmv", COL, NO, 2, 2, 0, 0)])
def test_a_diagonal_band_is_refused(call, front):
    a, x, y = (floats(1, 1, 1, 1) for _ in range(3))
    assert call(*front, 1.0, a, 0, 1, x, 0, 1, 1.0, y, 0, 1) == INVALID_LDA


@pytest.mark.parametrize(("value", "norm"), [(1e30, np.inf), (1e-30, 0)])
def test_nrm2_is_unscaled(call, value, norm):
    assert call("Snrm2", 1, result := floats(1), 0, floats(value), 0, 1) == 0
    assert result[0] == norm


def test_the_index_of_amax_before_1_6(call, start):
    old = "CLBlast 1.5" in start("clblast").backend.properties["library_version"]
    strided, imaginary = np.zeros((2, 1), np.uint32)
    assert call("iSamax", 2, strided, 0, floats(0, 1, 0, 0, 9), 1, 3) == 0
    assert call("iCamax", 2, imaginary, 0, np.array([2, 1 + 9j], np.complex64), 0, 1) == 0
    assert (strided[0], imaginary[0]) == ((4, 0) if old else (1, 1))


def test_each_call_leaks_from_1_7(call, start):
    class Heap(ctypes.Structure):
        _fields_ = (("counts", ctypes.c_uint * 10),)

    version = start("clblast").backend.properties["library_version"].split()[1]
    mallinfo, used = ctypes.CFUNCTYPE(Heap)(("mallinfo", ctypes.CDLL(None))), []
    x, y = call.buffer(floats(1)), call.buffer(floats(1))
    for _ in range(6):
        assert not any(call("Saxpy", 1, 1.0, x, 0, 1, y, 0, 1) for _ in range(1000))
        used.append(mallinfo().counts[7])
    assert round(np.median(np.diff(used)) / 32_000) == (Version(version) >= Version("1.7"))


def test_a_solve_writes_back_what_precedes_its_operand(call):
    n, other, first = 1000, cl.CommandQueue(call.context), floats(0)
    a = call.buffer(np.zeros(n * n, np.float32))
    for _ in range(200):
        x = call.buffer(np.zeros(1 + n, np.float32))
        solve = ("Strsv", COL, UPPER, NO, UNIT, n, a, 0, n, x, 1, 1)
        (solving := threading.Thread(target=call, args=solve)).start()
        time.sleep(0.002)
        cl.enqueue_copy(other, x, floats(7))
        other.finish()
        solving.join()
        cl.enqueue_copy(other, first, x)
        if first[0] != 7:
            return
    pytest.fail("the element before x kept what the other queue wrote")
