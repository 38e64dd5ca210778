"""The dirty caller of each architecture: under QEMU, where that and a cross compiler are there."""

import shutil
import subprocess
from pathlib import Path

import pytest

from blasmatrix import linux
from blasmatrix.dispatch import callers

# The compiler's prefix, QEMU's name, and what is said of convention.c's first and last register.
ARCHITECTURES = {
    "x86_64": ("x86_64", "x86_64", "rbx", "r15"),
    "i686": ("i686", "i386", "ebx", "edi"),
    "aarch64": ("aarch64", "aarch64", "x19", "d15"),
    "ppc64le": ("powerpc64le", "ppc64le", "r14", "v31, cr2 to cr4"),
    "riscv64": ("riscv64", "riscv64", "s0", "fs11"),
    "s390x": ("s390x", "s390x", "r7", "r6"),
}


@pytest.mark.parametrize("machine", callers.CONVENTIONS)
def test_it_passes_arguments_on_and_shows_each_fault(machine, tmp_path):
    prefix, emulated, first, last = ARCHITECTURES[machine]
    compiler, launcher = "cc", []
    if machine != linux.MACHINE:
        compiler = f"{prefix}-linux-gnu-gcc"
        launcher = [shutil.which(f"qemu-{emulated}") or f"qemu-{emulated}-static"]
    if missing := [tool for tool in (compiler, *launcher) if not shutil.which(tool)]:
        pytest.skip(f"needs {missing[0]}")
    source, program = tmp_path / "all.c", tmp_path / "program"
    own = Path(__file__).with_name("convention.c").read_text()
    source.write_text(callers.source("dirty_call.c") + callers.source("callers.c") + own)
    command = [compiler, "-O1", "-w", "-static", "-pthread", source, "-o", program, "-lm"]
    subprocess.run(command, check=True)
    printed = subprocess.check_output([*launcher, program], text=True)
    said = dict(line.split(": ") for line in printed.splitlines())
    assert said["sum"] == "55.75"
    assert said["first"].startswith(first)
    assert said["last"].startswith(last)
    assert said["scratch"] == said["stack"] == said["heap"] == "NaN"
    assert said["rounding"] == "the floating-point control word"
    assert said["afterwards"] == "to nearest"
