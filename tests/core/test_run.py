"""`blasmatrix run` from end to end."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from junitparser import JUnitXml

from blasmatrix import api
from blasmatrix.cases.ids import parse_id
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.engine.faults import CallRunner
from blasmatrix.results.store import read_run
from blasmatrix.settings import Settings
from in_driver import in_driver, sleep


def result(tmp_path, cell="custom-in_order", api="rt"):
    return read_run(tmp_path / "reports" / cell / f"test_main_blas_{api}.json")


def findings(run):
    return {(f.routine, f.symptom): f for test in run.tests for f in test.findings}


@pytest.mark.slow
def test_every_routine_of_openblas_is_clean_in_the_quick_tier(cli, tmp_path):
    """.ci/run does the same in ct, from the wheel."""
    done = cli("run", "--tier", "quick")
    assert done.returncode == 0, done.stdout
    folder = tmp_path / "reports/openblas-in_order"
    (suite,) = JUnitXml.fromfile(str(folder / "test_main_blas_rt.xml"))
    properties = {entry.name: entry.value for entry in suite.properties()}
    assert int(properties["checked_calls"]) > 100_000
    assert {
        "backend",
        "queue",
        "api",
        "seed",
        "tier",
        "library_version",
        "device",
        "driver",
    } <= set(properties)
    passed = {t.routine for t in result(tmp_path, folder.name).tests if t.outcome == "passed"}
    assert len(passed) > 146
    assert "[  PASSED  ]" in (folder / "test_main_blas_rt.txt").read_text()


def test_a_wrong_value_a_crash_an_exit_and_a_hang_are_each_one_named_call(cli, tiny, tmp_path):
    done = cli(
        "run",
        "--library",
        tiny,
        "--routines",
        "daxpy,ddot,dcopy,dswa?",
        "--jobs",
        1,
        "--timeout=1",
        *("--", "-k", "exact or numerics"),
        FAULT="remainder,crash,exit,hang",
    )
    run = result(tmp_path)
    assert (done.returncode, run.completed) == (1, True)
    assert {
        key: f.arguments["n"]
        for key, f in findings(run).items()
        if key[1] not in ("NaN or infinity lost", "lost precision")
    } == {
        ("daxpy", "wrong value"): "7",
        ("daxpy", "crash"): "37",
        ("daxpy", "exit"): "41",
        ("ddot", "hang"): "287",
    }
    assert re.search(
        r"y\[6\]: expected -?\d+, got -?\d+.*\n"
        r"  rule: result\n  call: .*\n  repeat: blasmatrix repro",
        done.stdout + "".join(t.message for t in run.tests),
    )
    assert {t.outcome for t in run.tests if t.routine == "dcopy"} == {"passed"}
    (lacking,) = (test for test in run.tests if test.routine == "dswap")
    assert (lacking.outcome, "does not define cblas_dswap" in lacking.message) == ("skipped", True)


def test_a_hang_does_not_make_a_slow_routine_look_hung(tiny):
    with Checker(
        detect(Settings(library=tiny, env={"FAULT": "hang,slow"}, timeout=1.5))
    ) as checker:
        runner = CallRunner(checker)
        runner.run(parse_id(call, "cblas") for call in ("ddot:n=287", "dcopy:n=3"))
    assert [(f.smallest.routine.name, f.count) for f in runner.faults] == [("ddot", 1)]


def test_a_crash_at_exit_is_a_result(cli, tiny, tmp_path):
    assert cli("run", "--library", tiny, "--routines", "dcopy", FAULT="teardown").returncode == 1
    (bad,) = (test for test in result(tmp_path).tests if test.outcome in ("failed", "error"))
    assert "as its process exited: died of SIGABRT" in bad.message


@pytest.mark.parametrize(
    ("fault", "routine", "symptoms"),
    [
        ("wording", "dger", set()),
        ("carries on", "dger", {"crash"}),
        ("broadcast", "dcopy", {"crash"}),
    ],
)
def test_printing_excuses_an_exit_but_no_crash(cli, tiny, tmp_path, fault, routine, symptoms):
    words = ("run", "--library", tiny, "--routines", routine, "--tier", "quick")
    cli(*words, FAULT=fault)
    assert {symptom for _, symptom in findings(result(tmp_path))} == symptoms
    cli("expect", "reports", "--out", "known.yaml")
    assert cli(*words, "--expectations", "known.yaml", FAULT=fault).returncode == 0


def test_overreads_of_two_operands_are_two_findings(cli, tiny, tmp_path):
    cli(
        "run",
        "--library",
        tiny,
        "--routines",
        "ddot",
        "--",
        "-k",
        "memory",
        FAULT="overread,second",
    )
    found = (f.arguments for test in result(tmp_path).tests for f in test.findings)
    assert sorted((each["focus"], each["n"]) for each in found) == [("x", "5"), ("y", "6")]


def test_a_selection_of_tests_is_recorded(cli, tiny, tmp_path):
    cli("run", "--library", tiny, "--routines", "dcopy", "--", "-k", "exact")
    assert result(tmp_path).properties["filter"] == "keyword=exact"


def test_a_routine_that_always_dies_is_given_up_on(cli, tiny, tmp_path):
    assert cli("run", "--library", tiny, "--routines", "daxpy", FAULT="always").returncode == 1
    counts = [finding.count for test in result(tmp_path).tests for finding in test.findings]
    assert 0 < max(counts) <= 25


def test_only_skips_is_not_green(cli, tiny):
    assert cli("run", "--library", tiny, "--routines", "zgemm").returncode == 1


@pytest.mark.parametrize("interface", ["rt", "ct"])
def test_64_bit_integers_are_found_without_help(cli, build_tiny, tmp_path, interface):
    library = build_tiny("-DINT=int64_t")
    assert (
        cli(
            "run", "--library", library, "--tier", "quick", "--api", interface, "--jobs", 1
        ).returncode
        == 0
    )
    assert result(tmp_path, api=interface).properties["integer_bits"] == "64"


@pytest.mark.slow
def test_cases_depend_on_the_seed_alone(cli, tiny, tmp_path):
    def seen(*words):
        cli("run", "--library", tiny, "--tier", "quick", *words, FAULT="remainder")
        tests = (test for test in result(tmp_path).tests if test.routine == "daxpy")
        return [
            (t.name, t.calls, [(f.call_id, f.count, f.spread) for f in t.findings]) for t in tests
        ]

    alone = seen("--routines", "daxpy", "--jobs", 1)
    assert alone == seen("--routines", "d[acd]*", "--jobs", 3)
    assert alone != seen("--routines", "daxpy", "--seed", 2)


def test_shards_together_run_every_test_once(tiny, tmp_path):
    def names(shard):
        settings = Settings(
            library=tiny, routines="daxpy,ddot", tier="quick", out=tmp_path, shard=shard
        )
        return [test.name for test in api.run(settings).tests]

    assert sorted(names((1, 2)) + names((2, 2))) == sorted(names((1, 1)))


def test_no_other_blas_is_in_the_process_under_test(tiny):
    with Checker(detect(Settings(library=tiny))) as checker:
        checker.driver.start()
        mapped = Path(f"/proc/{checker.driver.pid}/maps").read_text()
    assert str(tiny) in mapped
    assert not re.search("numpy|openblas", mapped)


def test_a_routine_that_only_a_dependency_has_is_not_tested(cli, tiny, tmp_path):
    (tmp_path / "empty.c").write_text("int nothing;")
    link = ["cc", "-shared", "-fPIC", "empty.c", "-o", "libempty.so", "-Wl,--no-as-needed", tiny]
    subprocess.run(link, cwd=tmp_path, check=True)
    done = cli("run", "--library", "libempty.so")
    assert (done.returncode, "is no BLAS" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--backend opneblas", 2, "openblas"),
        ("--routines dgem", 2, "no routine matches 'dgem'"),
        ("--library nowhere.so", 2, "does not exist"),
        ("--library .", 2, "is a folder"),
        (f"--library {os.__file__}", 2, "cannot load"),
        ("--expectations nowhere.yaml", 2, "nowhere.yaml"),
        ("--queue graph", 2, "has no queue mode graph"),
        ("--jobs 0", 2, "above 0"),
        ("--api ct", 3, "needs a compiler"),
        ("--routines ddot -- --no-such-option", 2, "pytest does not accept"),
    ],
)
def test_bad_input_gets_its_cause_and_status(cli, words, status, cause):
    done = cli("run", *words.split(), CC="no-such-compiler")
    assert (done.returncode, cause in done.stderr) == (status, True), done.stderr


def test_a_typo_loses_nothing_and_a_lost_library_withdraws_its_result(cli, tiny, tmp_path):
    tiny = Path(shutil.copy(tiny, tmp_path))
    cli("run", "--library", tiny, "--routines", "dcopy", "--", "--max-worker-restart=0")
    assert cli("run", "--library", tiny, "--routines", "dcpy").returncode == 2
    assert cli("run", "--library", tiny, "--routines", "dcopy", "ddot").returncode == 2
    assert cli("run", "--library", tiny, "--", "--no-such-option").returncode == 2
    assert cli("run", "--library", tiny, "--", "-k", "exact and").returncode == 2
    assert result(tmp_path).green
    tiny.unlink()
    assert cli("run", "--library", tiny).returncode == 2
    assert cli("report", "reports", "--out", "reports").returncode == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_is_not_green(tmp_path, how):
    def marked():
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            try:
                found += [path] * (f"MARK={tmp_path}\0".encode() in path.read_bytes())
            except OSError:
                continue
        return found

    def listen():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore it.

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.1)

    command = [sys.executable, "-m", "blasmatrix", "run", "--jobs", "2"]
    environment = os.environ | {"MARK": str(tmp_path)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, preexec_fn=listen
    ) as process:
        wait_until(lambda: len(marked()) >= 7)
        process.send_signal(how)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    wait_until(lambda: not marked())
    assert not result(tmp_path, "openblas-in_order").completed


def test_a_stopped_run_names_the_test_that_had_not_ended(tmp_path):
    stopper = (
        "def pytest_runtest_call(item):\n    if 'memory' in item.name: raise KeyboardInterrupt"
    )
    (tmp_path / "stopper.py").write_text(stopper)
    words = ["run", "--tier", "quick", "--routines", "ddot", "--", "-p", "stopper"]
    subprocess.run([sys.executable, "-m", "blasmatrix", *words], cwd=tmp_path, check=False)
    left_out = result(tmp_path, "openblas-in_order").left_out
    assert [o.subject for o in left_out if "not ended" in o.reason] == ["test_memory[ddot-cblas]"]


def test_ctrl_c_does_not_wait_for_a_long_call():
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with Checker(detect(Settings())) as checker:
            in_driver(checker, sleep, 0)
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            with pytest.raises(KeyboardInterrupt):
                in_driver(checker, sleep, 60)
            checker.driver.exit()
    finally:
        signal.signal(signal.SIGALRM, before)


def test_the_suites_are_ordinary_pytest(tiny, tmp_path):
    def run(*words):
        command = [
            sys.executable,
            "-m",
            "pytest",
            "--pyargs",
            "blasmatrix_suites.conformance",
            "-q",
            "-Werror::pytest.PytestDeprecationWarning",
        ]
        command += [
            f"--blas-library={tiny}",
            "--blas-tier=quick",
            "--blas-routines=daxpy,ddot",
            *words,
        ]
        environment = os.environ | {"FAULT": "gap"}
        command += ["-o", f"cache_dir={tmp_path / 'cache'}"]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        ).stdout

    assert "1 failed, 1 passed" in run("-k", "test_exact", "-n", "2", "--blas-out=reports")
    assert ("daxpy", "stray write") in findings(result(tmp_path))
    assert re.search(r"^1 failed, \d+ deselected", run("--lf", "-x"), re.MULTILINE)


@pytest.mark.parametrize(
    "command",
    [
        "blasmatrix run --library={} --routines=daxpy --",
        "pytest --pyargs blasmatrix_suites.conformance --blas-library={} --blas-routines=daxpy "
        "--blas-out=reports",
    ],
)
def test_results_that_cannot_be_written_still_give_a_verdict(tiny, tmp_path, command):
    log = "reports/custom-in_order/test_main_blas_rt.txt"
    spoiler = f"import os\ndef pytest_runtest_call(): os.makedirs({log!r}, exist_ok=True)"
    (tmp_path / "spoiler.py").write_text(spoiler)
    words = [*(word.format(tiny) for word in command.split()), "-p", "spoiler", "-k", "test_exact"]
    environment = os.environ | {"FAULT": "remainder"}
    done = subprocess.run(
        [sys.executable, "-m", *words],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "was RED in test_exact[daxpy-cblas], but is not saved" in done.stderr
    assert not result(tmp_path).completed


def test_a_cache_that_cannot_be_written_costs_only_ct(cli):
    nowhere = {"XDG_CACHE_HOME": os.devnull}
    assert "rt only (cannot write" in cli("doctor", "openblas", **nowhere).stdout
    assert cli("run", "--routines", "dcopy", "--tier", "quick", **nowhere).returncode == 0
    done = cli("run", "--api", "ct", **nowhere)
    assert (done.returncode, "XDG_CACHE_HOME" in done.stderr) == (3, True)


def test_a_run_of_only_skips_says_why(cli, tiny):
    done = cli("run", "--library", tiny, "--routines", "zhpr2")
    assert (done.returncode, "does not define cblas_zhpr2" in done.stdout) == (1, True)
