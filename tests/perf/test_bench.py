"""`blasmatrix bench`, on a library whose speed is known."""

import csv
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from junitparser import JUnitXml

from blasmatrix import api, cli
from blasmatrix.perf import benchmark, stored
from blasmatrix.report import build_report
from blasmatrix.results import store


@pytest.fixture
def bench(tmp_path):
    """Gives the exit status and the run."""

    def run(*words, shape="ddot:8"):
        out, chosen = tmp_path / "out", ["--shape", shape] if shape else []
        status = cli.main(["bench", *map(str, words), *chosen, "--out", str(out)])
        return status, next(map(store.read_run, out.glob("*/*.json")), None)

    return run


def test_a_regression_is_a_failure_everywhere(bench, library, tmp_path, capsys):
    status, run = bench("--library", library("MICROSECONDS=60"), "--against", library())
    (timing,) = run.timings
    assert (status, timing.verdict) == (1, "slower")
    assert 1 < timing.low <= timing.ratio <= timing.high
    assert timing.gflops == pytest.approx(16 / timing.seconds / 1e9)
    assert "RED: 1 slower" in capsys.readouterr().out
    path = store.run_path(run.cell, tmp_path / "out")
    (suite,) = JUnitXml.fromfile(str(path.with_suffix(".xml")))
    assert [case.name for case in suite if not case.is_passed] == ["test_no_slower[ddot:8]"]
    (row,) = csv.DictReader(path.with_suffix(".csv").read_text().splitlines())
    assert (row["label"], row["verdict"], float(row["ratio"])) == ("ddot:8", "slower", timing.ratio)
    assert not build_report([tmp_path / "out"], tmp_path / "report").green
    assert "❌ slower" in (tmp_path / "report/summary.md").read_text()


@pytest.mark.parametrize(
    ("macro", "verdict", "words"),
    [
        ("MICROSECONDS=40", "faster", ["--api", "ct"]),
        ("MICROSECONDS=50", "same", ["--queue", "out_of_order"]),
    ],
)
def test_other_verdicts_pass(bench, library, macro, verdict, words):
    status, run = bench("--library", library(macro), "--against", library(), *words)
    assert (status, run.timings[0].verdict) == (0, verdict)


def test_running_out_of_time_is_not_clean(bench, library):
    status, run = bench("--library", library(), "--against", library(), "--seconds", "0.001")
    assert status == 1
    assert run.timings[0].verdict == "inconclusive"
    assert [test.outcome for test in run.tests] == ["passed", "error"]


def test_a_gross_slowdown_is_slower_however_little_time_there_is(bench, library):
    slow = library("MICROSECONDS=2000")
    status, run = bench("--library", slow, "--against", library(), "--seconds", "0.001")
    assert status == 1
    assert run.timings[0].verdict == "slower"


def test_a_slow_shape_leaves_the_others_their_time(bench, library):
    slow = library("MICROSECONDS=(n > 8 ? 300000 : 50)")
    words = "--library", slow, "--against", slow, "--shape", "ddot:9", "--seconds", "1"
    verdicts = {timing.label: timing for timing in bench(*words)[1].timings}
    assert verdicts["ddot:9"].low is None
    assert verdicts["ddot:8"].low is not None


@pytest.mark.parametrize(("shape", "status"), [("dscal:4", 1), ("?scal:4", 0)])
def test_a_routine_that_only_the_other_library_lacks(bench, library, shape, status):
    other = library("cblas_dscal=absent")
    assert bench("--library", library(), "--against", other, "--shape", shape)[0] == status


def test_comparing_nothing_is_not_clean(bench, library):
    other = library("cblas_dscal=absent")
    status, run = bench("--library", library(), "--against", other, shape="?scal:4")
    assert status == 1
    assert [test.name for test in run.failures] == ["test_compared"]


def test_a_library_that_has_gone_withdraws_its_result(bench, library, tmp_path):
    copy = Path(shutil.copy(library(), tmp_path))
    assert bench("--library", copy)[0] == 0
    copy.unlink()
    assert bench("--library", copy)[0] == 2
    assert not build_report([tmp_path / "out"], tmp_path / "report").green


def test_the_routines_of_the_settings_are_those_timed(library, tmp_path):
    run = api.bench(api.Settings(library=library(), routines="dscal", out=tmp_path))
    assert {timing.routine for timing in run.timings} == {"dscal"}


@pytest.mark.parametrize("macro", ["WRONG", "IMPRECISE", "WEARS_OUT"])
def test_a_faulty_library_fails_and_has_no_time(bench, library, macro):
    status, run = bench("--library", library(macro), "--shape", "dscal:4")
    assert status == 1
    assert [test.name for test in run.tests if test.findings] == ["test_right[ddot:8]"]
    assert [timing.label for timing in run.timings] == ["dscal:4"]


@pytest.mark.parametrize("macro", ["WRONG", "WEARS_OUT"])
def test_a_faulty_rival_is_not_compared_with(bench, library, macro):
    status, run = bench("--library", library(), "--against", library(macro))
    assert status == 1
    assert run.timings[0].verdict == ""
    assert run.timings[0].note.startswith("not compared")


def test_a_known_deviation_is_skipped(bench, library, tmp_path):
    known = tmp_path / "known.yaml"
    known.write_text("deviations: [{reason: by design, routines: ddot, symptom: wrong value}]")
    status, run = bench("--library", library("WRONG"), "--expectations", known, "--shape=dscal:4")
    assert (status, len(run.timings)) == (0, 1)
    assert [test.message[:9] for test in run.tests if test.known] == ["by design"]


def test_a_long_list_is_checked_and_timed_group_by_group(bench, library, monkeypatch):
    monkeypatch.setattr(benchmark, "_GROUP", 1)
    status, run = bench("--library", library(), "--shape", "dscal:4", "--shape", "?gemm:4")
    assert (status, [timing.label for timing in run.timings]) == (0, ["dscal:4", "ddot:8"])


def test_time_spent_asleep_counts(bench, library):
    assert bench("--library", library("SLEEPS"))[1].timings[0].seconds > 300e-6


def test_short_calls_are_timed_without_python(bench, library):
    (timing,) = bench("--library", library(), shape="dscal:1")[1].timings
    assert "Python" not in timing.note


def test_without_a_compiler_only_long_calls_are_timed(bench, library, monkeypatch):
    path = library()
    monkeypatch.setenv("CC", "absent-compiler")
    status, run = bench("--library", path, "--shape", "dscal:1")
    assert (status, [timing.label for timing in run.timings]) == (0, ["ddot:8"])
    assert "Python" in run.timings[0].note
    assert "needs a compiler" in run.tests[0].message


def test_timing_nothing_is_not_green(bench, library):
    status, run = bench("--library", library(), shape="dgemm:4")
    assert status == 1
    assert "does not define" in run.tests[0].message


def test_a_stored_baseline_and_the_history(bench, library, tmp_path, capsys):
    _, first = bench("--library", library())
    slow = ("--library", library("MICROSECONDS=100"), "--baseline")
    status, run = bench(*slow, tmp_path / "out")
    assert (status, run.timings[0].verdict) == (1, "slower")
    assert stored.read_runs(tmp_path / "out/history.jsonl")[0].timings == first.timings
    assert len(stored.read_runs(tmp_path / "out")) == 2

    elsewhere = replace(first, properties=first.properties | {"driver": "other"})
    path = store.write_run(elsewhere, tmp_path / "elsewhere")
    assert bench(*slow, path)[0] == 2
    assert "with driver other" in capsys.readouterr().err
    assert "with driver other" in bench(*slow, path, "--any-device")[1].timings[0].note


def test_base_and_head_are_both_built(bench, source, tmp_path):
    shutil.copy(source, tmp_path)
    (tmp_path / "matrix.yaml").write_text(
        "format: 1\n"
        "include:\n"
        "  - {backend: custom, queue: in_order, api: rt, suite: perf, shapes: ['ddot:5'],\n"
        "     library: lib.so, build: cc -shared -fPIC library.c -o lib.so}\n"
    )
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in ("init -q", "add library.c", "commit -qm base"):
        subprocess.run([*git, *words.split()], check=True)
    (tmp_path / "library.c").write_text("#define MICROSECONDS 70\n" + source.read_text())
    cell = ("--matrix", tmp_path / "matrix.yaml", "--cell", "custom-in_order-perf-rt")
    status, run = bench(*cell, "--base", "HEAD", shape=None)
    assert (status, [(t.label, t.verdict) for t in run.timings]) == (1, [("ddot:5", "slower")])
    assert run.timings[0].against == "base HEAD"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--against opnblas", "did you mean 'openblas'"),
        ("--against absent/lib.so", "does not exist"),
        ("--against=", "--against is empty"),
        ("--base HEAD", "needs a --cell"),
        ("--base=", "--base is empty"),
        ("--baseline absent", "does not exist"),
        ("--baseline . --against openblas", "not both"),
        ("--shapes absent.txt", "absent.txt"),
        ("--routines dgemm", "none of the shapes"),
    ],
)
def test_bad_usage_writes_nothing(bench, capsys, words, cause):
    assert bench(*words.split()) == (2, None)
    assert cause.replace("'", "") in capsys.readouterr().err.replace("'", "").lower()


def test_plain_pytest_gives_the_same_verdict(library, tmp_path):
    words = ["--pyargs", "blasmatrix_suites.performance", "--blas-shape=ddot:8", "-rf"]
    words += [f"--blas-library={library('MICROSECONDS=70')}", f"--blas-against={library()}"]
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout, done.stdout + done.stderr
    assert "test_no_slower[ddot:8]" in done.stdout


def test_a_device_has_a_submit_time_of_its_own(bench):
    status, run = bench("--backend", "portable", shape="sdot:1000000")
    if status == 3:
        pytest.skip("no OpenCL device or GPU")
    (timing,) = run.timings
    assert 0 < timing.submit_seconds != timing.seconds


def test_the_routines_that_a_library_lacks_share_a_line(bench, library, capsys):
    assert bench("--library", library(), "--shape", "?gemv:4")[0] == 0
    assert capsys.readouterr().out.count("Skipped: ") == 1
