"""Gathers pytest's reports, from any number of workers, into one `Run`."""

import re
from typing import Any

import msgspec
import pytest

from blasmatrix.results.model import Outcome, Run, TestResult
from blasmatrix.suite.batch import PROPERTY, Record, describe
from blasmatrix.suite.cell import Plan

# The pytest options that leave tests out.
_NARROWING = ("keyword", "markexpr", "deselect", "lf")


class Recorder:
    """`problems` says why the run did not complete."""

    def __init__(self, plan: Plan, run: Run) -> None:
        self.plan, self.run = plan, run
        self.problems: list[str] = []
        self.collected = 0
        self.interrupted = False
        self._reasons = {deviation.origin: deviation.reason for deviation in plan.deviations}
        self._finished: set[str] = set()
        self._exercised: set[str] = set()
        self._shown: set[str] = set()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.collected = len(session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.collected = len(ids)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problems.append(report.longreprtext)

    def pytest_internalerror(self, excrepr: object, excinfo: pytest.ExceptionInfo[Any]) -> bool:
        # Ctrl-C that lands inside one of xdist's locks comes out as another error.
        self.interrupted = isinstance(excinfo.value.__context__, KeyboardInterrupt)
        self.problems += [] if self.interrupted else [str(excrepr)]
        return True

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[Any]) -> None:
        # pytest and xdist stop a session with a subclass that carries the reason.
        self.interrupted = excinfo.type is KeyboardInterrupt
        self.problems += filter(None, [str(excinfo.value)])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and report.when != "call":
            return
        path, _, name = report.nodeid.partition("::")
        classname = path.removesuffix(".py").split("/")[-2:][0]
        found = dict(report.user_properties).get(PROPERTY)
        record = msgspec.json.decode(str(found), type=Record) if found else Record("", "")
        test = TestResult(classname, name, Outcome(report.outcome), report.duration)
        test.routine, test.layout = record.routine, record.layout
        if isinstance(report.longrepr, tuple):
            test.message = report.longrepr[2].removeprefix("Skipped: ")
        elif report.failed:
            # xdist puts a line about its worker in front.
            test.message = re.sub(r"\A\[gw\d+\] .*\n", "", report.longreprtext)
            test.outcome = Outcome.FAILED if found else Outcome.ERROR
        self.run.tests.append(test)
        if report.when == "teardown":
            test.name, test.routine, test.layout = "teardown", "", ""
            return
        self._finished.add(report.nodeid)
        test.calls, test.findings = record.calls, record.findings
        test.accuracy, test.behaviour = record.accuracy, record.behaviour
        self._exercised.update(record.exercised)
        for origin, finding in record.known:
            self._shown.add(origin)
            message = f"{self._reasons[origin]} ({origin})\n{describe(finding)}"
            known = TestResult(classname, f"{name} known: {finding.symptom}", Outcome.SKIPPED)
            known.routine, known.layout, known.known = record.routine, record.layout, True
            known.message, known.findings = message, [finding]
            self.run.tests.append(known)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        settings, run = self.plan.settings, self.run
        run.tests.sort(key=lambda test: (test.classname, test.routine, test.name))
        run.completed = (
            not (self.problems or self.interrupted) and 0 < len(self._finished) == self.collected
        )
        run.properties |= {
            "seed": str(settings.seed),
            "tier": settings.tier,
            "routines": settings.routines,
            "checked_calls": str(sum(test.calls for test in run.tests)),
            **self.plan.target.backend.properties,
        }
        options = vars(session.config.option)
        narrowing = [f"{key}={options[key]}" for key in _NARROWING if options.get(key)]
        run.properties |= {"filter": ", ".join(narrowing)} if narrowing else {}
        # A sample of the calls may miss a deviation that is still there.
        if run.completed and settings.tier != "quick" and settings.shard[1] == 1 and not narrowing:
            run.stale = [
                f"{deviation.origin}: {deviation.reason}"
                for deviation in self.plan.deviations
                if deviation.origin in self._exercised - self._shown and not deviation.sometimes
            ]
