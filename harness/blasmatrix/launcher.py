"""How a program that loads the library is started: under an emulator, a sanitizer or valgrind.

The driver and the reproducers are started alike.
"""

import os
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from blasmatrix import linux
from blasmatrix.architectures import ARCHITECTURES, Architecture
from blasmatrix.toolchain import Toolchain

if TYPE_CHECKING:
    from blasmatrix.emulation.qemu import Emulator

# Python's own memory is never freed, and a crash is to stay a crash, as it is in any other build.
_ASAN_OPTIONS = "detect_leaks=0:allocator_may_return_null=1:handle_segv=0:handle_sigbus=0"
_VALGRIND_OPTIONS = (
    *("--quiet", "--error-exitcode=1", "--error-markers=valgrind found an error,"),
    *("--fair-sched=yes", "--vgdb=no", f"--suppressions={Path(__file__).with_name('python.supp')}"),
)
# By what the growth of a process's memory is measured, besides what malloc has handed out.
MemoryMeasure = Literal["resident", "mapped", ""]


@dataclass(frozen=True)
class Launcher:
    """What stands between the library and this machine. The default is nothing.

    `sanitizer` is the runtime that must be loaded before all else, and `valgrind` that program.
    """

    emulator: "Emulator | None" = None
    sanitizer: str = ""
    valgrind: str = ""

    @property
    def machine(self) -> str:
        return self.emulator.architecture.name if self.emulator else linux.MACHINE

    @property
    def architecture(self) -> Architecture | None:
        """The library's, if it is in the table. A native one need not be."""
        return ARCHITECTURES.get(self.machine)

    @property
    def byte_order(self) -> Literal["little", "big"]:
        return self.emulator.architecture.byte_order if self.emulator else sys.byteorder

    @property
    def toolchain(self) -> Toolchain:
        return Toolchain(machine=self.machine)

    @property
    def interprets(self) -> bool:
        """Whether the library's instructions are translated, and so run many times slower."""
        return bool(self.emulator or self.valgrind)

    @property
    def memory_measure(self) -> MemoryMeasure:
        """An emulator's memory is resident too, and a checker holds freed memory back."""
        if self.sanitizer or self.valgrind:
            return ""
        return "mapped" if self.emulator else "resident"

    @property
    def command(self) -> tuple[str, ...]:
        """What comes before a program's name."""
        words = self.emulator.command if self.emulator else ()
        if self.valgrind:
            words = self.valgrind, *_VALGRIND_OPTIONS
        if not self.sanitizer:
            return words
        options = f"ASAN_OPTIONS={_joined('ASAN_OPTIONS', _ASAN_OPTIONS)}"
        if self.emulator:
            return "env", options, *words, "-E", f"LD_PRELOAD={self.sanitizer}"
        return "env", options, f"LD_PRELOAD={_joined('LD_PRELOAD', self.sanitizer)}"

    @property
    def python(self) -> tuple[str, ...]:
        """The command that starts a Python which can load the library."""
        return *self.command, *(self.emulator.python if self.emulator else [sys.executable])

    @property
    def python_variables(self) -> dict[str, str]:
        """The environment in which that Python finds the modules that this one does."""
        # Assembly often asks for an executable stack, which glibc 2.41 denies a library at dlopen.
        variables = {"GLIBC_TUNABLES": _joined("GLIBC_TUNABLES", "glibc.rtld.execstack=2")}
        folders = list(filter(None, sys.path))
        if not self.emulator:
            return variables | {"PYTHONPATH": os.pathsep.join(folders)}
        standard = Path(sysconfig.get_path("stdlib"))
        added = [each for each in folders if standard not in (Path(each), Path(each).parent)]
        ours = [str(Path(__file__).parents[1]), sysconfig.get_path("purelib")]
        return variables | self.emulator.python_variables([*ours, *added])

    @property
    def properties(self) -> dict[str, str]:
        """What a run's results say about it."""
        found = {"architecture": self.machine}
        if emulator := self.emulator:
            found["emulator"], found["cpu"] = f"QEMU {emulator.version}", emulator.cpu
            found["device"] = f"{self.machine} {emulator.cpu}, emulated by {found['emulator']}"
        if checker := self.valgrind or self.sanitizer:
            found["checked_by"] = Path(checker).name
        return found


def _joined(variable: str, ours: str) -> str:
    """Our value for a variable that holds a list, followed by the user's own."""
    return ":".join(filter(None, (ours, os.environ.get(variable))))
