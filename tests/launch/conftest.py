import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from blasmatrix.architectures import ARCHITECTURES
from blasmatrix.emulation import qemu
from blasmatrix.errors import UnavailableError
from blasmatrix.results.store import read_run
from blasmatrix.toolchain import Toolchain

SOURCE = Path(__file__).with_name("blas.c")


def absent(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def needs():
    """Skips a test unless these programs and architectures are here. In CI that is a failure."""

    def check(*names):
        for name in names:
            if name in ARCHITECTURES:
                try:
                    qemu.find(ARCHITECTURES[name])
                    Toolchain(machine=name).compiler()
                except UnavailableError as error:
                    absent(str(error))
            elif not shutil.which(name):
                absent(f"needs {name}")

    return check


@pytest.fixture
def build(tmp_path):
    def compile_(*flags, machine=Toolchain.machine, name="libblas.so"):
        kind = ["-c"] if name.endswith(".o") else ["-shared", "-fPIC"]
        command = [*Toolchain(machine=machine).compiler(), "-g", *kind, *flags, SOURCE]
        subprocess.run([*command, "-o", tmp_path / name], check=True)
        return tmp_path / name

    return compile_


@pytest.fixture
def shell(tmp_path):
    """Runs a line as a user would type it, and insists that it shows no traceback."""

    def run(line, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path} | variables
        done = subprocess.run(
            line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert "Traceback" not in done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def quick(shell, tmp_path):
    """Runs the quick tier, and returns its results."""

    def run(options, **variables):
        done = shell(f"blasmatrix run --tier quick --jobs 1 {options}", **variables)
        assert done.returncode in (0, 1), done.stderr
        (path,) = tmp_path.glob("reports/*/*.json")
        return read_run(path)

    return run


@pytest.fixture
def reproduces(shell, tmp_path):
    """Whether a finding's C file, by its own commands, fails with the fault and passes without."""

    def follow(finding, fault):
        (tmp_path / "repro.c").write_text(finding.reproducer)
        lines = [line[5:] for line in finding.reproducer.splitlines() if line.startswith(" *   ")]
        compile_, start = lines
        assert shell(compile_).returncode == 0
        return shell(start, FAULT=fault).returncode != 0 and shell(start).returncode == 0

    return follow
