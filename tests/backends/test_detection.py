"""What `--library` works out about a library that it has never seen."""

from pathlib import Path

import pytest

from blasmatrix.cases.ids import parse_id
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import Settings

SOURCE = Path(__file__).with_name("spelt.c").read_text()
CBLAS = ("-DCBLAS", "-DNAME(a,A)=cblas_##a")
FORTRAN_BUILDS = {
    "gfortran": ((), "dcopy_", "32"),
    "64 bits under plain names": (("-DINT=int64_t",), "dcopy_", "64"),
    "suffixed": (("-DINT=int64_t", "-DNAME(a,A)=a##_64_"), "dcopy_64_", "64"),
    "a suffix that lies": (("-DNAME(a,A)=a##_64_",), "dcopy_64_", "32"),
    "no underscore": (("-DNAME(a,A)=a",), "dcopy", "32"),
    "upper case, hidden result": (("-DNAME(a,A)=A", "-DHIDDEN_RESULT"), "DCOPY", "32"),
    "f2c": (("-DREAL=double", "-DHIDDEN_RESULT"), "dcopy_", "32"),
}


def faults(target, interface, names):
    """Negative increments go wrong at once if an integer has the wrong width."""
    with Checker(target) as checker:
        calls = [parse_id(f"{name}:n=5,incx=-2,incy=3,salt=7", interface) for name in names]
        return [found.symptom for call in calls for found in checker.check(call).evidence]


@pytest.mark.parametrize(("flags", "symbol", "bits"), FORTRAN_BUILDS.values(), ids=FORTRAN_BUILDS)
def test_fortran_conventions(shared_library, flags, symbol, bits):
    target = detect(Settings(library=shared_library(SOURCE, *flags)))
    assert list(target.backend.conventions) == ["fortran"]
    assert target.backend.prototype(ROUTINES["dcopy"], "fortran").symbol == symbol
    assert target.backend.properties["integer_bits"] == bits
    assert faults(target, "fortran", ["dcopy", "sdot", "zdotu"]) == []


@pytest.mark.parametrize("bits", ["32", "64"])
def test_cblas_alone(shared_library, bits):
    target = detect(Settings(library=shared_library(SOURCE, *CBLAS, f"-DINT=int{bits}_t")))
    assert list(target.backend.conventions) == ["cblas"]
    assert target.backend.properties["integer_bits"] == bits
    assert faults(target, "cblas", ["ddot"]) == []


def test_a_wrong_library_is_not_explained_away_as_another_convention(shared_library):
    source = SOURCE.replace("double complex sum = 0", "double complex sum = 1")
    target = detect(Settings(library=shared_library(source)))
    assert faults(target, "fortran", ["sdot", "zdotu"]) == ["wrong value"]


def test_extensions_under_other_names(shared_library):
    backend = detect(Settings(library=shared_library(SOURCE, *CBLAS, "-DOTHER_NAMES"))).backend
    names = ("dgemmt", "gemm_bf16bf16f32", "gemm_f16f16f32")
    symbols = [backend.prototype(ROUTINES[name], "cblas").symbol for name in names]
    assert symbols == ["cblas_dgemmtr", "cblas_sbgemm", "cblas_shgemm"]
    assert "do not agree" in backend.info.absent["hgemm", "cblas"]
    assert "does not define cblas_sgemmt" in backend.info.absent["sgemmt", "cblas"]
