"""`doctor --runner`, on machines that each lack one thing."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from blasmatrix import gpus
from blasmatrix.cli import main
from blasmatrix.commands import runner_checks
from blasmatrix.errors import UnavailableError


def program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def check(name):
    return runner_checks.checks(["cublas", "rocblas"], ["openblas"])[name]()


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """Programs in `bin` come before the real ones."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BLASMATRIX_VENV", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


def test_one_missing_need_is_status_3(monkeypatch, capsys):
    monkeypatch.setenv("BLASMATRIX_VENV", sys.prefix)
    program(Path("bin/git"), "echo git version 2.9.5")
    program(Path("bin/Runner.Listener"), "echo 2.330.0")
    assert main(["doctor", "--runner", "openblas"]) == 3
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if " missing " in line] == ["git"]
    assert any("saxpy passes" in line for line in lines)


def test_a_backend_without_saxpy_is_tried_on_a_routine_that_it_has(monkeypatch):
    """A library that stands in for MKL is as narrow as the backends portable and cublaslt."""
    Path("lib").mkdir()
    source = Path(__file__).parents[1] / "launch/blas.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", "lib/libmkl_rt.so"], check=True)
    Path("include").mkdir()
    Path("include/mkl.h").write_text(
        "double cblas_ddot(int, const double *, int, const double *, int);\n"
    )
    monkeypatch.setenv("MKLROOT", str(Path.cwd()))
    assert runner_checks.checks(["mkl"], ["mkl"])["mkl trial"]() == "ddot passes in rt and ct"


@pytest.mark.parametrize(
    ("name", "file", "script", "said"),
    [
        ("runner", "Runner.Listener", "echo 2.320.0", "need 2.327.1 or later"),
        ("python", "python3", "echo Python 3.10.12", "need 3.11 or later"),
        ("python", "python3", '[ "$1" = --version ] && echo Python 3.12.3', "python3-venv"),
        ("compiler", "cc", "echo 'fatal error: stdio.h' >&2; false", "stdio.h"),
        ("openblas trial", "cc", "false", "--api ct .* fails"),
    ],
)
def test_what_is_old_or_broken_is_named(monkeypatch, name, file, script, said):
    monkeypatch.delenv("CC", raising=False)
    program(Path("bin", file), script)
    with pytest.raises(UnavailableError, match=said):
        check(name)


def test_another_environment_than_the_jobs_is_not_vouched_for(monkeypatch):
    monkeypatch.setenv("BLASMATRIX_VENV", "/opt/elsewhere")
    with pytest.raises(UnavailableError, match="jobs will use /opt/elsewhere"):
        check("python")


@pytest.mark.parametrize(
    ("cuda", "installed", "said"),
    [
        (11, [], "525 or later"),
        (12, ["cupy-cuda13x"], "use the extra cublas12"),
        (13, ["cupy-cuda12x", "cupy-cuda13x"], "overwrite each other"),
    ],
)
def test_a_driver_and_a_cupy_that_do_not_fit(monkeypatch, cuda, installed, said):
    monkeypatch.setattr(gpus, "cuda_of_driver", lambda: cuda)
    monkeypatch.setattr(metadata, "packages_distributions", lambda: {"cupy": installed})
    with pytest.raises(UnavailableError, match=said):
        check("nvidia")


def test_an_amd_runner_needs_hipcc_on_its_path(monkeypatch):
    Path("kfd").touch()
    monkeypatch.setattr(runner_checks, "KFD", Path("kfd"))
    monkeypatch.setenv("PATH", "bin")
    with pytest.raises(UnavailableError, match="hipcc from PATH"):
        check("amd")
    program(Path("bin/hipcc"), "true")
    assert check("amd").startswith("bin/hipcc")
