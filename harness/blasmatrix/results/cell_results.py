"""One cell's results, boiled down as soon as they are read so that memory stays small."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from blasmatrix.errors import UsageError
from blasmatrix.results.limits import MAX_FILE
from blasmatrix.results.model import Cell, Finding, Outcome, Run, TestResult
from blasmatrix.results.names import Subject, shared_subject, subject_of
from blasmatrix.results.parsed import DEVIATES, ERROR, FAILED, FLAKY, PASSED, SKIPPED, ParsedFile
from blasmatrix.results.work import Work


@dataclass(eq=False)
class CellResults:
    """One run of one cell. Its tests are not in `run` but in the columns, which share one index.

    `cell` is the name under which the report shows it: `run.cell`, unless that would be ambiguous.
    """

    run: Run
    cell: Cell
    source: str = ""
    # Imported results did not come from CI. Foreign ones, besides, do not name their cell.
    imported: bool = False
    foreign: bool = False
    # Whether it came from our JSON, the one format that holds everything.
    detailed: bool = False
    checksum: int = 0
    runner: str = ""
    cut_off: str = ""
    packed_names: bytes = b""
    states: bytes = b""
    subjects: list[Subject] = field(default_factory=list)
    messages: dict[int, str] = field(default_factory=dict)
    findings: dict[int, list[Finding]] = field(default_factory=dict)
    # For a failure without findings: its command, and whether that is known to repeat it.
    commands: dict[int, tuple[str, bool]] = field(default_factory=dict)
    # For each test with findings, its failing calls by symptom. A baseline keeps only these.
    symptoms: dict[int, dict[str, int]] = field(default_factory=dict)
    # (subject, state) -> tests.
    tally: Counter[tuple[Subject, int]] = field(default_factory=Counter)
    # (routine, length of the sums) -> largest error over its bound.
    accuracy: dict[tuple[str, int], float] = field(default_factory=dict)
    # (routine, question) -> what the library does where BLAS is silent.
    behaviour: dict[tuple[str, str], str] = field(default_factory=dict)
    calls: int = 0

    @property
    def name(self) -> str:
        return self.name_as(self.cell)

    def name_as(self, cell: Cell) -> str:
        plain = cell.name if cell.api else cell.folder
        return f"{plain} (imported)" if self.imported and cell.api else plain

    @cached_property
    def work(self) -> Work:
        return Work.of(self.run)

    @property
    def green(self) -> bool:
        """As `Run.green`, for a run whose tests are in columns."""
        totals = self.totals()
        enough = bool(totals["passed"]) or self.run.is_spare_shard(totals["skipped"])
        return enough and not (self.cut_off or totals["failed"] or totals["errors"] or self.slower)

    @property
    def slower(self) -> int:
        return sum(timing.verdict == "slower" for timing in self.run.timings)

    def names(self) -> list[str]:
        return _unpack(self.packed_names) if self.states else []

    def where(self, states: bytes) -> Iterator[int]:
        """The indexes of the tests in any of `states`."""
        for state in states:
            index = -1
            while (index := self.states.find(state, index + 1)) >= 0:
                yield index

    def answers(self) -> list[tuple[str, str]]:
        """Each question, after its routine's name, with the library's answer."""
        return [(": ".join(filter(None, key)), answer) for key, answer in self.behaviour.items()]

    def totals(self) -> dict[str, int]:
        count = self.states.count
        return {
            "passed": count(PASSED) + count(FLAKY),
            "failed": count(FAILED),
            "errors": count(ERROR),
            "skipped": count(SKIPPED) + count(DEVIATES),
        }


def digest(parsed: ParsedFile, run: Run, source: str) -> CellResults:
    """Boil a file's cases down to the results of `run`."""
    joined = "\0".join(parsed.names)
    if joined.count("\0") >= len(parsed.names):
        joined = "\0".join(name.replace("\0", "\\x00") for name in parsed.names)
    result = CellResults(
        replace(run, tests=[]), run.cell, source, runner=parsed.runner, cut_off=parsed.cut_off
    )
    result.packed_names, result.states = _pack(joined), bytes(parsed.states)
    result.detailed, result.checksum = parsed.is_json, parsed.checksum
    texts: dict[str, str] = {}
    result.messages = {
        index: texts.setdefault(text, text) for index, text in parsed.messages.items()
    }
    result.subjects = _subjects(joined) if parsed.names else []
    if parsed.details:
        result.subjects = list(result.subjects)  # Cells with the same names share the cached list.
    for index, test in parsed.details.items():
        _add_details(result, index, test)
    result.tally = Counter(zip(result.subjects, result.states, strict=True))
    if not run.completed:
        result.cut_off = "the run did not finish"
    return result


def _add_details(result: CellResults, index: int, test: TestResult) -> None:
    if test.routine:
        layout = test.layout or result.subjects[index].layout
        result.subjects[index] = shared_subject(test.routine, layout)
    elif test.outcome == Outcome.FAILED and result.cell.suite != "gtest":
        result.subjects[index] = Subject()  # No routine is to blame, whatever the name says.
    if test.command:
        result.commands[index] = test.command, test.repeats
    if test.findings:
        result.findings[index] = test.findings
    for finding in test.findings:
        calls = result.symptoms.setdefault(index, {})
        calls[finding.symptom] = calls.get(finding.symptom, 0) + finding.count
    if result.detailed:
        result.calls += test.calls
    for size, ratio in test.accuracy:
        key = (test.routine, size)
        result.accuracy[key] = max(ratio, result.accuracy.get(key, 0.0))
    for question, answer in test.behaviour.items():
        result.behaviour[test.routine, question.removeprefix(f"{test.routine}: ")] = answer


# The cells of a matrix mostly hold the same names, so the last few lists are remembered.
@lru_cache(maxsize=4)
def _pack(joined: str) -> bytes:
    return zlib.compress(joined.encode(), 1)


@lru_cache(maxsize=4)
def _subjects(joined: str) -> list[Subject]:
    return list(map(subject_of, joined.split("\0")))


@lru_cache(maxsize=16)
def _unpack(packed: bytes) -> list[str]:
    return inflate(packed).decode(errors="replace").split("\0")


def inflate(packed: bytes) -> bytes:
    """Decompress a column, up to a limit, since a baseline's columns come from a file."""
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(packed, MAX_FILE)
    except zlib.error as error:
        raise UsageError(f"its list of tests is damaged: {error}") from None
    if not inflater.eof:
        raise UsageError("its list of tests is cut off or too large")
    return data
