"""One benchmark: check each configuration, time those that are right, and give each its verdict."""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

from blasmatrix.cases.calls import Calls
from blasmatrix.errors import UnavailableError
from blasmatrix.execute import turns
from blasmatrix.execute.tally import Tally
from blasmatrix.perf import cost, loop, sampling
from blasmatrix.perf.contender import Contender
from blasmatrix.perf.options import Request
from blasmatrix.perf.probe import Staged
from blasmatrix.perf.sampling import Trial, at_once
from blasmatrix.perf.shapes import Configuration
from blasmatrix.perf.stored import Baseline, machine
from blasmatrix.perf.verdicts import LOOKS, Comparison, Pair, Rule
from blasmatrix.repro.finding import explain
from blasmatrix.results.model import Finding, Timing
from blasmatrix.suite.cell import Plan

# Is told what is being done, how many configurations are past it, and how many there are.
Progress = Callable[[str, int, int], None]
# Configurations are timed in groups, whose operands all stay in memory.
_GROUP, _GROUP_BYTES = 32, 2 << 30
_BUSY_SHARE = 0.25


@dataclass
class Result:
    """A configuration is skipped, or has findings, or has a timing. `known` gives a reason each."""

    configuration: Configuration
    skip: str = ""
    checked: int = 0
    findings: list[Finding] = field(default_factory=list)
    known: list[tuple[str, Finding]] = field(default_factory=list)
    trial: Trial | None = None
    timing: Timing | None = None


def on_gpu(plan: Plan) -> bool:
    return plan.target.backend.device in ("cuda", "hip")


class Contest:
    """The first plan is the library under test, and the second, if any, what it is set against."""

    def __init__(
        self,
        plans: Sequence[Plan],
        configurations: Sequence[Configuration],
        request: Request,
        baseline: Baseline | None = None,
    ) -> None:
        self._plans, self._baseline, self._built = plans, baseline, request.built
        self.results = [Result(configuration) for configuration in configurations]
        threshold = (request.threshold or (25 if baseline else 5)) / 100
        self.rule = Rule(threshold, len(configurations) * request.cells)
        usual = (45 if on_gpu(plans[0]) else 90) * max(1, len(configurations) / _GROUP)
        self._seconds = request.seconds or usual

    def run(self, progress: Progress = lambda *_: None) -> list[Result]:
        with ExitStack() as stack:
            for device in sorted({plan.target.backend.device for plan in self._plans}):
                stack.enter_context(turns.alone(device))
            contenders = [Contender(plan, stack) for plan in self._plans]
            if self._built:  # Its path is a temporary one.
                contenders[1].name = re.sub(
                    r"(?<=[0-9a-f]{12})[0-9a-f]{28}$", "", f"base {self._built[1]}"
                )
            deadline, done, total = time.monotonic() + self._seconds, 0, len(self.results)
            for group in self._groups():
                share = time.monotonic() + (deadline - time.monotonic()) * len(group) / (
                    total - done
                )
                with ExitStack() as images:
                    for index, result in enumerate(group):
                        progress("checking", done + index, total)
                        _admit(result, contenders, images)
                    done += len(group)
                    for number, left in enumerate(self._sample(group, share), 1):
                        progress(f"timing, round {number}", done - len(left), total)
                for result in group:
                    self._conclude(result)
        return self.results

    def settled(self, trial: Trial) -> bool:
        if len(trial.entries) > 1:
            return self.rule.settled(trial.pairs())
        # More processes cannot narrow the doubt about a stored time.
        return len(trial.rounds) >= LOOKS[3 if self._baseline else 0]

    def _groups(self) -> Iterator[list[Result]]:
        group: list[Result] = []
        size = 0
        for result in self.results:
            calls = result.configuration.calls
            own = calls.footprint() * calls.routine.element.size
            if len(group) == _GROUP or (group and size + own > _GROUP_BYTES):
                yield group
                group, size = [], 0
            group.append(result)
            size += own
        yield group

    def _sample(self, group: list[Result], until: float) -> Iterator[list[Trial]]:
        trials = [result.trial for result in group if result.trial]
        staged = [each for trial in trials for _, each in trial.entries]
        try:
            loops = loop.build((each.program.prototype, each.restored) for each in staged)
        except UnavailableError:
            loops = None
        return sampling.rounds(trials, loops, self.settled, until - time.monotonic())

    def _conclude(self, result: Result) -> None:
        configuration, trial = result.configuration, result.trial
        if not trial:
            return
        label, name = configuration.label, configuration.routine.name
        if trial.death:
            message = f"{trial.death}, when it was called repeatedly"
            result.findings.append(Finding(label, name, str(trial.death.symptom), message))
        result.skip = trial.skip
        if trial.death or trial.skip:
            return
        seconds, samples = trial.seconds(), [s for each in trial.rounds for s in each[0]]
        timing = result.timing = Timing(
            label, name, configuration.size, seconds, configuration.line
        )
        timing.gflops = cost.flops(configuration.calls) / seconds / 1e9
        timing.gbytes_per_second = cost.traffic(configuration.calls) / seconds / 1e9
        if submits := [s.submit_seconds for s in samples if s.submit_seconds is not None]:
            timing.submit_seconds = median(submits)
        if sum(sample.preempted for sample in samples) > _BUSY_SHARE * len(samples):
            trial.notes.add("other programs often took the core while it was being timed")
        if found := self._compare(trial):
            timing.against, comparison = found
            timing.ratio, timing.low, timing.high = (
                comparison.ratio,
                comparison.low,
                comparison.high,
            )
            timing.verdict = comparison.verdict
        timing.note = "; ".join(sorted(trial.notes))

    def _compare(self, trial: Trial) -> tuple[str, Comparison] | None:
        if len(trial.entries) > 1:
            ours, theirs = (machine(each.backend.properties) for each, _ in trial.entries)
            if ours != theirs:
                trial.notes.add(f"{ours} is set against {theirs}")
            return trial.entries[1][0].name, self.rule.judge(trial.pairs())
        if not self._baseline:
            return None
        if not (stored := self._baseline.get(trial.label)):
            trial.notes.add("not compared, since the baseline lacks it")
            return None
        trial.notes.update(filter(None, [self._baseline.note]))
        pairs = [Pair(math.log(median(times) / stored[0])) for times in trial.times(0)]
        return self._baseline.name, self.rule.judge(pairs, drift=stored[1])


def _admit(result: Result, contenders: list[Contender], images: ExitStack) -> None:
    """Give the result a trial if our library is right, with the other in it if that is too."""
    offers = {contender: contender.calls(result.configuration) for contender in contenders}
    ours = contenders[0]
    if isinstance(offer := offers[ours], str):
        result.skip = offer
        return
    able = {contender: calls for contender, calls in offers.items() if isinstance(calls, Calls)}
    tallies: dict[Contender, Tally] = dict(at_once(lambda c: (c, c.check(able[c])), list(able)))
    result.checked = tallies[ours].checked
    for fault in tallies[ours].faults.values():
        finding = explain(fault, ours.checker, ours.plan.settings, False)
        if fault.known:
            result.known.append((f"{fault.known.reason} ({fault.known.origin})", finding))
        else:
            result.findings.append(finding)
    if tallies[ours].faults:
        return
    trial = result.trial = Trial(result.configuration.label, [])
    staged: Staged | None = None
    for contender, calls in offers.items():
        if isinstance(calls, str):
            trial.notes.add(f"not compared, since {calls}")
        elif faults := tallies[contender].faults:
            symptom = next(iter(faults.values())).symptom
            trial.notes.add(f"not compared, since {contender.name} fails the check: {symptom}")
        else:
            staged = contender.stage(calls, images, staged)
            trial.entries.append((contender, staged))
