"""Bringing a result from before revision 1 up to date. Nothing else reads our messages' wording."""

import re

from blasmatrix.results.model import Finding, Run, TestResult
from blasmatrix.results.work import ASPECTS

_FINDING = re.compile(
    r"^(?P<routine>\w+): (?P<symptom>[A-Za-z -]{1,60})(?: \((?P<count>\d{1,12}) calls\))?: "
    r"(?P<message>(?:.*\n){1,20}?)  call: (?P<call>.*)\n  repeat: (?P<command>.*)",
    re.MULTILINE,
)
_GTEST_COMMAND = re.compile(r"^Repeat with: (.*)", re.MULTILINE)


def upgrade(run: Run) -> None:
    """Say what the run did not record of its work, and move facts from messages into fields."""
    if run.cell.suite == "gtest" or not run.properties:
        run.properties["unrecorded"] = ",".join(ASPECTS)
    elif run.cell.suite == "perf":
        run.properties["unrecorded"] = "shapes,against"
    for test in run.tests:
        if command := _GTEST_COMMAND.search(test.message):
            test.command = command[1]
        elif not test.findings:
            _recover_findings(test)


def _recover_findings(test: TestResult) -> None:
    """The XML and the log held findings only as text."""
    for found in _FINDING.finditer(test.message):
        finding = Finding(found["call"], found["routine"], found["symptom"], found["message"][:-1])
        finding.count, finding.command = int(found["count"] or 1), found["command"]
        test.findings.append(finding)
        test.routine = finding.routine
