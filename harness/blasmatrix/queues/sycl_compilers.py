"""The SYCL implementations: where each is, and how host code is built and run against it."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from blasmatrix.errors import UnavailableError
from blasmatrix.toolchain import Toolchain

# Names the built sycl.cpp to the driver, which would take seconds to look it up.
BUILT_RUNTIME = "BLASMATRIX_SYCL_RUNTIME"
# Optimising thin wrappers saves nothing, and icpx would have a program flush subnormals to zero.
_OPTIONS = ("-std=c++17", "-O0")
# What Intel's runtime needs, and what all code from icpx does. A library with a run path of its own
# inherits none, and finds these only if they are loaded already.
_BESIDE_DPCPP = ("libOpenCL.so.1", "libsvml.so", "libirng.so", "libimf.so", "libintlc.so.5")


@dataclass(frozen=True)
class _Command(Toolchain):
    """A compiler that is already chosen."""

    words: tuple[str, ...] = ()

    def compiler(self) -> list[str]:
        return list(self.words)


@dataclass(frozen=True)
class Implementation:
    """A SYCL runtime, and the `compiler` that builds against it, with its options.

    `variables` are those that a process needs to run on it.
    """

    compiler: tuple[str, ...]
    headers: tuple[Path, ...]
    linking: tuple[str | Path, ...]
    variables: dict[str, str]

    def build(
        self,
        text: str,
        folders: Sequence[Path] = (),
        flags: Sequence[str] = (),
        linking: Sequence[str | Path] = (),
    ) -> Path:
        folders = (Path(__file__).parent, *folders, *self.headers)
        toolchain = _Command("c++", words=self.compiler)
        return toolchain.build(text, folders, flags, self.linked_to(*linking))

    def linked_to(self, *libraries: str | Path) -> tuple[str | Path, ...]:
        """The linker's options for these libraries and the runtime."""
        # Intel's OpenCL loader has no run path of its own, so it needs the old, inherited kind.
        return ("-Wl,--no-as-needed,--disable-new-dtags", *libraries, *self.linking)

    def runtime(self, shared_memory: bool) -> Path:
        """The build of sycl.cpp."""
        flags = ["-DSHARED_MEMORY"] if shared_memory else []
        return self.build('#include "sycl.cpp"\n', flags=flags)


def run_path(folder: Path) -> tuple[str, str]:
    """The options that make the loader search a folder. `-Wl` would split its name at commas."""
    return "-Xlinker", f"-rpath={folder}"


def dpcpp(advice: str, compiler: Path | None = None, runtime: str = "libsycl.so") -> Implementation:
    """The DPC++ that has the file `runtime`, for this compiler or else for `$CXX`.

    It is looked for beside the compiler, through oneAPI's setvars, and in this environment.
    """
    command = [str(compiler)] if compiler else Toolchain("c++").compiler()
    programs = [Path(program) for program in (command[0], shutil.which("icpx")) if program]
    roots = [each.parent.parent for path in programs for each in (path, path.resolve())]
    roots[2:2] = [Path(root) for root in (os.environ.get("CMPLR_ROOT"), sys.prefix) if root]
    for root in roots:
        if (root / "include/sycl/sycl.hpp").exists() and (root / "lib" / runtime).exists():
            break
    else:
        raise UnavailableError(f"no SYCL runtime with {runtime} was found: {advice}")
    lib = root / "lib"
    # With the default of one thread for host tasks, a held stream holds every other too.
    variables = {"SYCL_QUEUE_THREAD_POOL_SIZE": "8"}
    # The .icd file in the wheel of Intel's CPU driver holds a placeholder for this path.
    if (driver := lib / "libintelocl.so").exists():
        variables["OCL_ICD_FILENAMES"] = str(driver)
    linking: tuple[str | Path, ...] = (f"-L{lib}", *run_path(lib), "-lsycl")
    linking += tuple(lib / name for name in _BESIDE_DPCPP if (lib / name).exists())
    return Implementation((*command, *_OPTIONS), (root / "include",), linking, variables)


def adaptivecpp(advice: str, compiler: Path | None = None, targets: str = "") -> Implementation:
    """This `acpp`, or else that of `$CXX` or `$PATH`. It knows its own headers and libraries."""
    if compiler:
        command = [str(compiler)]
    elif "acpp" in os.environ.get("CXX", ""):
        command = Toolchain("c++").compiler()
    elif found := shutil.which("acpp"):
        command = [found]
    else:
        raise UnavailableError(f"AdaptiveCpp's compiler acpp was not found: {advice}")
    if targets:
        command.append(f"--acpp-targets={targets}")
    # By default it keeps commands back until a hundred have come together.
    variables = {"ACPP_RT_MAX_CACHED_NODES": "0"}
    return Implementation((*command, *_OPTIONS), (), (), variables)
