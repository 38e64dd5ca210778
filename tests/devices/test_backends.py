"""The two backends reach their libraries as those expect, through both APIs."""

import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

from blasmatrix.cases import ids
from blasmatrix.oracle import expectations
from blasmatrix.queues import open_device
from blasmatrix.routines import ROUTINES

BACKENDS = {"clblast": "c", "onemkl_sycl": "usm"}
# One call for each way of passing an argument.
CALLS = [
    "zaxpy:n=5,alpha=1+2j,incx=2,y_offset=3",
    "scnrm2:n=5,x_offset=1",
    "isamax:n=1",
    "sgemv:trans=T,m=3,n=4,alpha=2,beta=-1,a_offset=5,layout=row",
    "caxpy_batch:n=3,alpha=-2j,groups=1,batch=3",
]


def symptoms(checker, call_id):
    calls = ids.parse_id(call_id, BACKENDS[checker.backend.name])
    assert np.all(checker.backend.supports(calls))
    verdict = checker.check(calls)
    assert verdict.ran.all()
    return {str(evidence.symptom) for evidence in verdict.evidence}


@pytest.mark.parametrize("api", ["rt", "ct"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_each_kind_of_argument_arrives(start, backend, api):
    checker = start(backend, api=api)
    assert {call: symptoms(checker, call) for call in CALLS} == {call: set() for call in CALLS}


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_known_deviation_shows_in_its_example(start, backend):
    checker = start(backend)
    for known in expectations.load(checker.backend.expectations(), checker.backend.properties):
        assert known.covers(ids.parse_id(known.example, BACKENDS[backend])).all(), known.origin
        if not known.sometimes and known.symptoms.isdisjoint({"hang", "out of order"}):
            assert symptoms(checker, known.example) & known.symptoms, known.origin


def test_onemkl_lacks_no_routine_for_a_misspelt_overload(start):
    backend = start("onemkl_sycl").backend
    absent = {ROUTINES[name].family for name, _ in backend.info.absent}
    assert absent == {"sum", "gemm3m", "omatcopy2", "syrkx"}


def test_clblast_defines_every_symbol_that_is_spelled(start):
    backend = start("clblast").backend
    reasons = backend.info.absent.values()
    assert not [reason for reason in reasons if "does not define" in str(reason)]


def test_an_exception_becomes_a_status(start):
    checker = start("onemkl_sycl")
    calls = ids.parse_id("dgemv:trans=N,m=3,n=4,alpha=1,beta=1", "usm")
    (evidence,) = checker.check(calls, added={"lda": -2}).evidence
    assert evidence.symptom == "valid call refused"
    assert "lda" in evidence.describe(0).message


@pytest.fixture
def saxpy(start):
    """A device, and a function from places of x and y to (start of x's buffer, both offsets)."""
    backend = start("clblast").backend
    import pyopencl as cl

    device, prototype = open_device("opencl"), backend.prototype(ROUTINES["saxpy"], "c")
    arena = device.upload(memoryview(bytes(1 << 20)))

    def place(pairs, callers=1):
        rows = [(4, 1.0, arena, x, 1, arena, y, 1) for x, y in pairs]
        placed = backend.placed(device, prototype, rows, callers)
        return [(cl.Buffer.from_int_ptr(row[2]).offset, row[3], row[6]) for row in placed]

    return device, place


def test_clblast_gets_offset_zero_where_the_device_allows(saxpy):
    device, place = saxpy
    device.properties["driver"] = "Any other"
    pairs = [(1024 * k, 2051) for k in range(1, 40)]
    assert place(pairs) == [(4 * x, 0, 3) for x, _ in pairs]
    assert place(pairs, callers=2) == [(0, x, y) for x, y in pairs]


def test_nvidia_gets_few_sub_buffers(saxpy):
    device, place = saxpy
    device.properties["driver"] = "NVIDIA CUDA 580.178.04"
    pairs = [(1024 * k + 1, 2048) for k in range(1, 40)] + [(1024, 2048)]
    whole = [(0, x, y) for x, y in pairs]
    first = [(4096 * k, 1, 0) for k in range(1, 16)]
    assert place(pairs) == [*first, *whole[15:-1], (4096, 0, 0)]


def test_sub_buffers_last_until_the_next_upload_and_go_newest_first(saxpy):
    (device, _), released = saxpy, []

    class SubBuffer:
        def __init__(self, origin, size):
            self.int_ptr = origin

        def __del__(self):
            released.append(self.int_ptr)

    device.memory, device.alignment = mock.Mock(size=0, get_sub_region=SubBuffer), 512
    assert [device.tail(start)[1] for start in (1030, 8, 1040, 2048)] == [6, 8, 16, 0]
    assert not released
    device.upload(memoryview(bytes(4096)))
    assert released == [2048, 0, 1024]


@pytest.mark.parametrize(
    ("backend", "variable", "value", "words"),
    [
        ("clblast", "PYOPENCL_CTX", "no such platform", "no OpenCL device"),
        ("onemkl_sycl", "CXX", "no-such-compiler", "needs a compiler"),
    ],
)
def test_what_is_missing_is_named(start, monkeypatch, backend, variable, value, words):
    start(backend)
    monkeypatch.setenv(variable, value)
    command = [sys.executable, "-m", "blasmatrix", "doctor", backend]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (3, "")
    assert words in done.stdout
