"""GoogleTest's console output, and our own log, which has the same shape."""

import re

from blasmatrix.errors import UsageError
from blasmatrix.results.names import without_parameter
from blasmatrix.results.parsed import ERROR, FAILED, FAILING, FLAKY, PASSED, SKIPPED, ParsedFile

UNFINISHED = "the test started and never ended: a crash, a hang or exit()"

# A marker need not start its line: a test may print without a newline.
_MARKER = re.compile(
    r"\[( RUN      |       OK |  FAILED  |  SKIPPED | DISABLED |==========|"
    r" PROPERTY |  FLAKY   |  ERROR   )\] "
)
_ENDS = {"OK": PASSED, "FAILED": FAILED, "SKIPPED": SKIPPED}
_COUNT = re.compile(r"(?:Running )?(\d{1,9}) tests?\b")
_DURATION = re.compile(r" \(\d+ ms\)$")
_CRASH = re.compile(r"Segmentation fault|core dumped|double free|^Aborted|Bus error|Sanitizer:")
_NARROWED = re.compile(r"Note: (?:Google Test filter = (?!\*$)|This is (?=test shard))(.+)")
_LINES_KEPT = 60


class GtestLog:
    """Follows a log line by line, and adds its cases to `parsed`."""

    def __init__(self, parsed: ParsedFile) -> None:
        self.parsed = parsed
        self.current: str | None = None
        self.output: list[str] = []
        self.hint = PASSED
        self.running = self.ended = self.repeating = False
        self.results = 0
        self.index: dict[str, int] = {}

    def take(self, line: str) -> None:
        if not (match := _MARKER.search(line)):
            self.plain(line)
            return
        marker, rest = match[1].strip(), line[match.end() :].strip()
        if marker == "RUN":
            self.abandon()
            self.current, self.output, self.hint = rest, [], PASSED
            self.parsed.runner, self.running = self.parsed.runner or "gtest", True
        elif marker in _ENDS:
            self.plain(line[: match.start()])
            self.end(_ENDS[marker], rest)
        elif marker == "DISABLED":
            self.record(rest, SKIPPED, "disabled")
        elif marker in ("FLAKY", "ERROR"):
            self.hint = FLAKY if marker == "FLAKY" else ERROR
        elif marker == "PROPERTY":
            name, _, value = rest.partition(" =")
            self.parsed.properties[name] = value.strip()
        elif count := _COUNT.match(rest):
            self.banner(rest.startswith("Running"), int(count[1]))

    def plain(self, line: str) -> None:
        if self.current is not None:
            if len(self.output) < _LINES_KEPT and line.strip():
                self.output.append(line[:1000])
        elif narrowed := _NARROWED.search(line):
            self.parsed.properties["filter"] = narrowed[1]
        elif "Repeating all tests" in line:
            self.repeating = True
        elif line.startswith("*** Test ") and line.endswith(" starting."):
            raise UsageError("--terse_output shows skips as passes: run the binary without it")
        elif self.ended and _CRASH.search(line):
            self.parsed.cut_off = f"the binary crashed after its last test: {line}"

    def banner(self, opens: bool, count: int) -> None:
        self.abandon()
        self.parsed.runner = self.parsed.runner or "gtest"
        if opens and self.running:
            self.parsed.cut_off = "one run in the log stops before its summary"
        elif not opens and self.results < count:
            self.parsed.cut_off = f"the log shows {self.results:,} of the {count:,} tests that ran"
        self.running, self.ended, self.results = opens, not opens, 0

    def end(self, state: int, rest: str) -> None:
        if self.current is not None:
            if rest.startswith(self.current):
                hinted = (state, self.hint) in ((PASSED, FLAKY), (FAILED, ERROR))
                self.record(self.current, self.hint if hinted else state, "\n".join(self.output))
                self.current = None
                self.results += 1
        elif state == FAILED and (count := _COUNT.match(rest)):
            if count[1] == "0":
                self.parsed.cut_off = "the binary failed outside any test"
        elif state == FAILED:
            # The closing list repeats names; a new one is a failed set-up, or a trimmed log.
            name = without_parameter(_DURATION.sub("", rest))
            if name not in self.index:
                self.record(name, FAILED, "")

    def record(self, name: str, state: int, message: str) -> None:
        """Add a case. Under --gtest_repeat it is still one, which fails if any round failed."""
        if not self.repeating or name not in self.index:
            self.index[name] = len(self.parsed.names)
            self.parsed.add(name, state, message)
        elif state in FAILING:
            self.parsed.mark(self.index[name], state, message)

    def abandon(self) -> None:
        if self.current is not None:
            self.record(self.current, ERROR, "\n".join([UNFINISHED, *self.output]))
            self.current = None

    def finish(self) -> None:
        self.abandon()
        if self.running:
            self.parsed.cut_off = "the log stops before its summary"
