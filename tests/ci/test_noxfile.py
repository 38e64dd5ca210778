"""noxfile.py, offline, on a matrix of its own."""

import json
import shutil
import subprocess
import sys

import pytest

from ci.tools import ROOT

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


def test_the_main_job_runs_what_it_can_and_ignores_older_results(nox, tmp_path):
    old = tmp_path / "reports/cublas-in_order/test_main_blas_rt.xml"
    old.parent.mkdir(parents=True)
    old.write_text('<testsuite><testcase name="old"><failure/></testcase></testsuite>')
    status, output = nox("-s", "blas_rt")
    assert status == 0, output
    summary = json.loads((tmp_path / "reports/summary.json").read_text())
    assert [cell["name"] for cell in summary["cells"]] == ["openblas-in_order-rt"]
    assert (tmp_path / "reports/openblas-in_order/test_main_blas_rt.txt").exists()
    assert nox("-s", "report")[0] == 1


def test_a_cell_asked_for_by_name_must_run(nox):
    status, output = nox("-s", "blas_rt(backend='cublas', queue='in_order')", "--", "--seed=2")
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
    assert (status, output.count("\n")) == (2, 1)
    assert "matrix.yaml:2: unknown backend 'cublass'" in output
