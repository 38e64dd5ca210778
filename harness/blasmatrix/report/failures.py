"""One failure: its symptom, its message and the command that repeats it."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from blasmatrix.report.pairing import TestRef
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Finding
from blasmatrix.results.names import Subject, gtest_name
from blasmatrix.results.parsed import FAILING
from blasmatrix.results.text import one_line

MAY_NOT_REPEAT = "This command may not repeat the failure."
_LOCATION = re.compile(r"(?:\S+[:(]\d+\)?:?|unknown file:?)(?: Failure| error:)?")


@dataclass(slots=True, eq=False)
class Failure:
    """A failing test, or one of its findings."""

    result: CellResults
    index: int
    name: str
    subject: Subject
    finding: Finding | None
    # How its test compares with the baseline.
    status: str

    @property
    def test(self) -> TestRef:
        return self.result, self.index

    @property
    def reproducer(self) -> str:
        return self.finding.reproducer if self.finding else ""

    @property
    def message(self) -> str:
        return self.finding.message if self.finding else self.result.messages.get(self.index, "")

    @property
    def rule(self) -> str:
        return self.finding.rule if self.finding else ""

    @property
    def repeats(self) -> bool:
        """False if its run said that the command may not show the failure again."""
        if self.finding:
            return self.finding.repeats
        return self.result.commands.get(self.index, ("", True))[1]

    @property
    def command(self) -> str:
        if self.finding and self.finding.command:
            return self.finding.command
        cell, runner = self.result.run.cell, self.result.runner
        if not self.result.foreign:
            return self.result.commands.get(self.index, ("", True))[0]
        name = self.name[:1000]
        if runner == "ctest":
            pattern = re.sub(r"[][^$.*+?()|\\]", r"\\\g<0>", name)
            return f"ctest --output-on-failure -R {shlex.quote(f'^{pattern}')}"
        if runner == "gtest":
            binary = shlex.quote(f"./{Path(cell.file).stem}") if cell.api else "BINARY"
            return f"{binary} --gtest_filter={shlex.quote(gtest_name(name))}"
        return ""


def failures_of(
    results: list[CellResults], status_of: Callable[[TestRef], str]
) -> Iterator[Failure]:
    for result in results:
        indexes = sorted(result.where(FAILING))
        names = result.names() if indexes else []
        for index in indexes:
            status = status_of((result, index))
            for finding in result.findings.get(index) or (None,):
                yield Failure(result, index, names[index], result.subjects[index], finding, status)


def symptom_of(failure: Failure) -> str:
    return one_line(failure.finding.symptom, 160) if failure.finding else gist(failure.message)


def gist(message: str) -> str:
    """The message's first line that is more than a source location."""
    lines = (line.strip()[:300] for line in message.split("\n", 8)[:8])
    return one_line(
        next((line for line in lines if line and not _LOCATION.fullmatch(line)), ""), 160
    )
