"""What a reader finds in one file, in columns: a million cases are not a million objects."""

from dataclasses import dataclass, field, replace

from blasmatrix.results import migration
from blasmatrix.results.manifest import KNOWN, run_from
from blasmatrix.results.model import Outcome, Run, TestResult
from blasmatrix.results.names import full_name
from blasmatrix.results.text import abridged

# A case's state is one byte. A flaky case counts as passed, and a known deviation as skipped.
PASSED, FLAKY, FAILED, ERROR, SKIPPED, DEVIATES = STATES = b"PRFESK"
PASSING, FAILING = bytes((PASSED, FLAKY)), bytes((FAILED, ERROR))
MESSAGE_LIMIT = 4000


@dataclass
class ParsedFile:
    """The cases of one result file. `names`, `states` and the two mappings share one index."""

    names: list[str] = field(default_factory=list)
    states: bytearray = field(default_factory=bytearray)
    messages: dict[int, str] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=dict)
    # `gtest` or `ctest` when the file shows which, for the command that repeats a case.
    runner: str = ""
    # Why the file cannot stand for a whole run, whatever its cases say.
    cut_off: str = ""
    is_log: bool = False
    is_json: bool = False
    # Of the file's first megabyte: it tells a copy from another run with the same results.
    checksum: int = 0
    # Only our own files have these. The XML and the log give details only of what went wrong.
    run: Run | None = None
    details: dict[int, TestResult] = field(default_factory=dict)

    def add(self, name: str, state: int, message: str = "") -> None:
        self.names.append(name)
        self.states.append(PASSED)
        self.mark(len(self.names) - 1, state, message)

    def mark(self, index: int, state: int, message: str) -> None:
        if state == SKIPPED and message.startswith(KNOWN):
            state, message = DEVIATES, message.removeprefix(KNOWN)
        self.states[index] = state
        if message and state != PASSED:
            self.messages[index] = abridged(message.strip(), MESSAGE_LIMIT)

    def subset(self, indexes: list[int]) -> "ParsedFile":
        part = replace(self, names=[], states=bytearray(), messages={})
        for index in indexes:
            part.add(self.names[index], self.states[index], self.messages.get(index, ""))
        return part

    def read_properties(self) -> None:
        """Take the run and its tests' details from the properties, if they are ours."""
        if not (stated := run_from(self.properties)):
            return
        self.run, details = stated
        if details is None:
            tests = {
                i: TestResult("", "", Outcome.FAILED, message=m) for i, m in self.messages.items()
            }
            migration.upgrade(replace(self.run, tests=list(tests.values())))
            details = {i: test for i, test in tests.items() if test.findings or test.command}
        self.details = {i: test for i, test in details.items() if 0 <= i < len(self.names)}

    @classmethod
    def of(cls, run: Run) -> "ParsedFile":
        parsed = cls(is_json=True, run=run, details=dict(enumerate(run.tests)))
        for test in run.tests:
            parsed.add(full_name(test.classname, test.name), _state(test), test.message)
        return parsed


def _state(test: TestResult) -> int:
    if test.outcome == Outcome.PASSED:
        return FLAKY if test.flaky else PASSED
    if test.outcome == Outcome.SKIPPED:
        return DEVIATES if test.known else SKIPPED
    return FAILED if test.outcome == Outcome.FAILED else ERROR
