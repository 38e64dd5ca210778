"""One test's view of the cell: it names the calls to check, and fails with what they showed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NoReturn

import msgspec
import pytest

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.families.advisory import Probe
from blasmatrix.execute.observe import observe
from blasmatrix.execute.supervisor import Died
from blasmatrix.execute.tally import Tally
from blasmatrix.oracle.expectations import explaining
from blasmatrix.oracle.symptoms import Symptom
from blasmatrix.repro.finding import explain, unrepeatable
from blasmatrix.results.model import Finding
from blasmatrix.suite.cell import Subject, Worker

PROPERTY = "blasmatrix"
# Shrinking takes time, so a worker does it for this many failed tests.
_THOROUGH_FAILURES = 40


@dataclass
class Record:
    """What a test tells the recorder, beyond its outcome. Deviations are named by their origin."""

    routine: str
    layout: str
    calls: int = 0
    findings: list[Finding] = field(default_factory=list)
    known: list[tuple[str, Finding]] = field(default_factory=list)
    exercised: list[str] = field(default_factory=list)
    accuracy: list[tuple[int, float]] = field(default_factory=list)
    behaviour: dict[str, str] = field(default_factory=dict)


class Batch:
    def __init__(self, worker: Worker, subject: Subject, item: pytest.Item) -> None:
        self.worker, self.subject, self._item = worker, subject, item
        self.routine, self.settings = subject.routine, worker.plan.settings
        self.deviations = [d for d in worker.plan.deviations if self.routine.name in d.routines]
        self.record = Record(self.routine.name, subject.setup.layout * self.routine.has_layout)

    def draw(self, family: str) -> Draw:
        settings, subject = self.settings, self.subject
        return Draw(self.routine, subject.setup, settings.tier, settings.seed, family, subject.part)

    def check(self, family: Callable[[Draw], Iterable[Calls]]) -> None:
        """Make the family's calls, and fail if any shows a fault that is not a known deviation."""
        worker, record, deviations = self.worker, self.record, self.deviations
        tally = Tally(worker.checker, deviations)
        tally.add(family(self.draw(family.__name__)))
        record.calls, record.accuracy = tally.checked, sorted(tally.accuracy.items())
        record.exercised = [deviation.origin for deviation in tally.exercised]
        for fault in tally.faults.values():
            thorough = not fault.known and worker.failures < _THOROUGH_FAILURES
            finding = explain(fault, worker.checker, self.settings, thorough, deviations)
            if fault.known:
                record.known.append((fault.known.origin, finding))
            else:
                record.findings.append(finding)
        note = "The test stopped there, since the library kept dying." if tally.gave_up else ""
        self.conclude(*map(describe, record.findings), *filter(None, [note]))

    def observe(self, probes: Iterable[Probe]) -> None:
        """Record the library's answers. Any answer passes, but it has to give one."""
        record, deviations = self.record, self.worker.plan.deviations
        for probe in probes:
            question = f"{self.routine.name}: {probe.question}"
            try:
                answer = observe(self.worker.checker, probe, self.routine, self.subject.setup)
            except Died as death:
                answer = str(death.symptom)
                call = probe.call(self.routine, self.subject.setup)
                message = f"{probe.question}: {death}"
                finding = unrepeatable(call, death.symptom, message, self.settings)
                if known := explaining(deviations, call, 0, death.symptom):
                    record.known.append((known.origin, finding))
                else:
                    record.findings.append(finding)
            record.behaviour[question] = answer
            record.calls += 1
        self.conclude(*map(describe, record.findings))

    def conclude(self, *problems: str) -> None:
        """Hand the record over, then fail if there are problems, or skip if nothing was called."""
        worker = self.worker
        self._hand_over()
        worker.tests += 1
        worker.failures += bool(problems)
        if any(finding.symptom == Symptom.HANG for finding in self.record.findings):
            worker.hanging.add(self.routine.name)
        self._item.session.shouldstop = worker.hopeless or self._item.session.shouldstop
        if problems:
            pytest.fail("\n".join(problems), pytrace=False)
        if not self.record.calls:
            pytest.skip(f"{worker.plan.target.backend.name} can take none of these calls")

    def skip(self, reason: str) -> NoReturn:
        self._hand_over()
        pytest.skip(reason)

    def _hand_over(self) -> None:
        self._item.user_properties.append((PROPERTY, msgspec.json.encode(self.record).decode()))


def describe(finding: Finding) -> str:
    others = f" ({finding.count} calls)" if finding.count > 1 else ""
    return (
        f"{finding.routine}: {finding.symptom}{others}: {finding.message}\n"
        f"  call: {finding.call_id}\n"
        f"  repeat: {finding.command}"
    )
