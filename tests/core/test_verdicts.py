"""Green means that it was tested, and red means that the library is wrong."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from blasmatrix import api
from blasmatrix.cases.ids import parse_id
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.engine.faults import CallRunner
from blasmatrix.errors import HarnessError, UsageError
from blasmatrix.oracle import expectations
from blasmatrix.results.model import Omission
from blasmatrix.results.store import read_run
from blasmatrix.rules import Rule
from blasmatrix.settings import Settings
from in_driver import break_runs, in_driver

QUICK = ("--tier", "quick", "--jobs", "1")
x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the x87 unit is x86's")


@pytest.fixture
def run(cli, tmp_path):
    """Runs the quick tier on a library, and gives the finished command and its results."""

    def run(library, *words, **environment):
        done = cli("run", "--library", library, *QUICK, *words, **environment)
        return done, read_run(tmp_path / "reports/custom-in_order/test_main_blas_rt.json")

    return run


def findings(run):
    return [finding for test in run.failures for finding in test.findings]


def follow(command, tmp_path, **environment):
    """The status of a printed command, and then that of the C file which it writes."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"shell": True, "cwd": tmp_path, "env": os.environ | environment | {"PATH": path}}
    status = subprocess.run(f"{command} --out followed", **options).returncode
    options["cwd"] = tmp_path / "followed"
    (source,) = options["cwd"].glob("*.c")
    build, start = re.findall(rb"^ \*   (.*)", source.read_bytes(), re.MULTILINE)
    subprocess.run(build + b" -Wall -Werror", check=True, **options)
    source.unlink()
    return status, subprocess.run(start, **options).returncode


# What a run says that it tested and left out


def test_a_named_routine_that_is_absent_is_an_error(run, tiny):
    done, results = run(tiny, "--routines", "ddot,dswap")
    assert done.returncode == 1
    assert [test.outcome for test in results.failures] == ["error"]
    assert "dswap was asked for by name" in done.stdout
    assert run(tiny, "--routines", "ddot,dswa?")[0].returncode == 0


def test_routines_of_a_linked_library_are_named_and_its_file_is_recorded(run, build_tiny, tiny):
    front = build_tiny("-Dcblas_daxpy=hidden", "-Wl,--no-as-needed", tiny)
    done, results = run(front, "--routines", "d[ad]*")
    assert f"(daxpy): only {tiny}" in done.stdout
    assert str(tiny) in results.properties["loaded_files"]


@pytest.mark.parametrize(
    ("symbol", "options"),
    [("cblas_daxpy_64", "--prefix= --suffix=_64"), ("my_cblas_daxpy", "--prefix=my_ --suffix=")],
)
def test_another_set_of_symbols_is_named_and_can_be_tested(run, build_tiny, symbol, options):
    library = build_tiny(f"-Dcblas_daxpy={symbol}")
    done, _ = run(library, FAULT="remainder")
    assert f"({symbol}): another set, which {options} tests" in done.stdout
    done, results = run(library, *options.split(), FAULT="remainder")
    assert done.returncode == 1
    assert options.split()[0].replace("=", " ").strip() in findings(results)[0].command


@pytest.mark.parametrize("symbol", ["bli_daxpy", "mkl_jit_create_daxpy", "MKL_JIT_CREATE_DAXPY_64"])
def test_a_vendors_own_interface_is_no_set_of_symbols(build_tiny, symbol):
    target = detect(Settings(library=build_tiny(f"-Dcblas_daxpy={symbol}")))
    assert [each for each in target.left_out if each.kind == "symbols"] == []


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"tier": "fast"}, "unknown tier 'fast'"),
        ({"api": "CT"}, "did you mean 'ct'"),
        ({"shard": (3, 2)}, "no shard 3 of 2"),
        ({"shard": (0, 2)}, "no shard 0 of 2"),
    ],
)
def test_a_mistake_in_the_python_settings_is_refused(tiny, tmp_path, mistake, cause):
    with pytest.raises(UsageError, match=cause):
        api.run(Settings(library=tiny, routines="ddot", out=tmp_path, **mistake))


def test_a_timeout_too_long_for_the_clock_is_refused(cli):
    done = cli("run", "--routines", "ddot", *QUICK, "--timeout", "1e10")
    assert done.returncode == 2
    assert "--timeout" in done.stderr


@pytest.mark.parametrize("compiler", ['cc "', " "])
def test_a_compiler_variable_that_is_no_command_is_named(cli, compiler):
    done = cli("run", "--routines", "ddot", *QUICK, "--api", "ct", CC=compiler)
    assert done.returncode == 3
    assert "CC is no command" in done.stderr


def test_a_call_that_was_cut_off_is_not_said_to_pass(cli):
    done = cli("repro", "dsyrk:uplo=U,trans=N,n=65000,k=400,alpha=1,beta=1,data=hollow,cutoff=1")
    assert done.stdout.startswith("left out dsyrk:")
    assert "only a crash would have shown" in done.stdout


@pytest.mark.slow
def test_calls_dropped_after_a_known_crash_are_counted_and_hide_little(run, tiny, tmp_path):
    entry = "deviations: [{reason: Known., routines: daxpy, symptom: crash, when: {incx: ..-1}}]"
    (tmp_path / "known.yaml").write_text(entry)
    words = ("--routines", "daxpy", "--tier", "standard", "--expectations", "known.yaml")
    done, results = run(tiny, *words, FAULT="backwards")
    assert done.returncode == 0
    (dropped,) = (each for each in results.left_out if "known.yaml:1" in each.reason)
    assert dropped.count > 100
    _, results = run(tiny, *words, FAULT="backwards,beside")
    assert "wrong value" in {finding.symptom for finding in findings(results)}


def test_what_the_library_prints_is_kept(run, tiny):
    done, results = run(tiny, "--routines", "dcopy", FAULT="chatter")
    assert results.printed == ["dcopy: no kernel for this CPU"]
    assert "no kernel for this CPU" in done.stdout


@pytest.mark.parametrize("fault", ["constructor", "descriptors"])
def test_a_library_that_dies_on_loading_fails(run, tiny, fault):
    done, results = run(tiny, FAULT=fault)
    assert done.returncode == 1
    assert "failed on loading" in results.failures[0].message


def test_a_sanitizers_report_fails_its_call(run, build_tiny, tmp_path):
    _, results = run(build_tiny("-fsanitize=undefined"), "--routines", "dcopy", FAULT="undefined")
    finding = findings(results)[0]
    assert finding.symptom == "sanitizer report"
    assert finding.arguments["n"] == "7"
    assert "signed integer overflow" in finding.message
    assert follow(finding.command, tmp_path, FAULT="undefined") == (1, 1)


@pytest.mark.parametrize(
    "words", [("-k", "exact"), ("--deselect", "queues/test_queues.py"), ("-m", "not routines")]
)
def test_a_run_of_some_tests_says_so(run, tiny, words):
    _, results = run(tiny, "--routines", "dcopy", "--", *words)
    assert "filter" in results.properties
    assert "tests" in {each.kind for each in results.left_out}


def test_a_family_of_tests_can_be_left_out_with_a_reason(tiny, tmp_path):
    settings = Settings(library=tiny, routines="dger", tier="quick", out=tmp_path)
    results = api.run(replace(settings, without={"test_arguments": "it checks none"}))
    assert results.green
    assert "filter" not in results.properties
    assert not [test for test in results.tests if "arguments" in test.name]
    assert Omission("tests", "test_arguments", "it checks none", 1) in results.left_out
    with pytest.raises(UsageError, match="did you mean 'test_arguments'"):
        api.run(replace(settings, without={"test_argument": "a typo"}))


def test_what_an_accepted_invalid_call_writes_is_charged_to_no_other(tiny, tmp_path):
    settings = Settings(library=tiny, routines="dger", env={"FAULT": "lets through"}, out=tmp_path)
    results = api.run(settings, ["-k", "arguments"])
    assert {finding.symptom for finding in findings(results)} == {"invalid call accepted"}


def test_a_hang_on_an_invalid_argument_is_brief_and_stops_nothing(run, tiny):
    _, results = run(tiny, "--routines", "dger", FAULT="dwells")
    (finding,) = findings(results)
    assert re.match(r"no return within 0\.\d s", finding.message)
    assert results.completed


# A sound library passes


def test_a_slow_first_call_does_not_change_what_is_detected(run, build_tiny):
    done, results = run(
        build_tiny("-DINT=int64_t"), "--routines", "ddot", "--timeout", "0.5", FAULT="waking"
    )
    assert done.returncode == 0
    assert results.properties["integer_bits"] == "64"


def test_detection_does_not_guess_after_a_timeout(run, tiny, tmp_path):
    done, _ = run(tiny, "--timeout", "0.1", FAULT="stuck", MARK=str(tmp_path / "mark"))
    assert done.returncode == 1
    assert "cannot tell how wide its integers are" in done.stderr


@pytest.mark.parametrize(("timeout", "status"), [("0.1", 1), ("1", 0)])
def test_the_time_limit_can_be_raised(cli, tiny, timeout, status):
    words = "repro", "dcopy:n=2;dcopy:n=3", "--library", tiny, "--no-shrink", "--timeout", timeout
    assert cli(*words, FAULT="slow").returncode == status


def test_an_entry_applies_unconfirmed_to_a_version_that_nobody_has_tried(run, tiny, tmp_path):
    (tmp_path / "known.yaml").write_text(
        "deviations: [{reason: Known., routines: daxpy, symptom: crash, seen: ==1.0}]"
    )
    done, results = run(tiny, "--routines", "daxpy", "--expectations", "known.yaml", FAULT="always")
    assert done.returncode == 0
    assert results.expectations[0].unconfirmed
    assert all("unconfirmed" in test.message for test in results.tests if test.known)


@pytest.mark.parametrize(
    ("name", "version"), [("cublas", "12.9.1"), ("mkl", "2027.0"), ("onemkl_sycl", "2026.3")]
)
def test_a_vendors_next_release_keeps_its_known_deviations(name, version):
    path = Path(expectations.__file__).parents[1] / "backends/expectations" / f"{name}.yaml"
    entries = expectations.load(path, {"library_version": version, "device_type": "cpu"})
    assert len(entries) > 10
    assert any(entry.unconfirmed for entry in entries)


# Blame lands where it belongs


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("overrun", Rule.RETURNS),
        ("state", Rule.INDEPENDENT),
        pytest.param("x87", Rule.FLOAT_STATE, marks=x86),
    ],
)
def test_damage_is_charged_to_the_call_that_did_it(run, tiny, tmp_path, fault, rule):
    _, results = run(tiny, "--routines", "dcopy,ddot", FAULT=fault)
    assert {test.routine for test in results.failures} == {"dcopy"}
    finding = findings(results)[0]
    assert finding.rule == rule
    assert finding.repeats
    command, c_file = follow(finding.command, tmp_path, FAULT=fault)
    assert command == 1
    assert c_file != 0
    assert follow(finding.command, tmp_path) == (0, 0)


def test_a_failure_that_never_recurs_is_charged_to_no_routine(run, tiny, tmp_path):
    words = "--routines", "ddot", "--", "-k", "exact"
    done, results = run(tiny, *words, FAULT="once", MARK=str(tmp_path / "mark"))
    assert done.returncode == 1
    assert [test.routine for test in results.failures] == [""]
    assert "did not fail every time" in done.stdout


def test_a_routine_that_does_nothing_gets_no_verdict_on_order_or_precision(run, tiny):
    _, results = run(tiny, "--routines", "daxpy", "--tier", "standard", FAULT="idle")
    symptoms = {finding.symptom for finding in findings(results)}
    assert "wrong value" in symptoms
    assert not symptoms & {"out of order", "lost precision"}


def test_our_own_error_is_no_crash_and_no_entry_absorbs_it(tiny, tmp_path):
    known = tmp_path / "known.yaml"
    known.write_text("deviations: [{reason: Known., routines: ddot, symptom: crash}]")
    target = detect(Settings(library=tiny, expectations=known))
    with Checker(target) as checker:
        in_driver(checker, break_runs)
        with pytest.raises(HarnessError, match="ZeroDivisionError"):
            CallRunner(checker, target.deviations).run([parse_id("ddot:n=3", "cblas")])


@pytest.mark.parametrize(("fault", "said"), [("helper", "SIGSEGV"), ("realtime", "SIGRTMIN+1")])
def test_a_death_is_named_for_what_it_was(cli, tiny, fault, said):
    done = cli("repro", "dcopy:n=7", "--library", tiny, FAULT=fault)
    assert f"crash: died of {said}" in done.stdout


def test_ordering_is_tried_in_each_layout(run, tiny):
    _, results = run(tiny, "--routines", "dger")
    assert {test.layout for test in results.tests if "ordering" in test.name} == {"col", "row"}


# Nothing gives a traceback


@pytest.mark.parametrize("folder", ["a*", "caf\udce9", "*b??"])
def test_any_path_is_spelled_so_that_the_commands_work(run, tiny, tmp_path, folder):
    library = tmp_path / folder / "libtiny.so"
    library.parent.mkdir()
    library.write_bytes(tiny.read_bytes())
    _, results = run(library, "--routines", "daxpy", "--jobs", "2", FAULT="remainder")
    assert follow(findings(results)[0].command, tmp_path, FAULT="remainder") == (1, 1)


def test_a_module_in_the_current_folder_does_not_break_the_workers(tiny, tmp_path):
    for name in ("queue.py", "random.py"):
        (tmp_path / name).write_text("raise SystemExit('the wrong module')")
    command = [sys.executable, "-Pm", "blasmatrix", "run", "--library", tiny, *QUICK, "--jobs=2"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    "option", ["--pdb", "--trace", "--version", "--help", "--co", "--setup-plan"]
)
def test_an_option_that_needs_pytests_terminal_is_refused(cli, tiny, option):
    assert cli("run", "--library", tiny, "--", option).returncode == 2


def test_a_plugin_that_reruns_tests_loses_no_failure(tiny, tmp_path):
    command = [sys.executable, "-m", "pytest", "--pyargs", "blasmatrix_suites.conformance"]
    command += [f"--blas-library={tiny}", "--blas-routines=daxpy", "--blas-tier=quick"]
    command += ["--blas-out=out", "--reruns=1", "-k", "exact", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"FAULT": "remainder"})
    assert done.returncode == 1
    assert len(read_run(next(tmp_path.glob("out/*/*.json"))).failures) == 1


def test_a_damaged_build_in_the_cache_is_made_again(cli, tiny, tmp_path):
    words = "run", "--library", tiny, "--routines", "dcopy", "--api", "ct", *QUICK
    assert cli(*words, XDG_CACHE_HOME=str(tmp_path)).returncode == 0
    for built in tmp_path.glob("blasmatrix/*.so"):
        built.write_bytes(b"")
    assert cli(*words, XDG_CACHE_HOME=str(tmp_path)).returncode == 0


def test_the_standard_tier_fits_in_little_address_space(tmp_path):
    run = f"{sys.executable} -m blasmatrix run --routines 'zgemm,dtbmv,dimatcopy'"
    assert subprocess.run(f"ulimit -v 8000000; {run}", shell=True, cwd=tmp_path).returncode == 0
