"""What the summary says: changes, causes, vendors and speed."""

import errno
import json
from itertools import product
from pathlib import Path

import pytest

from blasmatrix.errors import UsageError
from blasmatrix.results import store
from blasmatrix.results.model import Cell, Expectation, Omission, Timing
from results.samples import failing, gtest_log, passing, skipped, write

FAMILIES = ("gemm", "gemv", "trsm", "trmm", "symm", "syrk", "axpy", "scal", "copy")


@pytest.mark.parametrize("baseline", ["base", "earlier", "earlier/summary.json"])
def test_each_kind_of_change(report, baseline):
    before = [passing(name) for name in ("sgemm", "strsm", "saxpy", "sscal")]
    write("base", [*before, failing("sgemv"), failing("ssyrk")], commit="b" * 40)
    report("base", out="earlier")
    now = [failing("sgemm"), failing("sgemv"), passing("ssyrk"), skipped("strsm", "no kernel")]
    write("head", [*now, passing("saxpy", flaky=True)])
    found = report(baseline=baseline)
    kinds = "newly_failing still_failing fixed flaky newly_skipped gone"
    assert found.counts == dict.fromkeys(kinds.split(), 1)
    assert {kind: rows[0]["subjects"] for kind, rows in found.changes.items() if rows} == {
        "newly_skipped": ["strsm"],
        "gone": ["sscal"],
        "flaky": ["saxpy"],
        "fixed": ["ssyrk"],
    }
    assert "**1. `sgemm: wrong value`** (newly failing)" in found.markdown
    assert "**2. `sgemv: wrong value`** (still failing)" in found.markdown
    assert "baseline `bbbbbbbbbbbb`" in found.markdown


@pytest.mark.parametrize("baseline", ["base", "earlier"])
def test_an_upgrade_lists_the_answers_that_changed(report, baseline):
    for folder, answer in (("base", "x = 0"), ("head", "x = nan")):
        test = passing("dscal", behaviour={"dscal: alpha = 0": answer, "dscal: n = 0": "same"})
        write(folder, [test], properties={"library_version": folder})
    report("base", out="earlier")
    found = report(baseline=baseline)
    assert found.counts == {"changed_answers": 1}
    assert "alpha = 0 gave x = 0, now x = nan" in found.markdown
    assert "is head, and was base" in found.markdown


def test_a_routine_lost_on_one_vendor_is_red(report):
    for folder, backend in product(("base", "head"), ("cublas", "rocblas")):
        lost = (folder, backend) == ("head", "rocblas")
        tests = [passing("dgemm"), skipped("dtrsm") if lost else passing("dtrsm")]
        write(folder, tests, f"{backend} in_order rt")
    found = report(baseline="base")
    assert found.headline == "Failed: 1 test newly skipped"
    assert found.changes["newly_skipped"][0]["cells"] == ["rocblas-in_order-rt"]
    assert report(baseline="base", allow_new_skips=True).green


def test_another_device_address_or_file_name_is_no_change(report):
    Path("base.log").write_text(gtest_log("NVIDIA_A100"))
    Path("head.log").write_text(gtest_log("NVIDIA_H100", address="0x7ffe00001234"))
    assert report("head.log", baseline="base.log").counts == {"still_failing": 1}


def test_a_test_that_moves_to_another_shard_is_no_change(report):
    for folder, routines in (("base", ("sgemm", "dgemm")), ("head", ("dgemm", "sgemm"))):
        for index, routine in enumerate(routines, 1):
            write(folder, [passing(routine)], Cell("mkl", "in_order", "rt", shard=(index, 2)))
    assert report(baseline="base").counts == {}


def test_a_baseline_inside_the_input_is_not_counted(report):
    write("head/base", [failing("sgemm")], started="2030")
    write("head", [passing("sgemm")])
    assert report(baseline="head/base").counts == {"fixed": 1}


def test_a_newer_baseline_is_refused(report):
    write("head", [passing("sgemm")])
    report(out="earlier")
    path = Path("earlier/summary.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(UsageError, match="format 2"):
        report(baseline="earlier")


def fill_matrix(fails):
    for cell in product(("cublas", "rocblas"), ("in_order", "out_of_order"), ("ct", "rt")):
        tests = [
            (failing if fails(*cell, precision + family, layout) else passing)(
                precision + family, layout
            )
            for precision, family, layout in product("sd", FAMILIES, ("col", "row"))
        ]
        write("head", tests, Cell(*cell))


def test_one_bug_in_every_routine_is_one_cause(report):
    fill_matrix(lambda backend, queue, *_: (backend, queue) == ("rocblas", "out_of_order"))
    (cause,) = report().causes
    assert cause["where"] == "rocblas only, out_of_order only, ct and rt"
    assert cause["tests"] == 72


def test_separate_bugs_stay_separate(report):
    bugs = {("cublas", "sgemm", "row"), ("rocblas", "dgemm", "col"), ("rocblas", "dgemm", "row")}
    bugs |= {("cublas", "strsm", "row"), ("cublas", "dtrsm", "row")}
    fill_matrix(lambda backend, _queue, _api, *test: (backend, *test) in bugs)
    everywhere = "in_order and out_of_order, ct and rt"
    assert {cause["title"]: cause["where"] for cause in report().causes} == {
        "sgemm: wrong value": f"cublas only, {everywhere}, row-major only",
        "dgemm: wrong value": f"rocblas only, {everywhere}",
        "dtrsm and strsm: wrong value": f"cublas only, {everywhere}, row-major only",
    }


def test_symptoms_in_the_same_tests_are_one_cause(report):
    tests = [failing(precision + "gemm") for precision in "sdcz"]
    for test in tests:
        test.findings += failing(test.routine, symptom="stray write").findings
    tests[0].findings += failing("sgemm", symptom="crash").findings
    write("head", tests)
    assert [cause["title"].partition(": ")[2] for cause in report().causes] == [
        "wrong value and stray write",
        "crash",
    ]


@pytest.mark.parametrize(
    ("now", "kind"),
    [({"count": 2}, "still_failing"), ({"count": 3}, "worse"), ({"symptom": "crash"}, "worse")],
)
def test_an_old_failure_in_a_test_does_not_hide_a_new_one(report, now, kind):
    write("base", [failing("dgemm", count=2)])
    report("base", out="earlier")
    write("head", [failing("dgemm", **now)])
    assert report(baseline="earlier").counts == {kind: 1}


def test_only_is_said_only_where_something_else_ran(report):
    write("head", [failing("dgemm")], "blis in_order rt")
    write("head", [skipped("dgemm"), passing("sgemm")], "cublas graph rt")
    write("head", [passing("dgemm"), skipped("dgemm", known=True)], "mkl in_order rt")
    assert report().causes[0]["where"] == "blis, in_order, rt"


def test_arguments_that_every_failing_call_shares(report):
    call = {"beta": "0", "n": "1"}
    spreads = [{"beta": ["0"], "n": ["1"]}, {"beta": ["0"], "n": ["1", "2"]}]
    write(
        "head",
        [
            failing(p + "gemm", count=5, spread=s | {"skew": ["0"]}, arguments=call)
            for p, s in zip("sd", spreads, strict=True)
        ],
    )
    assert "Every failing call has `beta=0`" in report().markdown


def test_deviations_and_stale_expectations_show_and_stay_green(report):
    tests = [passing("dgemm"), skipped("dsdot", "sums in float\n  call: dsdot:n=3", known=True)]
    write("head", tests, stale=["drotmg no longer deviates"])
    found = report()
    assert found.green
    assert "| 1 | `dsdot` | `openblas-in_order-rt` | `sums in float` |" in found.markdown
    assert "drotmg no longer deviates" in found.markdown


def test_vendor_tables(report):
    question = ": 0 times NaN"
    mixed = [
        passing("sscal", behaviour={f"sscal{question}": "0"}),
        passing("dscal", behaviour={f"dscal{question}": "NaN"}),
    ]
    write("head", mixed, "blis in_order rt")
    write("head", [skipped("sscal"), mixed[1]], "mkl in_order rt")
    report()
    tables = Path("out/vendors.md").read_text()
    assert "| `scal` | `s d` | `d` |" in tables
    assert f"| `scal{question}` | `0 (sscal)`<br>`NaN (dscal)` | `NaN` |" in tables


def test_a_slower_timing_is_red_and_history_keeps_to_one_device(report):
    def perf(folder, started, device, **more):
        timings = [Timing("dgemm 256", "dgemm", 256, 0.0012, **more)]
        facts = {"timings": timings, "started": started, "properties": {"device": device}}
        return write(
            folder, [passing("dgemm")], Cell("mkl", "in_order", "rt", suite="perf"), **facts
        )

    now = perf("head", "2026-03", "A", ratio=1.05, low=1.03, high=1.07, verdict="slower")
    runs = [perf("1", "2026-01", "A"), perf("2", "2026-02", "B"), now]
    lines = b"".join(store.encode_run(store.read_run(path)) for path in runs)
    Path("head/history.jsonl").write_bytes(lines + b'{"kind": "blasm')
    found = report()
    assert found.headline == "Failed: 1 benchmark slower"
    assert "| 1.2 ms | 1.050× (1.030 to 1.070) |" in found.markdown
    page = Path("out/index.html").read_text()
    assert page.count('["2026-01",') == 1
    assert page.count('["2026-03",') == 1
    assert '"2026-02"' not in page
    assert "history.jsonl:4 was left out" in found.notes[0]


def test_the_summary_and_page_fit_and_say_what_was_left_out(report):
    wide = "語" * 500
    for cell in range(40):
        words = (f"{chr(97 + cell % 26) * (1 + cell // 26)}_{chr(97 + n)}{wide}" for n in range(25))
        tests = [
            failing("dgemm", symptom=word, message=wide * 8, command=wide * 2) for word in words
        ]
        tests += [skipped(f"{n}{wide}", f"{cell}{wide}", known=True) for n in range(3)]
        write("head", tests, f"b{cell} in_order rt", stale=[f"{cell}{wide}"])
    found = report()
    assert len(found.markdown.encode()) <= 60_000
    assert len(found.causes) == 1000
    shown = found.markdown.count("- For example")
    assert f"{1000 - shown} causes" in found.markdown.splitlines()[-1]
    assert Path("out/index.html").stat().st_size < 5_000_000


def test_another_suite_proves_no_only(report):
    write("head", [failing("dgemm")], "blis in_order rt")
    run = store.new_run(Cell("blis", "in_order", "ct", suite="gtest"))
    run.tests, run.completed = [passing("dgemm")], True
    store.write_run(run, Path("head"))
    assert report().causes[0]["where"] == "blis, in_order, rt"


@pytest.mark.parametrize("suffix", [".json", ".xml", ".txt"])
def test_each_file_gives_a_findings_fields_whatever_its_message_says(report, suffix):
    facts = {
        "rule": "beta-zero",
        "repeats": False,
        "count": 5,
        "command": "echo '[  FAILED  ] a  b'",
    }
    tests = [failing(name, **facts) for name in ("saypx", "daypx")]
    for test in tests:
        test.message = "dgemm: crash (9 calls): repeat: blasmatrix repro dgemm"
    found = report(write("own", tests).with_suffix(suffix))
    (cause,) = found.causes
    assert cause["title"] == "daypx and saypx: wrong value"
    assert cause["rules"] == ["beta-zero"]
    assert cause["calls"] == 10
    assert cause["command"] == facts["command"]
    assert "Breaks `beta-zero`" in found.markdown
    assert "may not repeat" in found.markdown


@pytest.mark.parametrize("suffix", [".json", ".xml", ".txt"])
def test_a_failure_with_no_routine_is_charged_to_none(report, suffix):
    test = failing("dgemm")
    test.routine = ""
    (cause,) = report(write("own", [test]).with_suffix(suffix)).causes
    assert cause["routines"] == []


@pytest.mark.parametrize("suffix", [".json", ".xml", ".txt"])
def test_a_run_says_what_it_tested_loaded_left_out_and_heard(report, suffix):
    properties = {"routines": "ddot,daxpy", "interfaces": "cblas", "library_version": "12.4"}
    properties |= {"library": "/a/libcblas.so", "loaded_files": "/a/libcblas.so,/b/libblas.so.3"}
    path = write(
        "own",
        [passing("ddot")],
        properties=properties,
        left_out=[Omission("calls", "ddot", "after a known crash", 2675)],
        printed=["runtime error: signed overflow"],
        expectations=[
            Expectation("a.yaml:3", "loses bits", ["ddot"], ["wrong value"], unconfirmed=True),
            Expectation("a.yaml:9", "seen here", ["ddot"], ["crash"]),
        ],
    )
    found = report(path.with_suffix(suffix))
    assert found.headline == "Passed: 1 test in 1 cell; 1 cell narrowed"
    for text in (found.markdown, Path("out/index.html").read_text()):
        assert "standard tier; routines ddot and daxpy; seed 1; interfaces cblas" in text
        assert "/a/libcblas.so, version 12.4, with /b/libblas.so.3" in text
        assert "calls (2,675) ddot: after a known crash" in text
        assert "runtime error: signed overflow" in text
        assert "a.yaml:3, unconfirmed on 12.4: loses bits" in text
        assert "a.yaml:9" not in text
    (cell,) = found.cells
    assert cell["left_out"][0]["count"] == 2675
    assert cell["printed"] == ["runtime error: signed overflow"]
    assert [entry["unconfirmed"] for entry in cell["expectations"]] == [True, False]


def test_a_report_that_cannot_be_written_leaves_none_of_the_last(report, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write("head", [passing("dgemm")])
    report()
    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(OSError, match=r"No space left on device: 'out/index\.html'"):
        report()
    assert list(Path("out").iterdir()) == []
