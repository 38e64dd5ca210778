"""One pytest process's hold on the library."""

from functools import cached_property

from blasmatrix.engine.checker import Checker
from blasmatrix.engine.target import Target

_MOST_HANGING, _MOST_FAILURES = 5, 100


class Worker:
    """The checker that a process's tests share, and its count of how badly things are going."""

    def __init__(self, target: Target, index: int) -> None:
        self.target, self._index = target, index
        self.tests = self.failures = 0
        self.hanging: set[str] = set()

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.target, self._index)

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
