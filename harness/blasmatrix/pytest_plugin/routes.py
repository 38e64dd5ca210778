"""The parameter of every test: a routine, reached through one interface in one layout."""

import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from blasmatrix.cases.calls import Layout, Setup
from blasmatrix.cases.generators.search import transpositions
from blasmatrix.engine.target import Target
from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine
from blasmatrix.settings import TIERS

# The share of the costly calls for row-major ones and for a sampled interface. Both lead to
# kernels that other routes test.
_SAMPLE = (0, 5)
# The same where each call waits for the device, which on a shared GPU costs it a time slice.
_SMALL_SAMPLE = (0, 16)


@dataclass(frozen=True)
class Route:
    """A routine, an interface and a layout. `skip` says why the library cannot be tested so.

    `part` is its share of the routine's costly calls, as (which, of how many). A search may take
    only one of the ways in which the operands are `transposed`. A `separate` route has code of its
    own in the library, so no other stands for it.
    """

    routine: Routine
    setup: Setup
    skip: str = ""
    part: tuple[int, int] = (0, 1)
    transposed: str = ""
    separate: bool = False

    @property
    def layout(self) -> str:
        if self.routine.has_layout or self.setup.layout is Layout.ROW:
            return str(self.setup.layout)
        return ""

    @property
    def id(self) -> str:
        words = self.routine.name, self.setup.interface, self.layout, self.transposed
        return "-".join(filter(None, words))


def all_routes(target: Target) -> Iterator[Route]:
    backend, mode = target.backend, target.settings.queue
    for routine in select(target.settings.routines):
        skips = backend.interfaces(routine, Layout.COLUMN, mode)
        waits = {name: backend.blocks_host(routine, name) for name in skips}
        working = [name for name in skips if not (skips[name] or backend.conventions[name].sampled)]
        working = [name for name in working if not waits[name]] or working
        for name, skip in skips.items():
            part = _SMALL_SAMPLE if waits[name] else _SAMPLE
            if name in working:
                part = working.index(name), len(working)
            yield Route(routine, Setup(name), skip, part, separate=backend.separate_routes)
        if backend.separate_routes:
            for name, skip in backend.interfaces(routine, Layout.ROW, mode).items():
                yield Route(routine, Setup(name, Layout.ROW), skip, _SAMPLE, separate=True)
        elif routine.has_layout:
            lacking = (next(iter(skips)), f"{backend.name} has no row-major interface")
            name, skip = next(iter(backend.interfaces(routine, Layout.ROW, mode).items()), lacking)
            yield Route(routine, Setup(name, Layout.ROW), skip, _SAMPLE)


@dataclass(frozen=True)
class Scope:
    """The routes that a test is for: the keywords of its `routines` marker.

    A test is `once` for each routine, or `once_per_layout`, or else for each working route. In the
    quick tier it is once for each routine unless it says otherwise. The one test for `every` route
    also gets sampled interfaces, and the routes that cannot run, which it skips with their reason.
    To be `once_per_layout` is also to be once for each separate route.
    A test may need something of the cell, such as a device with guard pages, or be `host_only`.
    `when` chooses routines as `where` does, knowing the cell. A test that is long for some routines
    is `split` for those, into one test for each way of transposing their operands.
    It is for the `matmul` routines, for all the others, or with None for both.
    """

    matmul: bool | None = False
    where: Callable[[Routine], object] = lambda _: True
    layouts: Callable[[Routine, Layout], bool] = lambda *_: True
    tiers: Sequence[str] = TIERS
    once: bool = False
    once_per_layout: bool = False
    every: bool = False
    needs: Callable[[Target], object] = lambda _: True
    when: Callable[[Target, Routine], object] = lambda *_: True
    host_only: bool = False
    split: Callable[[Target, Routine], object] = lambda *_: False

    def choose(self, routes: Sequence[Route], target: Target) -> list[Route]:
        tier = target.settings.tier
        if tier not in self.tiers or not self.needs(target):
            return []
        routes = [r for r in routes if r.skip or self.matmul in (None, r.routine.is_matmul)]
        if self.host_only and target.backend.device != "host":
            return []
        if self.every:
            return list(routes)
        chosen = [
            route
            for route in routes
            if not route.skip
            and not target.backend.conventions[route.setup.interface].sampled
            and self.where(route.routine)
            and self.when(target, route.routine)
            and self.layouts(route.routine, route.setup.layout)
        ]
        if not (self.once or self.once_per_layout or tier == "quick"):
            return chosen
        first: dict[object, Route] = {}
        for route in chosen:
            key: object = route.routine
            if self.once_per_layout:
                key = route.id if route.separate else (route.routine, route.layout)
            first.setdefault(key, replace(route, part=(0, 1)))
        return [part for route in first.values() for part in self._parts(route, target)]

    def _parts(self, route: Route, target: Target) -> list[Route]:
        flags = transpositions(route.routine) if self.split(target, route.routine) else []
        ways = itertools.product("NT", repeat=len(flags))
        return [replace(route, transposed="".join(way)) for way in ways]


def in_shard(test_name: str, shard: tuple[int, int]) -> bool:
    index, count = shard
    return zlib.crc32(test_name.encode()) % count == index - 1
