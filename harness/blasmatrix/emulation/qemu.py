"""QEMU's user mode, set to one architecture and CPU."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from blasmatrix.architectures import Architecture
from blasmatrix.emulation import sysroot
from blasmatrix.errors import UnavailableError, UsageError
from blasmatrix.shell import shell_line
from blasmatrix.toolchain import cache_folder

# With one of these in OPENBLAS_CORETYPE, OpenBLAS elsewhere falls back to its generic kernels.
_X86_KERNELS = re.compile(
    "Katmai|Coppermine|Northwood|Prescott|Banias|Atom|Core2|Penryn|Dunnington|Nehalem|Athlon|"
    "Opteron.*|Barcelona|Nano|Sandybridge|Bobcat|Bulldozer|Piledriver|Haswell|Steamroller|"
    "Excavator|Zen|SkylakeX|Cooperlake|SapphireRapids",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Emulator:
    """The QEMU `program`, its `version`, and the `cpu` that it emulates, as its -cpu spells it.

    `options` are its further ones.
    """

    architecture: Architecture
    cpu: str
    program: Path
    version: str
    options: tuple[str, ...] = ()

    @property
    def root(self) -> Path:
        return sysroot.root_of(self.architecture)

    @property
    def wheel(self) -> Path:
        return sysroot.wheel_of(self.architecture)

    @property
    def command(self) -> tuple[str, ...]:
        return str(self.program), "-L", str(self.root), "-cpu", self.cpu, *self.options

    @property
    def python(self) -> tuple[str, ...]:
        """The architecture's Python, without the packages of this machine's."""
        return str(self.root / "usr/bin" / sysroot.PYTHON), "-S"

    def python_variables(self, folders: list[str]) -> dict[str, str]:
        """The environment in which that Python finds its own modules, then those in `folders`."""
        packages = str(self.root / "usr/lib/python3/dist-packages")
        return {
            "PYTHONHOME": str(self.root / "usr"),
            "PYTHONPATH": os.pathsep.join([packages, *folders]),
            # Compiling the modules under the emulator takes seconds, so the result is always kept.
            "PYTHONPYCACHEPREFIX": str(cache_folder() / "emulation" / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
        }


def find(architecture: Architecture, cpu: str | None = None) -> Emulator:
    """The emulator, once it has been seen to run a program on that CPU.

    `$BLASMATRIX_QEMU` names a folder with other builds of QEMU than those of the set-up.
    """
    own = os.environ.get("BLASMATRIX_QEMU")
    program = Path(own or sysroot.qemu_folder()).absolute() / f"qemu-{architecture.qemu}"
    if own and not program.is_file():
        raise UsageError(f"BLASMATRIX_QEMU names a folder without {program.name}: {own}")
    needs = {"QEMU": program, "Python": sysroot.root_of(architecture)}
    if missing := [name for name, path in needs.items() if not path.exists()]:
        raise architecture.not_set_up(" and ".join(missing))
    stated = re.search(r"version (\S+)", _run(str(program), "--version").stdout)
    version = stated[1] if stated else "of no known version"
    model = cpu or architecture.cpu
    emulator = Emulator(architecture, model, program, version, _choice_of_kernels(model))
    trial = _run(*emulator.command, *emulator.python, "--version")
    if trial.returncode or not trial.stdout.startswith("Python"):
        cause = trial.stderr.strip() or f"it is too old for the programs of Debian {sysroot.SUITE}"
        listing = shell_line([str(program), "-cpu", "help"])
        kind = UsageError if cpu else UnavailableError
        raise kind(f"cannot emulate the CPU {emulator.cpu!r}: {cause}\n{listing} lists the models")
    return emulator


def _choice_of_kernels(cpu: str) -> tuple[str, ...]:
    """The options under which OpenBLAS takes the emulated CPU's kernels, or those named."""
    named = os.environ.get("OPENBLAS_CORETYPE")
    if named and not _X86_KERNELS.fullmatch(named):
        return ()
    # OpenBLAS asks glibc for POWER's generation, and under QEMU takes each for POWER8.
    if power := re.match(r"power(9|1\d)", cpu, re.IGNORECASE):
        return "-E", f"OPENBLAS_CORETYPE=POWER{min(int(power[1]), 10)}"
    return ("-U", "OPENBLAS_CORETYPE") if named else ()


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise UnavailableError(f"cannot start {command[0]}: {error.strerror}") from None
