"""The backend as users run it: `blasmatrix run --backend portable`."""

import os
import subprocess
import sys

import pytest

from blasmatrix.backends.portable import devices
from blasmatrix.backends.portable.kernels import KERNEL
from blasmatrix.errors import UnavailableError, UsageError


@pytest.fixture
def run(stream, tmp_path):
    def run(*words, **variables):
        command = [sys.executable, "-m", "blasmatrix", "run", "--backend", "portable"]
        command += ["--tier", "quick", "--routines", "dnrm2", "--jobs", "1", "--out", tmp_path]
        done = subprocess.run(
            [*command, *words], capture_output=True, text=True, env=os.environ | variables
        )
        return done.returncode, done.stdout + done.stderr

    return run


def edited(folder, old, new):
    text = KERNEL.read_text()
    assert old in text
    (folder / "edited.c").write_text(text.replace(old, new))
    return folder / "edited.c"


@pytest.mark.parametrize(("api", "queue"), [("rt", "in_order"), ("ct", "out_of_order")])
def test_it_is_clean(run, api, queue):
    status, output = run("--api", api, "--queue", queue)
    assert (status, "clean" in output) == (0, True), output


def test_a_fault_in_an_edited_kernel_is_found(run, tmp_path):
    status, output = run("--library", edited(tmp_path, "fabs(x) > 0x1p486", "false"))
    assert status == 1
    assert "repeat: blasmatrix repro dnrm2:" in output


@pytest.mark.parametrize("api", ["rt", "ct"])
def test_a_kernel_that_does_not_compile_is_bad_input(run, tmp_path, api):
    status, output = run("--api", api, "--library", edited(tmp_path, "fabs(x)", "misspelt"))
    assert status == 2
    assert "misspelt" in output
    assert "Traceback" not in output


def test_a_missing_tuning_table_is_bad_input(run, tmp_path):
    status, output = run(BLASMATRIX_PORTABLE_TUNING=str(tmp_path / "absent.yaml"))
    assert status == 2
    assert "absent.yaml" in output


def test_a_gpu_is_preferred_unless_the_variable_chooses(monkeypatch, tmp_path):
    installed = {"cupy", "pyopencl"}
    monkeypatch.delenv(devices.VARIABLE, raising=False)
    monkeypatch.setattr(devices, "find_spec", installed.__contains__)
    monkeypatch.setattr(devices, "_GPU_FILES", {tmp_path / "absent": "cuda", tmp_path: "hip"})
    assert devices.kind() == "hip"
    monkeypatch.setenv(devices.VARIABLE, "OpenCL")
    assert devices.kind() == "opencl"
    monkeypatch.setenv(devices.VARIABLE, "cuba")
    with pytest.raises(UsageError, match="did you mean 'cuda'"):
        devices.kind()
    monkeypatch.delenv(devices.VARIABLE)
    installed.remove("cupy")
    assert devices.kind() == "opencl"
    installed.clear()
    with pytest.raises(UnavailableError, match=r"pip install .\.\[portable\]"):
        devices.kind()
