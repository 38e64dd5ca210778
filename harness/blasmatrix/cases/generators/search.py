"""Candidates for the search: calls of every size up to the middling, and their neighbours."""

from dataclasses import dataclass

import numpy as np

from blasmatrix.cases.calls import Calls, Column, Placement
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.validity import can_be_shared, member_span
from blasmatrix.routines.arguments import Scalar
from blasmatrix.routines.routine import Routine

_LONGEST_LINE = 1 << 23
# Libraries choose kernels by the alignment of lines, up to this many elements.
_ALIGNMENT = 16


def transpositions(routine: Routine) -> list[str]:
    """The flags that say whether an operand is transposed."""
    return list(dict.fromkeys(array.op for array in routine.arrays if array.op))


@dataclass(frozen=True)
class Candidates:
    """Draws calls whose dimensions go up to `longest`. They all have the same columns.

    `transposed` has an N or a T for each of the routine's `transpositions`, or is empty for any.
    With `zero_strides`, some batches share an input.
    """

    draw: Draw
    transposed: str = ""
    zero_strides: bool = False
    longest: int = 16_384
    largest_batch: int = 512

    def fresh(self, count: int) -> Calls:
        """Sizes are even on a log scale, and rounded up to multiples of 1 to 128."""
        draw, routine = self.draw, self.draw.routine
        shared, alike = draw.choose(range(8), count), self._chance(0.5, count)
        columns = {}
        for name in routine.dimensions:
            multiple = 2 ** np.where(alike, shared, draw.choose(range(8), count))
            longest = _LONGEST_LINE if routine.level == 1 and not self._far else self.longest
            rounded = -(-self._log_uniform(longest, count) // multiple) * multiple
            # A product with one row or column is often handed to another routine's kernels.
            columns[name] = np.where(self._chance(0.2 if self._far else 0.03, count), 1, rounded)
        if routine.level > 1 and not self._far:
            # A few are very long one way, and thin the other ways.
            long, which = self._chance(0.02, count), draw.choose(routine.dimensions, count)
            for name in routine.dimensions:
                line = self.longest * self._log_uniform(_LONGEST_LINE // self.longest, count)
                thin = self._log_uniform(16, count)
                stretched = np.where(which == name, line + columns[name] % 64, thin)
                columns[name] = np.where(long & self._has_thin_shapes, stretched, columns[name])
        if routine.batch:
            columns["batch"] = self._log_uniform(self.largest_batch, count)
        calls = self._with_options(draw.calls(columns))
        return self._laid_out(self._with_scalars(self._within_limits(calls)))

    def near(self, parents: Calls) -> Calls:
        """For each call one with other remainders or sizes, and mostly with the same alignment."""
        count = len(parents)
        names = [*parents.routine.dimensions, *(["batch"] if parents.routine.batch else [])]
        moved = {name: self._moved(parents[name]) for name in names}
        calls = self._within_limits(parents.having(**moved, salt=self.draw.salts(count)))
        calls = self._either(0.3, self._with_scalars(calls), calls)
        return self._either(0.15, self._laid_out(calls), self._aligned_as(parents, calls))

    def siblings(self, calls: Calls, usual_only: Column) -> Calls:
        """The same calls with the other kinds of beta, which may have kernels of their own."""
        found = calls.take(slice(0))
        for beta in (0, 1, -1) if "beta" in calls.columns else ():
            wanted = (calls["beta"] != beta) & ~(usual_only & (beta == -1))
            others = calls.take(wanted)
            found = found.followed_by(others.having(beta=others["beta"] * 0 + beta))
        return found

    @property
    def _far(self) -> bool:
        return self.draw.setup.place is Placement.FAR

    @property
    def _has_thin_shapes(self) -> bool:
        routine = self.draw.routine
        return all(array.structure == "general" for array in routine.arrays) and not routine.banded

    def _chance(self, probability: float, count: int) -> Column:
        return np.asarray(self.draw.random.rand(count) < probability)

    def _log_uniform(self, largest: int, count: int) -> Column:
        return np.asarray((largest + 1.0) ** self.draw.random.rand(count)).astype(int)

    def _either(self, probability: float, some: Calls, others: Calls) -> Calls:
        chosen = self._chance(probability, len(some))
        return some.having(**{n: np.where(chosen, some[n], others[n]) for n in some.columns})

    def _moved(self, sizes: Column) -> Column:
        random, count = self.draw.random, len(sizes)
        step = np.minimum(sizes & -sizes, 8)  # This keeps the size as round as it was.
        scaled = np.ceil(sizes * np.exp(random.normal(-0.1, 0.45, count)) / step) * step
        # The least that a tile can leave over, or lack.
        tile, rest = self.draw.choose((16, 32, 64, 128), count), self.draw.choose((1, 8), count)
        choices = [
            sizes,
            sizes + step * random.randint(-16, 17, count),
            sizes + random.randint(-64, 65, count),
            scaled.astype(int),
            sizes - sizes % tile + self.draw.choose((1, 1, 2, -1), count) * rest,
        ]
        moved = np.choose(self.draw.choose((0, 0, 0, 1, 2, 3, 3, 3, 4, 4), count), choices)
        return np.where(moved > 0, moved, sizes)

    def _within_limits(self, calls: Calls) -> Calls:
        routine = calls.routine
        longest = self.longest
        if not self._far and (routine.level == 1 or self._has_thin_shapes):
            longest = _LONGEST_LINE
        sizes = {name: np.minimum(calls[name], longest) for name in routine.dimensions}
        if routine.batch:
            sizes["batch"] = np.minimum(calls["batch"], self.largest_batch)
        return calls.having(**sizes)

    def _with_options(self, calls: Calls) -> Calls:
        columns = {}
        for flag, letter in zip(transpositions(calls.routine), self.transposed, strict=False):
            letters = ["N"] if letter == "N" else ["T", "T", "C"]
            columns[flag] = self.draw.choose(letters, len(calls))
        if "groups" in calls.columns:  # Few libraries take more than one.
            columns["groups"] = np.where(self._chance(0.1, len(calls)), calls["groups"], 1)
        return calls.having(**columns)

    def _with_scalars(self, calls: Calls) -> Calls:
        """Mostly the usual ones. All have exact reciprocals, and keep even 16-bit sums exact."""
        routine, columns = calls.routine, {}
        for scalar in routine.of_kind(Scalar):
            if scalar.use != "factor":
                continue
            values: list[complex] = [0, 1] * 12 if scalar.name == "beta" else [1] * 4
            values += [-1, 2] if routine.digits >= 24 else [-1]
            if scalar.element.is_complex:
                values += [1j, 1 + 1j]
            columns[scalar.name] = self.draw.choose(np.array(values) * 1.0, len(calls))
        return calls.having(**columns)

    def _laid_out(self, calls: Calls) -> Calls:
        """Half are tight, a quarter have aligned lines, and a quarter have odd strides."""
        draw = self.draw
        tight = draw.strided(calls, tight=1, aligned=1)
        padded = {
            array.stride: tight[array.stride] + -tight[array.stride] % _ALIGNMENT
            for array in calls.routine.arrays
            if array.matrix and array.stride
        }
        aligned = _spaced(self._either(1 / 3, tight.having(**padded), tight), None)
        calls = self._either(0.25, draw.strided(calls, tight=0.1, aligned=0.3), aligned)
        for array in calls.routine.arrays:
            if self.zero_strides and can_be_shared(calls.routine, array):
                between = calls[array.batch_stride] * self._chance(0.85, len(calls))
                calls = calls.having(**{array.batch_stride: between})
            if self._far and array.name == draw.setup.focus and not array.matrix:
                calls = calls.having(**{array.stride: 1})
        return calls

    def _aligned_as(self, parents: Calls, calls: Calls) -> Calls:
        strides = {}
        for array in calls.routine.arrays:
            if array.matrix and array.stride:
                least = Geometry(calls, array).tight
                strides[array.stride] = least + (parents[array.stride] - least) % _ALIGNMENT
        return _spaced(calls.having(**strides), parents)


def _spaced(calls: Calls, parents: Calls | None) -> Calls:
    """The members of strided batches side by side, or as their parents had them."""
    strides = {}
    for array in calls.routine.arrays:
        if array.batch_stride in calls.columns:
            least = member_span(calls, array)
            old = parents[array.batch_stride] if parents else least
            strides[array.batch_stride] = (least + (old - least) % _ALIGNMENT) * (old > 0)
    return calls.having(**strides)
