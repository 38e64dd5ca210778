"""JUnit XML in any dialect, streamed. Elements are counted; the headers' counts often lie."""

from collections.abc import Iterable
from xml.parsers import expat

from blasmatrix.errors import UsageError
from blasmatrix.results.limits import MAX_DEPTH, MAX_TAG, MIB
from blasmatrix.results.names import without_parameter
from blasmatrix.results.parsed import ERROR, FAILED, FLAKY, PASSED, SKIPPED, ParsedFile
from blasmatrix.results.readers.ctest import NOT_RUN, judge

_RESULTS = {
    "error": ERROR,
    "failure": FAILED,
    "skipped": SKIPPED,
    "flakyFailure": FLAKY,
    "flakyError": FLAKY,
}
_RANK = {state: rank for rank, state in enumerate((PASSED, FLAKY, SKIPPED, FAILED, ERROR))}
_TEXT_KEPT = 1 << 16


def read_junit(chunks: Iterable[str]) -> ParsedFile:
    reader = _JunitReader()
    fed = 0
    try:
        for chunk in chunks:
            data = chunk.encode()
            reader.parser.Parse(data, False)
            fed += len(data)
            # expat rescans an unfinished tag with each chunk, which takes quadratic time.
            if fed - reader.parser.CurrentByteIndex > MAX_TAG:
                raise UsageError(f"one of its tags is over the limit of {MAX_TAG // MIB} MiB")
        reader.parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise UsageError(f"it is cut off or not well-formed XML: {error}") from None
    finally:
        reader.parser.StartElementHandler = reader.parser.CharacterDataHandler = None
        reader.parser.EndElementHandler = None
    return reader.finish()


class _JunitReader:
    """The handlers for expat's events.

    A plain passing case costs one Python call, since end tags only pile up in a list.
    """

    def __init__(self) -> None:
        self.parsed = ParsedFile()
        self.ended: list[str] = []
        self.depth = 0
        # The depth of the latest case while it is open, else 0.
        self.case_depth = 0
        self.claimed = ""
        self.tag, self.headline, self.text, self.kept = "", "", [""], 0
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartDoctypeDeclHandler = _refuse_declarations
        self.parser.StartElementHandler = self.root
        self.parser.EndElementHandler = self.ended.append

    def root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in ("testsuites", "testsuite"):
            raise UsageError(f"it is not JUnit XML: its root element is {tag}")
        if attributes.get("name") == "AllTests":
            self.parsed.runner = "gtest"
        self.parser.StartElementHandler = self.start
        self.start(tag, attributes)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        ended = self.ended
        self.depth = depth = self.depth + 1 - len(ended)
        ended.clear()
        if depth > MAX_DEPTH:
            raise UsageError(f"its elements nest past the limit of {MAX_DEPTH} levels")
        if tag != "testcase":
            self.other(tag, attributes)
            return
        self.case_depth = depth
        parsed, get = self.parsed, attributes.get
        name, classname, status = get("name", ""), get("classname"), get("status")
        if classname == name and status:
            parsed.runner, name = "ctest", without_parameter(name)
        elif classname and classname != name:
            name = f"{classname}.{name}"
        parsed.names.append(name)
        if status == "run":
            parsed.states.append(SKIPPED if get("result") == "skipped" else PASSED)
        elif status in ("notrun", "disabled") or get("result") == "skipped":
            parsed.states.append(SKIPPED)
        elif parsed.runner == "gtest" and not status and "time" not in attributes:
            parsed.states.append(SKIPPED)
            parsed.cut_off = "it only lists tests (--gtest_list_tests); none of them ran"
        else:
            parsed.states.append(PASSED)

    def other(self, tag: str, attributes: dict[str, str]) -> None:
        if self.depth <= self.case_depth:
            self.case_depth = 0
        if not self.case_depth:
            self.outside_case(tag, attributes)
        elif self.depth == self.case_depth + 1 and not self.tag:
            message = attributes.get("message", "")
            if tag == "skipped" and message:
                self.record(ERROR if message.startswith(NOT_RUN) else SKIPPED, message)
            elif tag in _RESULTS or (tag == "system-out" and self.parsed.runner == "ctest"):
                self.tag, self.headline, self.text, self.kept = tag, message, [], 0
                self.parser.CharacterDataHandler = self.keep_text
                self.parser.EndElementHandler = self.end_text

    def outside_case(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "property":
            self.parsed.properties[attributes.get("name", "")] = attributes.get("value", "")
        elif tag == "testsuite" and attributes.get("name") == "pytest":
            self.claimed = attributes.get("tests", "")
        elif tag in ("error", "failure"):
            self.parsed.cut_off = (
                f"a suite failed outside any test: {attributes.get('message', '')}"
            )

    def keep_text(self, text: str) -> None:
        if self.kept < _TEXT_KEPT:
            self.text.append(text)
        self.kept += len(text)

    def end_text(self, tag: str) -> None:
        self.ended.append(tag)
        if self.depth - len(self.ended) > self.case_depth:
            return
        self.parser.CharacterDataHandler = None
        self.parser.EndElementHandler = self.ended.append
        text, parsed, last = "".join(self.text).strip(), self.parsed, len(self.parsed.names) - 1
        if self.tag == "system-out":
            said = parsed.messages.get(last, "")
            parsed.mark(last, *judge(parsed.states[last], said, text, self.kept < _TEXT_KEPT))
        else:
            repeated = " ".join(self.headline.split()) in " ".join(text.split())
            self.record(_RESULTS[self.tag], text if repeated else f"{self.headline}\n{text}")
        self.tag = ""

    def record(self, state: int, message: str) -> None:
        """Note a result of the open case. The worst wins, and of several alike the first."""
        parsed, last = self.parsed, len(self.parsed.names) - 1
        worse = _RANK[state] - _RANK.get(parsed.states[last], _RANK[SKIPPED])
        if worse > 0 or (worse == 0 and last not in parsed.messages):
            parsed.mark(last, state, message)

    def finish(self) -> ParsedFile:
        """The cases, less the failed tries that pytest-rerunfailures writes as passing ones."""
        parsed = self.parsed
        names, states = parsed.names, parsed.states
        if not self.claimed or self.claimed == str(len(names)):
            return parsed
        tries = {i for i in range(len(names) - 1) if names[i] == names[i + 1]}
        tries = {index for index in tries if states[index] == PASSED}
        for index in tries:
            if states[index + 1] == PASSED:
                states[index + 1] = FLAKY
        return parsed.subset([index for index in range(len(names)) if index not in tries])


def _refuse_declarations(_name: str, _system: object, _public: object, has_subset: int) -> None:
    if has_subset:
        raise UsageError("it has a DTD of its own, whose entities could expand without limit")
