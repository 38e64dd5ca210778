"""What a vendor's module supplies: where its library is, how it spells routines, what it can do."""

import copy
import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from blasmatrix import linux
from blasmatrix.backends.info import LibraryInfo, SymbolSet
from blasmatrix.dispatch import ct
from blasmatrix.dispatch.prototype import Convention, Native, Prototype, Row
from blasmatrix.dispatch.rt import Library
from blasmatrix.errors import UnavailableError, UsageError
from blasmatrix.launcher import Launcher
from blasmatrix.queues.base import Ability, Handle
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.arguments import Flag
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Symptom

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column
    from blasmatrix.emulation.qemu import Emulator

# Even an unoptimised library on a busy machine does this many multiply-adds a second.
_SLOWEST = 3e7
# Under an emulator or valgrind it may take so many times as long.
_INTERPRETED = 20
# A thin product may pay for each column on its own: about 3 µs in MKL's integer gemm.
_SECONDS_PER_LINE = 3e-5
# Makes one small call of a routine through a prototype, in a process that may die, and gives the
# symptoms that it showed. The mapping is added to the arguments that it names.
Attempt = Callable[[Routine, Prototype, Mapping[str, int]], set[Symptom]]


class NoRoutinesError(UsageError):
    """The library has no routine under the symbols that were looked for."""


@dataclass(frozen=True)
class Dialect:
    """How a reproducer gets at a library.

    `threads` is the function that sets its thread count, and `launcher` the command that starts the
    program, such as an emulator. A GPU library names its `runtime` (cuda or hip), the type of its
    `handle`, and an expression that `open`s it and is 0 on success.
    `settings` has such an expression for each value of a call's key `handle`.
    Where a call takes several statements, `spell` writes them, given its prototype, its values and
    the C expression of each argument.

    With the `runtime` sycl it is C++, and `flags` name its libraries too. It calls the namespace
    `space` of `oneapi`, with a plain queue or through the oneMath backend `selector`, on operands
    in `memory` that is shared or the device's. Where it `can_delay` them, it also shows a call
    that runs out of order.
    """

    compiler: str = "cc"
    flags: tuple[str, ...] = ("-pthread",)
    includes: tuple[str, ...] = ()
    threads: str = ""
    launcher: tuple[str, ...] = ()
    runtime: str = ""
    handle: str = ""
    open: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    spell: Callable[[Prototype, Mapping[str, Any], Mapping[str, str]], str] | None = None
    space: str = ""
    selector: str = ""
    memory: str = "device"
    can_delay: bool = False

    @property
    def is_sycl(self) -> bool:
        return self.runtime == "sycl"

    @property
    def suffix(self) -> str:
        return ".cpp" if self.is_sycl else ".c"


@dataclass(frozen=True)
class KnownDeviations:
    """An expectations file, which need not exist, and the properties that choose its entries.

    The file of a library underneath has the `interface` through which that library is called.
    """

    path: Path
    properties: Mapping[str, str]
    interface: str = ""


class Backend:
    """One vendor's library. The engine and the driver each make an object of their own.

    Only the driver's loads the library. Only the engine's has `info`, which the driver sent it.
    """

    # The module of `queues` that drives its device, and the modes that mean something on it.
    device = "host"
    modes: tuple[str, ...] = ("in_order", "out_of_order", "host_task")
    # The interfaces through which every routine is tested, by name.
    conventions: Mapping[str, Convention]
    # Seconds that even the smallest call may take before it counts as hung.
    patience = 5.0
    # Modules that are slow to import. They are loaded once, before the first driver is forked.
    preload: tuple[str, ...] = ()
    # Variables for the driver, unless the user has set them.
    environment: Mapping[str, str] = {}
    # Whether each interface has code of its own in each layout, even in level 1.
    separate_routes = False
    # Whether it declares routines that it then calls unimplemented, so that only a call can tell.
    declines = False
    # The set of symbols that the user chose, if any.
    symbols: SymbolSet | None = None
    # The cell's API. Only the engine's object knows it.
    api = "rt"
    # How programs that load the library are started. Only the engine's object knows it.
    launcher = Launcher()
    info: LibraryInfo

    def __init__(self, name: str, replacement: Path | None = None) -> None:
        self.name = name
        self.replaced = replacement is not None
        self.path = replacement or self.find()

    @classmethod
    def given(cls, name: str, library: Path) -> "Backend":
        """The backend for a library that the user has named."""
        if not library.is_file():
            problem = "is a folder" if library.exists() else "does not exist"
            raise UsageError(f"the library {library} {problem}")
        return cls(name, library.absolute())

    @classmethod
    def emulated(cls, name: str, emulator: "Emulator") -> "Backend":
        """The backend with its own library for the emulator's architecture."""
        if emulator.architecture.name == linux.MACHINE:
            return cls(name, None)
        backend = cls(name, cls.find_emulated(emulator))
        backend.replaced = False
        return backend

    @classmethod
    def find_emulated(cls, emulator: "Emulator") -> Path:
        """The vendor's library among what `blasmatrix setup` has fetched."""
        name = emulator.architecture.name
        raise UsageError(f"only openblas and netlib are fetched for {name}: use --library")

    def find(self) -> Path:
        """The vendor's library. If it is absent, `UnavailableError` says how to get it."""
        raise NotImplementedError

    # In the driver

    @cached_property
    def library(self) -> Library:
        return Library(self.path)

    def load(self) -> object:
        """Load the library, before anything else is asked of it."""
        return self.library

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        """The routine's prototype, or why the vendor has none."""
        raise NotImplementedError

    def versions(self) -> dict[str, str]:
        """`library_version`, and whatever else tells two builds apart."""
        return {"library_version": "unknown"}

    def lack(self, routine: Routine, symbol: str) -> str:
        """Why this very library cannot be called under the symbol, or nothing if it can."""
        if self.library.defines(symbol):
            return ""
        lacking = f"{self.path.name} does not define {symbol}"
        origin = self.library.origin(symbol)
        return f"{lacking}; it links to {origin}, which does" if origin else lacking

    def inspect(self) -> LibraryInfo:
        """The library's version, and the prototype of each routine that it has."""
        properties = {"library": str(self.path), **self.versions()}
        prototypes, absent = {}, {}
        for name, routine in ROUTINES.items():
            for interface, convention in self.conventions.items():
                spelled = convention.lacks(routine) or self.spell(routine, interface)
                if isinstance(spelled, str):
                    absent[name, interface] = spelled
                elif reason := self.lack(routine, spelled.symbol):
                    absent[name, interface] = reason
                else:
                    prototypes[name, interface] = spelled
        if not prototypes:
            raise NoRoutinesError(
                f"{self.path} is no BLAS: it defines no routine under a known name"
            )
        used = {interface for _, interface in prototypes}
        conventions = {name: each for name, each in self.conventions.items() if name in used}
        return LibraryInfo(properties, conventions, prototypes, absent)

    def bind(self, prototype: Prototype, compiled: Path | None) -> Native:
        """One routine's function: from the compiled binding if there is one."""
        library = self.library  # Loaded first, so that the binding's soname resolves to it.
        if compiled is None:
            return library.bind(prototype)
        return ct.bind(Library(compiled), prototype, self.path)

    def handle(self, stream: Any) -> Handle:
        """The vendor's state for one stream."""
        return Handle()

    def placed(self, device: Any, prototype: Prototype, rows: list[Row], callers: int) -> list[Row]:
        """The calls of one upload as the library is to get them, before any of them is made.

        With several `callers`, other threads or streams may use its memory while a call runs.
        """
        return rows

    def set_threads(self, count: int) -> None:
        """Set the library's own thread count, where it has one."""

    def describe_status(self, status: int) -> str:
        return f"status {status}"

    # In the engine

    def described(self, info: LibraryInfo) -> Self:
        """A copy that knows its library."""
        backend = copy.copy(self)
        backend.info, backend.conventions = info, info.conventions
        return backend

    def calibrate(self, attempt: Attempt) -> LibraryInfo:
        """`info` with what only trial calls can tell, such as the width of integers."""
        return self.info

    def check_reached(self, files: Sequence[Path]) -> None:
        """Raise if the files that a first call has loaded show that it reached another library."""

    @property
    def properties(self) -> Mapping[str, str]:
        return self.info.properties

    @property
    def uses_cupy(self) -> bool:
        """Whether its device is a CUDA or HIP one."""
        return self.device in ("cuda", "hip")

    @property
    def exported(self) -> frozenset[str]:
        """The symbols that are tested."""
        return frozenset(prototype.symbol for prototype in self.info.prototypes.values())

    def prototype(self, routine: Routine, interface: str) -> Prototype:
        """That of a routine which the library has."""
        return self.info.prototypes[routine.name, interface]

    def skip_reason(self, routine: Routine, interface: str, mode: str) -> str:
        """Why a routine cannot be tested in a queue mode, or nothing if it can."""
        if reason := self.info.absent.get((routine.name, interface)):
            return reason
        if (needed := routine.element.real.name) in self.properties.get("lacks", ""):
            return f"the device has no {needed}"
        if mode == "graph" and self.blocks_host(routine, interface):
            return (
                f"{routine.name} waits for the device through {interface}, so it cannot be captured"
            )
        return ""

    def interfaces(self, routine: Routine, layout: str = "col", mode: str = "") -> dict[str, str]:
        """Each interface that has the layout, with why the routine cannot go through it, if so."""
        absent = self.info.absent_layouts
        return {
            name: absent.get((routine.name, name, layout)) or self.skip_reason(routine, name, mode)
            for name, convention in self.conventions.items()
            if layout in convention.layouts or not routine.has_layout
        }

    def supports(self, calls: "Calls") -> "Column | bool":
        """Which of these calls the vendor's interface can express and claims to serve."""
        setup, convention = calls.setup, self.conventions[calls.setup.interface]
        if setup.place == "far":
            # Past 2^31 elements, reference BLAS indexes a vector only with 64-bit integers.
            matrix = any(a.matrix for a in calls.routine.arrays if a.name == setup.focus)
            if not matrix and convention.integer.size < 8:
                return False
        if setup.guarded and Ability.GUARDS not in self.info.abilities:
            return False
        if setup.needs_host and self.device != "host":
            return False
        if setup.handle not in ("default", *convention.handle_settings):
            return False
        served: Column | bool = self.device == "host" or not setup.skew
        if calls.routine.batch == "strided" and not convention.zero_strides:
            for array in calls.routine.arrays:
                served = served & (calls.get(array.batch_stride, 1) != 0)
        for flag in calls.routine.of_kind(Flag):
            for letter in set(flag.letters) - set(convention.enumerations[flag.kind].members):
                served = served & (calls[flag.name] != letter)
        return served

    def allowance(self, calls: "Calls") -> float:
        """Seconds that the slowest of these calls may take, on top of `patience`."""
        sides = calls.routine.dimensions if calls.routine.level == 3 else ()
        lines = max((int(calls.size(side).max()) for side in sides), default=0)
        seconds = self._seconds_of_arithmetic(calls) + lines * _SECONDS_PER_LINE
        return seconds * (_INTERPRETED if self.launcher.interprets else 1)

    def _seconds_of_arithmetic(self, calls: "Calls") -> float:
        return float(calls.multiply_adds().max()) / _SLOWEST

    def is_slow(self, calls: "Calls") -> "Column | bool":
        """Which calls take this library so long that only the full tier makes them."""
        return False

    def blocks_host(self, routine: Routine, interface: str) -> bool:
        """Whether a native enqueue waits for the device before it returns."""
        return False

    def headers(self) -> ct.Headers:
        """Without the vendor's headers, compile-time dispatch still links to its symbols."""
        return ct.Headers(undeclared=self.exported)

    def compile(self) -> Path:
        """Build the compile-time binding of every routine that the library has."""
        return ct.build(
            self.info.prototypes.values(), self.headers(), self.path, self.launcher.toolchain
        )

    def expectations(self) -> Path:
        """The file of the vendor's known deviations. It need not exist."""
        module = Path(inspect.getfile(type(self)))
        return module.parent / "expectations" / f"{module.stem}.yaml"

    def known_deviations(self) -> list[KnownDeviations]:
        """The shipped files that apply. None does to a library that the user has named."""
        return [] if self.replaced else [KnownDeviations(self.expectations(), self.properties)]

    def dialect(self, interface: str) -> Dialect | None:
        """How a reproducer reaches the library, or None if none can."""
        if self.device != "host":
            return None
        launcher, dialect = self.launcher, Dialect(threads=self.info.thread_setter)
        if launcher.emulator or launcher.sanitizer:
            # What the library needs is found only as it starts.
            dialect = replace(dialect, flags=(*dialect.flags, "-Wl,--allow-shlib-undefined"))
        compiler = launcher.toolchain.usual_compiler
        return replace(dialect, compiler=compiler, launcher=launcher.command)


def package_folders(package: str) -> list[Path]:
    """Where a package lies. Importing it could load its library for the whole process."""
    spec = importlib.util.find_spec(package)
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or ()]


def locate(folders: list[Path], pattern: str, advice: str) -> Path:
    """The first file that matches, in these folders, this environment's or the system's."""
    # The folders of other architectures may lie beside that of this machine's C library.
    system = [Path(sys.prefix, "lib"), linux.libc_folder(), Path("/usr/lib64")]
    for folder in (*folders, *system):
        for path in sorted(folder.glob(pattern)):
            return path
    raise UnavailableError(f"{Path(pattern).name} was not found: {advice}")
