"""Which run fills a cell of the matrix, and which other runs still count."""

import json
import shutil
from pathlib import Path

import pytest

from blasmatrix.cli import main
from blasmatrix.errors import UnavailableError
from blasmatrix.results.model import Cell
from results.samples import attempt, failing, gtest_log, passing, skipped, write

CUSTOM, CUBLAS = Cell("custom", "in_order", "rt"), Cell("cublas", "in_order", "rt")
GOOD, BAD = [passing("ddot")], [passing("ddot"), failing("daxpy")]
LESS = {
    "it left out daxpy": {"routines": "ddot"},
    "its tier was quick, not standard": {"tier": "quick"},
    "its tier was not stated": {"tier": ""},
    "it was narrowed by keyword=ddot": {"filter": "keyword=ddot"},
    "it tested /good.so, not build/lib.so": {"given_library": "/good.so"},
    "it tested /ci/old/build/lib.so": {"given_library": "/ci/old/build/lib.so"},
    "it ran without test_memory": {"without": "test_memory"},
    "it tested *_64, not the usual symbols": {"symbols": "*_64"},
}
ASKED = {"given_library": "/ci/build/lib.so", "directory": "/ci", "routines": "ddot,daxpy"}
ENTRY = {"backend": "custom", "api": "rt", "library": "build/lib.so", "routines": ["ddot", "daxpy"]}


@pytest.fixture
def judge(report):
    """Report on `head` with a matrix of these entries."""

    def build(*entries, file="matrix.yaml"):
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(json.dumps({"include": entries}))
        status = main(["report", "head", "--matrix", file, "--out", "out"])
        summary = json.loads(Path("out/summary.json").read_text())
        assert status == (0 if summary["green"] else 1)
        return summary | {"states": {cell["name"]: cell["state"] for cell in summary["cells"]}}

    return build


@pytest.mark.parametrize("more", [{}, {"tier": "full"}, {"routines": "d*"}, {"seed": "7"}])
def test_the_work_asked_for_or_more_fills_a_cell_from_another_machine(judge, more):
    write("head", GOOD, CUSTOM, properties=ASKED | more)
    assert judge(ENTRY)["green"]


def test_a_matrix_in_a_folder_of_the_repository(judge):
    write("head", GOOD, CUSTOM, properties=ASKED | {"given_library": "/ci/sub/build/lib.so"})
    assert judge(ENTRY, file="sub/matrix.yaml")["green"]


@pytest.mark.parametrize("suffix", [".json", ".xml", ".txt"])
@pytest.mark.parametrize("said", LESS)
def test_anything_less_is_partial(judge, said, suffix):
    path = write("own", GOOD, CUSTOM, properties=ASKED | LESS[said])
    shutil.copy(path.with_suffix(suffix), "head")
    found = judge(ENTRY)
    assert found["headline"] == "Failed: 1 cell partial"
    assert said in found["problems"][0]


def test_a_given_library_does_not_fill_the_backends_own_cell(judge):
    write("head", GOOD, CUBLAS, properties={"given_library": "/good.so"})
    assert judge({"backend": "cublas", "api": "rt"})["states"] == {CUBLAS.name: "partial"}


@pytest.mark.parametrize(
    ("options", "properties", "state"),
    [
        ({}, {}, "passed"),
        ({}, {"shapes": "ddot:8"}, "partial"),
        ({"routines": "ddot"}, {}, "partial"),
        ({"shapes": ["ddot:8", "dgemm:4,transa=T"]}, {"shapes": "ddot:8"}, "partial"),
        ({"shapes": "dgemm:4,transa=T"}, {"shapes": "ddot:8 dgemm:4,transa=T"}, "passed"),
        ({"against": "blis"}, {}, "partial"),
        ({"against": "blis"}, {"given_against": "blis"}, "passed"),
        ({"against": "old.so"}, {"given_against": "/ci/old.so", "directory": "/ci"}, "passed"),
        ({"against": "a baseline"}, {}, "partial"),
        ({"against": "a baseline"}, {"threshold": "5%"}, "passed"),
    ],
)
def test_a_benchmark_times_its_shapes_against_its_rival(judge, options, properties, state):
    write("head", GOOD, Cell("mkl", "in_order", "rt", suite="perf"), properties=properties)
    found = judge({"backend": "mkl", "api": "rt", "suite": "perf"} | options)
    assert found["states"] == {"mkl-in_order-perf-rt": state}


@pytest.mark.parametrize("folder", ["head", "head/later"])
@pytest.mark.parametrize("said", LESS)
def test_a_red_run_counts_until_its_work_is_repeated(judge, report, said, folder):
    attempt("head", BAD, CUSTOM, **ASKED)
    attempt(folder, GOOD, CUSTOM, **ASKED | LESS[said])
    assert "no later run has repeated its work" in report().problems[0]
    assert not report().green
    assert judge(ENTRY | {"library": "/ci/build/lib.so"})["states"][CUSTOM.name] == "failed"
    attempt(folder, GOOD, CUSTOM, **ASKED)
    assert report().green


def test_each_library_is_a_cell_of_its_own(report):
    attempt("head", BAD, "netlib in_order rt", given_library="/a/libblas.so")
    attempt("head", GOOD, "netlib in_order rt", given_library="/b/libblas.so")
    assert report().states == {
        "netlib-in_order-a/libblas.so-rt": "failed",
        "netlib-in_order-b/libblas.so-rt": "passed",
    }


def test_ci_may_repeat_a_job_in_another_folder(report):
    write("head/1", BAD, CUSTOM, properties={"given_library": "/one/lib.so"})
    write("head/2", GOOD, CUSTOM, properties={"given_library": "/two/lib.so"}, attempt=2)
    assert report().green


def test_without_a_matrix_a_narrowed_run_is_labelled(report):
    write("head", GOOD, properties={"filter": "keyword=ddot"})
    found = report()
    assert found.headline.endswith("1 cell narrowed")
    assert "1 passed (narrowed)" in found.markdown
    assert "1 passed (narrowed)" in Path("out/index.html").read_text()
    assert found.cells[0]["narrowed"] == ["filter keyword=ddot"]


@pytest.mark.parametrize(
    ("suite", "collected", "first", "second", "green"),
    [
        ("", "3", GOOD, [], True),
        ("", "3", GOOD, [skipped("hgemm")], True),
        ("gtest", "3", GOOD, [], True),
        ("gtest", "3", GOOD, [skipped("hgemm")], False),
        ("", "0", GOOD, [], False),
        ("", "3", [], [], False),
        ("", "3", [skipped("hgemm")], [], False),
    ],
)
def test_a_shard_may_have_nothing_to_do(report, suite, collected, first, second, green):
    write("head", GOOD, CUBLAS)
    for index, tests in enumerate((first, second), 1):
        cell = Cell("mkl", "in_order", "rt", suite=suite, shard=(index, 2))
        write("head", tests, cell, properties={"collected_before_sharding": collected})
    assert report().green is green


@pytest.mark.parametrize(
    ("heading", "state"),
    [
        ("", "passed"),
        ("Note: Google Test filter = *\n", "passed"),
        ("Note: Google Test filter = Gemm*\n", "partial"),
        ("Note: This is test shard 1 of 2.\n", "partial"),
    ],
)
def test_a_googletest_log_fills_only_a_gtest_cell(judge, heading, state):
    log = heading + gtest_log(gemm="       OK ")
    Path("head/test_main_blas_rt_nvidia_in_order.txt").write_text(log)
    entry = {"backend": "cublas", "api": "rt"}
    assert judge(entry, entry | {"suite": "gtest", "binary": "tests"})["states"] == {
        "cublas-in_order-rt": "missing",
        "cublas-in_order-gtest-rt (imported)": state,
    }


def test_a_cell_that_never_ran_here_is_named_and_red_only_if_expected(report):
    write("head", GOOD)
    attempt("head", [], CUBLAS, UnavailableError("no GPU"))
    assert report().green
    assert report().problems == ["cublas-in_order-rt could not run here: no GPU"]
    assert report(expected=[CUBLAS]).headline == "Failed: 1 cell could not run here"


@pytest.mark.parametrize("tests", [GOOD, BAD])
def test_a_cell_that_can_no_longer_run_is_red(report, tests):
    write("head", GOOD)
    attempt("head", tests, CUBLAS)
    attempt("head", [], CUBLAS, UnavailableError("no GPU"))
    assert report().headline == "Failed: 1 cell could not run here"


@pytest.mark.parametrize(("tests", "green"), [(GOOD, True), (BAD, False)])
def test_a_machine_without_the_device_replaces_no_other_machines_run(report, tests, green):
    attempt("head/gpu", tests, CUBLAS)
    attempt("head/laptop", [], CUBLAS, UnavailableError("no GPU"))
    assert report(expected=[CUBLAS]).green is green


def test_a_green_summary_has_a_line_for_each_backend_that_cannot_run_after_its_grid(report):
    write("head", GOOD)
    for backend, queue in (("cublas", "in_order"), ("cublas", "graph"), ("cublaslt", "graph")):
        attempt("head", [], Cell(backend, queue, "rt"), UnavailableError("no GPU"))
    found = report()
    assert found.problems == [
        "cublas-graph-rt and cublas-in_order-rt could not run here: no GPU",
        "cublaslt-graph-rt could not run here: no GPU",
    ]
    assert found.headline.endswith("3 cells could not run here")
    assert "Incomplete results" not in found.markdown
    assert found.markdown.index("| Backend |") < found.markdown.index("### Could not run here (2)")
    assert "### Incomplete results" in report(expected=[CUBLAS]).markdown


def test_a_log_whose_name_tells_no_backend_is_not_named_for_the_binary(report):
    log = "[==========] Running 1 test\n[ RUN      ] A.b\n[       OK ] A.b (0 ms)\n"
    Path("head/test_main_blas_rt.txt").write_text(log)
    assert list(report().states) == ["unknown-rt (imported)"]
