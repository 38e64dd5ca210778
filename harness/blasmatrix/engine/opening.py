"""Settles which file the driver is to load, and how the driver must be started for it."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from blasmatrix import architectures, backends, binaries, linux
from blasmatrix.backends.base import Backend
from blasmatrix.backends.host import HostBackend
from blasmatrix.backends.info import SymbolSet
from blasmatrix.engine.archives import as_shared_library
from blasmatrix.errors import UnavailableError, UsageError
from blasmatrix.launcher import Launcher
from blasmatrix.settings import Settings


def backend_of(settings: Settings) -> Backend:
    """The cell's backend, with its launcher. Nothing is loaded yet."""
    name, library = settings.backend_name, settings.library
    if issubclass(backends.kind(name), HostBackend):
        backend = _on_a_cpu(settings)
    else:
        for option in ("arch", "cpu", "valgrind", "prefix", "suffix"):
            if getattr(settings, option) != getattr(Settings, option):
                raise UsageError(f"--{option} is for CPU libraries, and not for {name}")
        backend = backends.create(name, library)
    if settings.prefix is not None or settings.suffix is not None:
        backend.symbols = SymbolSet(settings.prefix or "", settings.suffix or "")
    return backend


def refuse_interpreted(settings: Settings) -> None:
    """Raise if the library would run under an emulator or valgrind, whose speed is not its own."""
    machine = settings.arch or linux.MACHINE
    if settings.library and issubclass(backends.kind(settings.backend_name), HostBackend):
        path = backends.create(settings.backend_name, settings.library).path
        machine = binaries.identify(path).machine
    if settings.valgrind:
        raise UsageError("timings under valgrind say nothing about a library's speed")
    if _is_emulated(machine, settings):
        raise UsageError(f"emulated timings say nothing about a real CPU: run bench on {machine}")


def _is_emulated(machine: str, settings: Settings) -> bool:
    return machine != linux.MACHINE or bool(settings.cpu)


def _on_a_cpu(settings: Settings) -> Backend:
    name = settings.backend_name
    if settings.library:
        backend = backends.create(name, settings.library)
        binary = binaries.identify(backend.path)
        if settings.arch not in (None, binary.machine):
            raise UsageError(f"{backend.path} is for {binary.machine}, not for {settings.arch}")
        launcher = _launcher(binary.machine, settings)
        if binary.is_archive:
            backend.path = as_shared_library(backend.path, launcher.toolchain)
    elif emulator := (launcher := _launcher(settings.arch or linux.MACHINE, settings)).emulator:
        backend = backends.kind(name).emulated(name, emulator)
    else:
        backend = backends.create(name)
    if settings.library:
        launcher = replace(launcher, sanitizer=_sanitizer(backend.path, launcher))
    if launcher.valgrind and launcher.sanitizer:
        raise UsageError(f"valgrind cannot run {backend.path}, which is built with a sanitizer")
    backend.launcher = launcher
    return backend


def _launcher(machine: str, settings: Settings) -> Launcher:
    if _is_emulated(machine, settings):
        from blasmatrix.emulation import qemu

        if settings.valgrind:
            raise UsageError("valgrind cannot run under an emulator")
        return Launcher(qemu.find(architectures.named(machine), settings.cpu))
    if not settings.valgrind:
        return Launcher()
    if not (valgrind := shutil.which("valgrind")):
        raise UnavailableError("valgrind was not found: apt install valgrind")
    return Launcher(valgrind=valgrind)


def _sanitizer(library: Path, launcher: Launcher) -> str:
    """The runtime that must be loaded before the library, or nothing.

    ASan's has to come first even where the library links to it. clang links a library to none, and
    its runtime for ASan includes UBSan's.
    """
    linkage = binaries.linkage(library)
    linked = {
        kind: name for name in linkage.needed for kind in re.findall(r"(asan|ubsan)[-_.]", name)
    }
    if "asan" in linked and launcher.emulator:
        return linked["asan"]
    if "asan" in linked:
        return _resolved(library, linked["asan"]) or _of_clang("asan", library)
    if "__asan_init" in linkage.undefined:
        return "libasan.so.8" if launcher.emulator else _of_clang("asan", library)
    if not linked and any(name.startswith("__ubsan_") for name in linkage.undefined):
        return "libubsan.so.1" if launcher.emulator else _of_clang("ubsan_standalone", library)
    return ""


def _resolved(library: Path, needed: str) -> str:
    """The file that the loader takes for one of the library's dependencies, or nothing."""
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, errors="replace")
    found = re.search(rf"{re.escape(needed)} => (/\S+)", listing.stdout)
    return found[1] if found else ""


def _of_clang(runtime: str, library: Path) -> str:
    """The path of one of clang's runtimes. Debian's `clang` may have its version in its name."""
    versioned = sorted(map(str, Path("/usr/bin").glob("clang-[0-9][0-9]")), reverse=True)
    for clang in filter(shutil.which, ["clang", *versioned]):
        for name in (f"libclang_rt.{runtime}-{linux.MACHINE}.so", f"libclang_rt.{runtime}.so"):
            asking = [clang, f"-print-file-name={name}"]
            path = subprocess.run(asking, capture_output=True, text=True).stdout.strip()
            if path.startswith("/"):
                return path
    raise UnavailableError(
        f"{library} is built with a sanitizer whose runtime was not found: install that of its "
        "compiler, such as libclang-rt-dev"
    )
