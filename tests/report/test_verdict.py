"""Which results count, and when the verdict is red."""

import io
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from blasmatrix.cli import COMMANDS, main
from blasmatrix.results import limits, store
from blasmatrix.results.model import Cell
from results.samples import attempt, failing, gtest_log, make, passing, skipped, write

CUBLAS, ROCBLAS = Cell("cublas", "in_order", "rt"), Cell("rocblas", "in_order", "rt")
GOOD = [passing("dgemm"), skipped("hgemm")]
ONE_CASE = '<testsuite><testcase name="a"/></testsuite>'


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_a_run_counts_once_however_often_it_is_given_and_reported(report):
    path = write("head", GOOD, CUBLAS)
    Path("head/README.md").write_text("Runs land here.")
    shutil.make_archive("copy", "zip", "head")
    for _ in range(2):
        found = report("head", path, "copy.zip", out="head", expected=[CUBLAS])
        assert found.totals == {"passed": 1, "failed": 0, "errors": 0, "skipped": 1}
        assert found.markdown.startswith("## ✅ Passed")
        assert found.notes == []


@pytest.mark.parametrize("suffix", [".xml", ".txt", ".json"])
def test_any_one_of_our_files_names_its_cell(report, suffix):
    path = write("elsewhere", [*GOOD, failing("strsm")], CUBLAS)
    shutil.copy(path.with_suffix(suffix), f"head/renamed{suffix}")
    found = report(expected=[CUBLAS])
    assert [(cell["backend"], cell["state"]) for cell in found.cells] == [("cublas", "failed")]
    assert found.causes[0]["routines"] == ["strsm"]
    assert found.causes[0]["command"] == "blasmatrix repro strsm-1"


def truncate(suffix):
    def damage():
        path = write("head", GOOD, ROCBLAS).with_suffix(suffix)
        path.write_bytes(path.read_bytes()[:-200])

    return damage


def kill():
    write("head", GOOD, ROCBLAS)
    attempt("head", [], ROCBLAS, KeyboardInterrupt())


@pytest.mark.parametrize(
    ("prepare", "state"),
    [
        (lambda: None, "missing"),
        (lambda: write("head", [], ROCBLAS), "empty"),
        (lambda: write("head", [skipped("dgemm")], ROCBLAS), "empty"),
        (lambda: write("head", GOOD, ROCBLAS, completed=False), "cut off"),
        (lambda: write("head", GOOD, ROCBLAS, commit="b" * 40, started="2020"), "stale"),
        (lambda: write("head", [failing("dgemm")], ROCBLAS), "failed"),
        (truncate(".json"), "unreadable"),
        (truncate(".xml"), "unreadable"),
        (truncate(".txt"), "unreadable"),
        (kill, "cut off"),
    ],
)
def test_a_bad_cell_is_red_unless_optional(report, monkeypatch, prepare, state):
    monkeypatch.setenv("GITHUB_SHA", "a" * 40)
    write("head", GOOD, CUBLAS)
    prepare()
    found = report(expected=[CUBLAS, ROCBLAS])
    assert found.states == {CUBLAS.name: "passed", ROCBLAS.name: state}
    assert found.markdown.startswith("## ❌ Failed")
    assert report(expected=[CUBLAS], optional=[ROCBLAS]).green


def test_a_lost_shard_is_red(report):
    shards = [Cell("cublas", "in_order", "rt", shard=(index, 2)) for index in (1, 2)]
    write("head", GOOD, shards[0])
    assert "| ⛔ `rt` missing |" in report(expected=shards).markdown


def test_no_results_is_red_unless_nothing_was_planned(report):
    assert report().headline == "Failed: no results were found"
    assert not report(optional=[CUBLAS]).green
    assert report(allow_empty=True).green


def test_a_rerun_replaces_its_attempt_and_shows_what_was_flaky(report):
    write("head/z", [failing("dgemm"), passing("sgemm")], CUBLAS, attempt=1)
    write("head/a", [passing("dgemm"), passing("sgemm")], CUBLAS, attempt=2)
    found = report()
    assert found.green
    assert found.totals["passed"] == 2
    assert found.counts == {"flaky": 1}
    with store.attempt(make([], CUBLAS, attempt=3), Path("head/later")):
        assert report().states == {CUBLAS.name: "cut off"}


def test_a_contributors_logs_join_the_matrix_but_fill_no_planned_cell(report):
    write("head", GOOD, CUBLAS)
    for api in ("ct", "rt"):
        Path(f"head/test_main_blas_{api}.txt").write_text(gtest_log())
    Path("head/test_main_blas_rt_amd_host_task.txt").write_text(gtest_log("gfx90a"))
    found = report(expected=[CUBLAS, ROCBLAS])
    assert found.states == {
        "cublas-ct (imported)": "failed",
        "cublas-rt (imported)": "failed",
        "cublas-in_order-rt": "passed",
        "rocblas-host_task-rt (imported)": "failed",
        "rocblas-in_order-rt": "missing",
    }
    (cause,) = found.causes
    assert cause["routines"] == ["sgemm"]
    assert cause["tests"] == 3
    assert cause["command"].startswith("./test_main_blas_ct --gtest_filter=GemmUsmTestSuite/")


def test_a_log_of_two_devices_is_two_cells(report):
    text = gtest_log("NVIDIA_A100", gemm="       OK ") + gtest_log("AMD_EPYC_7763")
    Path("head/test_main_blas_rt.txt").write_text(text)
    assert report().states == {
        "AMD_EPYC_7763-rt (imported)": "failed",
        "cublas-NVIDIA_A100-rt (imported)": "passed",
    }


def test_foreign_files_of_one_name_are_separate_cells(report):
    for number in "12":
        Path(number).mkdir()
        Path(number, "junit.xml").write_text(ONE_CASE.replace("/>", f' time="{number}"/>'))
    shutil.copy("1/junit.xml", "head")
    assert report("1", "2", "head").totals["passed"] == 2


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"not an archive", "not a zip file"),
        (zipped({"a.log": bytes(32 << 20)}), "200 times its size"),
        (zipped({"a.zip": zipped({"a.log": bytes(32 << 20)})}), "200 times its size"),
        (zipped({"a.zip": zipped({"b.zip": zipped({})})}), "nest past"),
        (zipped(dict.fromkeys(map(str, range(limits.MAX_MEMBERS + 1)), "")), "20,000 files"),
        (zipped({"a.xml": ONE_CASE}, zipfile.ZIP_BZIP2), "other than deflate"),
        (zipped({"a.xml": ONE_CASE}, zipfile.ZIP_STORED).replace(b'"a"', b'"b"'), "CRC"),
    ],
    ids=range(7),
)
def test_a_bad_archive_is_named_and_the_rest_reported(report, data, why):
    write("head", GOOD)
    Path("head/bad.zip").write_bytes(data)
    found = report()
    (problem,) = found.problems
    assert not found.green
    assert found.totals["passed"] == 1
    assert problem.startswith("head/bad.zip")
    assert why in problem


def test_an_archive_in_an_archive_is_read_and_never_unpacked(report, tmp_path):
    inner = zipped({"../../escape.xml": ONE_CASE, "__MACOSX/._a.xml": "junk"})
    Path("head/artifact.zip").write_bytes(zipped({"inner.zip": inner}))
    assert report().green
    assert not list(tmp_path.parent.rglob("escape.xml"))


def test_an_oversized_file_is_refused_unread(report):
    with Path("head/huge.log").open("wb") as file:
        file.truncate(limits.MAX_FILE + 1)
    assert "512 MiB" in report().problems[0]


def test_the_command(report, capsys):
    write("head", GOOD, CUBLAS)
    plan = "include:\n- {backend: cublas, queue: in_order, api: rt}\n"
    Path("one.yaml").write_bytes(f"\n{plan}".replace("\n", "\r\n").encode("utf-8-sig"))
    Path("two.yaml").write_text(plan + "- {backend: rocblas, queue: in_order, api: rt}\n")
    assert main(["report", "head", "--matrix", "one.yaml", "--out", "out"]) == 0
    assert main(["report", "head", "--matrix", "two.yaml", "--out", "out"]) == 1
    assert "rocblas-in_order-rt is missing" in capsys.readouterr().out
    for words, why in [
        (["nowhere"], "nowhere does not exist"),
        (["head", "--baseline", "one.yaml"], "holds no results"),
        (["head", "--out", "one.yaml"], "needs a folder"),
    ]:
        assert main(["report", *words]) == 2
        assert why in capsys.readouterr().err


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"collect", "publish"}))
def test_no_other_command_loads_a_github_client(command):
    script = f"import sys, blasmatrix.commands.{command}, blasmatrix.ci.build; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"github", "requests", "urllib3"}.isdisjoint(loaded)


def test_reporting_imports_nothing_numeric():
    script = "import sys, blasmatrix.commands.report; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
