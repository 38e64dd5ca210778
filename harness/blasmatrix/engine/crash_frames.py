"""Finds the function in which a driver crashed, and its source line, with addr2line."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from blasmatrix.engine.process import DriverProcess
from blasmatrix.errors import BlasmatrixError
from blasmatrix.messages import Load
from blasmatrix.oracle.evidence import Frame
from blasmatrix.toolchain import Toolchain, cache_folder

_FRAME = re.compile(r"\n?^blasmatrix-frame ([0-9a-f]+) (\S+) (.*)$\n?", re.MULTILINE)
# A crash in one of these is charged to their caller.
_RUNTIMES = re.compile(r"(lib(c|m|pthread|c_malloc_debug|gcc_s|stdc\+\+)[.-]|ld-|linux-vdso)")
# A crash in one of these only met the damage that was done before.
_INTERPRETER = re.compile(r"python|libffi")
# What a compiler appends to the name of a function that it has cloned or split.
_CLONE = re.compile(r"(\.(isra|constprop|part|cold|lto_priv|llvm)(\.\d+)?)+$")
_SYMBOLISERS = ("addr2line", "llvm-addr2line")
_SYMBOLISER_SECONDS = 20


class CrashLocator:
    """Has each driver print its stack as it dies. It does nothing until it is `enabled`."""

    def __init__(self, driver: DriverProcess) -> None:
        self._driver, self._armed_pid = driver, 0
        self.enabled = False

    def arm(self) -> None:
        """Load the signal handler into the driver, unless it has it. Raises `Died`."""
        # Under QEMU, unwinding the stack in a signal handler may never end.
        if not self.enabled or self._driver.target.backend.launcher.emulator:
            return
        if not (handler := _handler()):
            return
        self._driver.start()
        if self._driver.pid != self._armed_pid:
            self._armed_pid = self._driver.pid
            with suppress(BlasmatrixError):  # The crash is still reported, without its place.
                self._driver.send(Load(handler))


def split_output(output: str) -> tuple[str, Frame | None]:
    """What the library itself printed, and its innermost frame if the handler printed a stack."""
    printed = _FRAME.sub("", output).strip()
    for address, exported, name in _FRAME.findall(output):
        file = Path(name)
        if _INTERPRETER.search(file.name) or file.parent == cache_folder():
            break
        if not _RUNTIMES.match(file.name):
            return printed, _frame(file, int(address, 16), exported.strip("-"))
    return printed, None


@cache
def _handler() -> Path | None:
    source = Path(__file__).with_suffix(".c").read_text()
    try:
        return Toolchain().build(source, linking=["-static-libgcc", "-ldl"])
    except BlasmatrixError:
        return None


@cache
def _frame(file: Path, address: int, exported: str) -> Frame:
    function, source = _symbolised(file, address)
    # Without a full symbol table, addr2line names the nearest export, however far away it is.
    if not source and not _has_symbol_table(file):
        function = ""
    spot = f"{file.name}+{address:#x}"
    return Frame(_CLONE.sub("", function or exported) or spot, source, spot)


def _symbolised(file: Path, address: int) -> tuple[str, str]:
    """The function and the source line, each empty if unknown."""
    program = next(filter(None, map(shutil.which, _SYMBOLISERS)), None)
    if program is None:
        return "", ""
    try:
        function, source = subprocess.run(
            [program, "--functions", "--demangle", "-e", file, hex(address)],
            env=os.environ | {"DEBUGINFOD_URLS": ""},  # Or it may ask a server.
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SYMBOLISER_SECONDS,
        ).stdout.splitlines()
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return "", ""
    line = re.match(r"(?:.*/)?([^?/]+:[1-9]\d*)", source)
    return function.strip("?"), line[1] if line else ""


@cache
def _has_symbol_table(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return ELFFile(stream).get_section_by_name(".symtab") is not None
    except (OSError, ELFError):
        return False
