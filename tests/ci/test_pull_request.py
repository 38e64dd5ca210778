"""A whole pull request on examples/tinyblas, played with the scripts in the workflow files."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from ci.standin import BOT
from ci.tools import ROOT, git, need, tinyblas

OWN, GTEST_CT = "custom-in_order-rt", "custom-in_order-gtest-ct"
# The project's own tests miss this one: with beta = 0, C must not be read.
SOUND, PLANTED = "(beta == 0 ? 0 : beta * *out)", "beta * *out"


class Actions:
    """Plays GitHub's part: it runs each job's own steps, and uploads what the job uploads."""

    def __init__(self, github, checkout, folder):
        self.github, self.checkout, self.folder = github, checkout, folder

    def job(self, workflow, name, run, event, **values):
        """Run the job's scripts that call blasmatrix. Return its folder and its exit status."""
        temp = Path(tempfile.mkdtemp(dir=self.folder))
        env = os.environ | self.github.environment(event, temp)
        token = env.pop("GITHUB_TOKEN")
        env |= {
            "PATH": f"{Path(sys.executable).parent}:{env['PATH']}",
            "RUNNER_TEMP": str(temp),
            "GITHUB_OUTPUT": str(temp / "output"),
            "GITHUB_EVENT_NAME": run["event"],
            "GITHUB_RUN_ID": str(run["id"]),
            "GITHUB_RUN_ATTEMPT": str(run["run_attempt"]),
            "GITHUB_SHA": git(self.checkout, "rev-parse", "HEAD"),
        }
        steps = yaml.safe_load((ROOT / ".github/workflows" / workflow).read_text())["jobs"][name]
        for step in steps["steps"]:
            if "blasmatrix " in step.get("run", ""):
                own = {key: (values | {"GITHUB_TOKEN": token})[key] for key in step.get("env", {})}
                where = step.get("working-directory", ".").replace("${{ runner.temp }}", str(temp))
                command = ["bash", "-eo", "pipefail", "-c", step["run"]]
                done = subprocess.run(
                    command, cwd=self.checkout / where, env=env | own, check=False
                )
                if done.returncode:
                    return temp, done.returncode
        return temp, 0

    def own_job(self, name, run, **values):
        event = {"pull_request": self.github.pulls[7]} if run["event"] == "pull_request" else {}
        self.github.read_only = True
        return self.job("matrix.yml", name, run, event, **values)

    def plan(self, run):
        temp, status = self.own_job("plan", run, FILE="matrix.yaml", OFFLINE="", HELD="false")
        assert status == 0
        self.github.upload(run, "blasmatrix-plan-1", temp / "plan.json")
        cells = json.loads((temp / "output").read_text().removeprefix("matrix="))["include"]
        for cell in cells:
            self.github.job(run, cell["name"], "queued")
        return {cell["name"]: cell["command"] for cell in cells}

    def cell(self, run, name, command):
        self.github.job(run, name, "completed")
        temp, status = self.own_job("cell", run, COMMAND=command)
        self.github.upload(run, f"blasmatrix-cell-{name}-{run['run_attempt']}", temp / "results")
        return status

    def verdict(self, run):
        temp, status = self.own_job("verdict", run)
        self.github.upload(run, f"blasmatrix-report-{run['run_attempt']}", temp / "run/report")
        run["status"] = "completed"
        assert (temp / "step-summary.md").read_text()
        return status, json.loads((temp / "run/report/summary.json").read_text())

    def publish(self, run):
        self.github.read_only = False
        values = {"DEADLINE": "0.002", "PAGE": "https://example.invalid/page"}
        _, status = self.job("publish.yml", "publish", run, {"workflow_run": run}, **values)
        assert status == 0


def push(checkout, file, before, after):
    """Commit a change to the pull request, and check out its merge as GitHub does."""
    git(checkout, "switch", "topic")
    assert before in (checkout / file).read_text()
    (checkout / file).write_text((checkout / file).read_text().replace(before, after, 1))
    git(checkout, "commit", "-am", "Change it")
    git(checkout, "switch", "--detach", "main")
    git(checkout, "merge", "--no-ff", "topic", "-m", "Merge")
    return git(checkout, "rev-parse", "topic")


def test_a_pull_request_from_planted_bug_to_green(github, tmp_path):
    need("GITHUB_OPENAPI", bool(github.description))
    checkout = tinyblas(tmp_path / "checkout")
    actions = Actions(github, checkout, tmp_path)
    git(checkout, "branch", "topic")
    github.comment(7, "visitor", "Please review.")

    def comment():
        (ours,) = [each for each in github.comments[7] if each["user"]["login"] == BOT]
        return ours["body"]

    def conclusion(commit):
        (check,) = [each for each in github.checks.values() if each["head_sha"] == commit]
        return check["conclusion"]

    def states(summary):
        return {cell["name"]: cell["state"] for cell in summary["cells"]}

    # The default branch leaves a baseline.
    base = github.start_run(git(checkout, "rev-parse", "main"))
    assert [actions.cell(base, *cell) for cell in actions.plan(base).items()] == [0, 0, 0]
    assert actions.verdict(base)[0] == 0

    # The first push plants a bug, and one runner never comes.
    first = push(checkout, "src/gemm.c", SOUND, PLANTED)
    github.push(7, first)
    run = github.start_run(first, 7)
    cells = actions.plan(run)
    assert cells[OWN].endswith("--routines=dgemm")
    assert [actions.cell(run, *cell) for cell in cells.items() if cell[0] != GTEST_CT] == [1, 0]
    actions.publish(run)
    assert "actions/cancel-workflow-run" in github.requests
    assert conclusion(first) == "failure"
    for fact in ("dgemm", GTEST_CT, "missing", " new", first):
        assert fact in comment()
    status, summary = actions.verdict(run)
    assert status == 1
    assert states(summary)[GTEST_CT] == "missing"

    # The lost cell alone is run again: it is no longer missing, and the bug still shows.
    run |= {"run_attempt": 2, "status": "in_progress"}
    assert actions.cell(run, GTEST_CT, cells[GTEST_CT]) == 0
    status, summary = actions.verdict(run)
    assert status == 1
    assert states(summary)[GTEST_CT] == "passed"
    assert states(summary)[OWN] == "failed"
    actions.publish(run)
    assert "dgemm" in comment()
    assert "missing" not in comment()

    # The second push mends it, and a late report of the first changes nothing.
    second = push(checkout, "src/gemm.c", PLANTED, f"({SOUND})")
    github.push(7, second)
    again = github.start_run(second, 7)
    assert [actions.cell(again, *cell) for cell in actions.plan(again).items()] == [0, 0, 0]
    assert actions.verdict(again)[0] == 0
    actions.publish(again)
    actions.publish(run)
    assert conclusion(first) == "failure"
    assert conclusion(second) == "success"
    assert second in comment()
    assert github.comments[7][0]["body"] == "Please review."


def test_a_pull_request_that_selects_no_cell_is_not_blocked(github, tmp_path):
    checkout = tinyblas(tmp_path / "checkout")
    actions = Actions(github, checkout, tmp_path)
    git(checkout, "branch", "topic")
    github.push(7, push(checkout, "README.md", "tinyblas", "TinyBLAS"))
    run = github.start_run(github.pulls[7]["head"]["sha"], 7)
    assert actions.plan(run) == {}
    assert actions.verdict(run)[0] == 0
    actions.publish(run)
    assert [check["conclusion"] for check in github.checks.values()] == ["success"]


def test_a_perf_cell_compares_the_pull_request_with_its_base(github, tmp_path):
    checkout = tinyblas(tmp_path / "checkout")
    cell = {"backend": "custom", "api": "rt", "suite": "perf", "shapes": "ddot:4096"}
    cell |= {"build": "make build/libtinyblas.so", "library": "build/libtinyblas.so"}
    (checkout / "matrix.yaml").write_text(json.dumps({"include": [cell]}))
    git(checkout, "commit", "-am", "Time ddot")
    git(checkout, "branch", "topic")
    slow = "double sum = 0;\n    for (volatile long i = 0; i < 50L * n; i++) {}"
    github.push(7, push(checkout, "src/level1.c", "double sum = 0;", slow))
    actions = Actions(github, checkout, tmp_path)
    run = github.start_run(github.pulls[7]["head"]["sha"], 7)
    assert [actions.cell(run, *each) for each in actions.plan(run).items()] == [1]
    actions.publish(run)
    assert "ddot" in github.comments[7][0]["body"]
    assert "slower" in github.comments[7][0]["body"]
