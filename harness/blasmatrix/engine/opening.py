"""Settles which file the driver is to load, and how the driver must be started for it."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from blasmatrix import architectures, backends, linux
from blasmatrix.backends.base import Backend
from blasmatrix.backends.info import SymbolSet
from blasmatrix.engine import binaries
from blasmatrix.engine.archives import as_shared_library
from blasmatrix.errors import UnavailableError, UsageError
from blasmatrix.launcher import Launcher
from blasmatrix.settings import Settings

# A symbol that instrumented code leaves open, and clang's and GCC's names for its runtime.
_RUNTIMES = (
    ("__asan_init", "asan", "libasan.so.8"),
    ("__ubsan_", "ubsan_standalone", "libubsan.so.1"),
)


def backend_of(settings: Settings) -> Backend:
    """The cell's backend, with its launcher. Nothing is loaded yet."""
    name, library = settings.backend_name, settings.library
    if backends.kind(name).device == "host":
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
    if settings.library and backends.kind(settings.backend_name).device == "host":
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

    ASan's has to come first even where the library links to it. clang links a library to none.
    """
    linkage = binaries.linkage(library)
    if linked := next((name for name in linkage.needed if re.search(r"\b(lib)?asan\b", name)), ""):
        return linked if launcher.emulator else _resolved(library, linked)
    for symbol, clangs, gccs in _RUNTIMES:
        is_linked = any("ubsan" in name for name in linkage.needed) and "ubsan" in symbol
        if not is_linked and any(name.startswith(symbol) for name in linkage.undefined):
            return gccs if launcher.emulator else _of_clang(clangs) or gccs
    return ""


def _resolved(library: Path, needed: str) -> str:
    """The file that the loader takes for one of the library's dependencies."""
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, errors="replace")
    found = re.search(rf"{re.escape(needed)} => (/\S+)", listing.stdout)
    return found[1] if found else _of_clang("asan") if "clang" in needed else needed


def _of_clang(runtime: str) -> str:
    """The path of one of clang's runtimes, or nothing if it is not installed."""
    if not shutil.which("clang"):
        return ""
    for name in (f"libclang_rt.{runtime}-{linux.MACHINE}.so", f"libclang_rt.{runtime}.so"):
        asked = subprocess.run(
            ["clang", f"-print-file-name={name}"], capture_output=True, text=True
        )
        if (path := asked.stdout.strip()).startswith("/"):
            return path
    return ""
