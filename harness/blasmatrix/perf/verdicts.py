"""From times to a verdict. The unit of evidence is a pair of processes, never a single sample.

Samples within one process share its memory layout, so they agree with each other far better than
with another process of the same library.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from statistics import fmean, median, pvariance, variance
from typing import NamedTuple

FALSE_ALARMS = 0.01
# The numbers of process pairs after which the evidence is weighed. Time may run out in between.
LOOKS = (5, 7, 10, 14, 20, 28, 40, 56, 80)
# This share of the pairs is set aside at each end, since a busy machine spoils whole processes.
_TRIMMED = 0.125
# Before the first look, a change counts if each of so many pairs shows at least this factor.
_GROSS = {2: 10.0, 3: 3.0, 4: 2.0}
# An interval that reaches this many thresholds above 1 rules out too little to be a comparison.
_WIDEST = 10


class Pair(NamedTuple):
    """Two processes' log ratio, and how many seconds more an empty kernel took in ours."""

    log: float
    handicap: float = 0.0


@dataclass(frozen=True)
class Ratio:
    """Our time divided by the other's, with its confidence interval where there is one."""

    value: float
    low: float | None
    high: float | None
    verdict: str


@dataclass(frozen=True)
class DecisionRule:
    """How times become a verdict.

    `threshold` is the relative change that must not be missed, among so many `comparisons`.
    """

    threshold: float
    comparisons: int

    @property
    def risk(self) -> float:
        """The chance that one interval misses: the whole rate, shared by every look at each."""
        return FALSE_ALARMS / self.comparisons / (len(LOOKS) + 1)

    def judge(self, pairs: Sequence[Pair], drift: float = 0.0) -> Ratio:
        """`drift` is doubt that the pairs cannot show."""
        logs, handicaps = zip(*pairs, strict=True)
        count, cut = len(logs), int(len(logs) * _TRIMMED)
        if self.is_gross(pairs):
            low, centre, high = (math.exp(each(logs)) for each in (min, median, max))
            return Ratio(centre, low, high, "slower" if centre > 1 else "faster")
        if count < LOOKS[0]:
            return Ratio(math.exp(fmean(logs)), None, None, "inconclusive")
        freedom, inflation = count - 2 * cut - 1, 1.0
        if spread := pvariance(handicaps):
            # Read the ratio off at no handicap. The fitted slope costs a degree of freedom.
            slope = _slope(pairs)
            logs = tuple(log - slope * handicap for log, handicap in pairs)
            inflation = freedom / (freedom - 1) * (1 + fmean(handicaps) ** 2 / spread)
            freedom -= 1
        kept = sorted(logs)[cut : count - cut]
        centre = fmean(kept)
        # Yuen's standard error of a trimmed mean.
        winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
        error = math.sqrt(variance(winsorised) * (count - 1) / len(kept) / (len(kept) - 1))
        reach = student(freedom, self.risk) * error * math.sqrt(inflation) + drift
        limit = math.log1p(self.threshold)
        if abs(centre) - reach > limit / 4 and abs(centre) > limit / 2:
            verdict = "slower" if centre > 0 else "faster"
        else:
            verdict = "same" if abs(centre) + reach < limit else "inconclusive"
        low, high = (math.exp(min(centre + sign * reach, 100)) for sign in (-1, 1))
        return Ratio(math.exp(centre), low, high, verdict)

    def settled(self, pairs: Sequence[Pair]) -> bool:
        """Whether sampling stops here."""
        if len(pairs) >= LOOKS[-1] or self.is_gross(pairs):
            return True
        return len(pairs) in LOOKS and self.judge(pairs).verdict != "inconclusive"

    def is_gross(self, pairs: Sequence[Pair]) -> bool:
        """Whether these few pairs all show a change that no noise explains."""
        return len(pairs) in _GROSS and self._all_beyond(pairs, _GROSS[len(pairs)])

    def looks_gross(self, pairs: Sequence[Pair]) -> bool:
        """Whether `is_gross` may yet hold after more pairs."""
        return 0 < len(pairs) < max(_GROSS) and self._all_beyond(pairs, min(_GROSS.values()))

    def bounds(self, high: float | None) -> bool:
        """Whether an interval with this upper end rules out a large slowdown."""
        return high is not None and high < 1 + _WIDEST * self.threshold

    def _all_beyond(self, pairs: Sequence[Pair], factor: float) -> bool:
        least = math.log(factor * (1 + self.threshold))
        return all(pair.log > least for pair in pairs) or all(pair.log < -least for pair in pairs)


def _slope(pairs: Sequence[Pair]) -> float:
    """Theil and Sen's, which a spoilt process does not tilt."""
    return median(
        (one.log - other.log) / (one.handicap - other.handicap)
        for one, other in combinations(pairs, 2)
        if one.handicap != other.handicap
    )


def paired(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The log ratio of two processes. Noise only adds time, so the fastest third counts."""
    one, other = (fmean(sorted(times)[: -(-len(times) // 3)]) for times in (ours, theirs))
    return math.log(one / other)


@cache
def student(freedom: int, risk: float) -> float:
    """The value that Student's t exceeds in size with the chance `risk`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if 1 - _within(freedom, angle) > risk else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _within(freedom: int, angle: float) -> float:
    """P(|t| < √freedom · tan(angle)), a finite series in the angle's cosine."""
    odd, cosine = freedom % 2, math.cos(angle)
    term, total = cosine**odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total
