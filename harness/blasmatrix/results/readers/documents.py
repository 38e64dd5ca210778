"""JSON results: our own runs, and GoogleTest's `--gtest_output=json`."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from blasmatrix.errors import UsageError
from blasmatrix.results.cases import FAILED, PASSED, SKIPPED, Cases
from blasmatrix.results.limits import MAX_JSON, MIB
from blasmatrix.results.manifest import KIND, decode, decode_run
from blasmatrix.results.names import full_name


class _Note(msgspec.Struct):
    failure: str = ""
    message: str = ""


class _Test(msgspec.Struct):
    name: str = ""
    status: Literal["", "RUN", "NOTRUN"] = ""
    result: Literal["", "COMPLETED", "SKIPPED", "SUPPRESSED"] = ""
    failures: list[_Note] = []
    skipped: list[_Note] = []


class _Suite(msgspec.Struct):
    name: str = ""
    testsuite: list[_Test] = []


class _Document(msgspec.Struct):
    kind: object = None
    testsuites: list[_Suite] | None = None


def joined(chunks: Iterable[str]) -> str:
    """A JSON document is held in memory whole, so its limit is lower than a streamed file's."""
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (size := size + len(chunk)) > MAX_JSON:
            raise UsageError(f"it is over the limit of {MAX_JSON // MIB} MiB for JSON")
    return "".join(parts)


def read_json(chunks: Iterable[str]) -> Cases | None:
    text = joined(chunks)
    document = decode(text, _Document)
    if document.kind == KIND:
        return Cases.of(decode_run(text))
    if document.testsuites is None:
        return None
    cases = Cases(runner="gtest")
    for suite in document.testsuites:
        for test in suite.testsuite:
            notes = test.failures or test.skipped
            message = "\n".join(note.failure or note.message for note in notes)
            ran = test.status == "RUN" and test.result != "SKIPPED"
            state = FAILED if test.failures else PASSED if ran else SKIPPED
            cases.add(full_name(suite.name, test.name), state, message)
            if not test.status:
                cases.cut_off = "it only lists tests (--gtest_list_tests); none of them ran"
    return cases
