"""What each searching test looks at, and with how much effort. docs/search.md describes them."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from blasmatrix.cases.calls import KERNELS, Calls, Data, HandleSetting, Layout, Placement, Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators import large, memory, numerics, small
from blasmatrix.cases.generators.search import Candidates
from blasmatrix.cases.validity import is_valid
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.matmul_plans import MatmulPlans
from blasmatrix.engine.search import Effort, Found, Search
from blasmatrix.engine.target import Target
from blasmatrix.gpus import largest_operands
from blasmatrix.queues.base import Ability
from blasmatrix.routines.routine import Routine

_GIB = 1 << 30
# For the matrix products and gemv, whose kernels are many and often rare, and for all the rest.
_RICH = {
    "standard": Effort(6000, 16_500, 0.03, 1, 30e3, 150e3, 400, largest_operands("standard")),
    "full": Effort(30_000, 60_000, 0.008, 3, 1e6, 1e6, 1500, largest_operands("full")),
}
_PLAIN = {
    "standard": Effort(128, 800, 0.1, 2, 10e3, 12e3, 500, _GIB // 8),
    "full": Effort(2000, 30_000, 0.02, 8, 300e3, 300e3, 3000, _GIB),
}
# The share of that for other interfaces and layouts, and for the quick tier and other queue modes.
_SAMPLE = 1 / 32
# Where the host makes whole operands, and in the guarded region, a call has at most so many bytes.
_SMALLER = 32 << 20
# With other settings, a library may take a batch's members one by one.
_FEW_MEMBERS = 6
# The lines of a far operand. Each takes a page, which is slow to map.
_FAR_LINES, _FAR_LINES_IF_RICH = 33, 160


def is_rich(routine: Routine) -> bool:
    return routine.family in ("gemm", "gemm_mixed", "gemv") and not routine.batch


def is_long(target: Target, routine: Routine) -> bool:
    """Whether its search is long enough to be shared between workers."""
    return Ability.LAUNCHES in target.backend.info.abilities and is_rich(routine)


def searches(target: Target) -> bool:
    """The quick tier has time for it only where the device makes the operands."""
    return target.settings.tier != "quick" or Ability.TILES in target.backend.info.abilities


def has_handle_settings(target: Target) -> bool:
    return any(each.handle_settings for each in target.backend.conventions.values())


def has_guarded_memory(target: Target) -> bool:
    """Whether it has a device with memory of its own, in which pages can be left out."""
    return bool(target.backend.info.page_share)


class Plans:
    """The searches of one test. Each public method yields calls, as a generator of cases does.

    `transposed` is the test's part of the routine's transpositions. `seen` gathers the kernels
    that the searches meet, and `shrunk` says whether the device's memory limited any.
    """

    def __init__(self, checker: Checker, routine: Routine, transposed: str = "") -> None:
        self._checker, self._routine, self._transposed = checker, routine, transposed
        self._backend, self._settings = checker.backend, checker.target.settings
        self.seen: set[str] = set()
        self.shrunk = False

    def kernels(self) -> Iterator[Calls]:
        """Each kernel with varied remainders, and once more with an operand against a guard."""
        for number, setup in enumerate(self._setups()):
            found = self._search(setup, self._effort(_SAMPLE if number else 1), "kernels")
            yield self._calls_of(found)
            if not number and Ability.GUARDS in self._backend.info.abilities:
                yield from self._guarded(found.cheapest)

    def far(self) -> Iterator[Calls]:
        """Each operand in turn spans more than 2^31 elements."""
        wanted = _FAR_LINES_IF_RICH if is_rich(self._routine) else _FAR_LINES
        longest, effort = min(wanted, self._backend.info.page_share // 2), self._side_effort()
        self.shrunk |= longest < wanted
        # Interfaces that differ only in where scalars lie index their operands alike.
        conventions = self._backend.conventions
        by_width = {conventions[each.interface].integer.size: each for each in self._setups()[::-1]}
        for array in filter(lambda array: array.stride, self._routine.arrays):
            # BLAS indexes so long a vector only with 64-bit integers.
            widths = sorted(width for width in by_width if array.matrix or width == 8)
            for width in widths if self._settings.tier == "full" else widths[:1]:
                placed = replace(by_width[width], place=Placement.FAR, focus=array.name)
                yield self._calls_of(self._search(placed, effort, "far", longest=longest))
                yield memory.farthest(self._draw(placed, "farthest"))

    def handles(self) -> Iterator[Calls]:
        """Each setting of the handle, where it changes what is launched."""
        setup, effort = self._setups()[0], self._side_effort()
        search = partial(self._search, effort=effort, largest_batch=_FEW_MEMBERS)
        usual = search(setup, key="handles").calls
        for name in self._backend.conventions[setup.interface].handle_settings:
            setting = HandleSetting(name)
            calls = usual.without(KERNELS).under(handle=setting)
            if setting is HandleSetting.DIRTY_WORKSPACE:
                yield usual.under(handle=setting)
            elif len(calls) and self._launch_otherwise(calls, usual):
                changed = replace(setup, handle=setting)
                if is_valid(calls):
                    yield self._calls_of(search(changed, key=name))
                if setting in (HandleSetting.TF32, HandleSetting.EMULATED):
                    yield from _random_data(self._draw(changed, name))

    def more(self, seconds: float) -> Iterator[Calls]:
        """New calls of every kind, a block at a time, until the seconds are up."""
        deadline = time.monotonic() + seconds
        for turn, setup in enumerate(itertools.cycle(self._setups())):
            for calls in self._one_turn(setup, f"more {turn}"):
                for block in self._checker.blocks(calls):
                    yield block
                    if time.monotonic() > deadline:
                        return
            if time.monotonic() > deadline:
                return

    def _one_turn(self, setup: Setup, key: str) -> Iterator[Calls]:
        routine = self._routine
        if routine.is_matmul:
            yield from MatmulPlans(self._checker, routine, setup, key).algorithms()
            return
        generators = [small.exact]
        if routine.dimensions:
            effort = (_RICH if is_rich(routine) else _PLAIN)["standard"]
            yield self._calls_of(self._search(setup, effort.part(_SAMPLE), key))
            generators += [large.sizes, large.threads, numerics.numerics]
        if memory.can_guard(routine):
            generators.append(memory.guarded)
        draw = self._draw(setup, key)
        yield from generators[draw.random.randint(len(generators))](draw)

    def _setups(self) -> list[Setup]:
        """Each way to the routine. Those that show their launches come first."""
        routine, setups = self._routine, []
        for layout in list(Layout) if routine.has_layout else [Layout.COLUMN]:
            skips = self._backend.interfaces(routine, layout, self._settings.queue)
            setups += [Setup(name, layout) for name, skip in skips.items() if not skip]
        return sorted(setups, key=lambda setup: self._backend.blocks_host(routine, setup.interface))

    def _effort(self, share: float, rich: bool = True) -> Effort:
        tier, whole = self._settings.tier, self._settings.searches_whole
        efforts = _RICH if rich and is_rich(self._routine) and self._is_gpu else _PLAIN
        effort = efforts.get(tier, efforts["standard"])
        if tier != "full" and self._routine.data[0].element.is_narrow:
            effort = replace(effort, odd_betas=0.03)  # They have thousands of kernels.
        return effort.part(share if whole and tier != "quick" else share * _SAMPLE)

    def _side_effort(self) -> Effort:
        """For each of the many small searches in `far` and `handles`."""
        if is_rich(self._routine):
            effort = self._effort(1, rich=False)
            return replace(effort, least=effort.most)
        return self._effort(1 / 8, rich=False)

    @property
    def _is_gpu(self) -> bool:
        return Ability.TILES in self._backend.info.abilities

    def _draw(self, setup: Setup, key: str) -> Draw:
        settings, key = self._settings, f"{key}/{self._transposed}/{setup.focus}"
        return Draw(self._routine, setup, settings.tier, settings.seed, key)

    def _search(self, setup: Setup, effort: Effort, key: str, **limits: int) -> Found:
        if self._routine.can_repeat:
            setup = replace(setup, data=Data.PERIODIC)
        if not (self._routine.can_repeat and self._is_gpu):
            effort = replace(effort, size=min(effort.size, _SMALLER))
        checker, zero_strides = (
            self._checker,
            self._backend.conventions[setup.interface].zero_strides,
        )

        def search() -> Found:
            candidates = Candidates(
                self._draw(setup, key), self._transposed, zero_strides, **limits
            )
            return Search(checker, candidates, effort).run()

        everything = (
            checker.target.library_key,
            self._transposed,
            setup,
            effort,
            key,
            *limits.items(),
        )
        return checker.sharing.once(everything, search)

    def _calls_of(self, found: Found) -> Calls:
        self.seen |= found.seen
        self.shrunk |= found.shrunk
        return found.calls

    def _guarded(self, calls: Calls) -> Iterator[Calls]:
        """Each call with one operand in turn at the end of its memory."""
        routine = self._routine
        if routine.batch == "grouped" or any(array.alias for array in routine.arrays):
            return
        operands = [array.name for array in routine.arrays if not array.scalar]
        first = self._draw(calls.setup, "guarded").random.randint(len(operands))
        calls = calls.take(calls.footprint() * routine.element.size < _SMALLER)
        for turn, name in enumerate(operands, first):
            # Where kernels are few, each gets every operand.
            own = calls.take(slice(turn % len(operands), None, len(operands)))
            yield (calls if len(calls) < 100 else own).under(place=Placement.END, focus=name)

    def _launch_otherwise(self, calls: Calls, usual: Calls) -> bool:
        if KERNELS not in usual.columns:
            return True
        return bool((self._checker.with_kernels(calls)[KERNELS] != usual[KERNELS]).any())


def _random_data(draw: Draw) -> Iterator[Calls]:
    """Full mantissas, on sizes that are round enough for matrix units and on others."""
    for multiple in (16, 1):
        sizes = draw.shapes(range(multiple, 200, multiple), draw.portion(8))
        calls = draw.calls(sizes, zero_alpha=0, data=Data.RANDOM)
        yield draw.strided(calls, tight=1, aligned=1) if multiple > 1 else calls
