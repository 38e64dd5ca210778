"""CTest's console output, and what its verdicts hide in the output of a GoogleTest binary."""

import re
from collections import defaultdict

from blasmatrix.results.names import without_parameter
from blasmatrix.results.parsed import ERROR, FAILED, FLAKY, PASSED, SKIPPED, ParsedFile
from blasmatrix.results.readers.gtest import UNFINISHED

# CTest's XML calls these skips.
NOT_RUN = ("Unable to find executable", "Required Files Missing", "Fixture dependency failed")

_START = re.compile(r"\s*Start +(\d+): (.*)")
_RESULT = re.compile(r"\s*(?:\d+/\d+ +)?Test +#(\d+): (.*)\.\.\.(.*)")
_VERBOSE = re.compile(r"(\d+): ")
_SUMMARY = re.compile(r"\d+% tests passed|No tests were found")
_RUN = "[ RUN      ]"
_ENDED = re.compile(r"\[(?:       OK |  FAILED  |  SKIPPED )\]")
_LINES_KEPT = 200


def judge(state: int, message: str, output: str, whole: bool) -> tuple[int, str]:
    """A test's state and message, corrected by what its GoogleTest binary printed.

    CTest sees only an exit status, so it passes a binary that ran nothing or left early.
    """
    if state == PASSED and "[==========] Running 0 tests" in output:
        return ERROR, "the binary ran no test, and CTest counted that as a pass"
    if _RUN not in output:
        return state, f"{message}\n{output}" if state == FAILED else message
    # CTest trims long output, and says so.
    whole = whole and "test output was removed" not in output
    failed_at = output.find("[  FAILED  ]")
    start = output.rfind(_RUN, 0, failed_at if failed_at >= 0 else None)
    body = output[max(start, 0) :].partition("\n")[2]
    end = _ENDED.search(body)
    if whole and not end:
        known = f" ({message})" if message and message != UNFINISHED else ""
        return ERROR if state == PASSED else state, f"{UNFINISHED}{known}\n{body}"
    if state == PASSED and "[  SKIPPED ]" in output and "[  PASSED  ] 0 tests" in output:
        state = SKIPPED
    said = body[: end.start() if end else None].strip()
    return state, said or (message if state == FAILED else "")


class CtestLog:
    """Follows a log line by line, and adds the results of CTest's runs to `parsed`."""

    def __init__(self, parsed: ParsedFile) -> None:
        self.parsed = parsed
        self.running = False
        self.started: dict[str, str] = {}
        self.results: dict[str, tuple[str, int, str]] = {}
        self.output: defaultdict[str, list[str]] = defaultdict(list)
        self.latest = ""

    def take(self, line: str) -> bool:
        """Whether the line belongs to a run of CTest."""
        if "Start " in line and (match := _START.match(line)):
            self.started[match[1]], self.latest = match[2].strip(), ""
            self.output.pop(match[1], None)
        elif "Test " in line and (match := _RESULT.match(line)):
            self.result(match[1], match[2].rstrip(". "), match[3].rsplit(None, 2))
        elif _SUMMARY.match(line):
            self.running = False
            self.finish()
            self.parsed.runner = "ctest"
            return True
        elif self.running:
            verbose = _VERBOSE.match(line)
            live = verbose if verbose and verbose[1] in self.started else None
            kept = self.output[live[1] if live else self.latest]
            if len(kept) < _LINES_KEPT and line.strip():
                kept.append(line[live.end() if live else 0 :][:1000])
            return True
        else:
            return False
        self.running = True
        return True

    def result(self, number: str, name: str, words: list[str]) -> None:
        verdict = words[0].replace("***", " ").strip() if words else ""
        if verdict == "Passed":
            # `--repeat until-pass` prints every try.
            retried = self.results.get(number, ("", PASSED, ""))[1] != PASSED
            state = FLAKY if retried else PASSED
        elif verdict == "Skipped" or "Disabled" in verdict:
            state = SKIPPED
        else:
            state = ERROR if verdict == "Not Run" else FAILED
        self.results[number] = (name, state, verdict if state in (FAILED, ERROR) else "")
        self.started.pop(number, None)
        self.latest = number

    def finish(self) -> None:
        if not self.started and not self.results:
            return
        self.parsed.runner = "ctest"
        if self.running:
            self.parsed.cut_off = "the log stops before CTest's summary"
        self.results |= {number: (name, ERROR, UNFINISHED) for number, name in self.started.items()}
        for number, (name, state, verdict) in self.results.items():
            lines = self.output.get(number, [])
            judged = judge(state, verdict, "\n".join(lines), len(lines) < _LINES_KEPT)
            self.parsed.add(without_parameter(name), *judged)
        self.started, self.results, self.output = {}, {}, defaultdict(list)
