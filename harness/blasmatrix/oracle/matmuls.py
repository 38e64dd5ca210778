"""The check `Matmul`: the least and the greatest value that each output may have.

They are equal wherever the maths is exact. docs/matmul.md derives the bounds of the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blasmatrix.cases.arena import Arena, Operand, dtype_of, limits_of
from blasmatrix.cases.calls import Column, Data
from blasmatrix.cases.data import PERIOD, tile
from blasmatrix.cases.matmul_data import generate, held
from blasmatrix.oracle.values import Expected, ExpectedValues
from blasmatrix.routines.arguments import Array
from blasmatrix.routines.checks import Matmul
from blasmatrix.routines.elements import INT8, Element, S
from blasmatrix.routines.matmul import BLOCK, FIRST_OFFERED, IN_GROUPS

# What a maximum holds before the call. Poison would not do, since `fmax` passes over a NaN.
_STALE = 2.0**100
# GELU is 0.5·x·(1 + tanh(_LINEAR·x + _CUBIC·x³)), and its slope is never above _STEEPEST.
_LINEAR = np.sqrt(2 / np.pi)
_CUBIC, _STEEPEST = 0.044715 * _LINEAR, 1.13
# Twice the error of a GPU's instruction for tanh.
_TANH_ERROR = 2.0**-10
# Roundings beside those of a split sum: for the scales, alpha, C and the bias.
_ROUNDINGS = 4
# No part of a split sum has fewer terms.
_SHORTEST_PART = 16


@dataclass(frozen=True)
class Bounded:
    """Values, and how far a sound library may be from each."""

    value: Column
    error: Column

    @classmethod
    def between(cls, least: Column, most: Column) -> "Bounded":
        finite = np.isfinite(least) & np.isfinite(most)
        middle, half = (least + most) / 2, (most - least) / 2
        return cls(np.where(finite, middle, 0), np.where(finite, half, np.inf))

    @property
    def least(self) -> Column:
        return np.asarray(self.value - self.error)

    @property
    def most(self) -> Column:
        return np.asarray(self.value + self.error)

    def times(self, factor: Column | float) -> "Bounded":
        return Bounded(self.value * factor, np.where(factor == 0, 0, self.error * abs(factor)))

    def stored_as(self, element: Element) -> Expected:
        """Rounded to nearest. Types of one byte saturate, and the others overflow."""
        ends = []
        for end in (self.least, self.most):
            if element.size == 1:
                top = _largest(element)
                end = np.clip(end, -top - element.is_integer, top)
            rounded = np.rint(end) if element.is_integer else end.astype(dtype_of(element))
            ends.append(rounded.astype(float))
        stored = Bounded.between(*ends)
        return Expected(stored.value, stored.error)


def prepare(arena: Arena, _index_base: int = 1) -> ExpectedValues:
    """Store the inputs in the arena's image, and return the answers."""
    given, outputs = work_out(arena)
    for name, values in given.items():
        operand = arena.operands[name]
        operand.put(arena.image, tile(values, *operand.geometry.shape[1:]), is_read(operand))
    if mask := outputs.get("mask"):
        # Only a device's own check looks at part of a byte.
        _, rows, cols = arena.operands["mask"].geometry.shape
        whole = np.arange(rows)[:, None] < (arena.members["m"] // 8)[:, None, None]
        assert mask.bound is not None
        mask.bound = np.where(whole, tile(mask.bound, rows, cols), 255)
    return ExpectedValues(arena, outputs, lambda _: None)


def is_read(operand: Operand) -> Column:
    """In which members an operand is given values. In the others it is left as poison."""
    calls, name = operand.geometry.calls, operand.array.name
    if name in ("c", "d"):
        return np.asarray((calls["beta"] != 0) | (calls["vectors"] == "both"))
    return np.ones(len(calls), bool)


def work_out(arena: Arena) -> tuple[dict[str, Column], dict[str, Expected]]:
    """What the library is given, and what it must return. Where they repeat, one period of each."""
    maths = _Maths(arena)
    given = dict(maths.inputs)
    if "mask_in" in given:
        given["mask_in"] = maths.packed(given["mask_in"], "mask_in")
    for name in {"amax", "aux_amax"} & arena.operands.keys():
        given[name] = np.full((len(arena.members), 1, 1), _STALE)
    return given, {name: maths.expected(operand) for name, operand in arena.outputs.items()}


class _Maths:
    """The steps of one block's matmuls, each as (member, row, column)."""

    def __init__(self, arena: Arena) -> None:
        self._arena, self._calls = arena, arena.members
        calls, routine = self._calls, arena.calls.routine
        c, check = routine.by_name["c"], routine.check
        assert isinstance(c, Array)
        assert isinstance(check, Matmul)
        self._check, self._epilogue = check, str(calls["epilogue"][0])
        # The narrowest type in which a value may be kept on its way.
        self._carrier = S if c.element == INT8 else c.element
        self._unit = 2.0**-self._carrier.digits
        self._integers = calls.setup.data is not Data.RANDOM or routine.data[0].element.is_integer
        self._rows, self._cols = (held(calls, int(calls[name].max())) for name in "mn")
        self._source = "c" if "c" in arena.operands else "d"
        self.inputs = {
            name: generate(operand.geometry)
            for name, operand in arena.operands.items()
            if operand.array.role == "in" or name == self._source
        }

    def expected(self, operand: Operand) -> Expected:
        name, inputs = operand.array.name, self.inputs
        if name == "mask":
            # At an x of 0 either bit is right.
            sure, possible = (self.packed(b, name) for b in (self._x.least > 0, self._x.most >= 0))
            bits = Bounded.between(sure, possible)
            return Expected(bits.value, bits.error)
        if name == "dbias":
            result = self._bias_gradient(operand.array.element)
        elif name in ("amax", "aux_amax"):
            result = self._maximum(self._activated if name == "amax" else self._x)
        elif name == "aux":
            result = self._x.times(inputs.get("saux", 1.0))
        else:
            result = self._activated.times(inputs.get("sd", 1.0))
        return result.stored_as(operand.array.element)

    def packed(self, bits: Column, name: str) -> Column:
        """Eight rows to a byte, the first in its lowest bit."""
        rows = np.arange(8 * held(self._calls, self._arena.operands[name].geometry.shape[1]))
        if self._calls.setup.data is Data.PERIODIC:
            rows %= PERIOD
        return np.packbits(bits.take(rows, 1, mode="clip"), 1, "little").astype(float)

    def _each(self, name: str) -> Column:
        return self._calls.get(name, 1)[:, None, None]

    def _counts(self, name: str, length: int) -> Column:
        """How often each of the rows, columns or terms that are held occurs, as (member, place)."""
        size, places = self._calls[name][:, None], np.arange(length)
        if self._calls.setup.data is Data.PERIODIC:
            return np.asarray((size + PERIOD - 1 - places) // PERIOD)
        return np.asarray(places < size)

    @cached_property
    def _groups(self) -> list[Column]:
        """For each group of terms that share their scales, how often each term occurs in it."""
        calls, length = self._calls, self.inputs["a"].shape[2]
        if not IN_GROUPS.holds(calls)[0]:
            return [self._counts("k", length)]
        places, k = np.arange(length), calls["k"][:, None]
        total = -(-int(k.max()) // BLOCK)
        groups = [np.zeros((len(calls), length)) for _ in range(held(calls, total))]
        period = PERIOD if calls.setup.data is Data.PERIODIC else length + 1
        for group in range(total):
            start, end = (np.minimum(edge * BLOCK, k) for edge in (group, group + 1))
            before, through = ((edge + period - 1 - places) // period for edge in (start, end))
            groups[group % len(groups)] += through - before
        return groups

    def _scale(self, name: str, group: int, length: int) -> Column:
        """The scale of each row of A or each column of B within a group, as (member, line)."""
        if name not in self.inputs:
            return np.ones((1, 1))
        scales = self.inputs[name]
        if self._calls["scaling"][0] == f"blocks_{name[1]}":
            return scales[:, group, np.arange(length) // BLOCK]
        return scales[:, :, group]

    def _product(self) -> tuple[Column, Column, Column]:
        """The scaled product, the same on absolute values, and that without the scales."""
        a, b, rows, cols = self.inputs["a"], self.inputs["b"], self._rows, self._cols
        value, size, plain = np.zeros((3, len(self._calls), rows, cols))
        for group, counts in enumerate(self._groups):
            terms = a * counts[:, None, :]
            sums = tile(np.einsum("bik,bkj->bij", terms, b), rows, cols)
            sizes = tile(np.einsum("bik,bkj->bij", abs(terms), abs(b)), rows, cols)
            scale = (
                self._scale("sa", group, rows)[..., None] * self._scale("sb", group, cols)[:, None]
            )
            value, size, plain = value + scale * sums, size + abs(scale) * sizes, plain + sizes
        return value, size, plain

    @cached_property
    def _grain(self) -> Column:
        """A power of two of which every term of x is a multiple, on integer data."""
        each = self._each
        factors = [
            each("alpha") * each("scale_a") * each("scale_b"),
            each("beta") * each("scale_c"),
        ]
        grain = np.minimum(*map(_lowest_bit, factors))
        return np.asarray(np.minimum(grain, 1) if "bias" in self.inputs else grain)

    @cached_property
    def _roundings(self) -> Column:
        """How often a sum may be rounded to the carrier."""
        splits = self._each("splits")
        unknown = (self._each("algorithm") == FIRST_OFFERED) | (splits < 0)
        return np.asarray(_ROUNDINGS + np.where(unknown, self._each("k") // _SHORTEST_PART, splits))

    @cached_property
    def _x(self) -> Bounded:
        """What the activation is applied to."""
        inputs, check = self.inputs, self._check
        product, product_size, plain_size = self._product()
        alpha = inputs.get("alphas", self._each("alpha"))
        added = inputs.get("betas", self._each("beta")) * inputs.get("sc", 1) * inputs[self._source]
        bias = inputs.get("bias", 0)
        product_size = abs(alpha) * product_size
        size = product_size + abs(added) + abs(bias)
        summing = 2 * (self._each("k") + _ROUNDINGS) * 2.0**-check.sum_digits
        if check.factor_digits < self._calls.routine.data[0].element.digits:
            summing = summing + 4 * 2.0**-check.factor_digits
        digits = 31 if self._carrier.is_integer else check.sum_digits
        error = np.where(self._integers & (plain_size <= 2.0**digits), 0, summing * product_size)
        error = error + self._carried(size, self._carrier, self._grain, self._roundings)
        return Bounded(alpha * product + added + bias, error)

    def _carried(self, size: Column, element: Element, grain: Column, roundings: Column) -> Column:
        """The error of sums that are rounded to a type so often. `size` is that of their terms."""
        tiny = 0 if element.is_integer else limits_of(element).smallest_subnormal.astype(float)
        exact = self._integers & (size <= grain * 2.0**element.digits) & (grain >= tiny)
        error = np.where(exact, 0, roundings * (2.0**-element.digits * size + tiny))
        return np.where(size + error > _largest(element), np.inf, error)

    @cached_property
    def _activated(self) -> Bounded:
        x, kind = self._x, self._epilogue.partition("_")[0]
        # tanh may be worked out in the carrier's precision.
        tanh_error = _TANH_ERROR + 2 * self._unit
        if kind == "relu":
            return Bounded.between(np.maximum(x.least, 0), np.maximum(x.most, 0))
        if kind == "drelu":
            return x.times(self.inputs["mask_in"][:, : self._rows].astype(float))
        if kind == "gelu":
            value = 0.5 * x.value * (1 + _tanh(x.value))
            return Bounded(value, _STEEPEST * x.error + tanh_error * abs(x.value))
        if kind == "dgelu":
            kept = self.inputs["aux_in"]
            tanh, inner = _tanh(kept), kept * (_LINEAR + 3 * _CUBIC * kept**2)
            slope = 0.5 * (1 + tanh) + 0.5 * (1 - tanh**2) * inner
            error = _STEEPEST * x.error + tanh_error * (1 + abs(inner)) * abs(x.value)
            return Bounded(x.value * slope, error)
        return x

    def _bias_gradient(self, element: Element) -> Bounded:
        """The sums of the rows of D or of A, or of the columns of B."""
        along, grain, roundings = "k", np.ones((1, 1, 1)), self._roundings
        if self._epilogue in ("bgrada", "bgradb"):
            a, b = self.inputs["a"], self.inputs["b"].transpose(0, 2, 1)
            lines = tile(a, self._rows, 0) if self._epilogue == "bgrada" else tile(b, self._cols, 0)
            terms = Bounded(lines, np.zeros_like(lines))
        else:
            along, terms, roundings = "n", self._activated, np.array(_ROUNDINGS)
            grain = self._grain * (self._epilogue == "drelu_bgrad")
        counts = self._counts(along, terms.value.shape[2])[:, None, :].astype(float)
        terms = terms.times(counts)
        value, size, error = (
            each.sum(axis=2, keepdims=True) for each in (terms.value, abs(terms.value), terms.error)
        )
        error = error + self._carried(size, S, grain, self._each(along))
        return Bounded(value, error + self._carried(size, element, grain, roundings))

    def _maximum(self, values: Bounded) -> Bounded:
        """The largest absolute value over all members of each call."""
        rows, cols = self._counts("m", self._rows) > 0, self._counts("n", self._cols) > 0
        inside, arena = rows[:, :, None] & cols[:, None, :], self._arena
        ends = []
        for sizes in (abs(values.value) - values.error, abs(values.value) + values.error):
            largest = sizes.max(axis=(1, 2), where=inside, initial=0)
            ends.append(np.maximum.reduceat(largest, arena.firsts)[arena.owner, None, None])
        return Bounded.between(*ends)


def _tanh(x: Column) -> Column:
    return np.asarray(np.tanh(x * (_LINEAR + _CUBIC * x * x)))


def _lowest_bit(numbers: Column) -> Column:
    """The largest power of two that divides each number. For 0 that is infinite."""
    fraction, power = np.frexp(numbers)
    whole = (fraction * 2.0**53).astype(np.int64)
    return np.where(whole == 0, np.inf, np.ldexp((whole & -whole).astype(float), power - 53))


def _largest(element: Element) -> float:
    return 2.0**element.digits - 1 if element.is_integer else float(limits_of(element).max)
