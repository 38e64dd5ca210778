"""Cells gathered into jobs, and several cells in one command."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from blasmatrix import gpus
from blasmatrix.ci import matrix
from blasmatrix.ci.build import Builds
from blasmatrix.cli import main
from blasmatrix.commands import several
from blasmatrix.commands.several import CellCommand, run_each
from blasmatrix.errors import BlasmatrixError
from blasmatrix.results import store
from ci.tools import ROOT, blasmatrix
from results.samples import passing, write

SMALL = {"backend": "openblas", "api": "rt", "tier": "quick", "routines": "drotg", "jobs": 1}


@pytest.fixture
def include(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def put(*entries):
        Path("matrix.yaml").write_text(json.dumps({"include": entries}))
        return matrix.load().cells

    return put


@pytest.fixture
def jobs(capsys):
    def listed(*words):
        assert main(["matrix", "--github", *words]) == 0
        return json.loads(capsys.readouterr().out)["include"]

    return listed


def result(planned):
    return store.read_run(Path("reports", planned.cell.file))


@pytest.mark.parametrize("event", ["pull_request", "nightly"])
def test_the_default_matrix_has_one_nvidia_job(jobs, event):
    found = jobs("--file", str(ROOT / "matrix.yaml"), "--event", event)
    assert sum("nvidia" in job["runner"] for job in found) == 1


def test_a_job_is_one_runner_toolchain_and_shard(include, jobs):
    include(
        {"backend": "cublas", "toolchain": ["a", "b"], "runner": ["self-hosted", "GPU"]},
        {"backend": "mkl", "toolchain": "a", "runner": ["gpu", "self-hosted"], "shards": 2},
        {"backend": "blis", "job": "{api}", "required": False},
    )
    assert {job["title"]: job["required"] for job in jobs()} == {
        "cublas-in_order-a-rt and 3 more on GPU": True,
        "cublas-in_order-b-rt and 1 more on GPU": True,
        "mkl-in_order-a-2of2-rt and 1 more on gpu": True,
        "blis-in_order-rt on ubuntu-latest": False,
        "blis-in_order-ct on ubuntu-latest": False,
    }


def test_each_setup_runs_once_with_its_cells_variables_whatever_another_does(include, jobs):
    setup = 'echo "$TEXT,$API" >> log'
    env = {"TEXT": "it's $(this)", "API": "{api}"}
    include({"backend": "blis", "setup": "false"}, {"backend": "mkl", "setup": setup, "env": env})
    (job,) = jobs()
    assert subprocess.run(["bash", "-ec", job["setup"]]).returncode == 1
    assert Path("log").read_text() == "it's $(this),\n"


def test_all_jobs_of_a_nightly_run_get_one_new_seed(include, jobs):
    include({"backend": "mkl", "shards": 2})
    nights = [jobs("--event", "nightly") for _ in range(3)]
    seeds = [{job["command"].rpartition("--seed=")[2] for job in night} for night in nights]
    assert [len(each) for each in seeds] == [1, 1, 1]
    assert len(set.union(*seeds)) > 1
    assert "--seed" not in jobs()[0]["command"]


def test_a_job_runs_its_cells_as_planned(include, jobs):
    without = {"test_exact": "it hangs, see <b>@someone</b>"}
    cells = include(
        SMALL | {"routines": "ddot", "without": without},
        SMALL | {"variant": "gone", "device": "/dev/no-such-gpu", "required": False},
        SMALL | {"variant": "typo", "expectations": "typo.yaml", "required": False},
        SMALL | {"variant": "nosh", "build": "true", "env": {"PATH": "/no"}, "required": False},
        SMALL | {"variant": "elsewhere", "runner": "other"},
    )
    words = jobs("--event", "nightly", "--plan", "plan.json")[0]["command"].split()
    done = blasmatrix(".", *words)
    assert done.returncode == 0, done.stderr
    assert f"The seed of this run is {result(cells[0]).properties['seed']}." in done.stderr
    assert not any("test_exact" in test.name for test in result(cells[0]).tests)
    assert main(["report", "reports", "--matrix", "plan.json"]) == 1
    summary = json.loads(Path("reports/summary.json").read_text())
    assert summary["headline"] == "Failed: 1 cell missing"
    markdown = Path("reports/summary.md").read_text()
    assert "### Families of tests left out (1)\n\n- `test_exact: it hangs, see <b>" in markdown
    assert "typo.yaml: No such file" in markdown


def test_names_and_patterns_choose_each_cell_once_and_share_its_build(include):
    first = SMALL | {"build": "echo first >> builds"}
    second = SMALL | {"build": "echo second >> builds"}
    cells = include(
        first | {"variant": "a"},
        second | {"variant": "b"},
        first | {"variant": "c", "events": "nightly"},
        {"backend": "openblas", "suite": "perf"},
    )
    done = blasmatrix(".", "run", "--cell", cells[0].cell.name, "--cell", "openblas-*", "--seed=5")
    assert done.returncode == 0, done.stderr
    assert Path("builds").read_text() == "first\nsecond\n"
    account = [line.split()[0] for line in done.stdout.splitlines()[-3:]]
    assert account == [f"openblas-in_order-{variant}-rt" for variant in "acb"]
    assert len(list(Path("reports").glob("*/*.json"))) == 3
    assert result(cells[1]).properties["seed"] == "5"


@pytest.mark.parametrize(
    ("mebibytes", "options", "sizes", "workers"),
    [
        (81_000, {}, [4, 2], 8),
        (81_000, {"tier": "full"}, [4, 2], 5),
        (81_000, {"jobs": 16}, [2, 2, 2], 16),
        (81_000, {"search_seconds": 5}, [1] * 6, 16),
        (4000, {}, [2, 2, 2], 1),
        (1000, {}, [1] * 6, 1),
    ],
)
def test_cells_share_a_gpu_as_far_as_their_drivers_fit(
    include, monkeypatch, mebibytes, options, sizes, workers
):
    groups = []

    def note(group, *_):
        groups.append([task.planned.cell.queue for task in group])
        return [0] * len(group)

    monkeypatch.setattr(several, "_run_in_new_process", note)
    monkeypatch.setattr(gpus, "_visible_gpus", lambda _: [gpus.InstalledGpu("", (), "", mebibytes)])
    include({"backend": "cublas", "queue": ["in_order", "graph", "discard_events"], **options})
    assert main(["run", "--cell", "*"]) == 0
    assert list(map(len, groups)) == sizes
    assert all(set(group) == {"graph"} for group in groups if "graph" in group)
    assert gpus.most_workers({}, options.get("tier", "standard"), sizes[0]) == workers


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run --cell blis-*", "no conformance cell matches 'blis-*'"),
        ("gtest --cell *", "no gtest cell matches"),
        ("bench --cell mkl-in_order-rt", "of another suite: use blasmatrix run"),
        ("run --cell mkl-* --api ct", "--api would make several cells into one"),
        ("job mkl-in_order-r", "did you mean 'mkl-in_order-rt'"),
        ("job mkl-in_order-rt --event nightly", "has no job in this run: kept for pull_request"),
    ],
)
def test_a_mistaken_choice_runs_nothing(include, capsys, words, said):
    include({"backend": "mkl", "events": "pull_request"})
    assert main(words.split()) == 2
    assert said in capsys.readouterr().err
    assert not Path("reports").exists()


def test_a_cell_that_dies_or_hangs_takes_no_other_with_it(include):
    cells = include(
        SMALL | {"variant": ["dies", "hangs", "early", "sound"], "env": {"V": "{variant}"}}
    )
    write("reports", [passing("drotg")], cells[2].cell, properties=cells[2].work())

    def command(_):
        (planned,) = [each for each in cells if each.cell.variant == os.environ["V"]]
        if planned.cell.variant == "early":
            os._exit(9)
        run = store.new_run(planned.cell)
        with store.attempt(run, Path("reports")):
            run.tests.append(passing("drotg"))
            if planned.cell.variant == "dies":
                Path("orphan").write_text(str(subprocess.Popen(["sleep", "60"]).pid))
                os.kill(os.getpid(), signal.SIGKILL)
            if planned.cell.variant == "hangs":
                time.sleep(60)
            run.completed = True
        return 0

    cells[1] = replace(cells[1], timeout_minutes=0.02)
    assert run_each([CellCommand(planned, command) for planned in cells], Path("reports")) == 1
    dies, hangs, early, sound = map(result, cells)
    assert "killed by SIGKILL" in dies.failures[0].message
    assert "passed its limit" in hangs.failures[0].message
    assert hangs.tests[0].routine == "drotg"
    assert "ended with status 9" in early.failures[0].message
    assert sound.green
    orphan = Path("/proc", Path("orphan").read_text(), "cmdline")
    assert not orphan.exists() or not orphan.read_bytes()


def test_a_cancelled_job_saves_its_cell_and_starts_no_other(include):
    cells = include(SMALL | {"variant": ["a", "b"], "tier": "full", "routines": "*"})
    command = [sys.executable, "-m", "blasmatrix", "job", cells[0].cell.name]
    with subprocess.Popen(command) as process:
        while not Path("reports", cells[0].cell.file).exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    assert Path("reports", cells[0].cell.file).with_suffix(".xml").exists()
    assert not Path("reports", cells[1].cell.folder).exists()


def test_a_cells_variables_reach_the_compiler(include):
    Path("cc").write_text('#!/bin/sh\necho "$MARK" >> "$LOG"\nexec cc "$@"\n')
    Path("cc").chmod(0o755)
    env = {"CC": str(Path("cc").absolute()), "LOG": str(Path("log").absolute()), "MARK": "mine"}
    (planned,) = include(SMALL | {"api": "ct", "env": env})
    assert blasmatrix(".", *planned.command()).returncode == 0
    assert set(Path("log").read_text().split()) == {"mine"}


@pytest.mark.parametrize(
    ("output", "first"),
    [
        ("cc -Werror error.c\\na.c:3:1: error: no\\nmake: *** Error 1", "a.c:3:1: error: no"),
        ("-- Found\\nCMake Error at x:1 (project):\\n  no", "CMake Error at x:1 (project):"),
        ("a.cu(3): error #20: no\\n1 error", "a.cu(3): error #20: no"),
        (
            "x\\na.c: undefined reference to f\\ncollect2: error: ld",
            "a.c: undefined reference to f",
        ),
        ("1\\n2\\n3\\n4\\n5\\n\\033[31m6\\377", "2"),
    ],
)
def test_a_failed_build_is_tried_once_and_quoted_from_its_first_error(include, output, first):
    build = f"echo >> tries; printf -- '{output}'; exit 2"
    builds = Builds()
    for planned in include({"backend": "mkl", "build": build}):
        with pytest.raises(BlasmatrixError) as caught:
            builds.prepare(planned)
        assert str(caught.value).splitlines()[1] == first
    assert Path("tries").read_text() == "\n"


def test_a_build_that_hangs_is_ended(include):
    planned = include({"backend": "mkl", "build": "echo waiting; sleep 60"})[0]
    with pytest.raises(BlasmatrixError, match=r"took more than .* minutes\nwaiting"):
        Builds().prepare(replace(planned, timeout_minutes=0.005))
