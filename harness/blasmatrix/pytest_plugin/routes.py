"""The parameter of every test: a routine, reached through one interface in one layout."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from blasmatrix.cases.calls import Layout, Setup
from blasmatrix.engine.target import Target
from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine
from blasmatrix.settings import TIERS

# Row-major calls are column-major ones in disguise, so this share of the costly ones will do.
_ROW_MAJOR_SHARE = (0, 5)


@dataclass(frozen=True)
class Route:
    """A routine, an interface and a layout. `skip` says why the library cannot be tested so.

    `part` is its share of the routine's costly calls, as (which, of how many).
    """

    routine: Routine
    setup: Setup
    skip: str = ""
    part: tuple[int, int] = (0, 1)

    @property
    def layout(self) -> str:
        return str(self.setup.layout) if self.routine.has_layout else ""

    @property
    def id(self) -> str:
        return "-".join(filter(None, (self.routine.name, self.setup.interface, self.layout)))


def all_routes(target: Target) -> Iterator[Route]:
    backend, mode = target.backend, target.settings.queue
    for routine in select(target.settings.routines):
        skips = backend.interfaces(routine, Layout.COLUMN, mode)
        working = [name for name, skip in skips.items() if not skip]
        for name, skip in skips.items():
            part = (0, 1) if skip else (working.index(name), len(working))
            yield Route(routine, Setup(name), skip, part)
        if routine.has_layout:
            lacking = (next(iter(skips)), f"{backend.name} has no row-major interface")
            name, skip = next(iter(backend.interfaces(routine, Layout.ROW, mode).items()), lacking)
            yield Route(routine, Setup(name, Layout.ROW), skip, _ROW_MAJOR_SHARE)


@dataclass(frozen=True)
class Scope:
    """The routes that a test is for: the keywords of its `routines` marker.

    A test is `once` for each routine, or `once_per_layout`, or else for each working route. In the
    quick tier it is once for each routine unless it says otherwise. The one test for `every` route
    also gets those that cannot run, and skips them with their reason.
    """

    where: Callable[[Routine], object] = lambda _: True
    layouts: Callable[[Routine, Layout], bool] = lambda *_: True
    tiers: Sequence[str] = TIERS
    once: bool = False
    once_per_layout: bool = False
    every: bool = False

    def choose(self, routes: Sequence[Route], tier: str) -> list[Route]:
        if self.every:
            return list(routes)
        chosen = [
            route
            for route in routes
            if tier in self.tiers
            and not route.skip
            and self.where(route.routine)
            and self.layouts(route.routine, route.setup.layout)
        ]
        if not (self.once or self.once_per_layout or tier == "quick"):
            return chosen
        first: dict[object, Route] = {}
        for route in chosen:
            key = route.routine, route.layout if self.once_per_layout else ""
            first.setdefault(key, replace(route, part=(0, 1)))
        return list(first.values())


def in_shard(test_name: str, shard: tuple[int, int]) -> bool:
    index, count = shard
    return zlib.crc32(test_name.encode()) % count == index - 1
