"""One library in a benchmark: what it can run, the oracle's check, and its processes."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from blasmatrix.cases.arena import Arena
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.execute.checker import Checker
from blasmatrix.execute.memory import shared_file
from blasmatrix.execute.supervisor import Supervisor
from blasmatrix.execute.tally import Tally
from blasmatrix.perf.probe import Staged
from blasmatrix.perf.shapes import Configuration
from blasmatrix.suite.cell import Plan


class Contender:
    """Make it on the main thread: its processes end with the thread that started them."""

    def __init__(self, plan: Plan, stack: ExitStack) -> None:
        self.plan, self.backend = plan, plan.target.backend
        self.supervisor = stack.enter_context(Supervisor(plan.target))
        self.checker = Checker(self.supervisor)
        version = self.backend.properties.get("library_version", "unknown")
        known = f" ({version})" * (version != "unknown")
        self.name = f"{plan.settings.library or self.backend.name}{known}"

    def calls(self, configuration: Configuration) -> Calls | str:
        """The call through this library's most direct interface, or why it cannot be made."""
        calls, backend, mode = configuration.calls, self.backend, self.plan.settings.queue
        routine, setup = calls.routine, calls.setup
        interfaces = [
            name
            for name, convention in backend.conventions.items()
            if setup.interface in ("", name) and setup.layout in convention.layouts
        ]
        if not interfaces:
            wanted = " ".join(
                filter(None, ["row-major" * (setup.layout == "row"), setup.interface])
            )
            return f"{backend.name} has no {wanted} interface"
        skips = {name: backend.skip_reason(routine, name, mode) for name in interfaces}
        best = min(skips, key=lambda name: (bool(skips[name]), backend.blocks_host(routine, name)))
        calls = calls.under(interface=best)
        if not skips[best] and not np.all(backend.supports(calls)):
            return f"{backend.name} cannot take this call"
        return skips[best] or calls

    def check(self, calls: Calls) -> Tally:
        """Exact inputs show any wrong term, and random ones any shortcut in precision."""
        tally = Tally(self.checker, self.plan.deviations)
        for data in ("exact", "random"):
            if not tally.faults:
                tally.add([calls.under(data=data)])
        return tally

    def stage(self, calls: Calls, stack: ExitStack, other: Staged | None = None) -> Staged:
        """Lay the call out once for all processes, or borrow `other`'s arena if it is alike."""
        routine, interface = calls.routine, calls.setup.interface
        prototype = self.checker.prototype(calls)
        blocks_host = self.backend.blocks_host(routine, interface)
        if other and other.program.prototype.inputs == prototype.inputs:
            program = replace(other.program, prototype=prototype, interface=interface)
            return replace(other, program=program, blocks_host=blocks_host)
        program, judge = self.checker.stage(calls.under(data="random"), prototype)
        _steady(judge.arena, self.checker.shared)
        file = stack.enter_context(os.fdopen(shared_file(0), "wb"))
        file.write(self.checker.shared[: program.size].data)
        file.flush()
        restored = tuple(a.name for a in routine.arrays if a.scalar and a.role == "inout")
        image = Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")
        return Staged(program, image, restored, blocks_host, 2 * self.supervisor.patience)


def _steady(arena: Arena, memory: Column) -> None:
    """Keep a routine that works in place from driving its operand to infinity or to subnormals."""
    for operand in arena.operands.values():
        if operand.array.structure == "triangular":
            with np.errstate(all="ignore"):
                values = operand.get(memory) * 2.0**-30
            operand.geometry.diagonal(values)[...] = 1
            operand.put(memory, values)
        elif operand.array.structure == "rotation":
            values = operand.get(memory).copy()
            values[:, 1:, 0] = np.where(values[:, :1, 0] == -1, (0.6, -0.8, 0.8, 0.6), 2.0**-30)
            operand.put(memory, values)
