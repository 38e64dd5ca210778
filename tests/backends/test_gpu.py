"""cuBLAS and rocBLAS as far as they can be checked without a GPU: against their own headers.

ROCBLAS_HEADERS lists include folders, separated by colons, one for each release to check.
"""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from blasmatrix import backends
from blasmatrix.backends._cublas_handle import SETTINGS_IN_C
from blasmatrix.backends.base import package_folders
from blasmatrix.cases.ids import parse_id
from blasmatrix.engine import marshal
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.target import Target
from blasmatrix.errors import BlasmatrixError, UsageError
from blasmatrix.oracle import expectations
from blasmatrix.repro.experiments import Counterexample
from blasmatrix.repro.source import reproducer
from blasmatrix.routines import ROUTINES
from blasmatrix.rules import Symptom
from blasmatrix.settings import Settings

ROCM_HEADERS = os.environ.get("ROCBLAS_HEADERS", "").split(":")


@pytest.fixture(scope="module")
def cublas(absent):
    found = [p for folder in package_folders("nvidia") for p in folder.glob("*/lib/libcublas.so.*")]
    backend = backends.create("cublas", found[0] if found else absent("needs nvidia-cublas"))
    info = backend.inspect()
    return backend.described(replace(info, properties={**info.properties, "device": "no device"}))


@pytest.fixture(params=ROCM_HEADERS)
def rocblas(request, absent, shared_library, monkeypatch):
    """Makes a backend on a real header, and an empty function for each that the header declares."""
    folder = Path(request.param or absent("ROCBLAS_HEADERS is not set"))
    monkeypatch.setenv("ROCM_PATH", str(folder.parent))
    text = "".join(path.read_text() for path in folder.glob("rocblas/internal/*.h"))
    names = set(re.findall(r"\b(rocblas_\w+)\(", text)) - {"rocblas_get_version_string"}
    own = re.search(r"define ROCBLAS_VERSION_MAJOR\s+(\d+)", text)[1]

    def make(major=lambda own: own):
        source = "#include <string.h>\n" + "".join(f"void {name}(void) {{}}\n" for name in names)
        source += "int rocblas_get_version_string(char *text, size_t size)"
        source += f'{{ return !strncpy(text, "{major(int(own))}.1.0.abc", size); }}'
        backend = backends.create("rocblas", shared_library(source, name="librocblas.so.0"))
        return backend.described(backend.inspect())

    return make


def missing(backend):
    return {name for name, r in ROUTINES.items() if backend.skip_reason(r, "host", "in_order")}


def standard(names):
    return {name for name in names if not ROUTINES[name].extension}


def test_cublas_matches_its_header(cublas):
    assert standard(missing(cublas)) == {"sdsdot", "dsdot"}
    spelled = [cublas.spell(routine, "device") for routine in ROUTINES.values()]
    assert {p.symbol for p in spelled if not isinstance(p, str)} <= cublas.exported
    assert cublas.compile().is_file()


def test_rocblas_matches_its_header(rocblas):
    backend = rocblas()
    assert standard(missing(backend)) == {"sdsdot", "dsdot"}
    assert not missing(backend) & {"hgemm_batch", "gemm_s8s8s32_batch_strided", "zomatcopy"}
    assert backend.compile().is_file()


def test_the_trmm_of_another_rocblas_is_refused(rocblas):
    with pytest.raises(BlasmatrixError, match="rocblas_strmm"):
        rocblas(lambda own: 3 if own >= 4 else 4).compile()


@pytest.mark.parametrize(("trans", "sizes"), [("N", [2, 3]), ("T", [3, 2]), ("C", [3, 2])])
def test_geam_is_given_the_sizes_of_the_copy(cublas, trans, sizes):
    call = parse_id(f"zomatcopy:trans={trans},m=2,n=3,alpha=1", "host")
    prototype = cublas.prototype(call.routine, "host")
    values = marshal.argument_values(call, prototype)
    assert [marshal.numbers(param, values, 1)[0] for param in prototype.params[3:5]] == sizes


@pytest.mark.parametrize(
    ("call", "seconds"),
    [
        ("zgbmv:trans=T,m=2200000,n=2200000,kl=0,ku=0,alpha=1,beta=1", 1.35),
        ("ssbmv:uplo=U,n=2200000,k=0,alpha=1,beta=1", 0.35),
        ("zhbmv:uplo=L,n=2200000,k=0,alpha=1,beta=1", 0.73),
        ("dtbmv:uplo=U,trans=N,diag=N,n=2200000,k=0", 0.34),
        ("ztbsv:uplo=L,trans=T,diag=N,n=2200000,k=0", 1.14),
    ],
)
def test_a_long_band_may_take_far_longer_than_on_an_h100(cublas, call, seconds):
    assert cublas.allowance(parse_id(call, "host")) > 50 * seconds
    assert cublas.allowance(parse_id(call.replace("2200000", "2200"), "host")) < 1


@pytest.mark.parametrize(("routine", "seconds"), [("zgemm", 0.01), ("gemm_f16f16f32", 0.0002)])
def test_a_large_product_has_hung_after_a_minute_at_most(cublas, routine, seconds):
    """The seconds are those of an H100 at the peak rate of its data sheet, rounded up."""
    call = parse_id(f"{routine}:transa=N,transb=N,m=4096,n=4096,k=4096,alpha=1,beta=1", "host")
    assert 1000 * seconds < cublas.allowance(call) < 30
    assert cublas.allowance(call.take([0] * 10)) > 5 * cublas.allowance(call)


def test_the_reproducers_of_cublas_compile(cublas, tmp_path):
    with Checker(Target(Settings("cublas"), cublas)) as checker:
        known = expectations.load(cublas.expectations(), cublas.properties)
        examples = {entry.example: Symptom(min(entry.symptoms)) for entry in known}
        small = "sgemv:trans=N,m=2,n=2,alpha=1,beta=0,interface=host"
        others = ["focus=a,place=end", *(f"handle={each}" for each in SETTINGS_IN_C)]
        examples |= {f"{small},{other}": Symptom.CRASH for other in others}
        for call, symptom in examples.items():
            failure = Counterexample(parse_id(call), symptom)
            source = reproducer(failure, checker)
            (tmp_path / "repro.c").write_text(source)
            build = re.search(r"^ \*   (cc .*)", source, re.MULTILINE)[1]
            subprocess.run(build, shell=True, cwd=tmp_path, check=True)


_BATCH = "transa=N,transb=N,m=4,n=4,k=4,alpha=1,beta=0,batch=2"


@pytest.mark.parametrize(
    ("call", "served"),
    [
        (f"dgemm_batch:{_BATCH},groups=2,interface=host", True),
        (f"dgemm_batch:{_BATCH},groups=2,interface=device", False),
        (f"zgemm_batch:{_BATCH},groups=1,a_offset=1,interface=host", True),
        (f"hgemm_batch:{_BATCH},groups=1,a_offset=8,interface=host", True),
        (f"hgemm_batch:{_BATCH},groups=1,a_offset=4,interface=host", False),
        (f"gemm_s8s8s32_batch:{_BATCH},groups=1,lda=5,interface=host", False),
    ],
)
def test_calls_outside_the_manual_are_not_made(cublas, call, served):
    assert np.all(cublas.supports(parse_id(call))) == served


@pytest.mark.parametrize("name", ["cublas", "rocblas"])
def test_another_library_is_refused(name, shared_library):
    backend = backends.create(name, shared_library("void dgemm_(void) {}"))
    with pytest.raises(UsageError, match=f"is not {name}"):
        backend.inspect()


@pytest.mark.parametrize(("name", "node"), [("cublas", "/dev/nvidiactl"), ("rocblas", "/dev/kfd")])
def test_without_a_device_the_status_is_3(name, node, tmp_path):
    if Path(node).exists():
        pytest.skip("this machine has the device")
    command = [sys.executable, "-m", "blasmatrix", "run", "--backend", name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3
    assert re.fullmatch(r"blasmatrix: this machine has no \w+ GPU.*\n", done.stderr)
