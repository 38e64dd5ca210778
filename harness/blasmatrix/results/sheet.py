"""One cell's results, boiled down as soon as they are read so that memory stays small."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from blasmatrix.errors import UsageError
from blasmatrix.results.cases import DEVIATES, ERROR, FAILED, FLAKY, PASSED, SKIPPED, Cases
from blasmatrix.results.limits import MAX_FILE
from blasmatrix.results.model import Finding, Run
from blasmatrix.results.names import Subject, shared_subject, subject_of


@dataclass(eq=False)
class Sheet:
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


def digest(cases: Cases, run: Run, source: str) -> Sheet:
    joined = "\0".join(cases.names)
    if joined.count("\0") >= len(cases.names):
        joined = "\0".join(name.replace("\0", "\\x00") for name in cases.names)
    sheet = Sheet(replace(run, tests=[]), source, runner=cases.runner, cut_off=cases.cut_off)
    sheet.packed_names, sheet.states = _pack(joined), bytes(cases.states)
    sheet.detailed, sheet.checksum = cases.run is not None, cases.checksum
    texts: dict[str, str] = {}
    sheet.messages = {index: texts.setdefault(text, text) for index, text in cases.messages.items()}
    if cases.run:
        _add_details(sheet, cases)
    elif cases.names:
        sheet.subjects = _subjects(joined)
    sheet.tally = Counter(zip(sheet.subjects, sheet.states, strict=True))
    if not run.completed:
        sheet.cut_off = "the run did not finish"
    return sheet


def _add_details(sheet: Sheet, cases: Cases) -> None:
    assert cases.run
    for index, test in enumerate(cases.run.tests):
        given = shared_subject(test.routine, test.layout)
        sheet.subjects.append(given if test.routine else subject_of(cases.names[index]))
        sheet.calls += test.calls
        if test.findings:
            sheet.findings[index] = test.findings
        for finding in test.findings:
            calls = sheet.symptoms.setdefault(index, {})
            calls[finding.symptom] = calls.get(finding.symptom, 0) + finding.count
        for size, ratio in test.accuracy:
            key = (test.routine, size)
            sheet.accuracy[key] = max(ratio, sheet.accuracy.get(key, 0.0))
        for answer in test.behaviour.items():
            sheet.behaviour.setdefault(answer, set()).add(test.routine)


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
