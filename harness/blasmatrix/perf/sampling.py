"""Rounds of sampling. Each starts a new process per library, and interleaves them call by call."""

import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from statistics import median
from typing import Protocol, TypeVar

from blasmatrix import linux
from blasmatrix.engine.process import Died
from blasmatrix.messages import EstimateTime, Request, RoughTime, Sample, TakeSample
from blasmatrix.perf.conditions import HostWatch, NvidiaWatch
from blasmatrix.perf.library import BenchedLibrary, StagedCall
from blasmatrix.perf.verdicts import LOOKS, Pair, paired

# Tables give a value for the host, and one for other devices.
# A sample is far shorter than a time slice, so that most see no other program at all.
_SAMPLE_SECONDS = {True: 300e-6, False: 600e-6}
# A driver makes the host wait once about a thousand launches are pending.
_MAX_CALLS = {True: 100_000, False: 100}
# Each process gives this many samples of a configuration, or as few as 2 if they are long.
_SAMPLES, _ROUND_SECONDS = {True: 8, False: 4}, 20e-3
_NOISY_ROUNDS = 14
# One configuration may take this many times its even share of the time.
_SHARES = 4
# Python adds up to a microsecond to each call.
_INTERPRETED_SECONDS = 20e-6
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(eq=False)
class Measurement:
    """One configuration's samples in each library, ours first: `rounds[round][library]`.

    For each round, `handicaps` has how much longer an empty kernel took in our process.
    """

    label: str
    calls: list[StagedCall] = field(default_factory=list)
    rounds: list[list[list[Sample]]] = field(default_factory=list)
    handicaps: list[float] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)
    seconds_spent: float = 0.0
    # Why it could not be timed, or how our library died while it was.
    skip: str = ""
    death: Died | None = None

    def times(self, library: int) -> list[list[float]]:
        """The seconds of each process's samples. Stand-ins count only in one that has no others."""
        return [
            [sample.seconds for sample in samples if not sample.stand_in]
            or [sample.seconds for sample in samples]
            for samples in (each[library] for each in self.rounds)
        ]

    def seconds(self, library: int = 0) -> float:
        return median(map(median, self.times(library)))

    def pairs(self) -> list[Pair]:
        return list(map(Pair, map(paired, self.times(0), self.times(1)), self.handicaps))


class Referee(Protocol):
    """Says when a measurement has had enough rounds."""

    def settled(self, measurement: Measurement) -> bool:
        """Whether its verdict is clear."""

    def looks_gross(self, measurement: Measurement) -> bool:
        """Whether a few more rounds could show a gross change. It gets those whatever the time."""


def at_once(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map on threads, for work that is not timed. Starting a process on a GPU is mostly waiting."""
    pool = ThreadPoolExecutor(len(items))
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False)


def rounds(
    measurements: Sequence[Measurement], referee: Referee, seconds: float
) -> Iterator[list[Measurement]]:
    """Sample until each is settled or its time is up. Yields those left after each round.

    What a slow configuration takes beyond its share of a round is not counted against the others.
    """
    deadline, left = time.monotonic() + seconds, list(measurements)
    share = seconds / max(len(measurements), 1)
    libraries = list({call.library for each in measurements for call in each.calls})
    cores, host, gpus = sorted(linux.cores()), HostWatch(), _watch_gpus(libraries)
    # A thread pool that starts on one core may stay there, so one threaded call unpins them all.
    threaded = any(each.calls[0].request.block.threads > 1 for each in measurements)

    def goes_on(each: Measurement) -> bool:
        if each.skip or each.death or referee.settled(each):
            return False
        in_time = time.monotonic() < deadline and each.seconds_spent < min(seconds, _SHARES * share)
        return in_time or referee.looks_gross(each)

    for number in count():
        if not left:
            break
        if number:  # The first round has the processes that were checked.
            at_once(_restart, libraries)
        random.shuffle(left)
        allowed = frozenset(cores if threaded else [random.choice(cores)])
        for each in left:
            began = time.monotonic()
            _round(each, allowed)
            took = time.monotonic() - began
            each.seconds_spent += took
            deadline += max(took - share / LOOKS[0], 0)
            each.notes.update(*(gpu.notes() for gpu in gpus))
        throttled = host.notes()
        for each in left:
            each.notes.update(throttled)
        left = list(filter(goes_on, left))
        yield left
    for library in libraries:  # Its caller is held to a core, and the next checks need not be.
        library.driver.discard()


def _watch_gpus(libraries: list[BenchedLibrary]) -> list[NvidiaWatch]:
    buses = Counter(library.backend.properties.get("pci_bus") for library in libraries)
    return [NvidiaWatch(bus, processes) for bus, processes in buses.items() if bus]


def _restart(library: BenchedLibrary) -> None:
    library.driver.discard()
    with suppress(Died):  # It will die again, on a configuration that can be named.
        library.driver.start()


def _round(measurement: Measurement, cores: frozenset[int]) -> None:
    calls = measurement.calls
    order = random.sample(range(len(calls)), len(calls))
    samples: list[list[Sample]] = [[] for _ in calls]

    def send(side: int, request: Request[Result]) -> Result:
        return calls[side].library.driver.send(request, calls[side].timeout)

    def start(side: int) -> None:
        send(side, replace(calls[side].request, cores=cores))

    def try_to_start(side: int) -> None:
        with suppress(Died):  # It is started again below, where a death is blamed on it.
            start(side)

    at_once(try_to_start, order)
    side = 0
    try:
        rough = {}
        for side in order:
            if not calls[side].library.driver.alive:
                start(side)
            rough[side] = send(side, EstimateTime())
        counts = [_calls_in_a_sample(call, rough[at], measurement) for at, call in enumerate(calls)]
        if measurement.skip:
            return
        if max(counts) <= 4 * min(counts):  # Equal counts spread the clock's own cost equally.
            counts = [min(counts) for _ in counts]
        most = _SAMPLES[calls[0].library.backend.device == "host"]
        fitting = math.ceil(_ROUND_SECONDS / max(each.seconds for each in rough.values()))
        half = -(-min(most, fitting) // 2)
        if len(measurement.rounds) >= _NOISY_ROUNDS:
            half *= 3  # Few configurations are left, so a process costs far more than its samples.
        for turn in random.sample([order, order[::-1]] * half, 2 * half):
            for side in turn:
                samples[side].append(send(side, TakeSample(counts[side])))
    except Died as death:
        if side == 0:
            measurement.death = death
        else:
            measurement.notes.add(f"not compared, since {calls.pop(side).library.name} {death}")
            _round(measurement, cores)
        return
    measurement.rounds.append(samples)
    # Between two kinds of device, the cost of a launch is part of what is compared.
    alike = calls[0].library.backend.device == calls[-1].library.backend.device
    handicap = rough[0].launch_seconds - rough[len(calls) - 1].launch_seconds
    measurement.handicaps.append(handicap if alike else 0.0)


def _calls_in_a_sample(call: StagedCall, rough: RoughTime, measurement: Measurement) -> int:
    target = call.library.target
    on_host = target.backend.device == "host"
    too_short = on_host and rough.seconds < _INTERPRETED_SECONDS and not measurement.rounds
    if rough.interpreted and too_short:
        measurement.skip = f"a call this short is timed from C, and {target.no_loops}"
    elif rough.interpreted:
        what = "time" if on_host else "submit time"
        measurement.notes.add(f"called from Python, whose overhead is part of the {what}")
    return min(math.ceil(_SAMPLE_SECONDS[on_host] / rough.seconds), _MAX_CALLS[on_host])
