import json
import zipfile

import pytest

from blasmatrix.ci import artifacts
from blasmatrix.cli import main
from blasmatrix.results import store
from blasmatrix.results.manifest import decode_run
from blasmatrix.results.model import Cell, Run, Timing

PLAN = {"plan.json": json.dumps({"include": [{"backend": "mkl", "api": ["rt", "ct"]}]})}
RT, CT = "mkl-in_order-rt", "mkl-in_order-ct"


@pytest.fixture
def run(github):
    github.push(7, "a" * 40)
    started = github.start_run("a" * 40, 7)
    github.upload(started, "blasmatrix-plan-1", PLAN)
    started["status"] = "completed"
    return started


@pytest.fixture
def collect(github, run, tmp_path, monkeypatch):
    def call(*words, of=run):
        for key, value in github.environment({"workflow_run": of}, tmp_path).items():
            monkeypatch.setenv(key, value)
        return main(["collect", "--out", str(tmp_path / "out"), *words])

    return call


def results(folder):
    """What each job's archive holds, by the cell that names it."""
    found = {}
    for path in folder.glob("out/results/*"):
        cell = path.stem.removeprefix("blasmatrix-cell-").rpartition("-")[0]
        found[cell] = zipfile.ZipFile(path).read("x").decode()
    return found


def test_each_planned_cell_gives_its_highest_attempt(collect, github, run, tmp_path):
    for number in range(120):
        github.upload(run, f"blasmatrix-cell-unplanned{number}-1", {"x": "no"})
    for name, attempt in [(RT, 1), (CT, 1), (RT, 10), (RT, 9)]:
        github.upload(run, f"blasmatrix-cell-{name}-{attempt}", {"x": str(attempt)})
    assert collect() == 0
    assert results(tmp_path) == {RT: "10", CT: "1"}
    assert collect() == 2


def test_a_re_run_that_uploads_nothing_inherits_nothing(collect, github, run, tmp_path):
    for name in (RT, CT):
        github.job(run, f"{name} and 3 more on nvidia", "completed")
        github.upload(run, f"blasmatrix-cell-{name}-1", {"x": "old"})
    run["run_attempt"] = 2
    github.job(run, f"{RT} and 3 more on nvidia", "completed")
    assert collect() == 0
    assert results(tmp_path) == {CT: "old"}


def test_an_expired_or_huge_artifact_is_a_missing_cell(collect, github, run, tmp_path, monkeypatch):
    monkeypatch.setattr(artifacts, "MAX_ARTIFACT_BYTES", 1000)
    del github.blobs[github.upload(run, f"blasmatrix-cell-{RT}-1", {"x": ""})["id"]]
    github.upload(run, f"blasmatrix-cell-{CT}-1", {f"x{n}": "" for n in range(100)})
    assert collect() == 0
    assert results(tmp_path) == {}


def test_nothing_in_a_plan_is_run_or_unpacked(collect, github, run, tmp_path):
    plan = {"include": [{"backend": "mkl", "build": f"touch {tmp_path}/ran"}]}
    github.upload(run, "blasmatrix-plan-2", {"plan.json": json.dumps(plan), "../unpacked": ""})
    assert collect() == 0
    files = {path.name for path in tmp_path.rglob("*") if path.is_file()}
    assert files == {"event.json", "plan.json", "history.jsonl", "blasmatrix-plan-2.zip"}


def test_a_run_without_a_plan_is_an_error(collect, github, capsys):
    assert collect(of=github.start_run("b" * 40)) == 1
    assert "has no plan" in capsys.readouterr().err


def test_what_a_failed_plan_said_is_no_workflow_command(collect, github, run, capsys):
    github.upload(run, "blasmatrix-plan-2", {"plan.log": "bad key\n::add-mask::x ##[error]y"})
    assert collect() == 1
    assert capsys.readouterr().err.endswith("no plan: bad key ::add-mask::x ## [error]y\n")


def test_only_what_the_verdict_lacked_is_downloaded(collect, github, run, tmp_path):
    held = {}
    for name in (RT, CT):
        artifact = github.upload(run, f"blasmatrix-cell-{name}-1", {"x": "first"})
        held[f"results/{artifact['name']}.zip"] = github.blobs[artifact["id"]]
    held["archives/blasmatrix-plan-1.zip"] = github.blobs[github.artifacts[run["id"]][0]["id"]]
    github.upload(run, "blasmatrix-collected-1", held)
    github.upload(run, f"blasmatrix-cell-{CT}-2", {"x": "again"})
    assert collect() == 0
    assert results(tmp_path) == {RT: "first", CT: "again"}
    assert github.requests.count("actions/download-artifact") == 2


def test_results_outlive_the_archive_that_the_verdict_passed_on(collect, github, run, tmp_path):
    github.upload(run, f"blasmatrix-cell-{RT}-1", {"x": "kept"})
    del github.blobs[github.upload(run, "blasmatrix-collected-1", {})["id"]]
    assert collect() == 0
    assert results(tmp_path) == {RT: "kept"}


def test_baseline_and_history_come_from_the_default_branchs_pushes(collect, github, tmp_path):
    cell = Cell("mkl", "in_order", "rt", suite="perf")

    def timed(commit):
        timings = [Timing("dgemm 64", "dgemm", 64, 1e-5)]
        return store.encode_run(Run(cell, commit=commit, completed=True, timings=timings))

    def finished(name, number=None):
        other = github.start_run(name * 40, number)
        other["status"] = "completed"
        files = {"summary.json": name, "history.jsonl": timed(name)}
        return github.upload(other, "blasmatrix-report-1", files)

    finished("1")
    finished("2")
    finished("3")["expired"] = True
    github.push(8, "4" * 40, branch="main")
    finished("4", 8)
    this = github.start_run("5" * 40)
    finished("6")
    plan = {"include": [{"backend": "mkl", "api": "rt", "suite": "perf"}]}
    github.upload(this, "blasmatrix-plan-1", {"plan.json": json.dumps(plan)})
    github.upload(this, f"blasmatrix-cell-{cell.name}-1", {cell.file: timed("5")})
    assert collect(of=this) == 0
    assert (tmp_path / "out/baseline/summary.json").read_text() == "2"
    lines = (tmp_path / "out/history.jsonl").read_text().splitlines()
    assert [decode_run(line).commit for line in lines] == ["2", "5"]
