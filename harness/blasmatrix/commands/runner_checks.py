"""What a self-hosted runner needs beside its backends, as `blasmatrix doctor --runner` checks it.

Each check returns what it found, or raises `UnavailableError` with what to do.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable
from functools import partial
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from blasmatrix import gpus
from blasmatrix.engine.detect import detect
from blasmatrix.errors import UnavailableError
from blasmatrix.settings import APIS, Settings
from blasmatrix.toolchain import Toolchain, cache_folder

KFD = Path("/dev/kfd")
# Below this, actions/checkout downloads the files and leaves no repository.
_GIT = "2.18"
_PYTHON = "3.11"
# The first that runs the actions in the workflows, which need Node.js 24.
_RUNNER = "2.327.1"
_LISTENER = Path("bin/Runner.Listener")  # In the runner's folder.


def checks(backends: Collection[str], ready: Iterable[str]) -> dict[str, Callable[[], str]]:
    """The checks, by name, of a runner that is meant for `backends` and has those `ready`."""
    found: dict[str, Callable[[], str]] = {f"{name} trial": partial(_trial, name) for name in ready}
    found |= {"git": _git, "bash": _bash, "python": _python, "compiler": _compiler}
    if _LISTENER.exists():
        found["runner"] = _runner
    if {"cublas", "cublaslt"} & set(backends) and gpus.cuda_of_driver():
        found["nvidia"] = _nvidia
    if "rocblas" in backends and KFD.exists():
        found["amd"] = _amd
    return found


def _output(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise UnavailableError(f"{command[0]}: {error.strerror}; install it") from None
    if done.returncode:
        last = (done.stderr or done.stdout).strip().rpartition("\n")[2]
        raise UnavailableError(f"{command[0]} failed: {last}")
    return done.stdout


def _version(program: str, least: str = "0") -> str:
    found = re.search(r"\d+(\.\d+)+", _output(program, "--version"))
    if not found or Version(found[0]) < Version(least):
        version = found[0] if found else "of no known version"
        raise UnavailableError(f"{program} is {version}, and the jobs need {least} or later")
    return found[0]


def _git() -> str:
    return _version("git", _GIT)


def _bash() -> str:
    return _version("bash")


def _runner() -> str:
    return _version(str(_LISTENER), _RUNNER)


def _python() -> str:
    """A job takes the environment that the runner names, or makes one."""
    if folder := os.environ.get("BLASMATRIX_VENV"):
        if Path(folder).resolve() != Path(sys.prefix).resolve():
            raise UnavailableError(f"jobs will use {folder}: run its bin/blasmatrix doctor")
        return f"jobs use {folder}"
    version = _version("python3", _PYTHON)
    try:
        _output("python3", "-c", "import ensurepip, venv")
    except UnavailableError:
        raise UnavailableError("python3 cannot make an environment: install python3-venv") from None
    return f"{version}; with no BLASMATRIX_VENV, each job installs from the package index"


def _compiler() -> str:
    toolchain = Toolchain()
    toolchain.build('#include <stdio.h>\nint answer(void) { return puts(""); }')
    return f"{toolchain.compiler()[0]}, building into {cache_folder()}"


def _cupy() -> str:
    """The name of the CuPy that is installed, if any. All of them install the same module."""
    names = sorted(set(metadata.packages_distributions().get("cupy", ())))
    if len(names) > 1:
        raise UnavailableError(f"{' and '.join(names)} overwrite each other: keep one of them")
    return "".join(names)


def _nvidia() -> str:
    most = gpus.cuda_of_driver()
    if most < 12:
        raise UnavailableError(f"the driver is for CUDA {most}: install one of 525 or later")
    if _cupy().endswith("cuda13x") and most == 12:
        raise UnavailableError("CUDA 13 needs a driver of 580 or later: use the extra cublas12")
    return f"the driver runs CUDA {most}"


def _amd() -> str:
    if not os.access(KFD, os.R_OK | os.W_OK):
        raise UnavailableError(f"{KFD} is closed to this user: add it to the group {KFD.group()}")
    if not (hipcc := shutil.which("hipcc")):
        raise UnavailableError("CuPy runs hipcc from PATH: add ROCm's bin folder to it")
    return f"{hipcc}, for {_cupy() or 'CuPy'}"


def _trial(name: str) -> str:
    """Check one routine in both APIs. That launches kernels, and holds a stream at a gate."""
    present = [routine for routine, _ in detect(Settings(name)).backend.info.prototypes]
    routine = "saxpy" if "saxpy" in present else present[0]
    with tempfile.TemporaryDirectory() as folder:
        for api in APIS:
            words = ["run", "--backend", name, "--api", api, "--tier=quick", "--routines", routine]
            command = [sys.executable, "-m", "blasmatrix", *words, "--out", folder]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                said = (done.stderr or done.stdout).strip().splitlines()[:4]
                raise UnavailableError("\n".join([f"blasmatrix {' '.join(words)} fails:", *said]))
    return f"{routine} passes in rt and ct"
