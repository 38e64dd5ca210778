"""Generated C: the compile-time binding, and the loops that make a block's calls."""

import pytest

from blasmatrix import backends
from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.dispatch import ct
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.errors import BlasmatrixError
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import Settings
from blasmatrix.toolchain import Toolchain

HEADER = """
enum CBLAS_ORDER { CblasRowMajor = 101, CblasColMajor = 102 };
void cblas_dger(enum CBLAS_ORDER, int m, int n, double alpha, const double *x, int incx,
                const double *y, int incy, double *a, int lda);
"""


@pytest.fixture
def build(tmp_path, monkeypatch, tiny):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    convention = backends.create("custom", tiny).conventions["cblas"]
    prototype = convention.prototype(ROUTINES["dger"], "cblas_dger")
    headers = ct.Headers(("vendor.h",), (tmp_path,))

    def build(header):
        (tmp_path / "vendor.h").write_text(header)
        return ct.build([prototype], headers, tiny, Toolchain())

    return build


def test_a_build_is_reused_until_its_header_changes(build):
    first = build(HEADER)
    stamp = first.stat().st_mtime_ns
    assert (build(HEADER), first.stat().st_mtime_ns) == (first, stamp)
    assert build(HEADER.replace("const double *x", "void *x")) != first


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int m", "long m"),
        ("double alpha", "float alpha"),
        ("double *a", "float *a"),
        ("void cblas", "int cblas"),
        (", int lda", ""),
        ("102", "103"),
    ],
)
def test_a_changed_prototype_or_enumeration_fails_the_build(build, old, new):
    with pytest.raises(BlasmatrixError, match="static assertion failed"):
        build(HEADER.replace(old, new))


@pytest.mark.parametrize("interface", ["cblas", "fortran"])
@pytest.mark.parametrize("compiler", ["cc", "no-such-compiler", "cc -c", "cc -fsanitize=address"])
def test_calls_are_made_from_c_if_the_compiler_gives_what_loads(monkeypatch, interface, compiler):
    monkeypatch.setenv("CC", compiler)
    target = detect(Settings(queue="out_of_order"), loops=True)
    assert bool(target.loops) == (compiler == "cc")
    with Checker(target) as checker:
        for name in ("sgemm", "zher", "ctrsm"):
            draw = Draw(ROUTINES[name], Setup(interface), "quick", 1)
            calls = draw.calls(draw.shapes(range(1, 6), 50) | {"side": "L"}, zero_alpha=0)
            verdict = checker.check(calls)
            assert verdict.ran.all()
            assert verdict.evidence == []
            wrong = checker.check(calls, added={"alpha": 1}).evidence
            assert len({call for evidence in wrong for call in evidence.calls}) == len(calls)
