"""The two backends reach their libraries as those expect, through both APIs."""

import subprocess
import sys
import weakref
from unittest import mock

import numpy as np
import pytest

from blasmatrix.cases import ids
from blasmatrix.oracle import expectations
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
    absent = {r.family for r in ROUTINES.values() if isinstance(backend.prototype(r, "usm"), str)}
    assert absent == {"sum", "gemm3m", "omatcopy2"}


def test_clblast_defines_every_symbol_that_is_spelled(start):
    backend = start("clblast").backend
    reasons = [backend.prototype(routine, "c") for routine in ROUTINES.values()]
    assert not [reason for reason in reasons if "does not define" in str(reason)]


def test_an_exception_becomes_a_status(start):
    checker = start("onemkl_sycl")
    calls = ids.parse_id("dgemv:trans=N,m=3,n=4,alpha=1,beta=1", "usm")
    (evidence,) = checker.check(calls, added={"lda": -2}).evidence
    assert evidence.symptom == "valid call refused"
    assert "lda" in evidence.describe(0).message


def test_clblast_gets_offset_zero_and_keeps_its_buffers_until_the_next_upload(start):
    backend = start("clblast").backend
    import pyopencl as cl

    from blasmatrix.backends._clblast import adapted
    from blasmatrix.queues import open_device

    device, seen = open_device("opencl"), []
    stream, arena = device.stream(), device.upload(memoryview(bytes(16384)))
    handle, prototype = backend.handle(stream.native), backend.prototype(ROUTINES["saxpy"], "c")
    saxpy = backend.library.bind(prototype)

    def spy(*row):
        seen.append((row[3], row[6], cl.Buffer.from_int_ptr(row[2])))
        return saxpy(*row)

    call = handle.bind(adapted(spy, prototype), "c")
    assert [call(4, 1.0, arena, 1024, 1, arena, 2051, 1) for _ in range(2)] == [0, 0]
    stream.wait()
    assert (*seen[0][:2], seen[0][2].offset) == (0, 3, 4096)
    assert seen[1][2] == seen[0][2]
    device.upload(memoryview(bytes(16384)))
    call(4, 1.0, arena, 1024, 1, arena, 2051, 1)
    stream.wait()
    assert seen[2][2] != seen[0][2]


def test_sub_buffers_are_released_newest_first(start):
    start("clblast")
    from blasmatrix.queues.opencl import Tails

    whole, released = mock.MagicMock(size=4096), []
    whole.context.devices[0].mem_base_addr_align = 8 * 512

    def sub_region(origin, size):
        weakref.finalize(buffer := set(), released.append, origin)
        return buffer

    whole.get_sub_region = sub_region
    tails = Tails(whole)
    assert [tails.holding(start)[1] for start in (1030, 8, 1040, 2048)] == [6, 8, 16, 0]
    tails.release()
    assert released == [2048, 0, 1024]


@pytest.mark.parametrize(
    ("backend", "variable", "value", "words"),
    [
        ("clblast", "PYOPENCL_CTX", "no such platform", "no OpenCL device"),
        ("onemkl_sycl", "CXX", "no-such-compiler", "C++ compiler"),
    ],
)
def test_what_is_missing_is_named(start, monkeypatch, backend, variable, value, words):
    start(backend)
    monkeypatch.setenv(variable, value)
    command = [sys.executable, "-m", "blasmatrix", "doctor", backend]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (3, "")
    assert words in done.stdout


def test_nvidia_gets_no_sub_buffers_from_several_threads(start, monkeypatch):
    backend = start("clblast").backend
    names = ("saxpy:n=4,alpha=2,callers=4", "saxpy_batch:n=4,alpha=2,groups=1,batch=2,callers=4")
    calls = [ids.parse_id(name, "c") for name in names]
    assert [backend.supports(each).all() for each in calls] == [True, True]
    monkeypatch.setitem(backend.properties, "driver", "NVIDIA CUDA 580.178.04")
    assert [backend.supports(each).all() for each in calls] == [False, True]
