import os
from dataclasses import replace

import pytest

from blasmatrix.report import build_report
from blasmatrix.results.model import Cell, Omission, Timing
from report.page.browser import PROGRAMS, Page, installed, launch
from results.samples import GEMM, failing, passing, skipped, write

OPENBLAS, CUBLAS = Cell("openblas", "in_order", "rt"), Cell("cublas", "graph", "ct")
PERF = Cell("mkl", "in_order", "rt", suite="perf")


def pytest_collection_modifyitems(items):
    """Browsers do much in their own time, so on a busy machine a test gets a second try."""
    for item in items:
        if "page" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(scope="package", params=PROGRAMS)
def _tab(request, tmp_path_factory):
    if not all(installed(request.param)):
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing(f"needs {request.param} and {PROGRAMS[request.param][1]}")
    folder = tmp_path_factory.mktemp(request.param)
    with launch(request.param, folder) as driver:
        yield Page(driver, folder)


@pytest.fixture
def page(_tab):
    yield _tab
    _tab.leave()


def _timing(routine, size, ratio, verdict):
    interval = {"ratio": ratio, "low": ratio - 0.02, "high": ratio + 0.02, "verdict": verdict}
    return Timing(f"{routine}:{size}", routine, size, size / 1e6, gflops=size, **interval)


@pytest.fixture(scope="package")
def red(tmp_path_factory):
    """A report with a baseline, shards, a log that is cut off, benchmarks and their history."""
    root = tmp_path_factory.mktemp("red")
    base, head = root / "base", root / "head"
    path = {"command": "blasmatrix repro call --library /opt/openblas/libblas.so"}
    detail = {"arguments": {"transa": "T", "n": "1"}, "picture": ["#..", ".# "]}
    dgemm = failing("dgemm", rule="beta-zero", reproducer="int main;", **detail, **path)
    dgemm.accuracy = [(8, 0.0), (64, 40.0)]
    doubtful = failing("dgemm", "row", repeats=False, **path)
    twice = failing("dgemmt", symptom="crash", arguments={"n": "15"}, **path)
    twice.findings += failing("dgemmt", symptom="hang", **path).findings
    write(head, [doubtful, dgemm, twice, passing("strsm", behaviour={"NaN": "kept"})], CUBLAS)

    fixed = failing("zdotc", symptom="wrote outside its output")
    before = [failing("strsm", symptom="crash"), failing("sgemv"), passing("saxpy"), fixed]
    write(base, before, OPENBLAS)
    shards = (
        [failing("strsm", symptom="crash"), passing("zdotc"), skipped("hgemm")],
        [failing("sgemv", count=9), failing("saxpy")],
    )
    for index, tests in enumerate(shards, 1):
        write(head, tests, replace(OPENBLAS, shard=(index, 2)))
    for backend in ("blis", "netlib", "clblast"):
        names = ("gemm_bf16bf16f32", "gemm_f16f16f32", "gemm_s8s8s32", "sgemm", "dgemm", "zgemm")
        write(head, map(passing, names), f"{backend} in_order rt")
    (head / "test_main_blas_rt_amd.txt").write_text(
        f"[==========] Running 3 tests from 3 test suites.\n[ RUN      ] {GEMM}MI300\n"
    )

    timings = [
        _timing("dgemm", 64, 1.0, "same"),
        _timing("dgemm", 256, 1.042, "slower"),
        _timing("ddot", 512, 1.0, "same"),
    ]
    slower = failing("dgemm", symptom="slower", message="dgemm:256 takes longer")
    facts = {"timings": timings, "properties": {"threshold": "5%"}}
    write(root / "past", [slower], PERF, started="2025", **facts)
    write(head, [slower], PERF, **facts)
    build_report([head], root / "out", baseline=base, history=[root / "past"])
    return root / "out"


@pytest.fixture(scope="package")
def green(tmp_path_factory):
    """A report with skips, a known deviation, an optional cell and cells that did not run."""
    root = tmp_path_factory.mktemp("green")
    tests = [
        passing("dsdot", accuracy=[(8, 0.5), (64, 1e14)]),
        skipped("dsdot", "it sums in single precision", known=True),
        skipped("hgemm", "the library does not define cblas_hgemm"),
        skipped("ssum", "the library does not define cblas_ssum"),
        skipped("sdgmm", "libraries do not agree on its arguments"),
    ]
    left_out = [Omission("calls", "zhemv", "each may end the process", 8)]
    left_out += [Omission("tests", "test_leaks", "it is too slow", 5)]
    write(root / "head", tests, OPENBLAS, left_out=left_out, properties={"without": "test_leaks"})
    optional = Cell("blis", "host_task", "rt")
    write(root / "head", [passing("ddot"), passing("sdot")], optional)
    write(root / "head", [], CUBLAS, properties={"unavailable": "there is no NVIDIA GPU"})
    idle = {Cell("mkl", "in_order", "rt"): "it runs nightly"}
    build_report([root / "head"], root / "out", optional=[optional], idle=idle)
    return root / "out"
