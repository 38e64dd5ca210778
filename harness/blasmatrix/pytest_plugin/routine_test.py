"""What the suites' tests are written with: it checks calls, and fails with what they showed."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NoReturn

import pytest

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.advisory import Question
from blasmatrix.engine import advisory
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.faults import CallRunner, Fault
from blasmatrix.engine.plans import Plans
from blasmatrix.engine.process import Died
from blasmatrix.messages import Problem
from blasmatrix.oracle.complaints import quoted
from blasmatrix.oracle.expectations import covered, explanations
from blasmatrix.pytest_plugin.record import Record, key_of
from blasmatrix.pytest_plugin.routes import Route
from blasmatrix.pytest_plugin.worker import Worker
from blasmatrix.repro import finding as findings
from blasmatrix.repro.experiments import Counterexample
from blasmatrix.repro.sighting import Sighting
from blasmatrix.results.model import Finding
from blasmatrix.results.text import printable
from blasmatrix.rules import Rule, Symptom

# Shrinking takes time, so a worker does it for this many failed tests.
_THOROUGH_FAILURES = 40


class RoutineTest:
    """One test of one route."""

    def __init__(self, worker: Worker, route: Route, item: pytest.Item) -> None:
        self.worker, self.route, self._item = worker, route, item
        self.routine, self.settings = route.routine, worker.target.settings
        self.deviations = [d for d in worker.target.deviations if self.routine.name in d.routines]
        self.record = Record(self.routine.name, route.layout)
        self._gave_up = False

    @property
    def checker(self) -> Checker:
        return self.worker.checker

    def check(self, generator: Callable[[Draw], Iterable[Calls]]) -> None:
        """Make the generator's calls, and fail if any shows a fault that is no known deviation."""
        route, settings = self.route, self.settings
        arguments = route.setup, settings.tier, settings.seed, generator.__name__, route.part

        def generate() -> Iterable[Calls]:
            return generator(Draw(self.routine, *arguments))

        self.make(partial(self.checker.sharing.drawn, arguments, generate))
        self.conclude()

    def search(self, plan: Callable[[Plans], Iterable[Calls]]) -> None:
        """As `check`, for calls that are chosen by what the library launches."""
        plans = Plans(self.checker, self.routine, self.route.transposed)
        self.make(partial(plan, plans))
        self.record.seen_kernels, self.record.shrunk = sorted(plans.seen), plans.shrunk
        self.conclude()

    def search_on(self) -> None:
        """Check new calls for this routine's share of `--seconds`."""
        worker, began = self.worker, time.monotonic()
        share = worker.share_of_seconds(self.routine)
        try:
            self.search(partial(Plans.more, seconds=share - worker.overrun))
        finally:
            worker.overrun = max(worker.overrun + time.monotonic() - began - share, 0)

    def observe(self, questions: Iterable[Question]) -> None:
        """Record the library's answers. Any answer passes, but it has to give one."""
        for question in questions:
            call = question.call(self.routine, self.route.setup)
            answer, problems = self._answer(question, call)
            self.note_answer(call, question.rule, question.text, answer)
            self.add_problems(call, problems)
        self.conclude()

    def note_answer(self, calls: Calls, rule: Rule, question: str, answer: str) -> None:
        """Record an advisory answer. It is a problem only if the user requires another."""
        self.record.behaviour[f"{self.routine.name}: {question}"] = answer
        self.record.calls += 1
        required = self.worker.target.required
        self.add_problems(calls, advisory.unmet(required, self.routine, rule, question, answer))

    def make(self, generate: Callable[[], Iterable[Calls]]) -> bool:
        """Check calls, record what they show, and say whether all were right."""
        record, runner = self.record, self._run(generate)
        own, elsewhere, unconfirmed = self._confirm(runner.faults, runner.gave_up)
        if elsewhere or unconfirmed:
            # An earlier test may have spoilt the process, so this one starts again in a new one.
            runner = self._run(generate)
            settled = {finding.symptom for finding in own}
            more, _, twice = self._confirm(
                [f for f in runner.faults if f.symptom not in settled], runner.gave_up
            )
            own += [*more, *map(self._doubtful, twice)]
            settled = {finding.symptom for finding in own}
            record.unconfirmed += [
                self._doubtful(f) for f in unconfirmed if f.symptom not in settled
            ]
        record.findings += own
        record.from_earlier += elsewhere
        record.known += [
            (fault.known.origin, findings.as_seen(fault, self.settings))
            for fault in runner.faults
            if fault.known
        ]
        record.calls += runner.checked
        record.accuracy += sorted(runner.accuracy.items())
        record.exercised += [deviation.origin for deviation in runner.exercised]
        record.dropped = dict(Counter(record.dropped) + runner.dropped)
        record.checked_kernels += sorted(runner.kernels)
        self._gave_up |= runner.gave_up
        return not own and not runner.faults

    def trial(self, send: Callable[[], Sequence[Problem]]) -> Sequence[Problem]:
        """The problems that a request shows. They count only if a fresh process shows one too."""
        first = self._problems(send)
        if not first:
            return first
        self.checker.driver.discard()
        second = self._problems(send)
        self.checker.driver.discard()
        return second or [problem._replace(repeats=False) for problem in first]

    def add_problems(
        self, calls: Calls, problems: Sequence[Problem], spread: Calls | None = None
    ) -> None:
        """Record what a trial of these calls found. Only this test repeats it, not `repro`."""
        groups: dict[tuple[Symptom, str], list[Problem]] = {}
        for problem in problems:
            entries = explanations(self.deviations, calls, problem.symptom, problem.about)
            origin = next((entry.origin for entry in entries if entry), "")
            groups.setdefault((problem.symptom, origin), []).append(problem)
        for (symptom, origin), alike in groups.items():
            finding = Finding(
                ids.format_id(calls),
                self.routine.name,
                str(symptom),
                "; ".join(problem.message for problem in alike),
                ids.arguments(calls),
                command=self._command(),
                spread=findings.spread([spread or calls]),
                rule=str(alike[0].rule),
                repeats=all(problem.repeats for problem in alike),
            )
            if origin:
                self.record.known.append((origin, finding))
            else:
                (self.record.findings if finding.repeats else self.record.unconfirmed).append(
                    finding
                )

    def conclude(self) -> None:
        """Hand the record over. Then fail if anything was found, or skip if nothing was called."""
        worker, record = self.worker, self.record
        record.printed = self.checker.take_printed()
        self._item.user_properties.append(record.as_property())
        worker.tests += 1
        worker.failures += bool(record.findings)
        valid = (finding for finding in record.findings if "invalid" not in finding.arguments)
        if any(finding.symptom == Symptom.HANG for finding in valid):
            worker.hanging.add(self.routine.name)
        self._item.session.shouldstop = worker.reason_to_stop or self._item.session.shouldstop
        if found := [*record.findings, *record.from_earlier, *record.unconfirmed]:
            lines = list(map(findings.describe, found))
            if self._gave_up:
                lines.append("The test stopped there, since the library kept dying.")
            pytest.fail(printable("\n".join(lines)), pytrace=False)
        if not record.calls:
            pytest.skip(f"{worker.target.backend.name} can take none of these calls")

    def skip(self, reason: str) -> NoReturn:
        self._item.user_properties.append(self.record.as_property())
        pytest.skip(printable(reason))

    def _run(self, generate: Callable[[], Iterable[Calls]]) -> CallRunner:
        runner = CallRunner(self.checker, self.deviations)
        runner.run(generate())
        return runner

    def _confirm(
        self, faults: Sequence[Fault], dying: bool
    ) -> tuple[list[Finding], list[Finding], list[Fault]]:
        """This routine's findings, those of earlier routines, and the faults that did not recur.

        Where a CPU library keeps `dying`, the diagnosis shrinks one call for all its tests.
        """
        dying &= self.checker.backend.device == "host"
        own, elsewhere, unconfirmed = [], [], []
        thorough = self.worker.failures < _THOROUGH_FAILURES
        for fault in (fault for fault in faults if not fault.known):
            found = findings.sighted(
                fault, self.checker, self.worker.target.deviations, thorough, thorough and not dying
            )
            self.checker.driver.discard()
            if found is None:
                unconfirmed.append(fault)
                continue
            finding, sighting = found
            self.record.sightings[key_of(finding)] = sighting.packed()
            if finding.routine == self.routine.name:
                own.append(finding)
            else:
                elsewhere.append(finding)
        return own, elsewhere, unconfirmed

    def _doubtful(self, fault: Fault) -> Finding:
        finding = findings.as_seen(fault, self.settings)
        finding.message += " (seen among other calls, and not again alone)"
        finding.command, finding.repeats = self._command(), False
        sighting = Sighting(Counterexample(fault.smallest, fault.symptom), False, [])
        self.record.sightings[key_of(finding)] = sighting.packed()
        return finding

    def _answer(self, question: Question, call: Calls) -> tuple[str, Sequence[Problem]]:
        answers: list[str] = []
        expect_hang = bool(covered(self.deviations, call, {Symptom.HANG}).all())

        def ask() -> Sequence[Problem]:
            answers.append(advisory.ask(self.checker, question, call, expect_hang))
            return []

        problems = [p._replace(message=f"{question.text}: {p.message}") for p in self.trial(ask)]
        return answers[-1] if answers else str(problems[0].symptom), problems

    def _problems(self, send: Callable[[], Sequence[Problem]]) -> Sequence[Problem]:
        try:
            problems = send()
        except Died as death:
            message = f"{death} {quoted(self.checker.driver.output())}".strip()
            return [Problem(Rule.RETURNS, death.symptom, message, death.signal)]
        self.checker.note_printed([self.checker.driver.output()])
        return problems

    def _command(self) -> str:
        """The command that runs this test again."""
        settings, name = self.settings, self._item.name.partition("[")[0]
        options = "--routines", self.routine.name, "--tier", settings.tier
        return f"{settings.command('run', *options, '--seed', str(settings.seed))} -- -k {name}"
