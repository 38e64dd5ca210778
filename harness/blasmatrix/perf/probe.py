"""Takes samples. This runs in the supervised process, so it imports no NumPy."""

import mmap
import os
import random
import resource
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from blasmatrix.dispatch.prototype import Native
from blasmatrix.dispatch.rt import address_of, ffi
from blasmatrix.execute import runner
from blasmatrix.execute.program import Program
from blasmatrix.execute.site import Site
from blasmatrix.perf import loop
from blasmatrix.queues.base import Handle, Stream, Work
from blasmatrix.queues.modes import Queue
from blasmatrix.queues.timing import timer

_HUGE_PAGE, _PRIVATE_CACHE = 2 << 20, 1 << 20
# A call this long is not worth repeating just to fill the caches.
_WARMS_ITSELF = 2e-3
# A shorter one fits in a time slice, so its sample is taken again if it loses the core.
_RETAKES = 3
_LAUNCHES, _LAUNCH_PATIENCE = 100, 0.05


@dataclass(frozen=True)
class Staged:
    """One call, ready to be timed. `image` is a file that holds its arena."""

    program: Program
    image: Path
    restored: loop.Restored
    blocks_host: bool
    patience: float


class Sample(NamedTuple):
    """Seconds for each call. A sample that was `preempted` lost its core to another program.

    A `stand_in` is CPU time. That is too long by the cost of the switch, and too short where the
    library spins while it waits for something else.
    """

    seconds: float
    submit_seconds: float | None = None
    preempted: bool = False
    stand_in: bool = False


class Estimate(NamedTuple):
    """A rough time for one call, and whether Python stands between the calls."""

    seconds: float
    interpreted: bool


def start(site: Site) -> None:
    """Forks share their parent's addresses. This moves what is loaded next, as exec would."""
    if "padding" not in site.kept:
        pages = (random.SystemRandom().randrange(1, 1 << bits) for bits in (4, 6, 8, 10, 12, 16))
        site.kept["padding"] = [mmap.mmap(-1, n * mmap.PAGESIZE, mmap.MAP_PRIVATE) for n in pages]
        site.queues()


def load(site: Site, staged: Staged, loops: Path | None, cores: set[int]) -> None:
    """Make this the call that is timed, with the caller on one of the `cores`."""
    start(site)
    site.kept.pop("probe", None)
    kind = HostProbe if site.backend.device == "host" else DeviceProbe
    probe = site.kept["probe"] = kind(site, staged, loops, cores)
    # The first call may load kernels or start threads.
    probe.seconds = probe.sample(1, warm=False).seconds


def estimate(site: Site) -> Estimate:
    probe: Probe = site.kept["probe"]
    if probe.seconds < 1:
        probe.seconds = probe.sample(1, warm=False).seconds
    if probe.seconds < 50e-6:
        probe.seconds = min(probe.sample(16, warm=False).seconds for _ in range(2))
    return Estimate(probe.seconds, probe.interpreted)


def sample(site: Site, count: int) -> Sample:
    probe: Probe = site.kept["probe"]
    short = probe.seconds < _WARMS_ITSELF
    taken = probe.sample(count, warm=short)
    for _ in range(_RETAKES * short):
        if taken.stand_in:
            taken = probe.sample(count, warm=True)._replace(preempted=True)
    return taken


def launch_seconds(site: Site) -> float:
    """What a kernel that does nothing costs in this process, or 0 on a device that has none."""
    if "launch" not in site.kept:
        kernel = site.device.empty_kernel()
        site.kept["launch"] = _time_launches(site, kernel) if kernel else 0.0
    return float(site.kept["launch"])


def _time_launches(site: Site, kernel: Callable[[Stream], object]) -> float:
    (queue,) = site.queues()

    def launch(count: int, handle: Handle) -> None:
        for stream in repeat(queue.stream_of(handle), count):
            kernel(stream)

    _first_time(queue, partial(launch, 1))
    run = timer(queue, partial(launch, _LAUNCHES))
    return min(run(_LAUNCH_PATIENCE)[0] for _ in range(3)) / _LAUNCHES


def _first_time(queue: Queue, work: Work) -> None:
    """Outside any graph and behind no gate, since a first call may load kernels or allocate."""
    queue.lanes[0].submit(work, record=False)
    queue.wait()


def pci_bus(site: Site) -> str:
    """Where an NVIDIA GPU sits. Its number differs between CUDA and the management library."""
    from cupy.cuda import runtime

    with site.device.current():
        return str(runtime.deviceGetPCIBusId(runtime.getDevice()))


class Probe:
    seconds = 0.0

    def __init__(self, site: Site, staged: Staged, loops: Path | None, cores: set[int]) -> None:
        self.site, self.staged, self.cores = site, staged, cores
        program, self.queue = staged.program, site.queues()[0]
        with staged.image.open("rb") as file:
            site.arena = self._memory(file, program.size)
        # Never left, so nothing is downloaded.
        self._on_device = runner.on_device(site, program)
        (self._row,) = runner.arguments(site, program, self._on_device.__enter__(), [0])
        self._function = site.function(program.prototype)
        address, returns = self._entry()
        self.interpreted = not (loops and address)
        self._loop: Native = self._python_loop
        self.control = loop.Control()
        if loops and address:
            self._loop, self.control = loop.bind(loops, program.prototype, staged.restored)
            self.control.function, self.control.returns = address, returns

    def sample(self, count: int, warm: bool) -> Sample:
        raise NotImplementedError

    def burst(self, count: int, handle: Handle) -> None:
        self.control.count = count
        if status := handle.bind(self._loop, self.staged.program.interface)(*self._row):
            raise RuntimeError(self.site.backend.describe_status(status))

    def _memory(self, file: Any, size: int) -> memoryview:
        return memoryview(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY))

    def _entry(self) -> tuple[int, bool]:
        """The address that C can call, if there is one, and whether it returns the result."""
        prototype = self.staged.program.prototype
        if isinstance(self._function, ffi.CData):
            return int(ffi.cast("uintptr_t", self._function)), False
        return self.site.backend.library.address(
            prototype.symbol
        ) if prototype.returned else 0, True

    def _python_loop(self, *row: Any) -> int | None:
        function, began = self._function, time.perf_counter()
        for _ in repeat(None, self.control.count):
            if status := function(*row):
                return status
        self.control.seconds = time.perf_counter() - began
        return None


class HostProbe(Probe):
    def sample(self, count: int, warm: bool) -> Sample:
        taken: list[Sample] = []
        self.queue.submit(lambda handle: taken.append(self._take(count, warm, handle)))
        self.queue.wait()
        return taken[0]

    def _take(self, count: int, warm: bool, handle: Handle) -> Sample:
        threads = self.staged.program.threads
        os.sched_setaffinity(0, self.cores)
        self.site.backend.set_threads(threads)
        if warm:
            # The last cache, which others share, keeps only what is used several times.
            passes = 8 if self.staged.program.size > _PRIVATE_CACHE else 1
            self.burst(max(count // 8, min(passes, int(_WARMS_ITSELF / self.seconds))), handle)
        before, began = resource.getrusage(resource.RUSAGE_THREAD), time.process_time()
        self.burst(count, handle)
        working, after = time.process_time() - began, resource.getrusage(resource.RUSAGE_THREAD)
        seconds, preempted = self.control.seconds, after.ru_nivcsw > before.ru_nivcsw
        # If the library never slept, all time off the core was another program's.
        if stand_in := preempted and threads == 1 and after.ru_nvcsw == before.ru_nvcsw:
            seconds = min(seconds, working) or seconds
        return Sample(max(seconds, 1e-9) / count, preempted=preempted, stand_in=stand_in)

    def _memory(self, file: Any, size: int) -> memoryview:
        """New pages each time, and huge ones where possible: they fall evenly on the caches."""
        memory = mmap.mmap(-1, size + 2 * _HUGE_PAGE, mmap.MAP_PRIVATE)
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
        view = memoryview(memory)[-address_of(memory) % _HUGE_PAGE :][:size]
        file.readinto(view)
        return view


class DeviceProbe(Probe):
    def __init__(self, site: Site, staged: Staged, loops: Path | None, cores: set[int]) -> None:
        super().__init__(site, staged, loops, cores)
        self._timers: dict[int, Callable[[float], tuple[float, float]]] = {}
        self._submit_seconds = 0.0
        _first_time(self.queue, partial(self.burst, 1))

    def sample(self, count: int, warm: bool) -> Sample:
        if warm:
            self._run(1, 0)  # Takes the device over from the other process, and fills its cache.
        # The stream is held while the calls are enqueued, so the device never waits for the host.
        held = self._submit_seconds > 0 and not self.staged.blocks_host
        on_device, on_host = self._run(count, held * (5e-3 + 3 * count * self._submit_seconds))
        self._submit_seconds = min(self._submit_seconds or on_host, on_host / count)
        return Sample(max(on_device, 1e-9) / count, on_host / count)

    def _run(self, count: int, patience: float) -> tuple[float, float]:
        if count not in self._timers:
            self._timers[count] = timer(self.queue, partial(self.burst, count))
        on_device, on_host = self._timers[count](patience)
        return on_device, on_host if self.site.target.mode == "graph" else self.control.seconds
