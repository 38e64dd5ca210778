"""One library in a benchmark: the oracle's check of each call, and the arenas that are timed."""

from dataclasses import dataclass

import numpy as np

from blasmatrix.cases.arena import Arena
from blasmatrix.cases.calls import Calls, Data
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.faults import CallRunner
from blasmatrix.messages import StartTiming


@dataclass(frozen=True, eq=False)
class StagedCall:
    """A call whose arena is in a library's shared memory, ready to be timed."""

    library: "BenchedLibrary"
    request: StartTiming
    timeout: float


class BenchedLibrary:
    """A library with its checker. `name` is how results refer to it."""

    def __init__(self, checker: Checker, name: str = "") -> None:
        self.checker, self.driver, self.target = checker, checker.driver, checker.target
        self.backend = checker.backend
        version = self.backend.properties.get("library_version", "unknown")
        self.name = name or str(self.target.settings.library or self.backend.name)
        if not name and version != "unknown":
            self.name += f" ({version})"
        self._staged_bytes = 0

    def check(self, calls: Calls) -> CallRunner:
        """Exact inputs show any wrong term, and random ones any shortcut in precision."""
        self._staged_bytes = 0  # A check overwrites what has been staged.
        runner = CallRunner(self.checker, self.target.deviations)
        for data in (Data.EXACT, Data.RANDOM):
            if not runner.faults:
                runner.run([calls.under(data=data)])
        return runner

    def stage(self, calls: Calls) -> StagedCall:
        """Lay the call out once for all of this library's processes, after those before it."""
        prepared = self.checker.prepare(calls.under(data=Data.RANDOM))
        _steady(prepared.arena)
        offset = self._staged_bytes
        self._staged_bytes += len(self.checker.share(prepared.arena.contents, offset))
        may_block = self.backend.blocks_host(calls.routine, calls.setup.interface)
        request = StartTiming(prepared.block, offset, may_block)
        return StagedCall(self, request, 2 * self.checker.timeout(calls))


def _steady(arena: Arena) -> None:
    """Keep a routine that works in place from driving its operand to infinity or to subnormals."""
    for operand in arena.operands.values():
        if operand.array.structure == "triangular":
            with np.errstate(all="ignore"):
                values = operand.get(arena.image) * 2.0**-30
            operand.geometry.diagonal(values)[...] = 1
            operand.put(arena.image, values)
        elif operand.array.structure == "rotation":
            values = operand.get(arena.image).copy()
            values[:, 1:, 0] = np.where(values[:, :1, 0] == -1, (0.6, -0.8, 0.8, 0.6), 2.0**-30)
            operand.put(arena.image, values)
