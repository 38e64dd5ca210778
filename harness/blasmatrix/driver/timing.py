"""Takes the samples of a benchmark."""

import time
from collections.abc import Callable
from functools import cache, partial
from itertools import repeat
from typing import Any

from blasmatrix import linux
from blasmatrix.dispatch.call_loop import TimedCall
from blasmatrix.dispatch.prototype import Row
from blasmatrix.driver.bound import BoundBlock, upload
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.messages import EstimateTime, RoughTime, Sample, StartTiming, TakeSample
from blasmatrix.queues.base import Handle, LibraryError, Submission
from blasmatrix.queues.modes import Queue
from blasmatrix.queues.timing import timer

_PRIVATE_CACHE = 1 << 20
# A call this long is not worth repeating just to fill the caches.
_WARMS_ITSELF = 2e-3
# A shorter one fits in a time slice, so its sample is taken again if it loses the core.
_RETAKES = 3
_LAUNCHES, _LAUNCH_HOLD_SECONDS = 100, 0.05


def start_timing(library: LoadedLibrary, request: StartTiming) -> None:
    kind = HostTimer if library.backend.device == "host" else DeviceTimer
    library.timer = kind(library, request)
    # The first call may load kernels or start threads.
    library.timer.seconds = library.timer.sample(1, warm=False).seconds


def estimate_time(library: LoadedLibrary, _: EstimateTime) -> RoughTime:
    current = library.timer
    if current.seconds < 1:
        current.seconds = current.sample(1, warm=False).seconds
    if current.seconds < 50e-6:
        current.seconds = min(current.sample(16, warm=False).seconds for _ in range(2))
    return RoughTime(current.seconds, current.interpreted, _launch_seconds(library))


def take_sample(library: LoadedLibrary, request: TakeSample) -> Sample:
    short = library.timer.seconds < _WARMS_ITSELF
    taken = library.timer.sample(request.calls, warm=short)
    for _ in range(_RETAKES):
        if short and taken.stand_in:
            taken = library.timer.sample(request.calls, warm=True)._replace(preempted=True)
    return taken


@cache
def _launch_seconds(library: LoadedLibrary) -> float:
    """What a kernel that does nothing costs in this process, or 0 on a device that has none."""
    queue, kernel = library.queue, library.device.empty_kernel()
    if kernel is None:
        return 0.0

    def launch(count: int, handle: Handle) -> None:
        for stream in repeat(queue.stream_of(handle), count):
            kernel(stream)

    _first_time(queue, partial(launch, 1))
    run = timer(queue, partial(launch, _LAUNCHES))
    return min(run(_LAUNCH_HOLD_SECONDS)[0] for _ in range(3)) / _LAUNCHES


def _first_time(queue: Queue, work: Submission) -> None:
    """Run it outside any graph and behind no gate: a first call may load kernels or allocate."""
    queue.lanes[0].submit(work, record=False)
    queue.wait()


class Timer:
    """Times one call, on a copy of its arena. `seconds` is a rough time for it."""

    seconds = 0.0

    def __init__(self, library: LoadedLibrary, request: StartTiming) -> None:
        self.library, self.request, self.queue = library, request, library.queue
        block, end = request.block, request.offset + request.block.size
        self.memory = linux.private_memory(block.size)
        self.memory[:] = library.arena.view(end)[request.offset : end]
        address = upload(library.device, self.memory, block.tables)
        self._bound = BoundBlock(library, block, self.memory, address).placed()
        self._loop = library.call_loop(block.prototype)
        self._timed: dict[Row, TimedCall] = {}
        self.interpreted = self._loop is None
        # How long the host took over the last burst.
        self.host_seconds = 0.0

    def sample(self, count: int, warm: bool) -> Sample:
        raise NotImplementedError

    def burst(self, count: int, handle: Handle) -> None:
        """Make the call so many times in a row."""
        self._bound.caller(handle, partial(self._repeat, count))(0)
        for status in self._bound.refusals.values():
            raise LibraryError(status)

    def _repeat(self, count: int, *row: Any) -> int | None:
        if self._loop:
            if row not in self._timed:
                self._timed[row] = self._loop.timed(row)
            status, self.host_seconds = self._timed[row](count)
            return status
        function, began = self._bound.function, time.perf_counter()
        for _ in repeat(None, count):
            if status := function(*row):
                return status
        self.host_seconds = time.perf_counter() - began
        return None


class HostTimer(Timer):
    def sample(self, count: int, warm: bool) -> Sample:
        taken: list[Sample] = []
        self.queue.submit(lambda handle: taken.append(self._take(count, warm, handle)))
        self.queue.wait()
        return taken[0]

    def _take(self, count: int, warm: bool, handle: Handle) -> Sample:
        block = self.request.block
        linux.run_on(set(self.request.cores))
        self.library.backend.set_threads(block.threads)
        if warm:
            # The last cache, which others share, keeps only what is used several times.
            passes = 8 if block.size > _PRIVATE_CACHE else 1
            self.burst(max(count // 8, min(passes, int(_WARMS_ITSELF / self.seconds))), handle)
        before, began = linux.context_switches(), time.process_time()
        self.burst(count, handle)
        working, after = time.process_time() - began, linux.context_switches()
        seconds, slept, preempted = self.host_seconds, after[0] > before[0], after[1] > before[1]
        # If the library never slept, all time off the core was another program's.
        if stand_in := preempted and block.threads == 1 and not slept:
            seconds = min(seconds, working) or seconds
        return Sample(max(seconds, 1e-9) / count, preempted=preempted, stand_in=stand_in)


class DeviceTimer(Timer):
    def __init__(self, library: LoadedLibrary, request: StartTiming) -> None:
        super().__init__(library, request)
        self._timers: dict[int, Callable[[float], tuple[float, float]]] = {}
        self._submit_seconds = 0.0
        _first_time(self.queue, partial(self.burst, 1))

    def sample(self, count: int, warm: bool) -> Sample:
        if warm:
            self._run(1, 0)  # Takes the device over from the other process, and fills its cache.
        # The stream is held while the calls are enqueued, so the device never waits for the host.
        hold_seconds = 0.0
        if self._submit_seconds and not self.request.may_block:
            hold_seconds = 5e-3 + 3 * count * self._submit_seconds
        on_device, on_host = self._run(count, hold_seconds)
        self._submit_seconds = min(self._submit_seconds or on_host, on_host / count)
        return Sample(max(on_device, 1e-9) / count, on_host / count)

    def _run(self, count: int, hold_seconds: float) -> tuple[float, float]:
        if count not in self._timers:
            self._timers[count] = timer(self.queue, partial(self.burst, count))
        on_device, on_host = self._timers[count](hold_seconds)
        return on_device, on_host if self.library.mode == "graph" else self.host_seconds
