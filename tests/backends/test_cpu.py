"""The vendors' own libraries for the CPU, and their headers."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from blasmatrix import backends
from blasmatrix.cases.ids import parse_id
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.engine.target import Target
from blasmatrix.errors import BlasmatrixError, UnavailableError
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import Settings

VENDORS = {
    "openblas": ("OpenBLAS", "32", "daxpby zgemm3m dimatcopy dgemm_batch"),
    "openblas64": ("OpenBLAS", "64", "daxpby zgemm3m dimatcopy dgemm_batch"),
    "mkl": ("MKL", "32", "hgemm gemm_bias_s8u8s32 zomatcopy2 domatadd_batch_strided ddgmm_batch"),
    "blis": ("BLIS", "32", "daxpby dgemmt dgemm_batch"),
    "netlib": ("netlib", "32", "sdsdot zrotg"),
}


@pytest.mark.parametrize("name", VENDORS)
def test_every_prototype_matches_the_header(installed, name):
    backend = installed(name)
    _, bits, routines = VENDORS[name]
    assert backend.properties["integer_bits"] == bits
    assert not any(backend.skip_reason(ROUTINES[r], "cblas", "") for r in routines.split())
    assert backend.headers().includes
    assert backend.compile().is_file()


@pytest.mark.parametrize("name", VENDORS)
def test_a_path_alone_finds_the_same(installed, name):
    named = installed(name)
    found = detect(Settings(library=named.path)).backend
    assert re.match(rf"{VENDORS[name][0]} \d+\.\d+", found.properties["library_version"])
    assert found.properties == named.properties
    assert found.exported == named.exported


def test_mkl_says_which_kernels_it_chose(installed):
    intel = "GenuineIntel" in Path("/proc/cpuinfo").read_text()
    assert re.fullmatch(
        "(AVX|SSE).{1,5}" if intel else "generic", installed("mkl").properties["kernel"]
    )


def test_the_header_of_the_other_integer_width_is_refused(installed, monkeypatch):
    backend = installed("mkl")
    headers = backend.headers()
    monkeypatch.setattr(
        backend, "headers", lambda: type(headers)(**vars(headers) | {"flags": ("-DMKL_ILP64",)})
    )
    with pytest.raises(BlasmatrixError, match="otherwise than as"):
        backend.compile()


def test_a_missing_header_says_how_to_get_it(installed, monkeypatch, tmp_path):
    backend = installed("netlib")
    monkeypatch.setattr(backend, "header_files", lambda: [tmp_path / "cblas.h"])
    with pytest.raises(UnavailableError, match="apt install libblas-dev, or use --api rt"):
        backend.compile()


def test_both_openblas_builds_share_their_expectations(installed):
    assert installed("openblas64").expectations() == installed("openblas").expectations()


def test_a_thin_product_may_take_far_longer_than_in_mkl(installed):
    """On a quiet machine, MKL 2026.2 takes about 6.5 s."""
    call = (
        "gemm_bias_s8u8s32:transa=N,transb=N,offsetc=R,m=3,n=2097157,k=2,alpha=2,ao=1,bo=3,beta=1"
    )
    assert installed("mkl").allowance(parse_id(call, "cblas")) > 5 * 6.5
    assert installed("mkl").allowance(parse_id(call.replace("2097157", "2097"), "cblas")) < 0.1


def test_mkl_may_number_a_bad_argument_with_a_minus(installed):
    """It does so once a bad CBLAS call has followed a sound Fortran one."""
    call = "dgemv:trans=N,m=2,n=2,alpha=1,beta=1"
    steps = [(call, "fortran"), *((f"{call},invalid=incx", each) for each in ("cblas", "fortran"))]
    with Checker(Target(Settings("mkl"), installed("mkl"))) as checker:
        assert [checker.check(parse_id(*step)).evidence for step in steps] == [[]] * 3


def test_what_an_interface_cannot_spell_is_not_called():
    backend = backends.create("openblas")
    cblas = backend.conventions["cblas"]
    spellings = {kind: each for kind, each in cblas.enumerations.items() if kind != "side"}
    members = {key: each for key, each in spellings["trans"].members.items() if key != "C"}
    spellings["trans"] = replace(spellings["trans"], members=members)
    backend.conventions = {"cblas": replace(cblas, enumerations=spellings)}
    backend = backend.described(backend.inspect())
    assert "no spelling for the option side" in backend.skip_reason(ROUTINES["dsymm"], "cblas", "")
    for trans, served in ("T", True), ("C", False):
        call = parse_id(f"dgemv:trans={trans},m=2,n=2,alpha=1,beta=0", "cblas")
        assert np.all(backend.supports(call)) == served
