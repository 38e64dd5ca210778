"""Gathers pytest's reports, from any number of workers, into one `Run`."""

import importlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pytest

from blasmatrix.engine.checker import Checker
from blasmatrix.errors import UsageError, unknown
from blasmatrix.progress import Progress, unseen
from blasmatrix.pytest_plugin import record as records
from blasmatrix.pytest_plugin.hooks import Hooks
from blasmatrix.pytest_plugin.record import Record, key_of
from blasmatrix.pytest_plugin.routes import in_shard
from blasmatrix.repro.finding import describe
from blasmatrix.results.model import Finding, Kernels, Omission, Outcome, Run, TestResult
from blasmatrix.results.text import listed, printable

# The modules whose tests make up a cell.
SUITES = ("conformance.test_conformance", "conformance.test_matmul", "queues.test_queues")
_PRINTED_LINES = 50


class Recorder:
    """A pytest plugin that fills in `run`. `problems` says why the run did not complete."""

    def __init__(self, hooks: Hooks, run: Run, progress: Progress = unseen) -> None:
        self.hooks, self.run, self._progress = hooks, run, progress
        self.problems: list[str] = []
        self.interrupted = False
        self._deviations = {deviation.origin: deviation for deviation in hooks.target.deviations}
        self._collected: set[str] = set()
        self._started: set[str] = set()
        self._finished: set[str] = set()
        self._exercised: set[str] = set()
        self._shown: set[str] = set()
        # Reason -> routine -> calls.
        self._dropped: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._checked_kernels: defaultdict[str, set[str]] = defaultdict(set)
        self._seen_kernels: defaultdict[str, set[str]] = defaultdict(set)
        self._shrunk: set[str] = set()
        self._algorithms: set[tuple[int, ...]] = set()
        # Each failed test, with the packed calls behind its findings.
        self._undiagnosed: list[tuple[TestResult, dict[str, str]]] = []

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected.update(item.name for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._collected.update(nodeid.partition("::")[2] for nodeid in ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error:
            self.problems.append(f"a worker ended: {str(error).strip().splitlines()[-1]}")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problems.append(report.longreprtext)

    def pytest_internalerror(self, excrepr: object, excinfo: pytest.ExceptionInfo[Any]) -> bool:
        # Ctrl-C that lands inside one of xdist's locks comes out as another error.
        self.interrupted = isinstance(excinfo.value.__context__, KeyboardInterrupt)
        if not self.interrupted:
            self.problems.append(str(excrepr))
        return True

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[Any]) -> None:
        # pytest and xdist stop a session with a subclass that carries the reason.
        self.interrupted = excinfo.type is KeyboardInterrupt
        if reason := str(excinfo.value):
            self.problems.append(reason)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._started.add(nodeid.partition("::")[2])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        path, _, name = report.nodeid.partition("::")
        classname = path.removesuffix(".py").split("/")[-2:][0]
        if report.when == "teardown":
            if not report.passed:
                self.run.tests.append(
                    TestResult(classname, "teardown", Outcome.FAILED, message=_message(report))
                )
        # If a plugin runs a failed test again, the first result stands: it was seen.
        elif (report.when == "call" or not report.passed) and name not in self._finished:
            self._finished.add(name)
            self._add(classname, name, report)
            self._progress(self.run.cell.name, len(self._finished), len(self._collected))

    def _add(self, classname: str, name: str, report: pytest.TestReport) -> None:
        found = records.from_properties(report.user_properties)
        record, outcome = found or Record(), Outcome.ERROR
        if report.passed or report.skipped:
            outcome = Outcome(report.outcome)
        elif found:
            outcome = Outcome.FAILED if record.findings else Outcome.PASSED
        message = "" if outcome is Outcome.PASSED else _message(report)
        test = TestResult(classname, name, outcome, report.duration, message)
        test.routine, test.layout, test.calls = record.routine, record.layout, record.calls
        test.findings, test.accuracy = record.findings, record.accuracy
        test.behaviour = record.behaviour
        results = [test, *self._beside(test, record)]
        self.run.tests += results
        if record.sightings:
            self._undiagnosed += [(each, record.sightings) for each in results if each.failing]
        self._exercised.update(record.exercised)
        self._shown.update(origin for origin, _ in record.known)
        self.run.printed = list(dict.fromkeys(self.run.printed + record.printed))[:_PRINTED_LINES]
        for reason, count in record.dropped.items():
            self._dropped[reason][record.routine] += count
        if record.seen_kernels:
            self._checked_kernels[record.routine].update(record.checked_kernels)
            self._seen_kernels[record.routine].update(record.seen_kernels)
        self._algorithms.update(record.algorithms)
        if record.shrunk:
            self._shrunk.add(record.routine)

    def _beside(self, test: TestResult, record: Record) -> Iterator[TestResult]:
        """What a test met that is not its own failure becomes a test of its own."""

        def failed(name: str, routine: str, finding: Finding) -> TestResult:
            result = TestResult(test.classname, name, Outcome.FAILED, message=describe(finding))
            result.routine, result.findings = routine, [finding]
            return result

        for finding in record.from_earlier:
            name = f"test_later_calls[{finding.routine}-before-{test.name}]"
            yield failed(name, finding.routine, finding)
        for finding in record.unconfirmed:
            yield failed(f"{test.name} unconfirmed: {finding.symptom}", "", finding)
        for origin, finding in record.known:
            deviation = self._deviations[origin]
            doubt = ", unconfirmed on this version" if deviation.unconfirmed else ""
            known = TestResult(
                test.classname, f"{test.name} known: {finding.symptom}", Outcome.SKIPPED
            )
            known.routine, known.layout, known.known = record.routine, record.layout, True
            known.message = f"{deviation.reason} ({origin}{doubt})\n{describe(finding)}"
            known.findings = [finding]
            yield known

    def pytest_sessionfinish(self) -> None:
        target, run = self.hooks.target, self.run
        settings = target.settings
        run.tests.sort(key=lambda test: (test.classname, test.routine, test.name))
        if self._undiagnosed and not self.interrupted:
            try:
                self._diagnose()
            except KeyboardInterrupt:
                self.interrupted = True
            except Exception as error:  # The tests' results must be saved whatever happens here.
                self.problems.append(f"the failures could not be diagnosed: {error!r}")
        everywhere = []
        for family in families():
            if family in settings.without:
                count = len(self._tests_of(family))
                run.left_out.append(Omission("tests", family, settings.without[family], count))
            else:
                everywhere += self._tests_of(family)
        expected = [name for name in everywhere if in_shard(name, settings.shard)]
        selected = bool(self._collected) or not expected
        finished = selected and self._finished == self._collected
        run.completed = finished and not (self.problems or self.interrupted)
        run.properties |= {
            "checked_calls": str(sum(test.calls for test in run.tests)),
            "collected_before_sharding": str(len(everywhere)),
        }
        if numbers := sorted({each[0] for each in self._algorithms}):
            configured = f"in {len(self._algorithms):,} configurations"
            run.properties["algorithms"] = f"{', '.join(map(str, numbers))}, {configured}"
        if missing := [name for name in expected if name not in self._collected]:
            run.left_out.append(Omission("tests", listed(missing, 2), "not selected", len(missing)))
            run.properties.setdefault("filter", f"{len(missing)} tests not selected")
        if running := sorted(self._started & self._collected - self._finished):
            reason = "they had not ended when the run stopped"
            run.left_out.append(Omission("tests", listed(running, 16), reason, len(running)))
        for reason, routines in sorted(self._dropped.items()):
            run.left_out.append(
                Omission("calls", listed(sorted(routines), 4), reason, routines.total())
            )
        if self._shrunk:
            reason = "their largest operands would not fit in a worker's share of the GPU's memory"
            subject = listed(sorted(self._shrunk), 4)
            run.left_out.append(Omission("sizes", subject, reason, len(self._shrunk)))
        for name, seen in sorted(self._seen_kernels.items()):
            checked = self._checked_kernels[name]
            run.kernels[name] = Kernels(sorted(checked), sorted(seen - checked))
        # A sample of the calls may miss a deviation that is still there.
        if run.completed and settings.tier != "quick" and settings.shard[1] == 1 and not missing:
            run.stale = [
                f"{origin}: {deviation.reason}"
                for origin, deviation in self._deviations.items()
                if origin in self._exercised - self._shown
                and not (deviation.sometimes or deviation.unconfirmed)
            ]

    def _diagnose(self) -> None:
        """Sort the failures into bugs, and say in each test's message what was found."""
        from blasmatrix.repro.diagnosis import Case, diagnose
        from blasmatrix.repro.sighting import unpacked

        self._undiagnosed.sort(key=lambda each: each[0].name)
        cases = [
            (test, at, describe(finding), Case(unpacked(sightings[key_of(finding)]), [finding]))
            for test, sightings in self._undiagnosed
            for at, finding in enumerate(test.findings)
            if key_of(finding) in sightings
        ]
        target = self.hooks.target
        with Checker(target) as checker:
            diagnose([case for *_, case in cases], checker, target.deviations)
        for test, at, said, case in cases:
            test.findings[at] = case.findings[0]  # It may only now have been shrunk.
            test.findings += case.findings[1:]
            now = "\n".join(map(describe, case.findings))
            test.message = test.message.replace(printable(said), printable(now), 1)

    def _tests_of(self, family: str) -> list[str]:
        """The names of a family's tests, worked out apart from what pytest was told to run."""
        return [f"{family}[{route.id}]" for route in self.hooks.routes_of(families()[family])]


def families() -> dict[str, pytest.Mark]:
    """The name of each of the suites' test functions, with its `routines` marker."""
    modules = (importlib.import_module(f"blasmatrix_suites.{suite}") for suite in SUITES)
    return {
        name: next(mark for mark in function.pytestmark if mark.name == "routines")
        for module in modules
        for name, function in vars(module).items()
        if name.startswith("test_")
    }


def require_families(names: Iterable[str]) -> None:
    """Raises `UsageError` for a name that is no family's."""
    for name in set(names) - families().keys():
        raise UsageError(unknown("family of tests", name, families()))


def _message(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return re.sub(r"\A\[gw\d+\] .*\n", "", report.longreprtext)  # xdist names its worker in front.
