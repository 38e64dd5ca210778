"""The deadline for runners, on a clock that only sleeping moves."""

import time

import pytest

from blasmatrix.cli import main

LOOK, CANCEL = "actions/list-jobs-for-workflow-run", "actions/cancel-workflow-run"


@pytest.fixture
def watch(github, tmp_path, monkeypatch):
    """Run a command while each job starts and ends at its minutes. Return the minutes it took."""

    def run_command(command, **jobs):
        run, now = github.start_run("a" * 40), 0.0
        github.upload(run, "blasmatrix-plan-1", {"plan.json": '{"include": []}'})

        def sleep(seconds):
            nonlocal now
            now += seconds / 60
            for name, (start, end) in jobs.items():
                if run["status"] != "completed" and (name != "verdict" or now >= start):
                    status = "completed" if now >= end else "in_progress"
                    github.job(run, name, status if now >= start else "queued")

        sleep(0)
        monkeypatch.setattr(time, "sleep", sleep)
        for key, value in github.environment({"workflow_run": run}, tmp_path).items():
            monkeypatch.setenv(key, value)
        out = ["--out", str(tmp_path / "out")] if command == "collect" else []
        assert main([command, "--deadline", "30", *out]) == 0
        return now

    return run_command


NEVER = (1e9, 1e9)


@pytest.mark.parametrize("minutes", [3, 20, 70, 178])
def test_the_verdict_is_seen_with_few_looks_while_an_optional_job_waits(watch, github, minutes):
    took = watch("collect", gpu=(0, minutes), verdict=(minutes, minutes + 0.5), amd=NEVER)
    assert minutes < took < min(2 * minutes, minutes + 60)
    assert github.requests.count(LOOK) <= 7
    assert CANCEL not in github.requests


def test_a_job_that_waits_behind_a_running_one_outlives_the_deadline(watch, github):
    watch("collect", first=(0, 100), second=(100, 110), verdict=(110, 111))
    assert CANCEL not in github.requests


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("command", ["collect", "cancel"])
def test_a_job_that_no_runner_takes_ends_at_the_deadline(watch, github, capsys, command, read_only):
    github.read_only = read_only
    assert 35 <= watch(command, hosted=(0, 5), nvidia=NEVER) < 65
    assert github.requests.count(CANCEL) == 1
    assert "in 30 minutes: blasmatrix / nvidia" in capsys.readouterr().out


def test_an_optional_job_that_found_a_runner_is_left_to_finish(watch, github):
    assert watch("cancel", amd=(10, 500)) < 31
    assert CANCEL not in github.requests
