"""Chooses mid-size calls so that every kernel which a library can launch is checked, cheaply.

A *path* is a call's kernels with the rough shape of their grids. Learning it takes a small part of
the time that running the call would. Effort is counted in calls and in nominal microseconds, never
on a clock, so that the same seed, library and device give the same calls.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blasmatrix.cases.calls import KERNELS, Calls, Column, Data
from blasmatrix.cases.generators.search import Candidates
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.validity import MAX_SIZE
from blasmatrix.engine.checker import Checker, kernel_names
from blasmatrix.oracle.tiles import can_tile
from blasmatrix.queues.base import Ability, Launch

_FIRST_ROUND, _LARGEST_ROUND = 64, 4096
# Other tests have plenty of calls with so few elements.
_SMALL = 2000
Path = tuple[tuple[str, ...], tuple[int, ...]]


@dataclass(frozen=True)
class Effort:
    """How far one search goes. Times are those of `cost`.

    It explores between `least` and `most` calls, until the later half of them have brought less
    than the share `novelty` of its kernels. It then tries so many `variations` of each path. Each
    kernel gets its cheapest call, if that costs no more than `dearest`. Further calls get `base`,
    and `per_kernel` for each kernel. No call's operands take more than `size` bytes. The share
    `odd_betas` of new kernels are also tried with a beta other than 0 and 1.
    """

    least: int
    most: int
    novelty: float
    variations: int
    dearest: float
    base: float
    per_kernel: float
    size: int
    odd_betas: float = 1

    def part(self, share: float) -> "Effort":
        """A sample of it."""
        least, most = (max(int(count * share), _FIRST_ROUND) for count in (self.least, self.most))
        return replace(
            self,
            least=least,
            most=most,
            variations=int(self.variations * share**0.5),
            dearest=self.dearest * share,
            base=self.base * share,
            per_kernel=self.per_kernel * share,
        )


def cost(calls: Calls, checker: Checker) -> Column:
    """The microseconds that checking each call takes, roughly, on a large GPU or on one core."""
    routine = calls.routine
    parts = 1 + routine.element.is_complex
    numbers, work = calls.footprint() * parts, calls.multiply_adds() * parts**2
    if checker.backend.device == "host":
        return np.asarray(5 + numbers / 150 + work / 1e4)
    narrow = routine.data[0].element.size <= 2
    on_device = (
        work / (1e8 if narrow else 2e7) + calls.order() * calls.counts() / 2 * routine.solves
    )
    if calls.setup.data is Data.PERIODIC and Ability.TILES in checker.backend.info.abilities:
        return np.asarray(50 + 15 * calls.counts() + numbers / 1e5 + on_device)
    return np.asarray(50 + numbers / 60 + on_device)


class Found(NamedTuple):
    """What a search gives. Where launches can be seen, its `calls` to check name their kernels.

    `cheapest` has the cheapest call of each kernel, and `seen` every kernel that it met. It has
    `shrunk` if memory limited the calls.
    """

    calls: Calls
    cheapest: Calls
    seen: set[str]
    shrunk: bool


class Search:
    """One search, through one interface and with one setup."""

    def __init__(self, checker: Checker, candidates: Candidates, effort: Effort) -> None:
        self._checker, self._candidates, self._effort = checker, candidates, effort
        self._random = candidates.draw.random
        self._calls = candidates.fresh(1).take(slice(0))
        # For each call so far: its cost, which is infinite if it is too large, and its path.
        self._costs, self._path_of = np.zeros(0), np.zeros(0, int)
        self._paths: dict[Path, int] = {}
        # For each kernel: how often it was launched, and the number of its cheapest call.
        self._launched: dict[str, int] = {}
        self._cheapest: dict[str, int] = {}
        self._shrunk = False

    def run(self) -> Found:
        calls = self._guided() if self._checker.sees_launches(self._calls) else self._unguided()
        return Found(calls, self._calls.take(self._covering()), set(self._launched), self._shrunk)

    def _guided(self) -> Calls:
        self._explore()
        firsts = np.flatnonzero((self._ranks(self._costs) == 0) & np.isfinite(self._costs))
        if parents := firsts.repeat(self._effort.variations).tolist():
            self._learn(self._fitting(self._candidates.near(self._calls.take(parents))))
        chosen = self._choose()
        names = np.array([" ".join(kernels) for kernels, _ in self._paths], object)
        return self._calls.take(chosen).having(**{KERNELS: names[self._path_of[chosen]]})

    def _unguided(self) -> Calls:
        """As many random calls as the effort pays for, none of which takes a great part of it."""
        allowed = self._effort.base
        calls = self._supported(self._candidates.fresh(int(allowed / 100) + _FIRST_ROUND))
        costs = self._costs_of(calls)
        is_new = (calls.footprint() > _SMALL) | calls.setup.guarded
        fitting = np.flatnonzero(is_new & np.isfinite(costs))
        fitting = fitting[costs[fitting] <= max(allowed / 2, costs[fitting].min(initial=np.inf))]
        return calls.take(fitting[np.cumsum(costs[fitting]) - costs[fitting] < allowed])

    def _explore(self) -> None:
        effort, tried = self._effort, 0
        history = [(0, 0)]
        while tried < effort.most:
            count = min(max(tried // 2, _FIRST_ROUND), _LARGEST_ROUND, effort.most - tried)
            calls = self._candidates.fresh(count if len(self._launched) < 2 else count * 2 // 5)
            if calls.setup.data is not Data.PERIODIC:
                # These may work block by block, and a huge call would take long even to capture.
                calls = self._fitting(calls)
            if len(calls) < count and len(self._launched) > 1:
                near = self._candidates.near(self._parents(count - len(calls)))
                calls = calls.followed_by(self._fitting(near))
            known = len(self._launched)
            self._learn(calls)
            new = self._calls.take(sorted(set(list(self._cheapest.values())[known:])))
            usual_only = self._random.rand(len(new)) >= effort.odd_betas
            self._learn(self._fitting(self._candidates.siblings(new, usual_only)))
            tried, found = tried + count, len(self._launched)
            history.append((tried, found))
            halfway = max(then for calls_then, then in history if calls_then <= tried / 2)
            if tried >= effort.least and found - halfway <= effort.novelty * found:
                break

    def _parents(self, count: int) -> Calls:
        """Calls of kernels that are seldom launched, or that have no cheap call yet."""
        rows = np.array(list(self._cheapest.values()))
        dear = np.minimum(self._costs[rows] / self._effort.dearest, 1)
        weights = (1 + 8 * dear) / np.array(list(self._launched.values()))
        return self._calls.take(self._random.choice(rows, count, p=weights / weights.sum()))

    def _learn(self, calls: Calls) -> None:
        calls = self._supported(calls)
        if not len(calls):
            return
        first = len(self._calls)
        self._calls = self._calls.followed_by(calls)
        self._costs = np.concatenate([self._costs, self._costs_of(calls)])
        numbers = []
        for row, launches in enumerate(self._checker.launches(calls), first):
            path = kernel_names(launches), _shape(launches)
            numbers.append(self._paths.setdefault(path, len(self._paths)))
            for name in path[0]:
                self._launched[name] = self._launched.get(name, 0) + 1
                if self._costs[row] < self._costs[self._cheapest.setdefault(name, row)]:
                    self._cheapest[name] = row
        self._path_of = np.concatenate([self._path_of, numbers])

    def _supported(self, calls: Calls) -> Calls:
        wanted = np.broadcast_to(self._checker.backend.supports(calls), len(calls))
        if calls.setup.data is Data.PERIODIC and len(calls):
            wanted = wanted & can_tile(calls)  # Their sums are exact.
        # Past this, a batch's stride or a leading dimension may not fit in the library's integers.
        return calls.take(wanted & (calls.footprint() < 1 << 30))

    def _fitting(self, calls: Calls) -> Calls:
        return calls.take(np.isfinite(self._costs_of(calls)))

    def _costs_of(self, calls: Calls) -> Column:
        fits = (calls.footprint() <= MAX_SIZE) & (_bytes(calls) <= self._effort.size)
        if share := self._checker.backend.info.memory_share:
            roomy = _bytes(calls) <= share
            self._shrunk |= share < self._effort.size and bool((fits & ~roomy).any())
            fits &= roomy
        return np.where(fits, cost(calls, self._checker), np.inf)

    def _ranks(self, keys: Column) -> Column:
        """Each call's place among those of its path, by rising key."""
        order = np.lexsort((keys, self._path_of))
        paths = self._path_of[order]
        ranks = np.empty(len(order), int)
        ranks[order] = np.arange(len(order)) - np.searchsorted(paths, paths)
        return ranks

    def _covering(self) -> Column:
        rows = np.unique(np.array(list(self._cheapest.values()), int))
        return np.asarray(rows[self._costs[rows] <= self._effort.dearest])

    def _choose(self) -> Column:
        """One call for each kernel, and then about equal time for each path."""
        effort = self._effort
        # Chance keeps the smallest calls of a path from crowding out all the others.
        keys = self._costs * self._random.lognormal(0, 0.7, len(self._costs))
        order = np.argsort(keys * (1 + self._ranks(keys)), kind="stable")
        allowed = effort.base + effort.per_kernel * len(self._launched)
        further = order[np.cumsum(self._costs[order]) <= allowed]
        return np.union1d(self._covering(), further)


def _bytes(calls: Calls) -> Column:
    """Of each call's operands, with their padding and their gaps."""
    total = np.zeros(len(calls))
    for array in calls.routine.arrays:
        total += Geometry(calls, array).extent * float(array.element.size)
    return np.asarray(total * calls.counts())


def _shape(launches: Sequence[Launch]) -> tuple[int, ...]:
    """Whether the first grids have one block or several each way, and roughly how many splits."""
    return tuple(
        number for _, x, y, z in launches[:2] for number in (x > 1, y > 1, (z - 1).bit_length())
    )
