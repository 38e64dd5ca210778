"""Finds the simplest clauses that cover some failing calls, and few passing ones.

Data can hide a fault, so a passing call proves less than a failing one. A clause therefore covers
every failure that it is fitted to, and each of its conditions must keep out more passing calls
than chance would.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from blasmatrix.cases import terms
from blasmatrix.cases.calls import Column
from blasmatrix.repro.conditions import (
    COMPOUND,
    Clause,
    Condition,
    Kind,
    Table,
    holds,
    shared_conditions,
)

_MOST_CLAUSES = 5
_OF_SOME_DATA = ("at", "tie", "scale")
# A split is sought from the conditions of so many failing calls, and so many of those are tried.
_SEEDS, _SPLITS = 8, 10
# Two clauses replace one if they keep out this share of its passing calls, and of all its calls.
_SHARE_OF_PASSES, _SHARE_OF_CALLS = 0.25, 0.05


@dataclass(frozen=True)
class Sample:
    """Calls that fail and calls that pass, as the values of the terms that `kinds` lists.

    `guesses` are the clauses that an earlier sample gave.
    """

    kinds: Mapping[str, Kind]
    failing: Table
    passing: Table
    guesses: tuple[Clause, ...] = ()

    @property
    def failures(self) -> int:
        return len(self.failing[terms.ROUTINE])

    @property
    def passes(self) -> int:
        return len(self.passing[terms.ROUTINE])

    def of_failures(self, chosen: Column) -> "Sample":
        return replace(self, failing=_rows(self.failing, chosen))

    def within(self, clause: Clause) -> "Sample":
        failing, passing = (_rows(t, holds(clause, t)) for t in (self.failing, self.passing))
        return replace(self, failing=failing, passing=passing)

    def covered_passes(self, clauses: list[Clause]) -> int:
        return int(np.any([holds(clause, self.passing) for clause in clauses], axis=0).sum())


def separate(sample: Sample) -> list[Clause]:
    """Clauses that between them cover all the failures.

    A row-major call is a column-major one with its arguments exchanged. So where one clause does
    not fit, each layout gets its own.
    """
    whole = [fit(sample)]
    layouts = np.unique(sample.failing["layout"]).tolist()
    if len(layouts) == 1 or sample.covered_passes(whole) < 2:
        return _simplest(sample)
    apart: list[Clause] = []
    for layout in layouts:
        condition = Condition("layout", (layout,))
        apart += [(*clause, condition) for clause in _simplest(sample.within((condition,)))]
    # A mirror image is believed on less evidence than any other split.
    numeric = {tuple(c for c in each if sample.kinds[c.term] is not Kind.CHOICE) for each in apart}
    share = 0 if len(numeric) == len(apart) == len(layouts) else _SHARE_OF_CALLS
    return apart if _is_tighter(apart, whole, sample, share) else _simplest(sample)


def fit(sample: Sample) -> Clause:
    """The clause that covers all the failures, with the conditions that keep passes out."""
    conditions = shared_by_failures(sample)
    barred = np.array([~each.holds(sample.passing[each.term]) for each in conditions])
    costs = np.array([each.cost for each in conditions])
    barred_bits = np.packbits(barred, axis=1)  # Several times faster to count.

    def worths(chosen: list[int]) -> Column:
        """What each condition would add to the chosen ones, in bits beyond its cost."""
        left = ~barred[chosen].any(axis=0)
        gains = np.bitwise_count(barred_bits & np.packbits(left)).sum(axis=1).tolist()
        passes, failures = int(left.sum()), sample.failures
        bits = {gain: _bits(gain, passes, failures) for gain in set(gains)}
        return np.asarray([bits[gain] for gain in gains] - costs)

    def grown(*stages: Column | bool) -> list[int]:
        """Conditions chosen one by one, from those that each stage allows."""
        chosen: list[int] = []
        for eligible in stages:
            while (worth := np.where(eligible, worths(chosen), 0)).max() > 0:
                chosen.append(int(worth.argmax()))
        # An early choice may have stood in for later ones, so each is made again given the others.
        for index in sorted(chosen, key=lambda index: -costs[index]):
            chosen.remove(index)
            if (worth := worths(chosen)).max() > 0:
                chosen.append(int(worth.argmax()))
        return chosen

    def badness(chosen: list[int]) -> float:
        return float(3 * (~barred[chosen].any(axis=0)).sum() + costs[chosen].sum())

    is_simple = np.array([sample.kinds[each.term] not in COMPOUND for each in conditions])
    best = min(grown(is_simple, True), grown(True), key=badness)
    return tuple(conditions[index] for index in sorted(best))


def shared_by_failures(sample: Sample) -> list[Condition]:
    """Every condition that all the failures meet."""
    return [
        condition
        for term, kind in sample.kinds.items()
        if not _is_redundant(term, kind, sample.failing)
        for condition in shared_conditions(term, kind, sample.failing[term])
    ]


def _is_redundant(term: str, kind: Kind, failing: Table) -> bool:
    """Whether a simpler term says all that this one could."""
    if kind in (Kind.DIFFERENCE, Kind.PRODUCT):
        varying = [name for name in terms.names(term) if np.ptp(failing[name])]
        return len(varying) < 2
    if kind is Kind.OFFSET:  # At a protected page, an operand's offset follows from its size.
        at_page = (failing["place"] != "packed") & (
            failing["focus"] == term.removesuffix("_offset")
        )
        return bool(at_page.all())
    # These belong to some kinds of data, and elsewhere would only stand for the other kinds.
    return term in _OF_SOME_DATA and not np.ptp(failing[term])


def _bits(barred: int, passes: int, failures: int) -> float:
    """How unlikely it is that so many calls, taken at random, are all passes."""
    calls = passes + failures
    log = math.lgamma(calls + 1) - math.lgamma(calls - barred + 1)
    log -= math.lgamma(passes + 1) - math.lgamma(passes - barred + 1)
    return log / math.log(2)


def _is_loose(clauses: list[Clause], sample: Sample) -> bool:
    passes = sample.covered_passes(clauses)
    return passes > 2 and passes > _SHARE_OF_CALLS * (passes + sample.failures)


def _is_tighter(
    new: list[Clause], old: list[Clause], sample: Sample, share_of_calls: float = _SHARE_OF_CALLS
) -> bool:
    before = sample.covered_passes(old)
    gain = before - sample.covered_passes(new)
    least = max(_SHARE_OF_PASSES * before, share_of_calls * (before + sample.failures))
    return gain >= least and _bits(gain, before, sample.failures) > _cost(new) - _cost(old) + 8


def _cost(clauses: list[Clause]) -> float:
    return sum(each.cost for each in {each for clause in clauses for each in clause})


def _simplest(sample: Sample) -> list[Clause]:
    """The clauses that splitting gives, less any split that has turned out to be needless."""
    clauses = _split_up(sample)
    for pair in itertools.combinations(list(clauses), 2):
        if len(clauses) > 2 and set(pair) <= set(clauses):
            own = holds(pair[0], sample.failing) | holds(pair[1], sample.failing)
            both = fit(part := sample.of_failures(own))
            if not _is_tighter(list(pair), [both], part):
                clauses = [both, *(clause for clause in clauses if clause not in pair)]
    return clauses


def _split_up(sample: Sample, most: int = _MOST_CLAUSES) -> list[Clause]:
    whole = fit(sample)
    if most == 1 or not _is_loose([whole], sample):
        return [whole]
    pairs = [_pair(sample, part) for part in _parts(sample.within(whole))]

    def badness(pair: list[Clause]) -> float:
        return sample.covered_passes(pair) + _cost(pair) / 4

    best = min(filter(None, pairs), key=badness, default=None)
    if best is None or not _is_tighter(best, [whole], sample):
        return [whole]
    # The tighter of the two keeps all that it covers, and the other may split further.
    tight = min(best, key=lambda clause: sample.covered_passes([clause]))
    own = holds(tight, sample.failing)
    if own.all():
        return [tight]
    first = _split_up(sample.of_failures(own), most // 2)
    return first + _split_up(sample.of_failures(~own), most - len(first))


def _parts(sample: Sample) -> list[Column]:
    """Parts of the failures that one condition picks out, with few passes beside them."""
    seeds = np.unique(np.linspace(0, sample.failures - 1, _SEEDS).astype(int))
    conditions = dict.fromkeys(
        each for seed in seeds for each in shared_by_failures(sample.of_failures(np.array([seed])))
    )
    best: dict[object, tuple[float, Column]] = {}
    for condition in conditions:
        part = condition.holds(sample.failing[condition.term])
        if not part.all():
            passes = int(condition.holds(sample.passing[condition.term]).sum())
            failures = int(part.sum())
            doubt = condition.cost + _entropy(failures, passes)
            doubt += _entropy(sample.failures - failures, sample.passes - passes)
            # Only the best of each form, or one term's many near misses would crowd out the rest.
            form = condition.term, condition.is_bound, bool(condition.modulus)
            if form not in best or doubt < best[form][0]:
                best[form] = doubt, part
    ranked = [part for _, part in sorted(best.values(), key=lambda each: each[0])]
    earlier = [holds(clause, sample.failing) for clause in sample.guesses]
    parts = [part for part in earlier if part.any() and not part.all()] + ranked[:_SPLITS]
    return list({part.tobytes(): part for part in parts}.values())


def _entropy(failures: int, passes: int) -> float:
    return -sum(n * math.log2(n / (failures + passes)) for n in (failures, passes) if n)


def _pair(sample: Sample, part: Column) -> list[Clause]:
    """A clause for the failures outside the part and one for the rest, or nothing if one does."""
    pair = [fit(sample.of_failures(~part))]
    for _ in range(2):
        rest = ~holds(pair[-1], sample.failing)
        if not rest.any():
            rest = part
        pair = [pair[-1], fit(sample.of_failures(rest))]
    return pair if (holds(pair[0], sample.failing) | holds(pair[1], sample.failing)).all() else []


def _rows(table: Table, chosen: Column) -> Table:
    rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    return {term: column[rows] for term, column in table.items()}
