"""The generated shim asks for the overloads that oneMath and oneMKL declare."""

import pytest

from blasmatrix.backends._sycl import shim

Z = "std::complex<double>"


@pytest.fixture(scope="module")
def overloads():
    """For each library and wrapper, the function and the types that it is looked up with."""
    sources = {"math": shim.source("math", ["usm", "buffer"]), "mkl": shim.source("mkl", ["usm"])}
    found = {}
    for space, source in sources.items():
        for line in source.splitlines():
            name, offered, types = line.partition(" = offered<")
            if offered:
                found[space, name.partition("has_blasmatrix_")[2]] = types.removesuffix(">;")
    return found


@pytest.mark.parametrize(
    ("space", "wrapper", "types"),
    [
        ("math", "usm_zaxpy", f"axpy_in, int64_t, {Z}, {Z} *, int64_t, {Z} *, int64_t, Events"),
        ("math", "buffer_zdscal", f"scal_in, int64_t, double, sycl::buffer<{Z}>, int64_t"),
        ("math", "usm_isamax", "iamax_in, int64_t, float *, int64_t, int64_t *, Events"),
        ("mkl", "usm_isamax", "iamax_in, int64_t, float *, int64_t, int32_t *, Events"),
        (
            "math",
            "buffer_isamax",
            "iamax_in, int64_t, sycl::buffer<float>, int64_t, sycl::buffer<int64_t>",
        ),
        (
            "math",
            "usm_scopy_batch",
            "copy_batch_in, int64_t *, const float **, int64_t *, float **, int64_t *, int64_t, "
            "int64_t *, Events",
        ),
    ],
)
def test_each_kind_of_argument_has_the_headers_type(overloads, space, wrapper, types):
    assert overloads[space, wrapper] == types


def test_only_grouped_batches_lack_a_wrapper_for_buffers(overloads):
    usm = {name.removeprefix("usm_") for _, name in overloads if name.startswith("usm_")}
    lacking = {name for name in usm if ("math", f"buffer_{name}") not in overloads}
    assert lacking == {name for name in usm if name.endswith("_batch")}


def test_only_compile_time_dispatch_names_a_backend():
    assert "#define ONEMATH_BACKEND cublas\n" in shim.source("math", ["usm"], "cublas")
    assert "ONEMATH_BACKEND" not in shim.source("math", ["usm"])
