"""One benchmark: check each configuration, time those that are right, and give each its verdict."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from statistics import median

from blasmatrix.cases.calls import Calls
from blasmatrix.engine import device_lock
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.target import NoInterfaceError, Target
from blasmatrix.perf import cost, sampling
from blasmatrix.perf.library import BenchedLibrary
from blasmatrix.perf.options import BenchOptions
from blasmatrix.perf.sampling import Measurement, at_once
from blasmatrix.perf.shapes import Configuration
from blasmatrix.perf.stored import Baseline
from blasmatrix.perf.verdicts import LOOKS, DecisionRule, Pair, Ratio
from blasmatrix.progress import Progress, unseen
from blasmatrix.report.speed import machine
from blasmatrix.repro import finding as findings
from blasmatrix.results.model import Finding, Timing
from blasmatrix.rules import Rule

# Configurations are timed in groups, whose operands all stay in memory.
_GROUP, _GROUP_BYTES = 32, 1 << 30
_BUSY_SHARE = 0.25


@dataclass
class ConfigurationResult:
    """What became of one configuration: it is skipped, or has findings, or has a timing.

    `known` pairs each known deviation's reason with its finding. A configuration is `absent` from
    our library, or `absent_there` from what it is compared with.
    """

    configuration: Configuration
    skip: str = ""
    absent: bool = False
    absent_there: bool = False
    checked: int = 0
    findings: list[Finding] = field(default_factory=list)
    known: list[tuple[str, Finding]] = field(default_factory=list)
    measurement: Measurement | None = None
    timing: Timing | None = None


class Benchmark:
    """Times the first target, alone or against the second or a stored baseline."""

    def __init__(
        self,
        targets: Sequence[Target],
        configurations: Sequence[Configuration],
        options: BenchOptions,
        baseline: Baseline | None = None,
    ) -> None:
        self.targets, self.options, self._baseline = targets, options, baseline
        self.results = [ConfigurationResult(configuration) for configuration in configurations]
        self.compares = len(targets) > 1 or baseline is not None
        threshold = (options.threshold or (25 if baseline else 5)) / 100
        self.rule = DecisionRule(threshold, len(configurations) * options.cells)
        usual = (45 if targets[0].backend.uses_cupy else 90) * max(1, len(configurations) / _GROUP)
        self._seconds = options.seconds or usual
        self.printed: list[str] = []

    def run(self, progress: Progress = unseen) -> list[ConfigurationResult]:
        with ExitStack() as stack:
            for device in sorted({target.backend.device for target in self.targets}):
                stack.enter_context(device_lock.exclusive(device))
            checkers = [
                stack.enter_context(Checker(target, shuffle_addresses=True))
                for target in self.targets
            ]
            libraries = list(map(BenchedLibrary, checkers, ("", self._name_of_base())))
            seconds, done, total = self._seconds, 0, len(self.results)
            for group in self._groups():
                sound = []
                for index, result in enumerate(group):
                    progress("checking", done + index, total)
                    sound.append(_check(result, libraries))
                for result, calls in zip(group, sound, strict=True):
                    if result.measurement:
                        result.measurement.calls = [each.stage(calls[each]) for each in calls]
                share, began = seconds * len(group) / (total - done), time.monotonic()
                done += len(group)
                measurements = [result.measurement for result in group if result.measurement]
                for number, left in enumerate(sampling.rounds(measurements, self, share), 1):
                    progress(f"timing, round {number}", done - len(left), total)
                seconds -= min(share, time.monotonic() - began)
                for result in group:
                    self._conclude(result)
            self.printed = checkers[0].take_printed()
        return self.results

    def settled(self, measurement: Measurement) -> bool:
        if len(measurement.calls) > 1:
            return self.rule.settled(measurement.pairs())
        # More processes cannot narrow the doubt about a stored time.
        enough = len(measurement.rounds) >= LOOKS[3 if self._baseline else 0]
        return enough or self.rule.is_gross(self._pairs(measurement))

    def looks_gross(self, measurement: Measurement) -> bool:
        return self.rule.looks_gross(self._pairs(measurement))

    def _name_of_base(self) -> str:
        """A base that was built for this run has only a temporary path, so its commit names it."""
        if not self.options.built:
            return ""
        return re.sub(r"(?<=[0-9a-f]{12})[0-9a-f]{28}$", "", f"base {self.options.built[1]}")

    def _groups(self) -> Iterator[list[ConfigurationResult]]:
        group: list[ConfigurationResult] = []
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

    def _conclude(self, result: ConfigurationResult) -> None:
        configuration, measurement = result.configuration, result.measurement
        if not measurement:
            return
        label, name = configuration.label, configuration.routine.name
        if death := measurement.death:
            message = f"{death}, when it was called repeatedly"
            finding = Finding(label, name, str(death.symptom), message, rule=str(Rule.RETURNS))
            result.findings.append(finding)
        result.skip = measurement.skip
        if measurement.death or measurement.skip:
            return
        seconds = measurement.seconds()
        samples = [sample for each in measurement.rounds for sample in each[0]]
        timing = Timing(label, name, configuration.size, seconds, configuration.line)
        timing.gflops = cost.flops(configuration.calls) / seconds / 1e9
        timing.gbytes_per_second = cost.traffic(configuration.calls) / seconds / 1e9
        if submits := [s.submit_seconds for s in samples if s.submit_seconds is not None]:
            timing.submit_seconds = median(submits)
        if sum(sample.preempted for sample in samples) > _BUSY_SHARE * len(samples):
            measurement.notes.add("other programs often took the core while it was being timed")
        if found := self._compare(measurement):
            timing.against, ratio = found
            timing.ratio, timing.low, timing.high = ratio.value, ratio.low, ratio.high
            timing.verdict = ratio.verdict
        result.absent_there |= bool(self._baseline) and not found
        timing.note = "; ".join(sorted(measurement.notes))
        result.timing = timing

    def _pairs(self, measurement: Measurement) -> list[Pair]:
        if len(measurement.calls) > 1:
            return measurement.pairs()
        if not (stored := self._baseline and self._baseline.get(measurement.label)):
            return []
        return [Pair(math.log(median(times) / stored[0])) for times in measurement.times(0)]

    def _compare(self, measurement: Measurement) -> tuple[str, Ratio] | None:
        """What it was compared with, and the ratio."""
        pairs = self._pairs(measurement)
        if len(measurement.calls) > 1:
            ours, theirs = (machine(call.library.backend.properties) for call in measurement.calls)
            if ours != theirs:
                measurement.notes.add(f"{ours} is set against {theirs}")
            return measurement.calls[1].library.name, self.rule.judge(pairs)
        if not self._baseline:
            return None
        if not (stored := self._baseline.get(measurement.label)):
            measurement.notes.add("not compared, since the baseline lacks it")
            return None
        if self._baseline.note:
            measurement.notes.add(self._baseline.note)
        return self._baseline.name, self.rule.judge(pairs, drift=stored[1])


def _check(
    result: ConfigurationResult, libraries: list[BenchedLibrary]
) -> dict[BenchedLibrary, Calls]:
    """The call in each library that gets it right. If ours does, the result gets a measurement."""
    ours, measurement = libraries[0], Measurement(result.configuration.label)
    calls = {}
    for library in libraries:
        try:
            call = result.configuration.calls
            calls[library] = library.target.routed(call, strict=True, unblocking=True)
        except NoInterfaceError as error:
            if library is ours:
                result.skip, result.absent = str(error), True
                return {}
            result.absent_there = True
            measurement.notes.add(f"not compared, since {error}")
    runners = dict(at_once(lambda each: (each, each.check(calls[each])), list(calls)))
    result.checked = runners[ours].checked
    for fault in runners[ours].faults:
        finding = findings.as_seen(fault, ours.target.settings)
        if fault.known:
            result.known.append((f"{fault.known.reason} ({fault.known.origin})", finding))
        else:
            known = ours.target.deviations
            again = findings.sighted(fault, ours.checker, known, traces=False, shrinks=False)
            result.findings.append(again[0] if again else replace(finding, repeats=False))
    if runners[ours].faults:
        return {}
    if not result.checked:
        result.skip = "; ".join(runners[ours].dropped)
        return {}
    for library, runner in runners.items():
        for fault in runner.faults[:1]:
            del calls[library]
            note = f"not compared, since {library.name} fails the check: {fault.symptom}"
            measurement.notes.add(note)
    result.measurement = measurement
    return calls
