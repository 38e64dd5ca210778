"""A run as JUnit XML and as a GoogleTest-style log. Either one alone names its cell."""

# junitparser leaves `append` unannotated.
# mypy: allow-untyped-calls

import io
from collections.abc import Iterator

import junitparser
import junitparser.xunit2

from blasmatrix.results.manifest import (
    ERROR,
    FLAKY,
    KNOWN,
    MARKER_LOOKALIKE,
    PROPERTY,
    properties_of,
    properties_of_test,
)
from blasmatrix.results.model import Outcome, Run, TestResult
from blasmatrix.results.names import full_name
from blasmatrix.results.text import one_line, printable

_MARKERS = {
    Outcome.PASSED: "[       OK ]",
    Outcome.FAILED: "[  FAILED  ]",
    Outcome.ERROR: "[  FAILED  ]",
    Outcome.SKIPPED: "[  SKIPPED ]",
}


class _AntSuite(junitparser.TestSuite):
    """A `<testsuite>` with the two attributes that Ant's schema requires."""

    package = junitparser.Attr("package")
    id = junitparser.Attr("id")


def junit(run: Run) -> bytes:
    """The run as XML, valid under Jenkins's schema and, unless a test is flaky, under Ant's."""
    suite = _AntSuite(one_line(run.cell.name))
    properties = properties_of(run)
    for index, test in enumerate(run.tests):
        properties |= properties_of_test(index, test)  # Neither schema lets a test case hold any.
    for name, value in properties.items():
        suite.add_property(name, value)
    suite.add_testcases([_case(test) for test in run.tests])
    suite.hostname = "localhost"
    if run.started:
        suite.timestamp = run.started[: len("2000-01-01T00:00:00")]
    suite.package, suite.id = "blasmatrix", "0"
    suite.append(junitparser.SystemOut())
    suite.append(junitparser.SystemErr())
    document = junitparser.JUnitXml()
    document.add_testsuite(suite)
    buffer = io.BytesIO()
    document.write(buffer)
    return buffer.getvalue()


def _case(test: TestResult) -> junitparser.TestCase:
    case = junitparser.TestCase(
        one_line(test.name), one_line(test.classname), round(test.seconds, 3)
    )
    text = _explanation(test)
    if test.outcome == Outcome.SKIPPED:
        headline, _, rest = text.partition("\n")
        skipped = junitparser.Skipped(one_line(headline if test.known else text))
        if test.known:
            skipped.text = rest
        case.append(skipped)
    elif test.outcome != Outcome.PASSED:
        kind = junitparser.Failure if test.outcome == Outcome.FAILED else junitparser.Error
        symptom = test.findings[0].symptom if test.findings else test.outcome
        result = kind(one_line(text.partition("\n")[0]), one_line(symptom))
        result.text = text
        case.append(result)
    elif test.flaky:
        case.append(junitparser.xunit2.FlakyFailure(one_line(text), "flaky"))
    return case


def _explanation(test: TestResult) -> str:
    text = test.message or "\n".join(f"{f.message}\n{f.command}" for f in test.findings)
    return printable(f"{KNOWN} {text}" if test.known else text).strip()


def log(run: Run) -> str:
    """The run as the text that a GoogleTest binary prints."""
    return "\n".join(_log_lines(run)) + "\n"


def _log_lines(run: Run) -> Iterator[str]:
    def quoted(text: str) -> str:
        return MARKER_LOOKALIKE.sub(r"(\1)", text)

    def name(test: TestResult) -> str:
        return quoted(one_line(full_name(test.classname, test.name)))

    def count(number: int, noun: str = "test") -> str:
        return f"{number} {noun}{'' if number == 1 else 's'}"

    def property_lines(properties: dict[str, str]) -> Iterator[str]:
        return (f"{PROPERTY} {quoted(f'{key} = {value}')}" for key, value in properties.items())

    yield from property_lines(properties_of(run))
    suites = len({test.classname for test in run.tests})
    size = f"{count(len(run.tests))} from {count(suites, 'test suite')}"
    yield f"[==========] Running {size}."
    for index, test in enumerate(run.tests):
        yield f"[ RUN      ] {name(test)}"
        if test.outcome == Outcome.ERROR:
            yield ERROR
        elif test.outcome == Outcome.PASSED and test.flaky:
            yield FLAKY
        if text := _explanation(test):
            yield quoted(text)
        yield from property_lines(properties_of_test(index, test))
        yield f"{_MARKERS[test.outcome]} {name(test)} ({test.seconds * 1000:.0f} ms)"
    if not run.completed:
        return
    total = sum(test.seconds for test in run.tests)
    yield f"[==========] {size} ran. ({total * 1000:.0f} ms total)"
    yield f"[  PASSED  ] {count(sum(test.outcome == Outcome.PASSED for test in run.tests))}."
    for marker in (_MARKERS[Outcome.SKIPPED], _MARKERS[Outcome.FAILED]):
        if listed := [test for test in run.tests if _MARKERS[test.outcome] == marker]:
            yield f"{marker} {count(len(listed))}, listed below:"
            yield from (f"{marker} {name(test)}" for test in listed)
