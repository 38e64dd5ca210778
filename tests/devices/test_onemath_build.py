"""What is read from a oneMath build, and what it inherits. None of this needs SYCL."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from blasmatrix import backends
from blasmatrix.backends.info import LibraryInfo
from blasmatrix.backends.onemath import OneMath
from blasmatrix.backends.onemath.build import Build
from blasmatrix.backends.onemath.wrapped import WRAPPED
from blasmatrix.cases import ids
from blasmatrix.cli import main
from blasmatrix.engine.detect import _deviations
from blasmatrix.engine.target import Target
from blasmatrix.errors import UnavailableError, UsageError
from blasmatrix.oracle.expectations import explanations
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import Settings

NETLIB = "lib/libonemath_blas_netlib.so"
BLAS, CONFIG = "oneapi/math/blas.hpp", "oneapi/math/detail/config.hpp"
VERSION = 'set(PACKAGE_VERSION "0.5.0")\n'


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def link(path, runtime):
    """Make a shared library that needs the file `runtime`."""
    stub, command = write(path.with_name("stub")), ["cc", "-shared", "-xc", "/dev/null", "-xnone"]
    subprocess.run([*command, f"-Wl,-soname,{runtime}", "-o", stub], check=True)
    subprocess.run([*command, "-Wl,--no-as-needed", stub, "-o", path], check=True)
    return path


def dpcpp(root, runtime="libsycl.so.8"):
    write(root / "include/sycl/sycl.hpp")
    write(root / "lib" / runtime)
    write(root / "bin/icpx").chmod(0o755)
    return root / "bin/icpx"


@pytest.fixture
def tree(tmp_path):
    """Makes a build tree that was configured in another place, with more lines in its cache."""

    def make(cache=""):
        root, source = tmp_path / "a, b/build", tmp_path / "source"
        lines = f"CMAKE_CACHEFILE_DIR:INTERNAL=/old\noneMath_SOURCE_DIR:STATIC={source}\n"
        write(root / "CMakeCache.txt", f"{lines}oneMath_BINARY_DIR:STATIC=/old/deps/math\n{cache}")
        write(root / "deps/math/oneMathConfigVersion.cmake", VERSION)
        for file in (source / "include" / BLAS, root / "deps/math/bin" / CONFIG, root / NETLIB):
            write(file)
        return root

    return make


@pytest.fixture
def installation(tmp_path):
    root = tmp_path / "installed"
    for file in (NETLIB, "lib/libonemath.so", f"include/{BLAS}", f"include/{CONFIG}"):
        write(root / file)
    write(root / "lib/cmake/oneMath/oneMathConfigVersion.cmake", VERSION)
    return root


# Finding a build


@pytest.mark.parametrize("given", [".", "lib", NETLIB, "lib/libonemath.so"])
def test_any_part_of_a_build_names_its_only_backend(installation, given):
    assert backends.create("onemath", installation / given).path == installation / NETLIB


def test_the_environment_may_name_it(installation, monkeypatch):
    monkeypatch.setenv("ONEMATH_ROOT", str(installation))
    assert backends.create("onemath").path == installation / NETLIB
    monkeypatch.delenv("ONEMATH_ROOT")
    with pytest.raises(UnavailableError, match="--library"):
        backends.create("onemath")


def test_it_may_stand_in_for_onemkl(installation):
    backend = backends.create("onemkl_sycl", installation / NETLIB)
    assert isinstance(backend, OneMath)
    assert backend.name == "onemkl_sycl"


def test_a_tree_has_headers_in_its_sources_and_in_its_own_folder(tree, tmp_path):
    root = tree()
    assert Build(root / NETLIB).headers == (tmp_path / "source/include", root / "deps/math/bin")
    assert Build(root / NETLIB).version == "0.5.0"


def test_an_installation_has_them_together(installation):
    assert Build(installation / NETLIB).headers == (installation / "include",)
    assert Build(installation / NETLIB).version == "0.5.0"


@pytest.mark.parametrize(
    ("files", "given", "said"),
    [
        (["README.md"], ".", "is no build tree or installation"),
        (["CMakeCache.txt"], ".", "TARGET_DOMAINS"),
        (["lib/libonemath.so", "lib/libonemath_rng_mklcpu.so"], ".", "TARGET_DOMAINS"),
        (["lib/libonemath_blas_netlib.a"], ".", "BUILD_SHARED_LIBS"),
        ([NETLIB, "lib/libonemath_blas_mklcpu.so"], ".", "several BLAS backends"),
        ([NETLIB], "lib/libonemath_blas_cublas.so", "that build has"),
        (["libblas.so"], "libblas.so", "no shared BLAS library of oneMath"),
        ([NETLIB], NETLIB, "blas.hpp is missing"),
        (
            [NETLIB, "lib/libonemath.so", f"include/{BLAS}", f"include/{CONFIG}"],
            ".",
            "as a shared library",
        ),
    ],
)
def test_a_wrong_path_is_told_what_is_wrong(tmp_path, capsys, files, given, said):
    for file in files:
        write(tmp_path / file)
    options = ["--library", str(tmp_path / given), "--out", str(tmp_path / "out")]
    assert main(["run", "--backend", "onemath", *options]) == 2
    assert said in capsys.readouterr().err


def test_a_tree_without_its_sources_is_refused(tree, tmp_path):
    library = tree() / NETLIB
    (tmp_path / "source/include" / BLAS).unlink()
    with pytest.raises(UsageError, match="needs the sources"):
        backends.create("onemath", library).build_inputs("ct")


def test_only_rt_needs_the_loader(tree):
    backend = backends.create("onemath", tree())
    assert backend.build_inputs("ct").selector == "netlib"
    with pytest.raises(UsageError, match="--api ct"):
        backend.build_inputs("rt")


def test_reaching_another_backend_is_an_error(installation):
    backend = backends.create("onemath", installation)
    backend.check_reached([installation / NETLIB, installation / "lib/libonemath.so"])
    with pytest.raises(UsageError, match=r"loads .*mklcpu"):
        backend.check_reached([write(installation / "lib/libonemath_blas_mklcpu.so.0")])


# Finding its SYCL


def test_a_tree_is_built_against_with_its_own_compiler(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(dpcpp(tmp_path / "other")))
    root, own = tree(), dpcpp(tmp_path / "own")
    write(root / "CMakeFiles/3.25.1/CMakeCXXCompiler.cmake", f'set(CMAKE_CXX_COMPILER "{own}")\n')
    found = Build(link(root / NETLIB, "libsycl.so.8")).implementation()
    assert found.compiler[0] == str(own)
    assert found.headers == (tmp_path / "own/include",)


def test_a_runtime_of_another_release_is_passed_over(installation, tmp_path, monkeypatch):
    build = Build(link(installation / NETLIB, "libsycl.so.2"))
    monkeypatch.setenv("CXX", str(dpcpp(tmp_path / "newer")))
    with pytest.raises(UnavailableError, match=r"libsycl\.so\.2 .* set CXX"):
        build.implementation()
    monkeypatch.setenv("CMPLR_ROOT", str(dpcpp(tmp_path / "older", "libsycl.so.2").parents[1]))
    assert build.implementation().headers == (tmp_path / "older/include",)


@pytest.mark.parametrize(("package", "prefix"), [("AdaptiveCpp", "ACPP"), ("hipSYCL", "HIPSYCL")])
def test_adaptivecpp_gets_the_targets_of_the_build(tree, tmp_path, package, prefix):
    acpp, folder = write(tmp_path / "bin/acpp"), tmp_path / "lib/cmake" / package
    folder.mkdir(parents=True)
    root = tree(f"{package}_DIR:PATH={folder}\n{prefix}_TARGETS:STRING=omp;cuda:sm_80\n")
    found = Build(link(root / NETLIB, "libacpp-rt.so")).implementation()
    assert found.compiler[:2] == (str(acpp), "--acpp-targets=omp;cuda:sm_80")


# What it inherits


def described(tmp_path, name, underneath, **properties):
    backend = backends.create("onemath", write(tmp_path / f"lib/libonemath_blas_{name}.so"))
    properties |= {"library_version": "oneMath 0.5.0", "onemath_backend": name}
    if underneath:
        properties |= {"underneath": underneath, "underneath_library": "/lib/any.so"}
    return backend.described(LibraryInfo(properties, backend.conventions, {}, {}))


def entries(backend):
    return _deviations(Target(Settings("onemath", backend.path), backend))


@pytest.mark.parametrize(
    ("name", "underneath", "inherited"),
    [
        ("netlib", "netlib 3.11.0", {"netlib"}),
        ("netlib", "unknown", {"netlib"}),
        ("netlib", "OpenBLAS 0.3.34", {"openblas"}),
        ("mklcpu", "oneMKL 2026.2", {"onemkl_sycl"}),
        ("cublas", "cuBLAS 13.1.0", {"cublas"}),
        ("generic", "", set()),
    ],
)
def test_it_has_the_deviations_of_the_library_underneath(tmp_path, name, underneath, inherited):
    found = entries(described(tmp_path, name, underneath))
    assert {Path(entry.origin).stem for entry in found} == {"onemath", *inherited}


@pytest.mark.parametrize(("version", "unconfirmed"), [("2026.2", False), ("2025.3", True)])
def test_that_librarys_own_version_counts(tmp_path, version, unconfirmed):
    found = entries(described(tmp_path, "mklcpu", f"oneMKL {version}", device_type="cpu"))
    call = ids.parse_id("crotg:a=1e-30,b=1e-30j,data=mixed,interface=buffer")
    assert explanations(found, call, "wrong value")[0].unconfirmed is unconfirmed


def test_only_the_interface_that_onemath_calls_is_inherited(tmp_path):
    backend = described(tmp_path, "cublas", "cuBLAS 13.1.0")
    own = backends.create("cublas", backend.path).described(
        replace(backend.info, properties={"library_version": "cuBLAS 13.1.0"})
    )
    own.replaced = False
    inherited = {entry.origin: entry for entry in entries(backend)}
    bound = [entry for entry in entries(own) if "interface" in entry.when]
    assert {entry.origin in inherited for entry in bound} == {True, False}
    for entry in bound:
        assert (entry.origin in inherited) == ("host" in entry.when["interface"].allowed)
    assert not any("interface" in entry.when for entry in inherited.values())


def test_one_backends_fault_excuses_no_other(tmp_path):
    call = ids.parse_id("drot:n=1,c=1,s=1,interface=usm")
    netlib, mklcpu = (entries(described(tmp_path, name, "")) for name in ("netlib", "mklcpu"))
    assert explanations(netlib, call, "lost precision")[0]
    assert not explanations(mklcpu, call, "lost precision")[0]


@pytest.mark.parametrize(
    ("name", "routine", "interface", "waits"),
    [
        ("cublas", "ddot", "usm", True),
        ("cublas", "ddot", "buffer", False),
        ("cublas", "sdsdot", "buffer", True),
        ("cublas", "zgemv", "usm", False),
        ("rocblas", "zgemv", "usm", True),
        ("rocblas", "dgemm", "usm", False),
        ("netlib", "ddot", "usm", False),
    ],
)
def test_it_may_wait_where_that_library_or_its_wrapper_does(
    tmp_path, name, routine, interface, waits
):
    backend = described(tmp_path, name, "unknown")
    assert backend.blocks_host(ROUTINES[routine], interface) is waits


def test_each_wrapped_library_has_the_interface_that_is_named(tmp_path):
    for wrapped in (each for each in WRAPPED.values() if each.backend):
        direct = backends.create(wrapped.backend, write(tmp_path / "lib.so"))
        assert wrapped.interface in direct.conventions
