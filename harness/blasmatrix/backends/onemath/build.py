"""Finds the parts of a oneMath build tree or installation, from one of its BLAS libraries."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from blasmatrix.binaries import linkage
from blasmatrix.errors import UsageError
from blasmatrix.queues.sycl_compilers import Implementation, adaptivecpp, dpcpp

_LIBRARY = re.compile(r"libonemath_blas_([a-z][a-z0-9_]*)\.so(?:\.\d+)*")
_EXAMPLE = "lib/libonemath_blas_<backend>.so"
# The parts of oneMath's headers: those of its sources, and the one that CMake writes.
_HEADERS = ("oneapi/math/blas.hpp", "oneapi/math/detail/config.hpp")


def blas_library(given: Path) -> Path:
    """The backend's library that a path means: itself, or the only one of its build."""
    if given.is_file() and _LIBRARY.fullmatch(given.name):
        return given
    if given.is_dir():
        folders = [given, given / "lib"]
    elif given.is_file() and given.name.startswith("libonemath.so"):
        folders = [given.parent]
    elif given.exists():
        raise UsageError(f"{given} is no shared BLAS library of oneMath: name its {_EXAMPLE}")
    else:
        others = _listed(_built(given.parent, "so"))
        raise UsageError(f"{given} does not exist{f'; that build has {others}' if others else ''}")
    found = [path for folder in folders for path in _built(folder, "so")]
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(f"{given} has several BLAS backends, so name one: {_listed(found)}")
    if any(_built(folder, "a") for folder in folders):
        raise UsageError(f"{given} has static libraries only: build with -DBUILD_SHARED_LIBS=ON")
    if (given / "CMakeCache.txt").exists() or any(any(f.glob("libonemath*")) for f in folders):
        raise UsageError(
            f"{given} has no {_EXAMPLE}: build it, with a BLAS backend enabled and blas among "
            "TARGET_DOMAINS"
        )
    raise UsageError(f"{given} is no build tree or installation of oneMath: it has no {_EXAMPLE}")


def backend_of(library: Path) -> str:
    """The backend's name, such as `cublas`, or nothing if the file is no backend's."""
    named = _LIBRARY.fullmatch(library.name)
    return named[1] if named else ""


@dataclass(frozen=True)
class Build:
    """The build tree or installation whose `lib` holds this library."""

    library: Path

    @property
    def loader(self) -> Path:
        """The library of run-time dispatch."""
        path = self.library.with_name("libonemath.so")
        if not path.exists():
            raise UsageError(f"rt needs {path}: build the target onemath, or use --api ct")
        return path

    @property
    def headers(self) -> tuple[Path, ...]:
        folders = (self._root / "include",) * 2
        if source := self._cache.get("oneMath_SOURCE_DIR"):
            folders = (Path(source, "include"), self._binary_folder / "bin")
        for folder, header in zip(folders, _HEADERS, strict=True):
            if not (folder / header).exists():
                raise UsageError(
                    f"{folder / header} is missing: a build tree needs the sources that it was "
                    "built from, and an installation its include folder beside lib"
                )
        return tuple(dict.fromkeys(folders))

    @property
    def version(self) -> str:
        """As CMake's package file has it, or nothing."""
        for folder in (self._binary_folder, self.library.parent / "cmake/oneMath"):
            text = _text(folder / "oneMathConfigVersion.cmake")
            if found := re.search(r'set\(PACKAGE_VERSION "([\d.]+)"\)', text):
                return found[1]
        return ""

    def implementation(self) -> Implementation:
        """The SYCL that the library is linked to, through its build's own compiler if known."""
        needed, cache = linkage(self.library).needed, self._cache
        advice = f"set CXX to the compiler that built {self.library.name}"
        if runtime := next((name for name in needed if name.startswith("libsycl.so")), ""):
            return dpcpp(advice, self._cmake_compiler(), runtime)
        if not any(name.startswith(("libacpp-rt", "libhipSYCL-rt")) for name in needed):
            raise UsageError(f"{self.library} is linked to neither DPC++ nor AdaptiveCpp")
        package = cache.get("AdaptiveCpp_DIR") or cache.get("hipSYCL_DIR")
        compiler = _existing(f"{package}/../../../bin/acpp") if package else None
        targets = cache.get("ACPP_TARGETS") or cache.get("HIPSYCL_TARGETS", "")
        return adaptivecpp(advice, compiler, targets)

    @property
    def _root(self) -> Path:
        return self.library.parent.parent

    @cached_property
    def _cache(self) -> dict[str, str]:
        """CMake's variables. An installation has none."""
        text = _text(self._root / "CMakeCache.txt")
        return dict(re.findall(r"^(\w+):\w+=(.*)$", text, re.MULTILINE))

    @property
    def _binary_folder(self) -> Path:
        """oneMath's own part of the tree, which may be another project's and may have moved."""
        top = self._cache.get("CMAKE_CACHEFILE_DIR") or "."
        return self._root / os.path.relpath(self._cache.get("oneMath_BINARY_DIR") or top, top)

    def _cmake_compiler(self) -> Path | None:
        """The cache does not hold a compiler that oneMath chose by itself, but this file does."""
        files = self._root.glob("CMakeFiles/*/CMakeCXXCompiler.cmake")
        if not (newest := max(files, key=os.path.getmtime, default=None)):
            return None
        found = re.search(r'set\(CMAKE_CXX_COMPILER "(.+)"\)', _text(newest))
        return _existing(found[1]) if found else None


def _built(folder: Path, suffix: str) -> list[Path]:
    return sorted(folder.glob(f"libonemath_blas_*.{suffix}"))


def _listed(libraries: list[Path]) -> str:
    return ", ".join(map(str, libraries))


def _existing(path: str) -> Path | None:
    return Path(os.path.normpath(path)) if Path(path).is_file() else None


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""
