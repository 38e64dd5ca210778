"""Telling a flaky case from one that fails each time after certain others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from blasmatrix.gtest.binary import Binary, Case
from blasmatrix.gtest.invocation import Invocation

SEARCH_STARTS = 60  # Processes that one run may spend on shortening orders.


@dataclass
class Replayer:
    """Runs cases again in an order in which they have run before."""

    binary: Binary
    device: Mapping[str, str]
    starts_left: int = SEARCH_STARTS
    # The cases that made the latest one fail. One such case often has many victims.
    culprits: list[Case] = field(default_factory=list)

    def failing_again(self, order: Sequence[Case], suspects: Collection[Case]) -> set[Case]:
        """Those of the suspects that fail when one process runs `order` up to the last of them."""
        if not suspects:
            return set()
        last = max(index for index, case in enumerate(order) if case in suspects)
        invocation = Invocation(order[: last + 1])
        invocation.run(self.binary, self.device)
        return {
            case for case, test in invocation.results.items() if test.failing and case in suspects
        }

    def shorten(self, before: list[Case], case: Case) -> tuple[list[Case], bool]:
        """The fewest of the cases `before` after which `case` fails, and whether that was seen."""
        if not self.starts_left:
            return [each for each in before if each in self.culprits], False
        if self.culprits and set(self.culprits) < set(before) and self._fails(self.culprits, case):
            before = self.culprits
        size = len(before)
        while size:
            start = 0
            while start < len(before):
                fewer = before[:start] + before[start + size :]
                if self._fails(fewer, case):
                    before = fewer
                else:
                    start += size
            size //= 2
        self.culprits = before or self.culprits
        return before, True

    def _fails(self, before: list[Case], case: Case) -> bool:
        if not self.starts_left:
            return False
        self.starts_left -= 1
        return bool(self.failing_again([*before, case], {case}))
