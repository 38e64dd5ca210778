"""Turns sizes into calls: every option in turn, with random scalars, strides and offsets."""

import itertools
import math
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from blasmatrix.cases.arena import dtype_of
from blasmatrix.cases.calls import Calls, Column, Setup
from blasmatrix.cases.data import POOL, has_exact_reciprocal
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.validity import member_span
from blasmatrix.routines.arguments import Flag, Scalar
from blasmatrix.routines.elements import Element
from blasmatrix.routines.routine import Routine

Item = TypeVar("Item")
# Every value that a kernel may take a shortcut for, beside ordinary ones. All keep sums exact.
REAL_SCALARS = (0, 1, -1, 2, -3, 0.5)
COMPLEX_SCALARS = (0, 1, -1, 2, 1j, -2j, 1 + 2j, -2 + 1j, 0.5 - 1j)
_INCREMENTS = (1, 1, 1, -1, -1, 2, -2, 3, -5)
_PADDINGS = (0, 0, 0, 1, 1, 2, 3, 7)
_BANDWIDTHS = (0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 70)


class Draw:
    """The source of one test's calls. They depend on nothing but the arguments given here.

    A library's interfaces lead to the same kernels, so they split the costly calls between them.
    `part` is (which, of how many).
    """

    def __init__(
        self,
        routine: Routine,
        setup: Setup,
        tier: str,
        seed: int,
        generator: str = "",
        part: tuple[int, int] = (0, 1),
    ) -> None:
        self.routine, self.setup, self.tier = routine, setup, tier
        key = f"{seed}/{routine.name}/{setup.layout}/{generator}"
        self.random = np.random.RandomState(zlib.crc32(f"{key}/{setup.interface}".encode()))
        self._turn, self._parts = zlib.crc32(key.encode()) + part[0], part[1]
        flags = [flag for flag in routine.of_kind(Flag) if flag.name not in routine.defaults]
        combinations = np.array(list(itertools.product(*(flag.letters for flag in flags))))
        self.options = len(combinations)
        self._flags = {flag.name: combinations[:, i] for i, flag in enumerate(flags)}

    def share(self, items: Iterable[Item]) -> list[Item]:
        """This interface's part of the items."""
        items = list(items)
        first, self._turn = self._turn % self._parts, self._turn - len(items)
        return items[first :: self._parts]

    def is_my_turn(self) -> bool:
        """Whether one costly piece of work falls to this interface."""
        return bool(self.share([None]))

    def portion(self, count: float, shared: bool = True) -> int:
        """So many calls in the standard tier, scaled to this one. Batches get fewer."""
        count *= float(self.by_tier(0.1, 1, 10)) / (4 if self.routine.batch else 1)
        return math.ceil(count / (self._parts if shared else 1))

    def by_tier(self, quick: Any, standard: Any, full: Any) -> Any:
        return {"quick": quick, "standard": standard, "full": full}[self.tier]

    def choose(self, values: Any, count: int) -> Column:
        places = self.random.randint(0, len(values), count)
        if isinstance(values, range):
            return np.asarray(values.start + values.step * places)
        return np.asarray(values)[places]

    def in_turn(self, values: Any, count: int) -> Column:
        """`count` of the values, none a second time before each has come once."""
        order = self.random.permutation(values)
        return np.tile(order, -(-count // len(order)))[:count]

    def salts(self, count: int) -> Column:
        return self.random.randint(0, POOL, count)

    def shapes(self, values: Any, count: int) -> dict[str, Column]:
        return {name: self.choose(values, count) for name in self.routine.dimensions}

    def calls(
        self, sizes: Mapping[str, Any], zero_alpha: float = 1, options: Any = None, **setup: Any
    ) -> Calls:
        """One call per size. `sizes` may set any other column too.

        `zero_alpha` is the chance that an alpha drawn as 0 stays so. The N combinations of flags
        come in turn, unless `options` gives each call's number. Then the numbers 0 to 3N - 1 pair
        every combination with a beta of 0, of 1, and of neither.
        """
        count = max(np.size(column) for column in sizes.values())
        routine = self.routine
        turn = self.in_turn(self.options, count) if options is None else options % self.options
        columns = {name: letters[turn] for name, letters in self._flags.items()}
        columns["salt"] = self.salts(count)
        for scalar in routine.of_kind(Scalar):
            columns[scalar.name] = self._scalars(scalar, count, zero_alpha)
        if options is not None and "beta" in columns:
            beta, shortcut = columns["beta"], (options // self.options + turn) % 3
            neither = np.where(np.isin(beta, (0, 1)), 2, beta)
            columns["beta"] = np.choose(shortcut, [0, 1, neither])
        for name in routine.bandwidths:
            longest = np.maximum(sizes["n"], sizes.get("m", 0))
            columns[name] = self.choose(_BANDWIDTHS, count) % (longest + 2)
        if any(array.structure == "rotation" for array in routine.arrays):
            columns["form"] = self.choose((-2, -1, -1, 0, 0, 1, 1), count)
        columns |= {name: np.full(count, value) for name, value in routine.defaults.items()}
        if routine.batch:
            columns["batch"] = self.choose((1, 2, 3), count)
        if routine.batch == "grouped":
            columns["groups"] = self.choose((1, 1, 2, 3), count)
        calls = Calls(routine, self.setup, columns).under(**setup).having(**sizes)
        return self.strided(calls, keep=tuple(sizes))

    def strided(
        self,
        calls: Calls,
        keep: tuple[str, ...] = (),
        tight: float = 0.3,
        aligned: float = 0.4,
        padded: bool = False,
    ) -> Calls:
        """Give each operand its strides and offset. Fast paths need all of them plain at once."""
        count, routine = len(calls), self.routine
        plain = self.random.rand(count) < (0 if padded else tight)
        shifted = self.random.rand(count) >= aligned
        columns = dict(calls.columns)
        calls = Calls(routine, calls.setup, columns)
        for array in (array for array in routine.arrays if not array.scalar):
            if not array.alias and (array.stride or not array.when):
                columns[f"{array.name}_offset"] = self.choose(range(16), count) * shifted
            if array.step:
                columns[array.step] = np.where(plain, 1, self.choose((1, 2, 3), count))
            if not array.stride or array.stride in keep:
                continue
            if array.matrix:
                least = Geometry(calls, array).tight
                roomy = least + padded + self.choose(_PADDINGS, count)
                # Some kernels only take their vector path when columns stay aligned.
                roomy = np.where(self.random.rand(count) < 0.15, roomy + -roomy % 16, roomy)
                columns[array.stride] = np.where(plain, least, roomy)
            else:
                increments = np.where(plain, 1, self.choose(_INCREMENTS, count))
                signed = routine.negative_increments
                columns[array.stride] = increments if signed else abs(increments)
        for array in routine.arrays:
            if (between := array.batch_stride) in routine.by_name:
                columns[between] = (
                    member_span(calls, array) + self.choose(_PADDINGS, count) * ~plain
                )
        return calls

    def _scalars(self, scalar: Scalar, count: int, zero_alpha: float) -> Column:
        element = scalar.element
        values: Any = COMPLEX_SCALARS if element.is_complex else REAL_SCALARS
        if self.routine.element.is_integer:
            values = (0, 1, 2, 3) if element.name == "uint8" else (0, 1, -1, 2, -3)
        if self.routine.solves:
            extra = (-4, 1 + 1j, -2 + 2j) if element.is_complex else (-4,)
            values = np.array([*values, *extra])
            values = values[has_exact_reciprocal(values)]
        drawn = self.choose(np.array(values) * 1.0, count)
        if scalar.name == "alpha":
            return np.where((drawn == 0) & (self.random.rand(count) >= zero_alpha), 2, drawn)
        # Overwriting and accumulating are what most callers ask for.
        usual = (scalar.name == "beta") & (self.random.rand(count) < 0.3)
        return np.where(usual, self.choose((0, 1), count), drawn)

    def untidy(self, element: Element, count: int) -> Column:
        """Scalars that fill the mantissa."""
        signs = self.choose((-1, 1), 2 * count)
        real, imaginary = (signs * self.random.uniform(0.5, 2, 2 * count)).reshape(2, -1)
        return representable(real + 1j * imaginary if element.is_complex else real, element)


def representable(values: Column, element: Element) -> Column:
    """The nearest values that the element type holds, still in double precision."""
    return values.astype(dtype_of(element)).astype(complex if element.is_complex else float)
