import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix import gpus as devices
from blasmatrix.cli import main
from blasmatrix.gtest.runner import deal
from blasmatrix.results.store import read_run
from ci.tools import need_googletest


def compiled(source, folder):
    need_googletest()
    binary = folder / "test_main_blas_ct"
    subprocess.run(["g++", "-std=c++17", source, "-lgtest", "-pthread", "-o", binary], check=True)
    return binary


@pytest.fixture(scope="session")
def unruly(tmp_path_factory):
    return compiled(Path(__file__).with_name("unruly.cpp"), tmp_path_factory.mktemp("unruly"))


@pytest.fixture
def gtest(unruly, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRACE", str(tmp_path / "trace"))

    def run(*words, binary=unruly, **env):
        for key, value in env.items():
            monkeypatch.setenv(key, value)
        status = main(["gtest", str(binary), "--jobs", "2", *words])
        return status, read_run(Path("reports/custom-in_order-gtest/test_main_blas_ct.json"))

    return run


def trace():
    return [line.split() for line in Path("trace").read_text().splitlines()]


def unusual(run):
    """Case number, or the name of a fault outside the cases -> its result."""
    return {
        int(test.name.rpartition("_")[2]) if "Unit_" in test.name else test.name: test
        for test in run.tests
        if test.outcome != "passed" or test.flaky
    }


def repeat(test):
    """Run a failure's command, see that it fails, and return the cases that it ran."""
    assert test.repeats
    assert f"Repeat with: {test.command}" in test.message
    Path("trace").unlink()
    again = subprocess.run(test.command, shell=True, capture_output=True, check=False)
    assert f"[  FAILED  ] {test.classname}.{test.name}".encode() in again.stdout
    return [int(case) for case, *_ in trace()]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def test_every_case_runs_once_in_one_process_per_worker(gtest):
    status, run = gtest(ACT="2:noise 5:odd 9:orphan")
    assert status == 0
    assert len(run.tests) == 24
    assert unusual(run) == {}
    assert sorted(int(case) for case, *_ in trace()) == list(range(24))
    assert len({pid for _, pid, _ in trace()}) == 2


@pytest.mark.parametrize("case", [0, 11, 23])
@pytest.mark.parametrize(
    ("action", "said"),
    [
        ("segv", "crashed: Segmentation fault"),
        ("abort", "crashed: Aborted"),
        ("exit", "exited with status 0"),
    ],
)
def test_an_early_end_costs_exactly_one_case(gtest, action, said, case):
    status, run = gtest(ACT=f"{case}:{action}")
    assert status == 1
    assert len(run.tests) == 24
    assert list(unusual(run)) == [case]
    assert unusual(run)[case].outcome == "error"
    assert unusual(run)[case].message.startswith(said)
    starts = Counter(int(number) for number, *_ in trace())
    assert starts == dict.fromkeys(range(24), 1) | {case: 2}


@pytest.mark.parametrize("action", ["hang", "chatter"])
def test_a_hang_costs_one_case_and_one_time_limit(gtest, action):
    status, run = gtest("--timeout", "1.5", ACT=f"7:{action}")
    assert status == 1
    assert len(run.tests) == 24
    assert list(unusual(run)) == [7]
    assert unusual(run)[7].message.startswith("hung: stopped after 1.5 s")
    assert len(trace()) == 24
    assert not any(alive(pid) for _, pid, _ in trace())


def test_the_time_limit_is_for_each_case(gtest):
    assert gtest("--timeout", "1.5", "--jobs", "1", CASES="40", WORK_MS="45")[0] == 0


def test_failures_skips_and_flaky_cases_are_told_apart(gtest, capsys):
    status, run = gtest(ACT="1:fail 2:skip 3:flaky 4:disabled 5:flood")
    found = unusual(run)
    outcomes = {case: test.outcome for case, test in found.items()}
    assert outcomes == {1: "failed", 2: "skipped", 3: "passed", 4: "skipped", 5: "failed"}
    assert status == 1
    assert r"wrong <value> & \x01\xff" in found[1].message
    assert "no half precision" in found[2].message or "Skipped" in found[2].message
    assert found[3].flaky
    assert "first time only" in found[3].message
    assert "after the flood" in found[5].message
    assert len(found[5].message) < 10_000
    assert "FLAKY" in capsys.readouterr().out
    assert repeat(found[1]) == [1]


def test_a_flaky_case_is_red_without_retries(gtest):
    status, run = gtest("--retries", "0", "--jobs", "1", ACT="3:flaky")
    assert status == 1
    assert not unusual(run)[3].repeats


def test_a_case_that_poisons_its_process_is_the_only_failure(gtest):
    _, run = gtest(ACT="2:poison")
    assert list(unusual(run)) == [2]
    assert any("but fails once" in test.message for test in run.tests)


@pytest.mark.parametrize(
    ("acts", "needed"),
    [("3:mark 19:after1", [3, 19]), ("1:mark 14:mark 19:after2", [1, 14, 19])],
)
def test_a_case_that_fails_each_time_after_others_is_not_flaky(gtest, acts, needed):
    status, run = gtest("--jobs", "1", ACT=acts)
    assert status == 1
    assert list(unusual(run)) == [19]
    assert repeat(unusual(run)[19]) == needed


def test_a_case_that_fails_after_another_in_its_retry_too_repeats(gtest):
    _, run = gtest("--jobs", "1", ACT="3:mark_flaky 19:after1")
    assert repeat(unusual(run)[19]) == [3, 19]


def test_many_victims_of_one_passing_case_need_few_processes(gtest):
    _, run = gtest("--jobs", "1", ACT="2:spoil", CASES="300")
    assert list(unusual(run)) == list(range(3, 300))
    assert len({pid for _, pid, _ in trace()}) < 70
    assert repeat(unusual(run)[20]) == [2, 20]
    assert "may not repeat" in unusual(run)[299].message


def test_a_library_that_fails_everywhere_needs_few_processes(gtest):
    _, run = gtest(ACT="all:fail", CASES="600")
    assert Counter(test.outcome for test in run.tests) == {"failed": 600}
    assert len({pid for _, pid, _ in trace()}) < 30


def test_more_names_than_one_argument_holds(gtest):
    status, run = gtest(CASES="6000")
    assert status == 0
    assert len(run.tests) == 6000
    assert len(trace()) == 6000


@pytest.mark.parametrize(
    ("what", "said"),
    [
        ("end-segv", "crashed: Segmentation fault (signal 11) after its last case"),
        ("end-status", "exited with status 1 after its last case"),
        ("end-hang", "hung: stopped after 1.5 s after its last case"),
        ("suite-teardown-exit", "exited with status 0 between two cases"),
    ],
)
def test_a_fault_outside_the_cases_is_red_and_blames_none(gtest, what, said):
    status, run = gtest("--timeout", "1.5", OUTSIDE=what)
    assert status == 1
    assert len(run.tests) == 25
    assert list(unusual(run)) == [said]


def test_a_crash_in_a_suites_set_up_costs_that_suite(gtest):
    _, run = gtest(OUTSIDE="suite-setup-segv")
    assert list(unusual(run)) == list(range(8, 16))


def test_a_failed_set_up_is_red(gtest):
    status, run = gtest(OUTSIDE="suite-setup-fails")
    assert status == 1
    assert "no workspace" in run.tests[-1].message


@pytest.mark.parametrize("what", ["device-gone", "run-segv"])
def test_listed_cases_that_never_start_are_errors(gtest, what):
    status, run = gtest(OUTSIDE=what)
    assert status == 1
    assert Counter(test.outcome for test in run.tests) == {"error": 24}


@pytest.mark.parametrize("env", [{"CASES": "0"}, {"OUTSIDE": "start-segv"}, {"ACT": "all:skip"}])
def test_a_run_that_tests_nothing_is_red(gtest, env):
    status, run = gtest(**env)
    assert status == 1
    assert not run.green


def test_the_users_own_gtest_settings_cannot_hide_cases(gtest):
    env = {"GTEST_TOTAL_SHARDS": "3", "GTEST_SHARD_INDEX": "1", "GTEST_COLOR": "yes"}
    status, run = gtest("--arg=--gtest_brief=1", "--arg=--gtest_filter=Gemm*", **env)
    assert status == 0
    assert len(run.tests) == 8
    assert len(trace()) == 8


def test_routines_select_cases_by_name(gtest):
    gtest("--routines", "dgemm, ?trsm")
    assert sorted(int(case) for case, *_ in trace()) == [10, 11, 14, 15, *range(16, 24)]


@pytest.mark.parametrize("precision", ["HalfHalfFloat", "Bfloat16Bfloat16Float", "Int8Int8Int32"])
def test_any_precision_of_a_family_includes_the_mixed_ones(gtest, precision):
    _, run = gtest("--routines", "?gemm", PRECISION=precision)
    assert len(run.tests) == 8
    assert gtest("--routines", "sgemm")[0] == 1


def test_a_routine_with_no_case_is_named(gtest):
    _, run = gtest("--routines", "dgemm,dsyrk")
    assert [omission.subject for omission in run.left_out] == ["dsyrk"]


@pytest.mark.parametrize(
    ("words", "env"),
    [
        (["--routines", "?gemm"], {}),
        (["--arg=--gtest_filter=Gemm*"], {}),
        ([], {"GTEST_FILTER": "Gemm*"}),
    ],
)
def test_a_narrowed_run_fills_no_cell_and_loses_no_test(gtest, unruly, capsys, words, env):
    cell = {"backend": "custom", "api": "ct", "suite": "gtest", "binary": str(unruly)}
    Path("matrix.yaml").write_text(json.dumps({"include": [cell]}))
    gtest()
    assert main(["report", "reports", "--matrix", "matrix.yaml", "--out", "base"]) == 0
    shutil.rmtree("reports")
    gtest(*words, **env)
    assert main(["report", "reports", "--matrix", "matrix.yaml"]) == 1
    assert "is partial" in capsys.readouterr().out
    assert main(["report", "reports", "--baseline", "base"]) == 0
    assert "gone" not in Path("reports/summary.md").read_text()


def test_a_latin_1_folder(gtest, unruly):
    folder = Path(os.fsdecode(b"caf\xe9"))
    folder.mkdir()
    cell = {"backend": "custom", "api": "ct", "suite": "gtest", "binary": unruly.name}
    (folder / "matrix.yaml").write_text(json.dumps({"include": [cell]}))
    shutil.copy(unruly, folder)
    env = os.environ | {"ACT": "1:fail", "PYTHONIOENCODING": "utf-8:strict"}
    out = ["--out", folder / "reports"]
    for words, status in [
        (["matrix", "--github", "--file", folder / "matrix.yaml", "--plan", "plan.json"], 0),
        (
            [
                "gtest",
                "--cell",
                "custom-in_order-gtest-ct",
                "--matrix",
                folder / "matrix.yaml",
                *out,
            ],
            1,
        ),
        (["report", folder / "reports", "--matrix", "plan.json", *out], 1),
    ]:
        command = [sys.executable, "-m", "blasmatrix", *words]
        done = subprocess.run(command, env=env, capture_output=True, check=False)
        assert done.stderr == b""
        assert done.returncode == status
    summary = json.loads((folder / "reports/summary.json").read_text())
    assert summary["cells"][0]["state"] == "failed"
    again = subprocess.run(
        summary["causes"][0]["command"], shell=True, env=env, capture_output=True
    )
    assert b"1 FAILED TEST" in again.stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["absent"], "absent is not a file"),
        ([__file__], "Permission denied"),
        (["/bin/true"], "no binary of GoogleTest"),
        (["/bin/true", "--retries", "-1"], "0 or more"),
    ],
)
def test_bad_input_is_named(words, said, tmp_path, capsys):
    assert main(["gtest", *words, "--out", str(tmp_path)]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--jobs", "--timeout"])
def test_an_amount_of_zero_is_refused(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["gtest", "/bin/true", option, "0"])
    assert "above 0" in capsys.readouterr().err


def test_an_interrupt_keeps_the_results_so_far_and_no_process(gtest, unruly):
    command = [sys.executable, "-m", "blasmatrix", "gtest", unruly, "--jobs", "1"]
    with subprocess.Popen(command, env=os.environ | {"ACT": "5:hang"}) as process:
        while process.poll() is None and not (Path("trace").exists() and len(trace()) == 6):
            time.sleep(0.02)
        time.sleep(0.3)
        process.send_signal(signal.SIGTERM)
    run = read_run(Path("reports/custom-in_order-gtest/test_main_blas_ct.json"))
    assert process.returncode == 130
    assert not run.completed
    assert len(run.tests) == 5
    assert not alive(trace()[0][1])


def test_a_killed_run_leaves_no_binary_even_behind_a_wrapper(gtest, unruly):
    Path("wrapper").write_text(f'#!/bin/sh\n{unruly} "$@"\nexit $?\n')
    Path("wrapper").chmod(0o755)
    command = [sys.executable, "-m", "blasmatrix", "gtest", "wrapper", "--jobs", "1"]
    with subprocess.Popen(command, env=os.environ | {"ACT": "0:hang"}) as process:
        while process.poll() is None and not (Path("trace").exists() and trace()):
            time.sleep(0.02)
        process.kill()
    deadline = time.monotonic() + 20
    while alive(trace()[0][1]) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not alive(trace()[0][1])


def test_a_shard_with_no_case_is_green(gtest, unruly):
    cell = {"backend": "cublas", "api": "ct", "suite": "gtest", "binary": str(unruly), "shards": 3}
    Path("matrix.yaml").write_text(json.dumps({"include": [cell | {"env": {"CASES": 2}}]}))
    for shard in "123":
        assert main(["gtest", "--cell", f"cublas-in_order-gtest-{shard}of3-ct"]) == 0
    assert main(["report", "reports", "--matrix", "matrix.yaml"]) == 0


def test_the_shards_of_a_cell_run_every_case_once(gtest, unruly):
    cell = {"backend": "cublas", "api": "ct", "suite": "gtest", "toolchain": "dpcpp", "shards": 3}
    cell |= {"build": f"cp {unruly} bin_{{toolchain}}", "binary": "bin_{toolchain}"}
    Path("matrix.yaml").write_text(json.dumps({"include": [cell | {"env": {"CASES": 50}}]}))
    for shard in "123":
        assert main(["gtest", "--cell", f"cublas-in_order-dpcpp-gtest-{shard}of3-ct"]) == 0
    assert sorted(int(case) for case, *_ in trace()) == list(range(50))


def test_a_failed_build_replaces_the_earlier_result(gtest):
    assert gtest()[0] == 0
    Path("matrix.yaml").write_text(
        "include: [{backend: custom, suite: gtest, binary: x, build: 'false'}]"
    )
    assert main(["gtest", "--cell", "custom-in_order-gtest-ct"]) == 1
    (test,) = read_run(Path("reports/custom-in_order-gtest/test_main_blas_ct.json")).tests
    assert "the build of custom-in_order-gtest-ct ended with status 1" in test.message


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 300), st.integers(1, 12))
def test_dealing_is_even_and_loses_nothing(count, hands):
    dealt = deal(range(count), hands)
    assert sorted(case for hand in dealt for case in hand) == list(range(count))
    assert max(map(len, dealt)) - min(map(len, dealt)) <= 1


def test_dealing_mixes_alternating_layouts():
    assert all(200 < sum(case % 2 for case in hand) < 290 for hand in deal(range(980), 2))


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    def install(*rows):
        answers = {
            "nvmlInit": lambda: None,
            "nvmlDeviceGetCount": lambda: len(rows),
            "nvmlDeviceGetHandleByIndex": lambda index: rows[index].split(", "),
            "nvmlDeviceGetUUID": lambda gpu: gpu[0],
            "nvmlDeviceGetName": lambda gpu: gpu[2],
            "nvmlDeviceGetMemoryInfo": lambda gpu: SimpleNamespace(free=int(gpu[3]) << 20),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(pynvml, name, answer)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))

    return install


def test_workers_are_spread_over_like_gpus_within_their_memory(gtest, gpus):
    gpus("GPU-a, 0, A100, 4500", "GPU-b, 1, A100, 40000", "GPU-c, 2, A100, 40000")
    assert len(devices.worker_environments(None, {})) == 6
    assert gtest(CUDA_VISIBLE_DEVICES="0,2")[0] == 0
    assert Counter(gpu for *_, gpu in trace()) == {"GPU-a": 12, "GPU-c": 12}


def test_unlike_gpus_stay_visible_to_every_worker(gpus):
    gpus("GPU-a, 0, A100, 4500", "GPU-b, 1, H100, 80000")
    assert devices.worker_environments(None, {}) == [{}, {}]


def test_amd_gpus_are_found_through_the_kernel_driver(gpus, tmp_path, monkeypatch):
    gpus()
    for node, simds in enumerate([0, 416, 416]):
        (tmp_path / f"{node}/mem_banks/0").mkdir(parents=True)
        (tmp_path / f"{node}/properties").write_text(f"simd_count {simds}\ndevice_id 29711\n")
        (tmp_path / f"{node}/mem_banks/0/properties").write_text(f"size_in_bytes {2 << 30}\n")
    monkeypatch.setattr(devices, "KFD_NODES", tmp_path)
    assert devices.worker_environments(None, {}) == [{"ROCR_VISIBLE_DEVICES": n} for n in "01"]


def test_one_run_loses_one_case_to_each_fault(gtest):
    status, run = gtest("--timeout", "1.5", CASES="200", ACT="10:segv 70:hang 150:exit")
    assert status == 1
    assert len(run.tests) == 200
    assert list(unusual(run)) == [10, 70, 150]


def test_another_binary_is_another_cell(gtest, unruly):
    _, first = gtest()
    assert gtest(binary=shutil.copy(unruly, "more tests_ct"))[1] == first
    assert read_run(Path("reports/custom-in_order-more_tests-gtest/test_main_blas_ct.json")).tests


@pytest.mark.parametrize("binary", [__file__, "/bin/true"])
def test_a_mistyped_binary_leaves_no_cell(binary, tmp_path):
    assert main(["gtest", binary, "--out", str(tmp_path)]) == 2
    assert list(tmp_path.glob("*/test_main_blas_*")) == []


def test_the_command_of_a_failure_is_printed_whole_on_its_own_line(gtest, capsys):
    _, run = gtest(ACT="5:segv")
    printed = capsys.readouterr().out
    assert f"\n  Repeat with: {run.failures[0].command}\n" in printed
    assert " 1 error, " in printed
