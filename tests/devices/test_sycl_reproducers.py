"""oneMKL's and oneMath's reproducers build and run as their headings say.

They need the extra `onemkl_sycl`, or a build in ONEMATH_ROOT.
"""

import re
import signal
import subprocess
from dataclasses import replace

import pytest

from blasmatrix.cases import ids
from blasmatrix.oracle import expectations
from blasmatrix.repro.experiments import Counterexample, Experiments
from blasmatrix.repro.source import reproducer
from blasmatrix.rules import Symptom

# One call for each way of spelling an argument, and of checking a result.
CALLS = [
    "zgemv:trans=T,m=3,n=4,alpha=2-1j,beta=-1,incx=-2,a_offset=5,layout=row",
    "idamax:n=7,incx=2",
    "zrotg:a=3+1j,b=-2j",
    "srotmg:d1=2,d2=3,x1=5,y1=-1",
    "hgemm:transa=N,transb=T,m=2,n=3,k=4,alpha=0.5,beta=1",
    "gemm_bias_s8u8s32:transa=N,transb=N,offsetc=R,m=2,n=3,k=2,alpha=1,ao=-1,bo=2,beta=1",
    "cgemm_batch:transa=N,transb=C,m=2,n=3,k=2,alpha=-2j,beta=1,groups=2,batch=2",
]
ROUTES = [("onemkl_sycl", "rt", "usm"), ("onemath", "rt", "usm"), ("onemath", "ct", "buffer")]


@pytest.fixture
def execute(tmp_path):
    def execute(example, checker):
        source = reproducer(example, checker)
        (tmp_path / "repro.cpp").write_text(source)
        build, run = re.findall(r"^ \*   (.*)", source, re.MULTILINE)
        subprocess.run(build, shell=True, cwd=tmp_path, check=True)
        return subprocess.run(run, shell=True, cwd=tmp_path, capture_output=True, text=True)

    return execute


@pytest.mark.parametrize("call_id", CALLS, ids=lambda text: text.partition(":")[0])
@pytest.mark.parametrize(("backend", "api", "interface"), ROUTES)
def test_a_sound_call_passes(start, execute, backend, api, interface, call_id):
    checker, call = start(backend, api=api), ids.parse_id(call_id, interface)
    if reason := checker.backend.interfaces(call.routine, call.setup.layout)[interface]:
        pytest.skip(reason)
    assert execute(Counterexample(call), checker).stdout == "passed\n"


def test_onemaths_own_deviations_show_without_the_harness(start, execute):
    checker = start("onemath")
    entries = expectations.load(checker.backend.expectations(), checker.backend.properties)
    if not (examples := {entry.example for entry in entries if entry.example}):
        pytest.skip("this build has no known deviation of its own")
    for call_id in examples:
        failure = Experiments(checker, 0).confirm(Counterexample(ids.parse_id(call_id, "usm")))
        done = execute(failure, checker)
        if failure.symptom is Symptom.HANG:
            assert done.returncode in (-signal.SIGALRM, 128 + signal.SIGALRM)
        else:
            assert "]: expected" in done.stdout


def test_late_operands_tell_a_call_that_overtakes_its_queue(start, execute):
    checker = start("onemkl_sycl")
    if checker.backend.properties["device_type"] != "cpu":
        pytest.skip("it is on the CPU device that oneMKL's dot does not wait")
    sound = Counterexample(ids.parse_id("saxpy:n=40,alpha=2", "usm"), Symptom.UNORDERED)
    assert execute(sound, checker).returncode == 0
    overtaking = replace(sound, call=ids.parse_id("sdot:n=40", "usm"))
    assert "result[0]: expected" in execute(overtaking, checker).stdout
