"""The compile-time binding must refuse a header that differs from the table."""

import pytest

from blasmatrix import backends
from blasmatrix.dispatch import ct
from blasmatrix.errors import BlasmatrixError
from blasmatrix.routines import ROUTINES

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
        return ct.build(ct.source([prototype], headers), headers, None)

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
