"""Matmuls of every form. A *form* is one choice of the flags that say which operands a call has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from blasmatrix.cases.calls import Calls, Column, Layout
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.search import Candidates
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.matmul_rules import form_rules, has, one_member_only
from blasmatrix.cases.validity import can_be_shared, member_span
from blasmatrix.routines.matmul import BLOCK, FACTORS, FIRST_OFFERED, IN_GROUPS, TUNING

Form = Mapping[str, str]
# How many times as likely as the others a flag's first word is.
_PLAINER = {"scaling": 1, "maxima": 1, "source": 3, "vectors": 2}
_WORKSPACES = ("ample", "ample", "absent", "exact", "dirty", "dirty")
# How many parts a sum has, and how many terms it leaves over.
_UNEVEN = ((2, 1), (3, 2), (4, 1), (12, 8), (32, 16))
# The small operands that are not always aligned.
_SHIFTED = ("bias", "sa", "sb", "sc", "sd", "saux")
# Libraries' fastest kernels want each line aligned to so many bytes.
_ALIGNMENT = 16


def forms(draw: Draw, count: int, **fixed: str) -> Iterator[Form]:
    """So many forms. Every other one has no epilogue or a bias, and the rest take all in turn."""
    flags = {flag.name: list(flag.letters) for flag in draw.routine.maths_flags}
    epilogues = flags.pop("epilogue")
    drawn = 8 * count + len(epilogues)
    # Maxima and vectors of scalars serve to quantise, and few libraries have them otherwise.
    quantises = draw.routine.element.size == 1
    rarer = {
        "maxima": not quantises,
        "vectors": not (quantises and draw.routine.element.is_integer),
    }
    columns = {}
    for name, (first, *others) in flags.items():
        weight = _PLAINER[name] * (16 if rarer.get(name) else 1)
        columns[name] = draw.choose([first] * weight + others, drawn)
    columns["epilogue"] = draw.in_turn(epilogues, drawn).repeat(2)[:drawn]
    usual = epilogues[: 1 if draw.setup.layout is Layout.ROW else 2]
    columns["epilogue"][1::2] = draw.choose(usual, drawn // 2)
    # Mostly, a form with a rare epilogue is plain otherwise: few are served in combination.
    plainer = ~np.isin(columns["epilogue"], epilogues[:2]) & (draw.random.rand(drawn) < 0.7)
    for name, word in (("vectors", "none"), ("scaling", flags["scaling"][:2][-1])):
        columns[name] = np.where(plainer, word, columns[name])
    if "both" in flags["maxima"]:
        kept = np.isin(columns["epilogue"], ("gelu_aux", "gelu_aux_bias"))
        maxima = np.where(columns["maxima"] == "both", "d", columns["maxima"])
        columns["maxima"] = np.where(kept & (maxima == "d"), "both", maxima)
    broadcast = "row" if draw.setup.layout is Layout.ROW else "column"
    sources = columns["source"]
    columns["source"] = np.where(np.isin(sources, ("row", "column")), broadcast, sources)
    if draw.setup.interface == "host":  # Vectors lie on the device, where no host's beta can be.
        columns["vectors"] = np.where(columns["vectors"] == "both", "alpha", columns["vectors"])
    calls = Calls(draw.routine, draw.setup, columns | {"salt": np.zeros(drawn)}).having(**fixed)
    broken = np.any([np.asarray(each) for each, _ in form_rules(calls)], axis=0)
    for row in np.flatnonzero(~broken)[:count]:
        yield {name: str(calls[name][row]) for name in columns}


def plain(draw: Draw, count: int) -> Calls:
    """Small calls that any library takes, and that change their outputs."""
    sizes = draw.shapes((16, 32), count) | {"transa": "T", "transb": "N", "batch": 1}
    if draw.setup.layout is Layout.ROW:
        sizes |= {"mixed": "both"}
    return draw.strided(draw.calls(sizes | {"alpha": 2.0, "beta": 1.0}), tight=1, aligned=1)


@dataclass(frozen=True)
class Matmuls(Candidates):
    """Draws calls of one form, for the first algorithm that is offered."""

    form: Form = field(default_factory=dict)
    largest_batch: int = 5

    def fresh(self, count: int) -> Calls:
        """Sizes spread over a log scale. Most are round, and some are just past a round one."""
        draw, columns = self.draw, {}
        is_round = self._chance(0.85 if self._has_bytes else 0.55, count)
        for name in draw.routine.dimensions:
            multiple = draw.choose((16, 16, 32, 64) if self._has_bytes else (8, 8, 16, 64), count)
            size = self._log_uniform(self.longest, count)
            size = np.maximum(size, self._log_uniform(self.longest, count))
            past = size - size % 64 + draw.choose((1, 1, 2, 3, 4, 8), count)
            odd = np.where(self._chance(0.4, count), past, size)
            keeps_round = is_round | self._chance(0.3, count)
            if name == "n":  # It seldom decides which kernels can be used.
                keeps_round &= self._chance(0.7, count)
            columns[name] = np.where(keeps_round, size + -size % multiple, odd)
        batch = draw.choose(range(2, self.largest_batch + 2), count) - 1
        columns["batch"] = np.where(self._chance(0.2, count), batch, 1)
        calls = self._with_options(draw.calls(columns | dict(self.form)))
        return self._laid_out(self._with_scalars(self._within_limits(calls)))

    def near(self, parents: Calls) -> Calls:
        first = dict.fromkeys(TUNING, 0) | {"algorithm": FIRST_OFFERED}
        calls = super().near(parents.having(**first))
        # A single call has no strides to keep.
        return calls.having(batch=np.where(parents["batch"] > 1, calls["batch"], 1))

    def siblings(self, calls: Calls, usual_only: Column) -> Calls:
        return calls.take(slice(0))

    def grown(self, calls: Calls) -> Calls:
        """Calls with other remainders and the same alignments, which the same algorithms suit."""
        sizes = {}
        for name in calls.routine.dimensions:
            step = np.gcd(calls[name], _ALIGNMENT)
            sizes[name] = calls[name] + step * self.draw.choose(
                (0, 0, 1, 1, 2, 3, 5, 8), len(calls)
            )
        return self._aligned_as(calls, calls.having(**sizes))

    def uneven(self) -> Calls:
        """Aligned calls whose sums split into parts of whole blocks, and leave some terms over."""
        parts, rest = np.array(_UNEVEN).T
        calls = self.fresh(len(parts))
        # Where the terms of a sum lie side by side, their count has to keep lines aligned.
        side_by_side = (rest % 8 == 0) ^ (self.draw.setup.layout is Layout.ROW)
        flags = {
            "transa": np.where(side_by_side, "T", "N"),
            "transb": np.where(side_by_side, "N", "T"),
        }
        sizes = {name: calls[name] + -calls[name] % _ALIGNMENT for name in "mn"}
        calls = calls.having(**flags, **sizes, k=parts * BLOCK + rest)
        return self._laid_out(calls.having(mixed="none", workspace="dirty", batch=1), loose=0)

    def resized(self, calls: Calls, **sizes: Column | int) -> Calls:
        """The calls with some other sizes or flags."""
        return self._laid_out(self._within_limits(calls.having(**sizes)))

    @property
    def _has_bytes(self) -> bool:
        """Whether its factors have 8 bits. Matrix units take those only if they are aligned."""
        return self.draw.routine.data[0].element.size == 1

    def _within_limits(self, calls: Calls) -> Calls:
        sizes = {name: np.minimum(calls[name], self.longest) for name in "mnk"}
        for name in "mn":
            sizes[name] += -sizes[name] % 4 * IN_GROUPS.holds(calls)
        batch = np.minimum(calls["batch"], self.largest_batch)
        return calls.having(**sizes, batch=np.where(one_member_only(calls), 1, batch))

    def _with_options(self, calls: Calls) -> Calls:
        draw, count = self.draw, len(calls)
        mixed = draw.choose(("none",) * 9 + ("a", "b", "both"), count)
        columns = {"mixed": mixed, "workspace": draw.choose(_WORKSPACES, count)}
        if self._has_bytes:
            # Matrix units also want the terms of a sum side by side, in both factors.
            by_rows, usual = draw.setup.layout is Layout.ROW, self._chance(0.95, count)
            for name, letters in (("a", "TN"), ("b", "NT")):
                reordered = by_rows ^ np.isin(mixed, (name, "both"))
                wanted = np.where(reordered, letters[1], letters[0])
                columns[f"trans{name}"] = np.where(usual, wanted, calls[f"trans{name}"])
        if "scale_a" in calls.columns:
            columns["accumulation"] = draw.choose(("usual", "usual", "fast"), count)
        return calls.having(**columns, padding=draw.choose((0, 0, 1), count))

    def _with_scalars(self, calls: Calls) -> Calls:
        """Powers of two, or 0. Fractions bring sums down to where GELU bends."""
        draw, count = self.draw, len(calls)
        alphas = [1.0, 1.0, 1.0, 1.0, -1.0, 2.0]
        if not draw.routine.element.is_integer or draw.routine.element.size == 1:
            alphas += [0.5] + [0.25, 0.125] * 3 * ("gelu" in self.form.get("epilogue", ""))
        columns = {
            "alpha": draw.choose(alphas, count) * self._chance(0.98, count) + 0.0,
            "beta": draw.choose((0.0, 0.0, 0.0, 1.0, 1.0, -1.0, 2.0), count),
        }
        if self.form.get("vectors") == "alpha" and draw.setup.interface == "device":
            columns["beta"] *= 0
        for operand, name in FACTORS.items():
            if name in calls.routine.defaults:
                drawn = draw.choose((0.5, 2.0, 2.0, -1.0, 1.0), count)
                columns[name] = np.where(has(calls, operand), drawn, 1.0)
        return calls.having(**columns)

    def _laid_out(self, calls: Calls, loose: float = 0.2) -> Calls:
        """The share `loose` have any strides and offsets, and the others aligned lines."""
        draw, count = self.draw, len(calls)
        is_loose = self._chance(loose / 4 if self._has_bytes else loose, count)
        for array in calls.routine.arrays:
            unit = np.where(
                is_loose, draw.choose((1, 1, 2, 4), count), _ALIGNMENT // array.element.size
            )
            present, columns = has(calls, array.name), {}
            if array.stride:
                least = Geometry(calls, array).tight
                columns[array.stride] = least + -least % unit + unit * self._gaps(count) * present
                columns[f"{array.name}_offset"] = unit * self._gaps(count) * present
            elif array.name in _SHIFTED:
                shifted = present & self._chance(0.04, count) & ~one_member_only(calls)
                columns[f"{array.name}_offset"] = draw.choose((1, 2, 4), count) * shifted
            calls = calls.having(**columns)
            if array.batch_stride in calls.columns:
                least = member_span(calls, array)
                shared = can_be_shared(calls.routine, array) & self._chance(0.25, count)
                between = least + -least % unit + unit * self._gaps(count)
                used = present & (calls["batch"] > 1) & ~shared
                calls = calls.having(**{array.batch_stride: between * used})
        return calls

    def _gaps(self, count: int) -> Column:
        return self.draw.choose((0, 0, 0, 0, 1, 3), count)
