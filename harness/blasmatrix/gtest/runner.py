"""Share the cases among workers, resume what a process left, and retry the failures."""

import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from blasmatrix.gtest.binary import Binary, Case
from blasmatrix.gtest.invocation import Invocation
from blasmatrix.results.model import Outcome, TestResult

MAX_FILTER_BYTES = 100_000  # Linux allows 128 KiB in one argument.
FRESH_STARTS = 20
_BAD = (Outcome.FAILED, Outcome.ERROR)


def deal(cases: Sequence[Case], hands: int) -> list[list[Case]]:
    """Deal like cards, from a random hand each round, the same on every machine.

    Neighbours cost about the same, but plain turns would give one of two hands every row-major
    case, all of which cuBLAS skips.
    """
    chance = random.Random(0)
    dealt: list[list[Case]] = [[] for _ in range(hands)]
    for start in range(0, len(cases), hands):
        first = int(chance.random() * hands)
        for turn, case in enumerate(cases[start : start + hands]):
            dealt[(first + turn) % hands].append(case)
    return dealt


@dataclass
class Runner:
    binary: Binary
    cases: Sequence[Case]
    devices: Sequence[Mapping[str, str]]
    on_result: Callable[[], None] = lambda: None
    _results: dict[Case, TestResult] = field(default_factory=dict)
    _hung: set[Case] = field(default_factory=set)
    _faults: dict[str, str] = field(default_factory=dict)

    def run(self, retries: int) -> None:
        for case in filter(self.binary.disables, self.cases):
            self._results[case] = TestResult(*case, Outcome.SKIPPED, message="disabled")
            self.on_result()
        self._round([case for case in self.cases if case not in self._results], retry=False)
        for _ in range(retries):
            # A hang is not tried again: that would cost another whole time limit.
            failed = [case for case in self.cases if self._results[case].outcome in _BAD]
            self._round([case for case in failed if case not in self._hung], retry=True)

    def results(self) -> list[TestResult]:
        """What is known so far, in the binary's order, then faults that belong to no case."""
        tests = []
        for case in filter(self._results.__contains__, self.cases):
            test = self._results[case]
            if test.outcome in _BAD:
                message = f"{test.message or 'failed'}\nRepeat with: {self.binary.command(case)}"
                test = replace(test, message=message)
            tests.append(test)
        return tests + [
            TestResult(self.binary.path.name, name, Outcome.ERROR, message=message)
            for name, message in sorted(self._faults.items())
        ]

    def _round(self, cases: Sequence[Case], *, retry: bool) -> None:
        idle = list(self.devices)
        waiting = deque(_batches(cases, len(idle)))
        running: dict[Future[None], tuple[Invocation, Mapping[str, str]]] = {}
        # One failure can poison a GPU context and fail all later cases, so a retry goes on in a
        # fresh process after each failure. The limit keeps a library that fails everywhere quick.
        fresh_starts = FRESH_STARTS if retry else 0
        try:
            with ThreadPoolExecutor(len(idle)) as pool:
                try:
                    while waiting or running:
                        while waiting and idle:
                            batch, device = (
                                Invocation(waiting.popleft(), fresh_starts > 0),
                                idle.pop(),
                            )
                            if not retry:
                                batch.on_result = self.on_result
                            fresh_starts -= 1
                            running[pool.submit(batch.run, self.binary, device)] = batch, device
                        for future in wait(running, return_when=FIRST_COMPLETED).done:
                            future.result()
                            batch, device = running.pop(future)
                            idle.append(device)
                            self._take(batch)
                            waiting += _batches(batch.left, len(idle))
                except BaseException:
                    self.binary.cancelled.set()
                    raise
        finally:
            for batch, _ in running.values():
                self._take(batch)

    def _take(self, batch: Invocation) -> None:
        self._hung |= batch.hung
        if batch.fault:
            self._faults.setdefault(batch.fault.partition("\n")[0], batch.fault)
        for case, test in batch.results.items():
            first = self._results.setdefault(case, test)
            if first is not test and test.outcome is Outcome.PASSED:
                message = f"passed on a retry, after:\n{first.message}"
                self._results[case] = replace(test, flaky=True, message=message)


def _batches(cases: Sequence[Case], workers: int) -> Iterator[list[Case]]:
    """As few batches as keep the workers busy, since each pays the binary's start-up."""
    size = sum(len(str(case).encode()) + 1 for case in cases)
    rounds = size // (MAX_FILTER_BYTES * workers) + 1
    for hand in filter(None, deal(cases, workers * rounds)):
        if sum(len(str(case).encode()) + 1 for case in hand) > MAX_FILTER_BYTES and len(hand) > 1:
            yield from _batches(hand, 2)
        else:
            yield hand
