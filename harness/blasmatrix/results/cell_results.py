"""One cell's results, boiled down as soon as they are read so that memory stays small."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from blasmatrix.errors import UsageError
from blasmatrix.results.limits import MAX_FILE
from blasmatrix.results.model import Finding, Run
from blasmatrix.results.names import Subject, shared_subject, subject_of
from blasmatrix.results.parsed import DEVIATES, ERROR, FAILED, FLAKY, PASSED, SKIPPED, ParsedFile


@dataclass(eq=False)
class CellResults:
    """`run` has no tests: they are the columns below, which share one index."""

    run: Run
    source: str = ""
    # Imported results did not come from CI. Foreign ones, besides, do not name their cell.
    imported: bool = False
    foreign: bool = False
    # Whether it came from our JSON, the one format that holds findings.
    detailed: bool = False
    checksum: int = 0
    runner: str = ""
    cut_off: str = ""
    packed_names: bytes = b""
    states: bytes = b""
    subjects: list[Subject] = field(default_factory=list)
    messages: dict[int, str] = field(default_factory=dict)
    findings: dict[int, list[Finding]] = field(default_factory=dict)
    # For each test with findings, its failing calls by symptom. A baseline keeps only these.
    symptoms: dict[int, dict[str, int]] = field(default_factory=dict)
    # (subject, state) -> tests.
    tally: Counter[tuple[Subject, int]] = field(default_factory=Counter)
    # (routine, length of the sums) -> largest error over its bound.
    accuracy: dict[tuple[str, int], float] = field(default_factory=dict)
    # (question, answer) -> routines.
    behaviour: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    calls: int = 0

    @property
    def name(self) -> str:
        cell = self.run.cell
        plain = cell.name if cell.api else cell.folder
        return f"{plain} (imported)" if self.imported and cell.api else plain

    def names(self) -> list[str]:
        return _unpack(self.packed_names) if self.states else []

    def where(self, states: bytes) -> Iterator[int]:
        """The indexes of the tests in any of `states`."""
        for state in states:
            index = -1
            while (index := self.states.find(state, index + 1)) >= 0:
                yield index

    def totals(self) -> dict[str, int]:
        count = self.states.count
        return {
            "passed": count(PASSED) + count(FLAKY),
            "failed": count(FAILED),
            "errors": count(ERROR),
            "skipped": count(SKIPPED) + count(DEVIATES),
        }


def digest(parsed: ParsedFile, run: Run, source: str) -> CellResults:
    joined = "\0".join(parsed.names)
    if joined.count("\0") >= len(parsed.names):
        joined = "\0".join(name.replace("\0", "\\x00") for name in parsed.names)
    result = CellResults(
        replace(run, tests=[]), source, runner=parsed.runner, cut_off=parsed.cut_off
    )
    result.packed_names, result.states = _pack(joined), bytes(parsed.states)
    result.detailed, result.checksum = parsed.run is not None, parsed.checksum
    texts: dict[str, str] = {}
    result.messages = {
        index: texts.setdefault(text, text) for index, text in parsed.messages.items()
    }
    if parsed.run:
        _add_details(result, parsed)
    elif parsed.names:
        result.subjects = _subjects(joined)
    result.tally = Counter(zip(result.subjects, result.states, strict=True))
    if not run.completed:
        result.cut_off = "the run did not finish"
    return result


def _add_details(result: CellResults, parsed: ParsedFile) -> None:
    assert parsed.run
    for index, test in enumerate(parsed.run.tests):
        given = shared_subject(test.routine, test.layout)
        result.subjects.append(given if test.routine else subject_of(parsed.names[index]))
        result.calls += test.calls
        if test.findings:
            result.findings[index] = test.findings
        for finding in test.findings:
            calls = result.symptoms.setdefault(index, {})
            calls[finding.symptom] = calls.get(finding.symptom, 0) + finding.count
        for size, ratio in test.accuracy:
            key = (test.routine, size)
            result.accuracy[key] = max(ratio, result.accuracy.get(key, 0.0))
        for answer in test.behaviour.items():
            result.behaviour.setdefault(answer, set()).add(test.routine)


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
    """Bounded, since a baseline's packed columns come from a file."""
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(packed, MAX_FILE)
    except zlib.error as error:
        raise UsageError(f"its list of tests is damaged: {error}") from None
    if not inflater.eof:
        raise UsageError("its list of tests is cut off or too large")
    return data
