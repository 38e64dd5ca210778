"""Everything that is particular to Linux and its C library. The engine and the driver share it."""

import ctypes
import mmap
import os
import re
import resource
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

LIBC = ctypes.CDLL(None, use_errno=True)
MACHINE = os.uname().machine
SYSFS = Path("/sys")

_GUARD_BYTES = 16 << 20
_HUGE_PAGE = 2 << 20
_PROT_NONE, _MFD_CLOEXEC, _PR_SET_PDEATHSIG = 0, 1, 1
_PR_GET_VL = {"sve": 51, "sme": 64}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


# Memory


def address_of(memory: mmap.mmap | memoryview) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def _memory_file() -> int:
    # conda's builds of Python lack os.memfd_create.
    if (descriptor := int(LIBC.memfd_create(b"blasmatrix", _MFD_CLOEXEC))) < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    return descriptor


class SharedMemory:
    """Bytes that each process with the `descriptor` sees. They take address space by need."""

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = _memory_file() if descriptor is None else descriptor
        self._view = memoryview(b"")

    def view(self, size: int) -> memoryview:
        """At least `size` bytes. Earlier views stay valid, and show the same memory."""
        if size >= len(self._view):
            size = max(size * 5 // 4, mmap.PAGESIZE, os.fstat(self.descriptor).st_size)
            os.ftruncate(self.descriptor, size)
            self._view = memoryview(mmap.mmap(self.descriptor, size))
        return self._view

    def close(self) -> None:
        os.close(self.descriptor)


class GuardedRegion:
    """Room for one operand between inaccessible pages, mapped twice: writable and read-only.

    Copying through one mapping and calling on the other needs no system call for each operand.
    """

    def __init__(self, size: int) -> None:
        self.size = -(-size // _GUARD_BYTES) * _GUARD_BYTES
        with open(_memory_file(), "r+b") as file:
            file.truncate(self.size + 2 * _GUARD_BYTES)
            self._mappings = [mmap.mmap(file.fileno(), 0) for _ in range(2)]
        self.writable, self.read_only = (address_of(m) + _GUARD_BYTES for m in self._mappings)
        protect(self.read_only, self.size, mmap.PROT_READ)
        for start in (self.writable, self.read_only):
            protect(start - _GUARD_BYTES, _GUARD_BYTES, _PROT_NONE)
            protect(start + self.size, _GUARD_BYTES, _PROT_NONE)

    def back(self, spans: Iterable[tuple[int, int]], written: bool) -> None:
        """Nothing: Linux gives a page memory when it is first touched."""


def protect(address: int, size: int, access: int) -> None:
    if LIBC.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(size), access):
        raise OSError(ctypes.get_errno(), "mprotect failed")


def private_memory(size: int) -> memoryview:
    """New pages, and huge ones where Linux grants them: those fall evenly on the caches."""
    memory = mmap.mmap(-1, size + 2 * _HUGE_PAGE, mmap.MAP_PRIVATE)
    with suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory)[-address_of(memory) % _HUGE_PAGE :][:size]


def keep_freed_memory() -> None:
    """Have malloc reuse freed arrays: faulting fresh pages in costs more than filling them."""
    LIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    LIBC.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def heap_checking() -> dict[str, str]:
    """The variables under which `free` aborts on a block that was overrun, even by one byte."""
    variables = {"MALLOC_CHECK_": "3"}
    checker = libc_folder() / "libc_malloc_debug.so.0"
    if checker.exists() and "LD_PRELOAD" not in os.environ:  # glibc 2.34 moved the checks there.
        variables["LD_PRELOAD"] = checker.name
    return variables


# Shared libraries


class _SymbolInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in ("file", "base", "name", "address")]


def _loader_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((name, LIBC))


# ctypes' own loading fails on a path that is not UTF-8.
_dlopen = _loader_function("dlopen", ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int)
_dlsym = _loader_function("dlsym", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_dlerror = _loader_function("dlerror", ctypes.c_char_p)


def open_library(path: Path) -> int:
    """Load it so that its calls bind to its own symbols before any that are already loaded.

    That would also bypass a preloaded allocator or sanitizer, so with one it is not done.
    """
    replaces_malloc = re.search(r"malloc|san[-_.]", os.environ.get("LD_PRELOAD", ""))
    binding = 0 if replaces_malloc else os.RTLD_DEEPBIND
    if not (handle := _dlopen(os.fsencode(path), os.RTLD_NOW | os.RTLD_LOCAL | binding)):
        raise OSError(os.fsdecode(_dlerror()))
    return int(handle)


def symbol_address(library: int, symbol: str) -> int:
    """Where the library or one of its dependencies has the symbol, or 0."""
    return int(_dlsym(library, os.fsencode(symbol)) or 0)


def origin(address: int) -> Path:
    """The file that the code at an address was loaded from."""
    info = _SymbolInfo()
    LIBC.dladdr(ctypes.c_void_p(address), ctypes.byref(info))
    return Path(os.fsdecode(ctypes.string_at(info.file)))


def libc_folder() -> Path:
    """The system's folder of libraries for this process's architecture."""
    return origin(symbol_address(0, "gnu_get_libc_version")).parent.resolve()


def loaded_files() -> set[str]:
    """The files from which this process has mapped code."""
    maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    return set(re.findall(r"^\S+ r-x. \S+ \S+ \S+ +(/.*)$", maps, re.MULTILINE))


def can_execute_from(folder: Path) -> bool:
    return not os.statvfs(folder).f_flag & os.ST_NOEXEC


# This process


def die_with_parent() -> None:
    LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def signal_name(number: int) -> str:
    if number in signal.Signals.__members__.values():
        return signal.Signals(number).name
    return f"SIGRTMIN{number - signal.SIGRTMIN:+}"


def remove_leftovers(pid: int) -> None:
    """Intel's OpenMP registers each process in a file, which it removes only at an orderly exit."""
    for name in (f"{pid}_{os.getuid()}", str(pid)):
        Path(f"/dev/shm/__KMP_REGISTERED_LIB_{name}").unlink(missing_ok=True)


def x87_state() -> tuple[int, int] | None:
    """This thread's x87 control word and the tags of its register stack, on an x86 CPU."""
    if MACHINE not in ("x86_64", "i686"):
        return None
    environment = (ctypes.c_uint16 * 16)()
    _LIBM.fegetenv(environment)
    return environment[0], environment[4]


_LIBM = ctypes.CDLL("libm.so.6")


class _Heap(ctypes.Structure):
    """glibc's `struct mallinfo`. Its counts wrap at 4 GiB."""

    _fields_ = (
        ("before", ctypes.c_uint * 7),
        ("uordblks", ctypes.c_uint),
        ("after", ctypes.c_uint * 2),
    )


def allocated_bytes() -> int:
    if counter := symbol_address(0, "__sanitizer_get_current_allocated_bytes"):
        return int(ctypes.CFUNCTYPE(ctypes.c_size_t)(counter)())
    return int(ctypes.CFUNCTYPE(_Heap)(("mallinfo", LIBC))().uordblks)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def mapped_bytes() -> int:
    """An emulator lists only its guest's mappings here."""
    spans = re.findall(rb"^(\w+)-(\w+) ", Path("/proc/self/maps").read_bytes(), re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


def open_files() -> int:
    return len(list(Path("/proc/self/fd").iterdir()))


def threads() -> int:
    return len(list(Path("/proc/self/task").iterdir()))


def context_switches() -> tuple[int, int]:
    """How often this thread has given up its core, and how often it was taken away."""
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_nvcsw, usage.ru_nivcsw


def cores() -> set[int]:
    return os.sched_getaffinity(0)


def run_on(chosen: set[int]) -> None:
    """Hold the calling thread to these cores."""
    os.sched_setaffinity(0, chosen)


# The machine


def cpu_model(about: Path = Path("/proc/cpuinfo")) -> str:
    """The first core's name. An Arm core has only the numbers of its maker and its design."""
    with about.open(errors="replace") as file:
        lines = re.findall(r"^(.*?)\s*: (.+)", file.read(4096), re.MULTILINE)
    fields = dict(reversed(lines))
    if "CPU part" in fields:
        return f"{MACHINE} implementer {fields.get('CPU implementer')} part {fields['CPU part']}"
    return str(fields.get("model name") or fields.get("cpu") or fields.get("uarch") or MACHINE)


def vector_bits() -> dict[str, int]:
    """The length of SVE's and of SME's vectors, for those that this CPU has."""
    if MACHINE != "aarch64":
        return {}
    answers = {name: LIBC.prctl(request, 0, 0, 0, 0) for name, request in _PR_GET_VL.items()}
    return {name: 8 * (answer & 0xFFFF) for name, answer in answers.items() if answer > 0}


def cpu_flags() -> set[str]:
    return set(Path("/proc/cpuinfo").read_text().split())


def memory_bytes() -> int:
    """The machine's memory or, in a container that has less, the container's."""
    memory = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory


def throttle_counts(root: Path = SYSFS) -> tuple[int, int]:
    """How often the CPU has been slowed by heat or power, and by its container's quota."""

    def count(number: str, *patterns: str) -> int:
        total = 0
        for path in (path for pattern in patterns for path in root.glob(pattern)):
            with suppress(OSError):
                total += sum(map(int, re.findall(number, path.read_text(), re.MULTILINE)))
        return total

    return (
        count(r"\d+", "devices/system/cpu/cpu*/thermal_throttle/*_count"),
        count(r"(?<=^nr_throttled )\d+", "fs/cgroup/cpu.stat", "fs/cgroup/cpu/cpu.stat"),
    )
