"""Rounds of sampling. Each starts a new process per library, and interleaves them call by call."""

import math
import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from statistics import median
from typing import TypeVar

from blasmatrix.execute.supervisor import Died
from blasmatrix.perf import probe
from blasmatrix.perf.conditions import HostWatch, NvidiaWatch
from blasmatrix.perf.contender import Contender
from blasmatrix.perf.verdicts import Pair, paired

# Tables give a value for the host, and one for other devices.
# A sample is far shorter than a time slice, so that most see no other program at all.
_SAMPLE_SECONDS = {True: 300e-6, False: 600e-6}
# A driver makes the host wait once about a thousand launches are pending.
_MAX_CALLS = {True: 100_000, False: 100}
# Each process gives this many samples of a configuration, or as few as 2 if they are long.
_SAMPLES, _ROUND_SECONDS = {True: 8, False: 4}, 20e-3
_NOISY_ROUNDS = 14
# Python adds up to a microsecond to each call.
_INTERPRETED_SECONDS = 20e-6
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(eq=False)
class Trial:
    """One configuration in each library, ours first. `rounds[round][library]` lists samples."""

    label: str
    entries: list[tuple[Contender, probe.Staged]]
    rounds: list[list[list[probe.Sample]]] = field(default_factory=list)
    handicaps: list[float] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)
    # Why it could not be timed, or how our library died while it was.
    skip: str = ""
    death: Died | None = None

    def times(self, library: int) -> list[list[float]]:
        """By process. Stand-ins count only in one that has nothing else."""
        return [
            [sample.seconds for sample in samples if not sample.stand_in]
            or [sample.seconds for sample in samples]
            for samples in (each[library] for each in self.rounds)
        ]

    def seconds(self, library: int = 0) -> float:
        return median(map(median, self.times(library)))

    def pairs(self) -> list[Pair]:
        return list(map(Pair, map(paired, self.times(0), self.times(1)), self.handicaps))


def at_once(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For work that is not timed. Starting a process on a GPU is mostly waiting."""
    pool = ThreadPoolExecutor(len(items))
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False)


def rounds(
    trials: Sequence[Trial], loops: Path | None, settled: Callable[[Trial], bool], seconds: float
) -> Iterator[list[Trial]]:
    """Sample until each trial is settled or time is up. Yields those left after each round."""
    deadline, left = time.monotonic() + seconds, list(trials)
    contenders = list({contender for trial in trials for contender, _ in trial.entries})
    cores, host, gpus = sorted(os.sched_getaffinity(0)), HostWatch(), _watch_gpus(contenders)
    # A thread pool that starts on one core may stay there, so one threaded call unpins them all.
    threaded = any(trial.entries[0][1].program.threads > 1 for trial in trials)
    for number in count():
        if not left or (number and time.monotonic() > deadline):
            break
        if number:  # The first round has the processes that were checked.
            at_once(_restart, contenders)
        random.shuffle(left)
        allowed = set(cores) if threaded else {random.choice(cores)}
        for trial in left:
            if not number or time.monotonic() <= deadline:
                _round(trial, loops, allowed)
                trial.notes.update(*(gpu.notes() for gpu in gpus))
        throttled = host.notes()
        for trial in left:
            trial.notes.update(throttled)
        left = [t for t in left if not (t.skip or t.death or (t.rounds and settled(t)))]
        yield left
    for contender in contenders:  # A process that has been timed no longer sees the shared arena.
        contender.supervisor.discard()


def _watch_gpus(contenders: list[Contender]) -> list[NvidiaWatch]:
    buses: Counter[str] = Counter()
    for contender in contenders:
        if contender.backend.device == "cuda":
            with suppress(Died):
                buses[contender.supervisor.ask(probe.pci_bus)] += 1
    return [NvidiaWatch(bus, processes) for bus, processes in buses.items()]


def _restart(contender: Contender) -> None:
    contender.supervisor.discard()
    with suppress(Died):  # It will die again, on a configuration that can be named.
        contender.supervisor.ask(probe.start)


def _round(trial: Trial, loops: Path | None, cores: set[int]) -> None:
    contenders = [contender for contender, _ in trial.entries]
    order = random.sample(range(len(contenders)), len(contenders))
    samples: list[list[probe.Sample]] = [[] for _ in contenders]

    def load(side: int) -> None:
        contenders[side].supervisor.patience = trial.entries[side][1].patience
        with suppress(Died):  # It is loaded again below, where a death is blamed on it.
            contenders[side].supervisor.ask(probe.load, trial.entries[side][1], loops, cores)

    at_once(load, order)
    side = 0
    try:
        estimates, launches = {}, [0.0] * len(contenders)
        for side in order:
            if not (supervisor := contenders[side].supervisor).alive:
                supervisor.ask(probe.load, trial.entries[side][1], loops, cores)
            estimates[side] = supervisor.ask(probe.estimate)
            launches[side] = supervisor.ask(probe.launch_seconds)
        counts = [_calls(each, estimates[side], trial) for side, each in enumerate(contenders)]
        if trial.skip:
            return
        # Equal counts spread the clock's own cost equally.
        counts = [min(counts)] * len(counts) if max(counts) <= 4 * min(counts) else counts
        most = _SAMPLES[contenders[0].backend.device == "host"]
        fitting = math.ceil(_ROUND_SECONDS / max(each.seconds for each in estimates.values()))
        # Once few configurations are left, a new process costs far more than its samples.
        half = -(-min(most, fitting) // 2) * (3 if len(trial.rounds) >= _NOISY_ROUNDS else 1)
        for turn in random.sample([order, order[::-1]] * half, 2 * half):
            for side in turn:
                samples[side].append(contenders[side].supervisor.ask(probe.sample, counts[side]))
    except Died as death:
        if side == 0:
            trial.death = death
        else:
            trial.notes.add(f"not compared, since {contenders[side].name} {death}")
            del trial.entries[side]
            _round(trial, loops, cores)
        return
    trial.rounds.append(samples)
    # Between two kinds of device, the cost of a launch is part of what is compared.
    alike = contenders[0].backend.device == contenders[-1].backend.device
    trial.handicaps.append(launches[0] - launches[-1] if alike else 0.0)


def _calls(contender: Contender, estimate: probe.Estimate, trial: Trial) -> int:
    """How many calls make one sample."""
    on_host = contender.backend.device == "host"
    if (
        estimate.interpreted
        and on_host
        and estimate.seconds < _INTERPRETED_SECONDS
        and not trial.rounds
    ):
        trial.skip = (
            "a call this short is timed from C, which needs a compiler: install one or set CC"
        )
    elif estimate.interpreted:
        what = "time" if on_host else "submit time"
        trial.notes.add(f"called from Python, whose overhead is part of the {what}")
    return min(math.ceil(_SAMPLE_SECONDS[on_host] / estimate.seconds), _MAX_CALLS[on_host])
