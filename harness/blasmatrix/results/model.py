"""What a run found. Every suite produces these, and the report reads nothing else."""

from dataclasses import dataclass, field
from enum import StrEnum


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"


@dataclass(frozen=True, order=True)
class Cell:
    """One point of the matrix. `suite` is empty for conformance, else `gtest` or `perf`."""

    backend: str
    queue: str
    api: str
    variant: str = ""
    suite: str = ""
    shard: tuple[int, int] = (1, 1)

    @property
    def folder(self) -> str:
        index, count = self.shard
        shard = f"{index}of{count}" if count > 1 else ""
        return "-".join(filter(None, (self.backend, self.queue, self.variant, self.suite, shard)))

    @property
    def name(self) -> str:
        return f"{self.folder}-{self.api}"


@dataclass
class Finding:
    """One failing call, standing for `count` calls of its test with the same symptom."""

    call_id: str
    routine: str
    symptom: str
    message: str
    arguments: dict[str, str] = field(default_factory=dict)
    count: int = 1
    command: str = ""
    reproducer: str = ""
    # The output, scaled down to at most 48 rows of 48 characters: `#` wrong, `.` right,
    # a space where the routine writes nothing.
    picture: list[str] = field(default_factory=list)
    # For each argument, the values that the `count` calls had: what an expectation must match.
    spread: dict[str, list[str]] = field(default_factory=dict)
    # The id of the broken rule, as docs/rules.md lists it.
    rule: str = ""
    # False if `command` did not show the failure every time that it was tried.
    repeats: bool = True


@dataclass
class TestResult:
    """One `<testcase>`. A known deviation is skipped, with `known` set and a reason as message."""

    __test__ = False

    classname: str
    name: str
    outcome: Outcome
    seconds: float = 0.0
    message: str = ""
    routine: str = ""
    layout: str = ""
    calls: int = 0
    known: bool = False
    flaky: bool = False
    findings: list[Finding] = field(default_factory=list)
    # (length of the sums, largest error divided by its bound) on random inputs.
    accuracy: list[tuple[int, float]] = field(default_factory=list)
    # What the library does where BLAS is silent: question -> answer.
    behaviour: dict[str, str] = field(default_factory=dict)


@dataclass
class Timing:
    """One timed configuration. `label` names it in full, and is its key in the history."""

    label: str
    routine: str
    # The x axis of the speed chart, such as n. Configurations of one `shape` are joined by a line.
    size: int
    seconds: float
    shape: str = ""
    gflops: float = 0.0
    gbytes_per_second: float = 0.0
    submit_seconds: float | None = None
    # Time divided by the time of `against`, so above 1 is slower, and its confidence interval.
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    # faster, slower, same or inconclusive; empty when nothing was compared.
    verdict: str = ""
    against: str = ""
    # Anything that a reader should know before trusting the figure, such as throttling.
    note: str = ""


@dataclass
class Omission:
    """Something that a run left out, and why.

    `kind` is `routines`, `symbols`, `calls` or `tests`. `subject` names them, and `count` says how
    many they are.
    """

    kind: str
    subject: str
    reason: str
    count: int = 0


@dataclass
class Expectation:
    """An entry of an expectations file that applied to a run.

    `when` holds values and ranges as the file spells them. An entry is `unconfirmed` on a version
    of the library on which nobody has seen its fault.
    """

    origin: str
    reason: str
    routines: list[str]
    symptoms: list[str]
    when: dict[str, list[str]] = field(default_factory=dict)
    about: list[str] = field(default_factory=list)
    unconfirmed: bool = False


@dataclass
class Run:
    """One attempt at one cell. `stale` describes expectations whose deviation no longer shows."""

    cell: Cell
    properties: dict[str, str] = field(default_factory=dict)
    commit: str = ""
    attempt: int = 1
    completed: bool = False
    tests: list[TestResult] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    # When the attempt began, in ISO 8601 and UTC. It orders the history and equal attempts.
    started: str = ""
    left_out: list[Omission] = field(default_factory=list)
    # None in results that do not record them.
    expectations: list[Expectation] | None = None
    # The distinct lines that the library printed, outside the tests of invalid arguments.
    printed: list[str] = field(default_factory=list)

    @property
    def failures(self) -> list[TestResult]:
        """The tests that failed or had an error."""
        return [test for test in self.tests if test.outcome in (Outcome.FAILED, Outcome.ERROR)]

    @property
    def green(self) -> bool:
        """Whether the run ended, passed at least one test and failed none."""
        outcomes = {test.outcome for test in self.tests} - {Outcome.SKIPPED}
        return self.completed and outcomes == {Outcome.PASSED}
