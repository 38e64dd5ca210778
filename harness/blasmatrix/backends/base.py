"""What a vendor's module supplies: where its library is, how it spells routines, what it can do."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blasmatrix.dispatch import ct
from blasmatrix.dispatch.prototype import Convention, Native, Prototype, Row
from blasmatrix.dispatch.rt import Library
from blasmatrix.errors import UnavailableError, UsageError
from blasmatrix.queues.base import Handle
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.routine import Routine

if TYPE_CHECKING:
    from blasmatrix.cases.calls import Calls, Column

# Even an unoptimised library on a busy machine does this many multiply-adds a second.
_SLOWEST = 3e7
# A thin product may pay for each column on its own: about 3 µs in MKL's integer gemm.
_SECONDS_PER_LINE = 3e-5
# Makes one small call of a routine through a prototype, in a process that may die, and says
# whether its result was right. The mapping is added to the arguments that it names.
Attempt = Callable[[Routine, Prototype, Mapping[str, int]], bool]


@dataclass(frozen=True)
class Dialect:
    """How a C reproducer gets at a library.

    `threads` is the function that sets its thread count. A GPU library names its `runtime` (cuda
    or hip), the type of its `handle`, and an expression that `open`s it and is 0 on success.
    """

    compiler: str = "cc"
    flags: tuple[str, ...] = ("-pthread",)
    includes: tuple[str, ...] = ()
    threads: str = ""
    runtime: str = ""
    handle: str = ""
    open: str = ""


class Backend:
    """Made where the tests run, and pickled to the supervised process that loads the library.

    Only `library`, `inspect`, `bind`, `handle`, `placed`, `set_threads` and `describe_status` run
    in it.
    """

    # The module of `queues` that drives its device, and the modes that mean something on it.
    device = "host"
    modes: tuple[str, ...] = ("in_order", "out_of_order", "host_task")
    # The interfaces through which every routine is tested, by name.
    conventions: Mapping[str, Convention]
    # Seconds that even the smallest call may take before it counts as hung.
    patience = 5.0
    # Modules that are slow to import. They are loaded once, before the first process is forked.
    preload: tuple[str, ...] = ()
    # Variables for that process, unless the user has set them.
    environment: Mapping[str, str] = {}
    # The symbol behind `set_threads`, once `inspect` has found one.
    thread_setter = ""

    def __init__(self, name: str, replacement: Path | None = None) -> None:
        self.name = name
        self.replaced = replacement is not None
        self.path = replacement or self.find()
        self.properties: dict[str, str] = {}
        self.exported: frozenset[str] = frozenset()

    def find(self) -> Path:
        """The vendor's library. If it is absent, `UnavailableError` says how to get it."""
        raise NotImplementedError

    def spell(self, routine: Routine, interface: str) -> Prototype | str:
        """The routine's prototype, or why the vendor has none."""
        raise NotImplementedError

    def versions(self) -> dict[str, str]:
        """`library_version`, and whatever else tells two builds apart."""
        return {"library_version": "unknown"}

    def headers(self) -> ct.Headers:
        """Without the vendor's headers, compile-time dispatch still links to its symbols."""
        return ct.Headers(undeclared=self.exported)

    def expectations(self) -> Path:
        """The file of the vendor's known deviations. It need not exist."""
        module = Path(inspect.getfile(type(self)))
        return module.parent / "expectations" / f"{module.stem}.yaml"

    def dialect(self, interface: str) -> Dialect | None:
        """How a reproducer reaches the library, or None if plain C cannot."""
        return Dialect(threads=self.thread_setter) if self.device == "host" else None

    def handle(self, stream: Any) -> Handle:
        return Handle()

    def placed(self, device: Any, prototype: Prototype, rows: list[Row], callers: int) -> list[Row]:
        """The calls of one upload as the library is to get them, before any of them is made."""
        return rows

    def set_threads(self, count: int) -> None:
        """Set the library's own thread count, where it has one."""

    def describe_status(self, status: int) -> str:
        return f"status {status}"

    def supports(self, calls: "Calls") -> "Column | bool":
        """Which of these calls the vendor's interface can express and claims to serve."""
        if calls.setup.place == "far" and not self._reaches_far(calls):
            return False
        on_host_only = calls.setup.place != "packed" or calls.setup.skew
        return self.device == "host" or not on_host_only

    def allowance(self, calls: "Calls") -> float:
        """Seconds that the slowest of these calls may take, on top of `patience`."""
        sides = calls.routine.dimensions if calls.routine.level == 3 else ()
        lines = max((int(calls.size(side).max()) for side in sides), default=0)
        return float(calls.work().max()) / _SLOWEST + lines * _SECONDS_PER_LINE

    def blocks_host(self, routine: Routine, interface: str) -> bool:
        """Whether a native enqueue waits for the device before it returns."""
        return False

    def skip_reason(self, routine: Routine, interface: str, mode: str) -> str:
        """Why a routine cannot be tested in a queue mode, or nothing if it can."""
        if isinstance(prototype := self.prototype(routine, interface), str):
            return prototype
        if (needed := routine.element.real.name) in self.properties.get("lacks", ""):
            return f"the device has no {needed}"
        if mode == "graph" and self.blocks_host(routine, interface):
            return (
                f"{routine.name} waits for the device through {interface}, so it cannot be captured"
            )
        return ""

    def calibrate(self, attempt: Attempt) -> None:
        """Settle what symbols do not tell, such as the width of integers."""

    @cached_property
    def library(self) -> Library:
        return Library(self.path)

    def inspect(self) -> None:
        """Load the library, and learn its version and which routines it has."""
        self.properties = {"library": str(self.path), **self.versions()}
        symbols = {prototype.symbol for prototype in self._spellings()}
        self.exported = frozenset(filter(self.library.defines, symbols))
        if not self.exported:
            raise UsageError(f"{self.path} is no BLAS: it defines no routine under a known name")

    def prototype(self, routine: Routine, interface: str) -> Prototype | str:
        """The routine's prototype in this very library, or why it cannot be tested."""
        spelled = self.spell(routine, interface)
        if isinstance(spelled, str) or spelled.symbol in self.exported:
            return spelled
        return f"{self.path.name} does not define {spelled.symbol}"

    def prototypes(self) -> list[Prototype]:
        """Those of every routine that the library has."""
        return [prototype for prototype in self._spellings() if prototype.symbol in self.exported]

    def compile(self) -> Path:
        """Build the compile-time binding of every routine that the library has."""
        headers = self.headers()
        return ct.build(ct.source(self.prototypes(), headers), headers, self.path)

    def bind(self, prototype: Prototype, compiled: Path | None) -> Native:
        """One entry of the function table: from the compiled binding if there is one."""
        library = self.library  # Loaded first, so that the binding's soname resolves to it.
        if compiled is None:
            return library.bind(prototype)
        return ct.bind(Library(compiled), prototype, self.path)

    def _reaches_far(self, calls: "Calls") -> bool:
        """Past 2^31 elements, reference BLAS indexes a vector only if its integers have 64 bits."""
        matrix = any(a.matrix for a in calls.routine.arrays if a.name == calls.setup.focus)
        return matrix or self.conventions[calls.setup.interface].integer.size == 8

    def _spellings(self) -> Iterator[Prototype]:
        for routine in ROUTINES.values():
            for interface in self.conventions:
                if isinstance(spelled := self.spell(routine, interface), Prototype):
                    yield spelled

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "library"}


def package_folders(package: str) -> list[Path]:
    """Where a package lies. Importing it could load its library for the whole process."""
    spec = importlib.util.find_spec(package)
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or ()]


def locate(folders: list[Path], pattern: str, advice: str) -> Path:
    """The first file that matches, in these folders, this environment's or the system's."""
    system = [Path(sys.prefix, "lib"), *Path("/usr/lib").glob("*-linux-gnu"), Path("/usr/lib64")]
    for folder in (*folders, *system):
        for path in sorted(folder.glob(pattern)):
            return path
    raise UnavailableError(f"{Path(pattern).name} was not found: {advice}")
