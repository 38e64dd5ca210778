"""One bug is one finding: its trigger, its place, its reproducer and its draft."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from blasmatrix import api
from blasmatrix.cases.ids import parse_id
from blasmatrix.commands.run_summary import summary
from blasmatrix.engine import crash_frames
from blasmatrix.oracle import expectations
from blasmatrix.oracle.evidence import Frame
from blasmatrix.report import build_report
from blasmatrix.repro import diagnosis
from blasmatrix.repro.draft import draft
from blasmatrix.results.findings import merge
from blasmatrix.results.model import Cell, Diagnosis, Finding, Outcome, Run, TestResult

SOURCE = Path(__file__).with_name("tiny.c").read_text().splitlines()


@pytest.fixture
def run(tiny, tmp_path):
    def run(fault, routines="daxpy", only="exact", library=tiny, **more):
        settings = {"tier": "standard", "jobs": 1, "out": tmp_path, "env": {"FAULT": fault}} | more
        return api.run(api.Settings(library=library, routines=routines, **settings), ["-k", only])

    return run


def findings(results):
    return merge(finding for test in results.failures for finding in test.findings)


def drafted(results, tmp_path):
    (path := tmp_path / "draft.yaml").write_text(draft([results]))
    return path


def test_a_fault_in_many_tests_is_one_finding_with_its_trigger(run, tmp_path):
    results = run("remainder", only="exact or numerics or memory")
    (finding,) = findings(results)
    assert len(results.failures) == 3
    assert finding.trigger.startswith("n % 8 = 7 and alpha ≠ 0 and incx = 1 (right for ")
    assert f"trigger: {finding.trigger}" in summary(results)
    build_report([tmp_path], tmp_path)
    (cause,) = json.loads((tmp_path / "summary.json").read_text())["causes"]
    assert cause["trigger"] == finding.trigger
    assert finding.trigger in (tmp_path / "summary.md").read_text()


def test_two_faults_with_one_symptom_in_one_test_are_two_findings(run):
    results = run("remainder,beside")
    assert len(results.failures) == 1
    assert sorted(each.example.arguments["n"] for each in findings(results)) == ["200", "7"]


@pytest.mark.parametrize(
    ("flags", "place"),
    [("-g", r"cblas_daxpy at tiny\.c:(\d+)"), ("-g0", "cblas_daxpy"), ("-s", "cblas_daxpy")],
)
def test_a_crash_names_its_function_and_any_source_line(run, build_tiny, flags, place):
    (finding,) = findings(run("crash", library=build_tiny(flags)))
    found = re.fullmatch(place, finding.place)
    assert found
    assert all('planted("crash")' in SOURCE[int(line) - 1] for line in found.groups())


@pytest.mark.parametrize(("function", "green"), [("cblas_d?xpy", True), ("cblas_ddot", False)])
def test_an_entry_may_go_by_the_function_that_crashes(run, tmp_path, function, green):
    entry = {"reason": "Known.", "routines": "*", "symptom": "crash", "function": function}
    (tmp_path / "known.yaml").write_text(yaml.safe_dump({"deviations": [entry]}))
    assert run("crash", expectations=tmp_path / "known.yaml").green == green


def test_a_draft_holds_at_the_next_tier_and_hides_no_second_fault(run, tmp_path):
    known = drafted(run("remainder", tier="quick"), tmp_path)
    (entry,) = yaml.safe_load(known.read_text())["deviations"]
    assert entry["when"] == {"n % 8": 7, "alpha": "not 0", "incx": 1}
    assert run("remainder", only="test_", seed=2, expectations=known).green
    assert not run("remainder,beside", expectations=known).green


def drafted_entries(found, tmp_path):
    test = TestResult("conformance", "test_exact", Outcome.FAILED, findings=found)
    results = Run(Cell("custom", "in_order", "rt"), tests=[test])
    return expectations.load(drafted(results, tmp_path), {})


def test_a_draft_that_goes_by_a_function_excuses_wrong_values_only_within_the_trigger(tmp_path):
    """Only a crash has a function, so nothing else would limit the other symptoms."""
    symptoms, trigger = ["crash", "wrong value"], [{"n": ["7"]}]
    found = [
        Finding(
            f"{name}:n=7",
            name,
            "crash",
            "died",
            diagnosis=Diagnosis(name, [name], symptoms, trigger, 9, 9, ["gather"]),
        )
        for name in ("ddot", "dcopy")
    ]
    entries = drafted_entries(found, tmp_path)
    seven, eight = parse_id("ddot:n=7"), parse_id("ddot:n=8")
    assert expectations.explanations(entries, eight, "crash", frame=Frame("gather"))[0]
    assert expectations.explanations(entries, seven, "wrong value")[0]
    assert not expectations.explanations(entries, eight, "wrong value")[0]


def test_an_entry_for_one_function_leaves_a_new_bug_its_trigger(run, tmp_path):
    entry = "deviations: [{reason: Known., routines: daxpy, symptom: crash, function: gather}]"
    (known := tmp_path / "known.yaml").write_text(entry)
    (found,) = findings(run("remainder", expectations=known))
    assert found.diagnoses[0].trigger == [{"n % 8": ["7"], "alpha": ["not 0"], "incx": ["1"]}]


def test_an_entry_for_one_function_leaves_no_test_out(tmp_path):
    entry = "deviations: [{reason: Known., routines: daxpy, symptom: crash, function: gather}]"
    (known := tmp_path / "known.yaml").write_text(entry)
    run = api.run(api.Settings(routines="daxpy", out=tmp_path, expectations=known, jobs=1))
    calls = {test.name.partition("[")[0]: test.calls for test in run.tests}
    assert calls["test_ordering"]
    assert calls["test_process"]


def test_a_slower_benchmark_is_not_drafted(tmp_path):
    assert drafted_entries([Finding("ddot:8", "ddot", "slower", "takes longer")], tmp_path) == []


def test_a_drafted_crash_leaves_the_calls_around_it_checked(run, tmp_path):
    known = drafted(run("backwards"), tmp_path)
    (entry,) = yaml.safe_load(known.read_text())["deviations"]
    assert entry["when"] == {"n % 4": 3, "incx": "..-1"}
    (finding,) = findings(run("backwards,beside", expectations=known))
    assert finding.symptoms[0] == "wrong value"


def test_state_left_behind_is_a_sequence_with_a_short_reproducer(run, tmp_path):
    (finding,) = findings(run("state", routines="dcopy,ddot"))
    assert re.fullmatch(r"dcopy:n=7,[^;]*;ddot:[^;]*", finding.example.call_id)
    assert finding.example.reproducer.count("\n") <= 40


def test_a_clean_run_is_not_diagnosed(run, monkeypatch):
    used = []
    monkeypatch.setattr(diagnosis, "diagnose", used.append)
    monkeypatch.setattr(crash_frames, "_handler", lambda: used.append("handler"))
    assert run("").green
    assert not used


def test_a_diagnosis_that_is_out_of_time_leaves_the_finding(run, monkeypatch):
    monkeypatch.setattr(diagnosis, "_MOST_SECONDS", -1)
    (finding,) = findings(run("remainder"))
    assert finding.example.arguments["n"] == "7"
    assert not finding.trigger


def test_a_bug_report_has_the_trigger_and_a_program_that_shows_it(cli, tiny, tmp_path):
    call = "daxpy:n=95,alpha=-3,incy=2"
    done = cli("repro", call, "--library", tiny, "--bug-report", FAULT="remainder")
    assert "- Trigger: `n % 8 = 7 and alpha ≠ 0 and incx = 1" in done.stdout
    assert re.search(r"y\[6\]: expected -?\d+, got -?\d+", done.stdout)
    source = re.search(r"```c\n(.*)```", done.stdout, re.DOTALL)[1]
    assert source.count("\n") <= 40
    subprocess.run(
        ["cc", "-xc", "-", "-xnone", tiny], input=source, text=True, cwd=tmp_path, check=True
    )
    assert subprocess.run([tmp_path / "a.out"], env={"FAULT": "remainder"}).returncode == 1
    assert subprocess.run([tmp_path / "a.out"], env={}).returncode == 0
