"""What each test of a matmul looks at, and with how much effort. docs/matmul.md describes them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from blasmatrix.cases.calls import KERNELS, Calls, Column, Data, Layout, Placement, Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.matmuls import Form, Matmuls, forms
from blasmatrix.cases.matmul_rules import has
from blasmatrix.engine import marshal
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.process import Died
from blasmatrix.engine.search import Effort, Search
from blasmatrix.messages import ListAlgorithms
from blasmatrix.routines.matmul import BLOCK, FACTORS, FIRST_OFFERED, TUNING
from blasmatrix.routines.routine import Routine

# The values of `TUNING`, for each of one call's algorithms.
Tunings = list[tuple[int, ...]]
_TIERS = {"quick": 1 / 16, "standard": 1, "full": 10}
# The share of that for a second interface, for row-major calls, and for most queue modes.
_SECOND, _ROWS, _OTHER_MODES = 1 / 2, 1 / 4, 1 / 8
# Configurations that are tried beside those that are offered, for each call.
_OTHERS = 3
# Loading a kernel takes as long as ten calls, so each algorithm gets so many more sizes.
_GROWN = 6
# The longest side where the device makes the operands, and where the host does.
_LONGEST, _LONGEST_ON_HOST = 2048, 64
_SEARCH = Effort(40, 40, 0, 0, 5e3, 10e3, 100, 1 << 28)
# With so many lines, a far operand's leading dimension is 2^29 or 2^30 elements.
_FAR_LINES = (2, 3, 4, 8)


@dataclass(frozen=True)
class _EveryAlgorithm(Matmuls):
    """Candidates for the search: each call once for each algorithm that is offered for it."""

    expand: Callable[[Calls], Calls] = lambda calls: calls

    def fresh(self, count: int) -> Calls:
        return self.expand(super().fresh(count))

    def near(self, parents: Calls) -> Calls:
        return self.expand(super().near(parents))


class MatmulPlans:
    """The calls of one test. Each public method yields calls, as a generator of cases does.

    `seen` gathers the kernels that they launch, and `configurations` the values of `TUNING` that
    the library has listed for them.
    """

    def __init__(self, checker: Checker, routine: Routine, setup: Setup, key: str = "") -> None:
        self._checker, self._routine, self._setup, self._key = checker, routine, setup, key
        self._info, self._settings = checker.backend.info, checker.target.settings
        self._image = np.zeros(0, np.uint8)
        self.seen: set[str] = set()
        self.configurations: set[tuple[int, ...]] = set()

    def algorithms(self) -> Iterator[Calls]:
        """Every form in every algorithm, on operands that the device makes."""
        draw = self._draw("algorithms", data=Data.PERIODIC)
        for form in forms(draw, self._portion(32)):
            matmuls = self._matmuls(draw, form, _LONGEST)
            calls = matmuls.fresh(3)
            listed = self._listed(calls, _OTHERS)
            served = np.flatnonzero(list(map(len, listed))).repeat(_GROWN)
            calls = calls.followed_by(matmuls.grown(calls.take(served)))
            yield self._named(_expanded(calls, listed + [listed[row] for row in served]))

    def splits(self) -> Iterator[Calls]:
        """Sums that split into whole stages and a few terms more, in many configurations."""
        draw = self._draw("splits", data=Data.PERIODIC)
        for form in forms(draw, self._portion(1), **self._plain):
            calls = self._matmuls(draw, form, BLOCK).uneven()
            yield self._named(_expanded(calls, self._listed(calls, 4 * _OTHERS)))

    def data(self) -> Iterator[Calls]:
        """Small calls whose operands do not repeat, with empty sums, and with full mantissas."""
        for data, count in ((Data.EXACT, 10), (Data.RANDOM, 3)):
            draw = self._draw(f"data {data}", data=data)
            for form in forms(draw, self._portion(count)):
                # Scales of blocks differ only in matrices of several blocks.
                is_blocked = form["scaling"].startswith("blocks")
                matmuls = self._matmuls(draw, form, 3 * BLOCK if is_blocked else _LONGEST_ON_HOST)
                calls = matmuls.fresh(2 if is_blocked else 6)
                empty = np.arange(len(calls)) == 5
                calls = matmuls.resized(calls, k=np.where(empty, 0, calls["k"]))
                yield self._in_every_algorithm(calls)

    def kernels(self) -> Iterator[Calls]:
        """A search among large calls, with no epilogue or with a bias."""
        draw = self._draw("kernels", data=Data.PERIODIC)
        epilogues = ("none", "bias") if "bias" in self._routine.by_name else ("none",)
        count = self._portion(_SEARCH.most)
        effort = replace(_SEARCH.part(self._share), least=count, most=count)
        candidates = _EveryAlgorithm(
            draw,
            longest=self._longest(4 * _LONGEST),
            form=self._plain | {"epilogue": draw.choose(epilogues, 1)[0]},
            expand=lambda calls: _expanded(calls, self._listed(calls, 0)),
        )
        found = Search(self._checker, candidates, effort).run()
        self.seen |= found.seen
        yield found.calls

    def memory(self) -> Iterator[Calls]:
        """Each operand in turn ends against an unmapped page."""
        draw = self._draw("memory", data=Data.PERIODIC)
        for form in forms(draw, self._portion(4)):
            matmuls = self._matmuls(draw, form, 2 * BLOCK)
            calls = matmuls.fresh(3)
            for name in filter(lambda name: has(calls, name).all(), (*"abcd", "bias")):
                yield self._in_every_algorithm(calls.under(place=Placement.END, focus=name))

    def far(self) -> Iterator[Calls]:
        """Each matrix in turn has a huge leading dimension."""
        draw = self._draw("far", data=Data.PERIODIC)
        for form in forms(draw, self._portion(2), **self._plain):
            matmuls = self._matmuls(draw, form, BLOCK // 2)
            for name in "abcd":
                calls = matmuls.fresh(len(_FAR_LINES)).under(place=Placement.FAR, focus=name)
                yield self._in_every_algorithm(_with_few_lines(matmuls, calls))

    def zero_scales(self) -> Iterator[Calls]:
        """Each scale in turn is 0."""
        draw = self._draw("zero scales", data=Data.PERIODIC)
        for form in forms(draw, self._portion(2), **self._plain | {"scaling": "tensor_c"}):
            calls = self._matmuls(draw, form, 2 * BLOCK).fresh(3)
            for operand, name in FACTORS.items():
                if name in self._routine.defaults and has(calls, operand).all():
                    yield self._in_every_algorithm(calls.having(**{name: 0.0, "beta": 1.0}))

    @property
    def _plain(self) -> dict[str, str]:
        """The form that is most used."""
        scaling = "tensor" if "scale_a" in self._routine.defaults else "none"
        flags = (flag.name for flag in self._routine.maths_flags)
        return {name: self._routine.defaults[name] for name in flags} | {"scaling": scaling}

    @property
    def _share(self) -> float:
        share = _TIERS[self._settings.tier] * (_ROWS if self._setup.layout is Layout.ROW else 1)
        share *= 1 if self._setup.interface == next(iter(self._info.conventions)) else _SECOND
        return share * (1 if self._settings.searches_whole else _OTHER_MODES)

    def _portion(self, count: int) -> int:
        return math.ceil(count * self._share)

    def _draw(self, key: str, data: Data) -> Draw:
        settings, setup = self._settings, replace(self._setup, data=data)
        return Draw(self._routine, setup, settings.tier, settings.seed, f"{key}/{self._key}")

    def _longest(self, wanted: int) -> int:
        """On a small device, what lets four square matrices of floats fit in a worker's share."""
        share = self._info.memory_share
        return min(wanted, math.isqrt(share // 16) // 16 * 16) if share else wanted

    def _matmuls(self, draw: Draw, form: Form, longest: int) -> Matmuls:
        return Matmuls(draw, longest=self._longest(longest), form=form)

    def _in_every_algorithm(self, calls: Calls) -> Calls:
        return self._named(_expanded(calls, self._listed(calls, 1)))

    def _named(self, calls: Calls) -> Calls:
        calls = self._checker.with_kernels(calls)
        self.seen.update(" ".join(calls[KERNELS]).split())
        return calls

    def _memory(self, size: int) -> Column:
        self._image = np.pad(self._image, (0, max(size - len(self._image), 0)))
        return self._image

    def _listed(self, calls: Calls, others: int) -> list[Tunings]:
        """For each call, the algorithms that are offered and up to so many `others`."""
        checker = self._checker
        arena, block = marshal.without_data(calls, checker.prototype(calls), self._memory)
        checker.share(arena.contents)
        try:
            listed = checker.driver.send(ListAlgorithms(block, others, int(calls["salt"][0])))
        except Died:
            return [[]] * len(calls)  # The guilty call will ask the library again, and be charged.
        self.configurations.update(*listed)
        return listed


def _expanded(calls: Calls, listed: list[Tunings]) -> Calls:
    """Each call once for each of its algorithms. One with none stays, to be declined or to fail."""
    first = (FIRST_OFFERED,) + (0,) * (len(TUNING) - 1)
    tunings = np.array([each for found in listed for each in found or [first]])
    calls = calls.take(np.repeat(np.arange(len(calls)), [len(found) or 1 for found in listed]))
    salts = calls["salt"] + np.arange(len(calls))
    return calls.having(**dict(zip(TUNING, tunings.T, strict=True)), salt=salts)


def _with_few_lines(matmuls: Matmuls, calls: Calls) -> Calls:
    """Single calls whose operand in focus has `_FAR_LINES`."""
    name, lines = calls.setup.focus, np.array(_FAR_LINES)
    calls = calls.having(mixed="none")
    sides = {"a": "mk", "b": "kn"}.get(name, "mn")
    across = (calls[f"trans{name}"] != "N") if name in "ab" else np.zeros(len(calls), bool)
    across ^= calls.setup.layout is Layout.ROW
    sizes = {
        sides[0]: np.where(across, lines, calls[sides[0]]),
        sides[1]: np.where(across, calls[sides[1]], lines),
    }
    return matmuls.resized(calls, **sizes, batch=1)
