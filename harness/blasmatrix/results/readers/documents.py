"""JSON results: our own runs, and GoogleTest's `--gtest_output=json`."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from blasmatrix.errors import UsageError
from blasmatrix.results.limits import MAX_JSON, MIB
from blasmatrix.results.manifest import KIND, decode, decode_run
from blasmatrix.results.names import full_name
from blasmatrix.results.parsed import FAILED, PASSED, SKIPPED, ParsedFile


class _Note(msgspec.Struct):
    failure: str = ""
    message: str = ""


class _GtestCase(msgspec.Struct):
    name: str = ""
    status: Literal["", "RUN", "NOTRUN"] = ""
    result: Literal["", "COMPLETED", "SKIPPED", "SUPPRESSED"] = ""
    failures: list[_Note] = []
    skipped: list[_Note] = []


class _GtestSuite(msgspec.Struct):
    name: str = ""
    testsuite: list[_GtestCase] = []


class _GtestJson(msgspec.Struct):
    kind: object = None
    testsuites: list[_GtestSuite] | None = None


def joined(chunks: Iterable[str]) -> str:
    """A JSON document's whole text. Since it is held in memory, its limit is a lower one."""
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (size := size + len(chunk)) > MAX_JSON:
            raise UsageError(f"it is over the limit of {MAX_JSON // MIB} MiB for JSON")
    return "".join(parts)


def read_json(chunks: Iterable[str]) -> ParsedFile | None:
    text = joined(chunks)
    document = decode(text, _GtestJson)
    if document.kind == KIND:
        return ParsedFile.of(decode_run(text))
    if document.testsuites is None:
        return None
    parsed = ParsedFile(runner="gtest")
    for suite in document.testsuites:
        for test in suite.testsuite:
            notes = test.failures or test.skipped
            message = "\n".join(note.failure or note.message for note in notes)
            ran = test.status == "RUN" and test.result != "SKIPPED"
            state = FAILED if test.failures else PASSED if ran else SKIPPED
            parsed.add(full_name(suite.name, test.name), state, message)
            if not test.status:
                parsed.cut_off = "it only lists tests (--gtest_list_tests); none of them ran"
    return parsed
