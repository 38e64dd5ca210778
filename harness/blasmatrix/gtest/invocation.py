"""One process's share of the cases: what each did, and which is to blame if it ends early."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from blasmatrix.gtest.binary import Binary, Case, Output, Process, filter_flag
from blasmatrix.results.model import Outcome, TestResult

# A marker need not start its line: the case may have printed without a newline.
_MARKER = re.compile(rb"\[( RUN      |       OK |  FAILED  |  SKIPPED |-{10}|={10})\] (.*?)\r?\n")
_SUITE = re.compile(r"\d+ tests? from ([^ ,]+)(, where .*)?")
_TIME = re.compile(r" \((\d+) ms\)$")
_OUTCOMES = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}


@dataclass
class Invocation:
    """One process of the binary.

    After `run`, each of `cases` is in `results`, in the order in which they ran, or in `left`.
    """

    cases: Sequence[Case]
    stop_at_failure: bool = False
    on_result: Callable[[], None] = lambda: None
    results: dict[Case, TestResult] = field(default_factory=dict)
    hung: set[Case] = field(default_factory=set)
    # What went wrong outside any case, such as a crash after the last one.
    fault: str = ""

    _running: str = ""
    _suite_starting: str = ""
    _summed_up: bool = False
    _any_failed: bool = False
    _output: Output = field(default_factory=Output)
    _earlier: Output = field(default_factory=Output)  # what was printed outside the cases

    @property
    def left(self) -> list[Case]:
        return [case for case in self.cases if case not in self.results]

    def run(self, binary: Binary, device: Mapping[str, str]) -> None:
        self._by_name = {str(case): case for case in self.cases}
        with binary.start([filter_flag(self.cases)], device) as process:
            for line in process.lines():
                if marker := _MARKER.search(line):
                    self._output.add(line[: marker.start()])
                    kind, text = (part.decode(errors="replace").strip() for part in marker.groups())
                    if not self._follow(process, kind, text):
                        self._output.add(marker[0])
                    # After the last case, the process goes on to its end, which may be a crash.
                    last = len(self.results) == len(self.cases)
                    if self.stop_at_failure and self._any_failed and self.results and not last:
                        return
                else:
                    self._output.add(line)
        if not binary.cancelled.is_set():
            self._blame(process)

    def _follow(self, process: Process, kind: str, text: str) -> bool:
        """Take one marker. False if it is just text, such as that of a nested GoogleTest."""
        if self._running:
            if kind not in _OUTCOMES or not f"{text} ".startswith(
                (f"{self._running} ", f"{self._running},")
            ):
                return False
            took = _TIME.search(text)
            self._record(self._running, _OUTCOMES[kind], "", int(took[1]) / 1000 if took else 0)
            self._any_failed |= kind == "FAILED"
            self._running = ""
        elif kind == "RUN":
            self._running, self._suite_starting = text, ""
            self._earlier, self._output = self._output, Output()
        elif kind.startswith("-"):
            suite = _SUITE.fullmatch(text)
            self._suite_starting = suite[1] if suite else ""
        elif kind.startswith("=") and " ran." in text:
            self._summed_up = True
        elif kind == "FAILED" and text.endswith("or TearDownTestSuite"):
            self.fault = f"failed in {text}"
        else:
            return False
        process.progressed()
        return True

    def _record(self, name: str, outcome: Outcome, headline: str, seconds: float) -> None:
        if case := self._by_name.get(name):
            output = "" if outcome is Outcome.PASSED else str(self._output)
            message = f"{headline}\n{output}".strip()
            self.results[case] = TestResult(case.suite, case.name, outcome, seconds, message)
            self.on_result()
        if not headline:
            self._output = self._earlier

    def _blame(self, process: Process) -> None:
        ending, left = process.ending, self.left
        in_suite = [case for case in left if case.suite == self._suite_starting]
        if self._running in self._by_name:
            blamed, headline = [self._by_name[self._running]], ending
        elif in_suite and not self._running:
            blamed, headline = in_suite, f"{ending} in SetUpTestSuite"
        elif not self.results:
            blamed, headline = left, f"did not run: the binary {ending} and printed no [ RUN ] line"
        else:
            blamed, headline = [], ""
            if not self._summed_up or process.status not in (0, int(self._any_failed)):
                where = "between two cases" if left else "after its last case"
                self.fault = self.fault or f"{ending} {where}"
        seconds = (time.monotonic() - process.since) / max(len(blamed), 1)
        for case in blamed:
            self._record(str(case), Outcome.ERROR, headline, seconds)
        if process.hung:
            self.hung.update(blamed)
        if self.fault:
            self.fault = f"{self.fault}\n{self._output}".strip()
