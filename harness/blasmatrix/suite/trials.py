"""Chooses the calls for the queue suite's trials, and turns what they show into findings."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from blasmatrix.cases.blocks import UNIFORM_FLAGS
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.draw import Draw
from blasmatrix.execute.program import Program
from blasmatrix.execute.supervisor import Died
from blasmatrix.execute.trials import leaks, ordering
from blasmatrix.execute.trials.ordering import Outcome
from blasmatrix.oracle.expectations import Deviation
from blasmatrix.oracle.symptoms import Symptom
from blasmatrix.repro.finding import spread, unrepeatable
from blasmatrix.routines.arguments import Flag, Scalar
from blasmatrix.suite.batch import Batch, describe

_CALLS, _CANDIDATES = 3, 12
_OWN = {Symptom.UNORDERED, Symptom.BLOCKS, Symptom.LEAK}
# Vectors this long are reduced in two kernels. Integer kernels want multiples of four.
_SIZES = {1: (40, 300, 1100), 2: (8, 12, 20), 3: (8, 12, 16)}


class Trials:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.routine, self.checker = batch, batch.routine, batch.worker.checker
        self.backend, self._deviations = self.checker.backend, batch.deviations

    def ordering(self) -> None:
        def examine(calls: Calls, program: Program) -> Outcome:
            interface = calls.setup.interface
            blocks = self.backend.blocks_host(self.routine, interface)
            threads = not self._avoided(calls.under(callers=4)).any()
            ask = self.checker.supervisor.ask
            outcome = ask(ordering.examine, program, len(calls), blocks, threads)
            if outcome.waits:
                question = f"{self.routine.name}: enqueue through the {interface} interface"
                self.batch.record.behaviour[question] = "waits for the stream"
            return outcome

        interfaces = self._interfaces()
        if self.batch.settings.tier == "quick":
            interfaces = [interfaces[zlib.crc32(self.routine.name.encode()) % len(interfaces)]]
        self._try(examine, interfaces, _SIZES[self.routine.level], _CALLS)

    def leaks(self, total: int) -> None:
        # On a shared GPU, each call that waits for its stream costs a time slice.
        interface = min(self._interfaces(), key=partial(self.backend.blocks_host, self.routine))
        ask = self.checker.supervisor.ask
        self._try(lambda _, program: ask(leaks.examine, program, total), [interface], (4,), 1)

    def _try(
        self,
        examine: Callable[[Calls, Program], Outcome],
        interfaces: list[str],
        sizes: tuple[int, ...],
        count: int,
    ) -> None:
        record, supervisor = self.batch.record, self.checker.supervisor
        settings = self.batch.settings
        for interface in interfaces:
            setup = replace(self.batch.subject.setup, interface=interface)
            drawn = candidates(Draw(self.routine, setup, settings.tier, settings.seed), sizes)
            fit = self.backend.supports(drawn) & ~self._avoided(drawn)
            if not len(calls := drawn.take(np.flatnonzero(fit)[:count])):
                continue
            program, _ = self.checker.stage(calls, self.checker.prototype(calls))
            supervisor.patience += 2 * sum(ordering.PATIENCE)
            try:
                outcome = examine(calls, program)
            except Died as death:
                outcome = Outcome(
                    {f"{death} {supervisor.output()}".strip(): death.symptom}, calls=1
                )
            supervisor.output()
            record.calls += min(outcome.calls, count)
            self._sort(calls, outcome, drawn)
        self.batch.conclude(*map(describe, record.findings))

    def _interfaces(self) -> list[str]:
        """A device's interfaces differ in where scalars lie, so each is tried. A CPU's do not."""
        if self.backend.device == "host":
            return [self.batch.subject.setup.interface]
        skip = partial(self.backend.skip_reason, self.routine, mode=self.batch.settings.queue)
        return [interface for interface in self.backend.conventions if not skip(interface)]

    def _avoided(self, calls: Calls) -> Column:
        """Calls that are known to go wrong by themselves say nothing about the queue."""
        avoided = np.zeros(len(calls), bool)
        for deviation in self._deviations:
            if not deviation.symptoms & _OWN:
                avoided |= deviation.covers(calls)
        return avoided

    def _sort(self, calls: Calls, outcome: Outcome, drawn: Calls) -> None:
        record = self.batch.record
        covering = [d for d in self._deviations if d.symptoms & _OWN and d.covers(calls).any()]
        groups: dict[tuple[Symptom, Deviation | None], list[str]] = {}
        for text, symptom in outcome.problems.items():
            about = outcome.about.get(text, "")
            known = next((d for d in covering if d.explains(symptom, about)), None)
            groups.setdefault((symptom, known), []).append(text)
        for (symptom, known), texts in groups.items():
            finding = unrepeatable(calls, symptom, "; ".join(texts), self.batch.settings)
            finding.spread = spread([drawn])  # Where these calls are known, the next are tried.
            if known:
                record.known.append((known.origin, finding))
            else:
                record.findings.append(finding)


def candidates(draw: Draw, sizes: tuple[int, ...]) -> Calls:
    """Calls that all change their outputs, and whose results do not depend on summation order."""
    routine = draw.routine
    if routine.maths is None:
        kind = complex if routine.element.is_complex else float
        names = ("d1", "d2", "x1", "y1") if routine.family == "rotmg" else ("a", "b")
        numbers = {name: draw.choose((2, 3, 5), _CANDIDATES).astype(kind) for name in names}
        return draw.calls(numbers | {"salt": 0})
    fixed: dict[str, object] = {"form": -1} if routine.family == "rotm" else {}
    for flag in routine.of_kind(Flag):
        if flag.name in UNIFORM_FLAGS:
            fixed[flag.name] = draw.choose(list(flag.letters), 1)[0]
    for scalar in routine.of_kind(Scalar):
        fixed[scalar.name] = 2 + 0j if scalar.element.is_complex else 2.0
    return draw.calls(draw.shapes(sizes, _CANDIDATES) | fixed)
