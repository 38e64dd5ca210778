"""Compiles generated code into shared libraries for one target, and caches them."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from blasmatrix import linux
from blasmatrix.architectures import named
from blasmatrix.errors import BlasmatrixError, UnavailableError

_COMPILERS = {"c": ("CC", "cc", "gcc"), "c++": ("CXX", "c++", "g++")}
# AdaptiveCpp's compiler tells a source by its name, and a GPU's compiler reads it more than once.
_SOURCES = {"c": "generated.c", "c++": "generated.cpp"}
# A line that blames the code. Without one it is the machine that failed, as with a full disk.
_MISTAKE = re.compile(
    r"^(?!collect2).*(?:error|undefined reference|recompile with).*", re.MULTILINE
)
_ADVICE = "set XDG_CACHE_HOME to another folder"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "blasmatrix"


@dataclass(frozen=True)
class Toolchain:
    """The compiler that `$CC` or `$CXX` names, and the `machine` that its code is for.

    For another machine it is that of a variable such as `$CC_aarch64`, or Debian's cross compiler.
    """

    language: Literal["c", "c++"] = "c"
    machine: str = linux.MACHINE

    @property
    def usual_compiler(self) -> str:
        _, native, gnu = _COMPILERS[self.language]
        return native if self.machine == linux.MACHINE else f"{named(self.machine).triplet}-{gnu}"

    def compiler(self) -> list[str]:
        """Its command, with the program's full path."""
        variable, _, gnu = _COMPILERS[self.language]
        advice = "install gcc or clang"
        if self.machine != linux.MACHINE:
            variable += f"_{self.machine}"
            advice = f"apt install {gnu}-{named(self.machine).triplet.replace('_', '-')}"
        line = os.environ.get(variable) or self.usual_compiler
        try:
            program, *options = shlex.split(line)
        except ValueError:
            raise UnavailableError(f"{variable} is no command: {line!r}") from None
        if not (found := shutil.which(program)):
            raise UnavailableError(
                f"this needs a compiler, and {program!r} was not found: {advice}, or set {variable}"
            )
        return [found, *options]

    def build(
        self,
        text: str,
        folders: Sequence[Path] = (),
        flags: Sequence[str] = (),
        linking: Sequence[str | Path] = (),
        subfolder: str = "",
    ) -> Path:
        """Compile `text`, or find it in the cache, built from the same inputs and still whole.

        `linking` holds the linker's options, and the libraries to link to as paths.
        """
        command = [*self.compiler(), "-fPIC", "-w", "-fno-strict-aliasing", *flags]
        command += [*(f"-I{folder}" for folder in folders), _SOURCES[self.language]]
        # The preprocessed text stands for every header that it includes, at whatever depth.
        seen = _compile([*command, "-E", "-P"], text)
        command += ["-shared", *map(str, linking)]
        files = (item.stat() for item in linking if isinstance(item, Path))
        inputs = repr((command, [(file.st_mtime_ns, file.st_size) for file in files], seen))
        stem = f"{self.machine}-{hashlib.sha256(inputs.encode()).hexdigest()[:24]}"
        folder = cache_folder() / subfolder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not linux.can_execute_from(folder):
                raise UnavailableError(f"{folder} is on a noexec file system: {_ADVICE}")
            for cached in folder.glob(f"{stem}-*.so"):
                if cached.name == _name(stem, cached):
                    return cached
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                built = Path(scratch, "built.so")
                _compile([*command, "-o", str(built)], text)
                return built.replace(folder / _name(stem, built))
        except OSError as error:
            raise UnavailableError(f"cannot write {folder}: {error.strerror}; {_ADVICE}") from None


def _name(stem: str, file: Path) -> str:
    """A build's name holds its checksum, so that a damaged one is never taken for it."""
    return f"{stem}-{zlib.crc32(file.read_bytes()):08x}.so"


def _compile(command: list[str], text: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        name = next(word for word in command if word in _SOURCES.values())
        Path(folder, name).write_text(text)
        words = [f"{folder}/{word}" if word == name else word for word in command]
        done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode:
        errors = _MISTAKE.findall(done.stderr.replace(f"{folder}/", ""))
        kind = UnavailableError if "-E" in command or not errors else BlasmatrixError
        shown = "\n".join(errors[:10]) or done.stderr[-2000:]
        raise kind(f"the generated code does not build:\n{shown}")
    return done.stdout
