"""One pytest process's hold on the library."""

from functools import cached_property

from blasmatrix.engine.checker import Checker
from blasmatrix.engine.plans import is_rich
from blasmatrix.engine.sharing import Unshared
from blasmatrix.engine.target import Target
from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine

_MOST_HANGING, _MOST_FAILURES = 5, 100


class Worker:
    """The checker that a process's tests share, and its count of how badly things are going."""

    def __init__(self, target: Target, index: int, count: int, sharing: Unshared) -> None:
        self._sharing = sharing
        self.target, self._index, self._count = target, index, count
        # Seconds by which the tests of `--seconds` have so far overrun their shares.
        self.overrun = 0.0
        self.tests = self.failures = 0
        self.hanging: set[str] = set()

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.target, self._index, sharing=self._sharing)

    def share_of_seconds(self, routine: Routine) -> float:
        """A routine's part of `--seconds`. Those with more kernels and dimensions get more."""
        settings, prototypes = self.target.settings, self.target.backend.info.prototypes
        present = {name for name, _ in prototypes}
        weights = {
            each: each.level * (8 if is_rich(each) else 1)
            for each in select(settings.routines)
            if each.name in present
        }
        workers = self._count * settings.shard[1]
        share = weights[routine] / sum(weights.values()) * workers
        return settings.seconds * min(share, 1)

    @property
    def reason_to_stop(self) -> str:
        """Why going on would only take long and lengthen the report, or nothing."""
        if len(self.hanging) > _MOST_HANGING:
            return f"stopped early: {', '.join(sorted(self.hanging))} all hang"
        if self.failures > max(_MOST_FAILURES, 0.75 * self.tests):
            return f"stopped early: {self.failures} of the first {self.tests} tests failed"
        return ""

    def close(self) -> None:
        """Raises `Died` if the library fails as the process exits."""
        if "checker" in vars(self):
            with self.checker:
                self.checker.driver.exit()
