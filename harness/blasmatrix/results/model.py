"""What a run found. Every suite produces these, and the report reads nothing else."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

TIERS = ("quick", "standard", "full")  # Each covers those before it.
# What a benchmark is against when it is compared with its base commit or with stored timings.
A_BASELINE = "a baseline"
RESULT_STEM = "test_main_blas"
# Conditions on a call that must all hold, as docs/expectations.md spells them.
When = dict[str, list[str]]


class Outcome(StrEnum):
    """How a test ended. An error is a test that could not be carried out."""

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

    @property
    def file(self) -> str:
        """Its JSON file, below the folder of results. Its other files differ only in suffix."""
        return f"{self.folder}/{RESULT_STEM}_{self.api}.json"

    @property
    def whole(self) -> "Cell":
        """The cell of which this is a shard."""
        return replace(self, shard=(1, 1))


@dataclass
class Diagnosis:
    """What experiments have shown of one bug in one family. Its findings share the `id`.

    `routines` and `symptoms` may hold more than the tests saw.
    """

    id: str
    routines: list[str] = field(default_factory=list)
    symptoms: list[str] = field(default_factory=list)
    # A call fails if it meets any of these, each of which is the `when` of an expectation.
    trigger: list[When] = field(default_factory=list)
    # The fresh calls on which the trigger was tried, and those for which it was right.
    tried: int = 0
    agreed: int = 0
    # The functions in which the calls crash, and the same with any source lines.
    functions: list[str] = field(default_factory=list)
    place: str = ""
    # Whether the calls overrun a block of the heap, and so crash only by luck or under its checks.
    overruns: bool = False
    # Whether it needs other calls, or luck, to show.
    sometimes: bool = False


@dataclass
class Finding:
    """One failing call, standing for `count` calls of its test with the same symptom and bug."""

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
    # The kernels that the call launches, on a device that shows them.
    kernels: list[str] = field(default_factory=list)
    diagnosis: Diagnosis | None = None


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
    # For a failure without findings: as in `Finding`.
    command: str = ""
    repeats: bool = True

    @property
    def failing(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.ERROR)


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

    `kind` is `routines`, `symbols`, `calls`, `tests`, or the `sizes` of some routines. `subject`
    names them, and `count` says how many they are.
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
class Kernels:
    """The kernels that a routine's search met: those that ran in a checked call, and the rest."""

    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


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
    # By routine, on a device that shows what is launched.
    kernels: dict[str, Kernels] = field(default_factory=dict)

    @property
    def failures(self) -> list[TestResult]:
        """The tests that failed or had an error."""
        return [test for test in self.tests if test.failing]

    @property
    def green(self) -> bool:
        """Whether the run ended, failed no test, and passed one unless it had none to pass."""
        passed = any(test.outcome == Outcome.PASSED for test in self.tests)
        enough = passed or self.is_spare_shard(skipped=len(self.tests))
        return self.completed and not self.failures and enough

    @property
    def obstacle(self) -> str:
        """Why the attempt could not begin: what the machine lacks, or a mistake in the request."""
        return self.properties.get("unavailable") or self.properties.get("refused", "")

    @property
    def never_ran(self) -> bool:
        """Whether the attempt could not begin, and took no earlier result's place."""
        return bool(self.obstacle) and "withdrew" not in self.properties

    def is_spare_shard(self, skipped: int) -> bool:
        """Whether a run that passed nothing is a shard whose cell's tests went to the others.

        A GoogleTest binary also skips when its device has gone, so its shard must be empty.
        """
        collected = self.properties.get("collected_before_sharding", "0")
        if self.cell.shard[1] == 1 or collected == "0":
            return False
        return not skipped or self.cell.suite != "gtest"
