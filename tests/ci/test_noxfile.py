"""noxfile.py, offline, on a matrix of its own."""

import json
import shutil
import subprocess
import sys

import pytest

from blasmatrix.results.model import Cell
from blasmatrix.results.store import read_run
from ci.tools import ROOT
from results.samples import passing, write

MATRIX = """
axes: {backend: [openblas, cublas], api: rt}
include:
  - {backend: openblas, variant: Future, cpu_flags: avx9000}
  - {backend: openblas, variant: Late, events: nightly}
defaults: {tier: quick, routines: saxpy, jobs: 1}
rules: [{match: {backend: cublas}, device: /dev/no-such-gpu}]
"""


@pytest.fixture
def nox(tmp_path):
    for name in ("noxfile.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)

    def run(*words, matrix=MATRIX):
        (tmp_path / "matrix.yaml").write_text(matrix)
        command = [sys.executable, "-m", "nox", "--no-venv", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    return run


def summary(folder):
    return json.loads((folder / "reports/summary.json").read_text())


def test_the_main_job_runs_what_it_can_names_the_rest_and_ignores_older_results(nox, tmp_path):
    old = tmp_path / "reports/mkl-in_order/test_main_blas_rt.xml"
    old.parent.mkdir(parents=True)
    old.write_text('<testsuite><testcase name="old"><failure/></testcase></testsuite>')
    status, output = nox("-s", "blas_rt", "--report", "cublas.json")
    assert status == 0, output
    assert {cell["name"]: cell["required"] for cell in summary(tmp_path)["cells"]} == {
        "openblas-in_order-rt": True,
        "openblas-in_order-Future-rt": False,
        "cublas-in_order-rt": False,
    }
    assert summary(tmp_path)["not_run"] == {"kept for nightly runs": ["openblas-in_order-Late-rt"]}
    assert (tmp_path / "reports/openblas-in_order/test_main_blas_rt.txt").exists()
    account = output[output.index("\nRan 1 cell, with ") :].splitlines()
    assert account[2].startswith("Passed: ")
    assert account[2].endswith("2 cells could not run here")
    assert account[3:6] == [
        "  cublas-in_order-rt could not run here: this machine has no /dev/no-such-gpu",
        "  openblas-in_order-Future-rt could not run here: this CPU lacks avx9000",
        "Wrote reports/summary.md and reports/index.html",
    ]
    assert output.count("avx9000") == 1
    assert "Ran 3 sessions" in output
    assert nox("-s", "report")[0] == 1


def test_the_plan_follows_the_tier_that_was_asked_for(nox, tmp_path):
    matrix = "include: [{backend: openblas, api: rt, tier: full, routines: drotg, jobs: 1}]"
    status, output = nox("-s", "blas_rt", "--", "--tier", "quick", matrix=matrix)
    assert status == 0, output
    assert nox("-s", "blas_rt", "--", "--tier", "quik", matrix=matrix)[0] == 1
    assert summary(tmp_path)["headline"] == "Failed: 1 cell missing"


def test_a_nightly_run_takes_a_new_seed_and_prints_it(nox, tmp_path):
    matrix = "include: [{backend: openblas, api: rt, tier: quick, routines: drotg, jobs: 1}]"
    status, output = nox("-s", "blas_rt", "--", "--event", "nightly", matrix=matrix)
    assert status == 0, output
    seed = summary(tmp_path)["cells"][0]["properties"]["seed"]
    assert seed != "1"
    assert f"The seed of this run is {seed}." in output


def test_a_cell_whose_device_has_gone_loses_its_old_result(nox, tmp_path):
    gone = Cell("cublas", "in_order", "rt", suite="gtest")
    old = write(tmp_path / "reports", [passing("dgemm")], gone, properties={"given_binary": "/x"})
    matrix = """include:
    - {backend: openblas, api: rt, tier: quick, routines: drotg, jobs: 1}
    - {backend: cublas, api: rt, suite: gtest, binary: /x, device: /dev/no-such-gpu}"""
    status, output = nox("-s", "blas_rt", matrix=matrix)
    assert status == 0, output
    (problem,) = summary(tmp_path)["problems"]
    assert problem.startswith(f"{gone.name} could not run here: this machine has no /dev/no-such")
    assert read_run(old).tests == []


@pytest.mark.parametrize(
    "words",
    [
        ["-s", "blas_rt(backend='cublas', queue='in_order')"],
        ["-vt", "cublas"],
        ["--keywords=cublas"],
    ],
)
def test_a_cell_asked_for_by_name_must_run(nox, words):
    status, output = nox(*words, "--", "--seed=2")
    assert status == 1
    assert "aborted: this machine has no /dev/no-such-gpu" in output


def test_a_job_in_which_nothing_ran_is_no_success(nox):
    assert nox("-s", "blas_rt", matrix="include: [{backend: mkl, cpu_flags: avx9000}]")[0] == 1


def test_a_failed_build_fails_the_job(nox):
    matrix = "include: [{backend: custom, api: rt, library: x.so, build: 'false'}]"
    status, output = nox("-s", "blas_rt", matrix=matrix)
    assert status == 1
    assert "the build of custom-in_order-rt ended with status 1" in output


def test_a_mistake_in_the_matrix_is_one_message(nox):
    status, output = nox("-s", "blas_rt", matrix="axes:\n  backend: [openblas, cublass]")
    assert status == 2
    assert output.count("\n") == 1
    assert "matrix.yaml:2: unknown backend 'cublass'" in output


def test_single_cells_are_listed_only_on_request(nox):
    assert "backend=" not in nox("-l")[1]
    assert "* blas_rt(backend='cublas', queue='in_order')" in nox("-l", "-k", "cublas")[1]
