"""The advisory questions about a library's process, and answers that a user requires."""

import subprocess
import sys
from pathlib import Path

import pytest

from blasmatrix import linux
from blasmatrix.cases.ids import parse_id
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect, validate
from blasmatrix.errors import UsageError
from blasmatrix.results.store import read_run
from blasmatrix.settings import Settings

SOUND = {
    "dcopy: in a forked child": "right result",
    "dcopy: in the parent after a fork": "right result",
    "dcopy: after the library's shutdown and restart": "right result",
    "dcopy: when memory runs out": "right result",
    "dcopy: operands off their alignment": "right result",
    "dcopy: stack needed": "at most 64 KiB",
    "dcopy: flags raised on finite data": "none",
}
EVERY_FAULT = "child parent restart memory misaligned stack flags"
UNRULY = [
    "crash",
    "unexpected NaN or infinity",
    "crash",
    "exit",
    "crash",
    "at most 4 MiB",
    "invalid",
]
REQUIRED = """required:
  - {rule: stack, answer: "at most * KiB"}
  - {rule: fork, question: "*child", answer: [right result, hang]}
  - {rule: zero-increment, routines: dcopy, answer: y = 3}
"""


def build(folder, *flags):
    source, library = Path(__file__).with_name("unruly.c"), folder / "libunruly.so"
    subprocess.run(["cc", "-shared", "-fPIC", *flags, source, "-o", library, "-lm"], check=True)
    return library


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("unruly"))


@pytest.fixture
def run(library, tmp_path, monkeypatch):
    def run(fault, *options):
        monkeypatch.setenv("FAULT", fault)
        command = [sys.executable, "-m", "blasmatrix", "run", "--library", library, "--jobs", "1"]
        command += ["--routines", "dcopy", *options, "--", "-k", "process or advisory"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        (result,) = tmp_path.glob("reports/*/test_main_blas_rt.json")
        return done.returncode, read_run(result)

    return run


def answers(result):
    (test,) = (test for test in result.tests if test.name.startswith("test_process"))
    return test.behaviour


def test_each_answer_tells_an_unruly_library_from_a_sound_one(run):
    assert answers(run("", "--tier", "full")[1]) == SOUND
    status, result = run(EVERY_FAULT, "--tier", "full")
    assert answers(result) == dict(zip(SOUND, UNRULY, strict=True))
    assert status == 0


def test_a_required_answer_is_asked_for_in_any_tier_and_fails_when_it_is_not_given(run, tmp_path):
    (tmp_path / "own.yaml").write_text(REQUIRED)
    options = "--tier", "quick", "--expectations", "own.yaml"
    assert run("flags parent", *options)[0] == 0
    (tmp_path / "own.yaml").write_text(REQUIRED.replace("y = 3", "refused"))
    status, result = run(EVERY_FAULT, *options)
    findings = [finding for test in result.failures for finding in test.findings]
    assert status == 1
    assert sorted(finding.rule for finding in findings) == ["fork", "stack", "zero-increment"]
    assert "stack needed: at most 4 MiB, where own.yaml:2 requires at most * KiB" in [
        finding.message for finding in findings
    ]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("{rule: stak, answer: x}", r"own.yaml:2: unknown advisory rule 'stak'.*stack"),
        ("{rule: result, answer: x}", "unknown advisory rule"),
        ("{rule: empty-ld, routines: ddot, answer: x}", "none of these routines is asked"),
        ("{rule: fork, question: spoon, answer: x}", "unknown question 'spoon'"),
        ("{rule: fork}", "answer"),
    ],
)
def test_a_requirement_that_nothing_would_test_is_refused(tmp_path, entry, cause):
    (tmp_path / "own.yaml").write_text(f"required:\n  - {entry}\n")
    with pytest.raises(UsageError, match=cause):
        validate(Settings(expectations=tmp_path / "own.yaml"))


def test_a_library_that_dies_for_want_of_memory_at_scale_is_not_blamed(library, monkeypatch):
    monkeypatch.setenv("FAULT", "greedy")
    with Checker(detect(Settings(library=library), loops=True)) as checker:
        result = checker.check(parse_id("dcopy:n=600000,data=hollow", "cblas"))
    assert not result.evidence
    assert list(result.declined.values()) == ["the library asked for more memory than there is"]


@pytest.mark.skipif(linux.MACHINE != "x86_64", reason="the planted fault is in x86-64 assembly")
def test_a_spoilt_register_is_named(tmp_path):
    target = detect(Settings(library=build(tmp_path, "-DSPOILS_RBX")), loops=True)
    with Checker(target) as checker:
        assert not checker.check(parse_id("dcopy:n=6,context=dirty", "cblas")).evidence
        (found,) = checker.check(parse_id("dcopy:n=7,context=dirty", "cblas")).evidence
    assert found.symptom == "register changed"
    assert found.describe(0).message.endswith("rbx")
