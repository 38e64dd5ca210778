"""Share the cases among workers, resume what a process left, and retry the failures."""

import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from blasmatrix.gtest.binary import Binary, Case
from blasmatrix.gtest.invocation import Invocation
from blasmatrix.gtest.order import Replayer
from blasmatrix.results.model import Outcome, TestResult
from blasmatrix.results.text import listed

MAX_FILTER_BYTES = 100_000  # Linux allows 128 KiB in one argument.
FRESH_STARTS = 20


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
    """Runs `cases` with one worker for each of `devices`."""

    binary: Binary
    cases: Sequence[Case]
    devices: Sequence[Mapping[str, str]]
    on_result: Callable[[], None] = lambda: None
    _results: dict[Case, TestResult] = field(default_factory=dict)
    _hung: set[Case] = field(default_factory=set)
    _faults: dict[str, str] = field(default_factory=dict)
    # The processes in which some case failed, by round.
    _first_tries: list[Invocation] = field(default_factory=list)
    _retries: list[Invocation] = field(default_factory=list)
    # For a failed case, the cases that its command runs first, and whether that was seen to fail.
    _recipes: dict[Case, tuple[list[Case], bool]] = field(default_factory=dict)

    def run(self, retries: int) -> None:
        for case in filter(self.binary.disables, self.cases):
            self._results[case] = TestResult(*case, Outcome.SKIPPED, message="disabled")
            self.on_result()
        self._round([case for case in self.cases if case not in self._results], retry=False)
        for _ in range(retries):
            # A hang is not tried again: that would cost another whole time limit.
            failed = [case for case in self.cases if self._results[case].failing]
            self._round([case for case in failed if case not in self._hung], retry=True)
        replayer = Replayer(self.binary, self.devices[0])
        for invocation in self._first_tries:
            self._replay(invocation, replayer)
        for invocation in self._retries:
            self._find_recipe(invocation, replayer)

    def results(self) -> list[TestResult]:
        """What is known so far, in the binary's order, then faults that belong to no case."""
        tests = []
        for case in filter(self._results.__contains__, self.cases):
            test = self._results[case]
            if test.failing:
                test = self._with_command(case, test)
            tests.append(test)
        return tests + [
            TestResult(self.binary.path.name, name, Outcome.ERROR, message=message)
            for name, message in sorted(self._faults.items())
        ]

    def _with_command(self, case: Case, test: TestResult) -> TestResult:
        before, repeats = self._recipes.get(case, ([], False))
        command = self.binary.command([*before, case])
        lines = [test.message or "failed"]
        if before:
            lines.append(f"It fails after {listed([str(each) for each in before], 3)}.")
        lines.append(f"{'Repeat' if repeats else 'It may not repeat'} with: {command}")
        return replace(test, message="\n".join(lines), command=command, repeats=repeats)

    def _round(self, cases: Sequence[Case], *, retry: bool) -> None:
        idle = list(self.devices)
        waiting = deque(_shares(cases, len(idle)))
        running: dict[Future[None], tuple[Invocation, Mapping[str, str]]] = {}
        # One failure can poison a GPU context and fail all later cases, so a retry goes on in a
        # fresh process after each failure. The limit keeps a library that fails everywhere quick.
        fresh_starts = FRESH_STARTS if retry else 0
        try:
            with ThreadPoolExecutor(len(idle)) as pool:
                try:
                    while waiting or running:
                        while waiting and idle:
                            invocation = Invocation(waiting.popleft(), fresh_starts > 0)
                            if not retry:
                                invocation.on_result = self.on_result
                            fresh_starts -= 1
                            device = idle.pop()
                            future = pool.submit(invocation.run, self.binary, device)
                            running[future] = invocation, device
                        for future in wait(running, return_when=FIRST_COMPLETED).done:
                            future.result()
                            invocation, device = running.pop(future)
                            idle.append(device)
                            self._take(invocation, retry)
                            waiting += _shares(invocation.left, len(idle))
                except BaseException:
                    self.binary.cancelled.set()
                    raise
        finally:
            for invocation, _ in running.values():
                self._take(invocation, retry)

    def _take(self, invocation: Invocation, retry: bool) -> None:
        self._hung |= invocation.hung
        if invocation.fault:
            self._faults.setdefault(invocation.fault.partition("\n")[0], invocation.fault)
        if any(test.failing for test in invocation.results.values()):
            (self._retries if retry else self._first_tries).append(invocation)
        for position, (case, test) in enumerate(invocation.results.items()):
            first = self._results.setdefault(case, test)
            if first is not test and test.outcome is Outcome.PASSED:
                message = f"passed on a retry, after:\n{first.message}"
                self._results[case] = replace(test, flaky=True, message=message)
            if position == 0 and test.failing:
                self._recipes[case] = [], True

    def _replay(self, first_try: Invocation, replayer: Replayer) -> None:
        """Run a process's cases twice more in its order, to try those that seem flaky.

        The second time leaves out the cases that always fail, which may have spoilt the process.
        """
        order = list(first_try.results)
        again = replayer.failing_again(order, {case for case in order if self._results[case].flaky})
        broken = [case for case in order if self._results[case].failing]
        sound = [case for case in order if not self._results[case].failing]
        each_time = replayer.failing_again(sound, again)
        for case in filter(again.__contains__, order):
            first = first_try.results[case]
            if case in each_time:
                self._results[case] = first
                self._recipes[case] = replayer.shorten(sound[: sound.index(case)], case)
            elif broken and order.index(broken[0]) < order.index(case):
                message = f"passed, but fails once {broken[0]} has failed:\n{first.message}"
                self._results[case] = replace(self._results[case], flaky=False, message=message)

    def _find_recipe(self, retry: Invocation, replayer: Replayer) -> None:
        """See whether the first case to fail in a retry needs those that passed before it."""
        order = list(retry.results)
        case = next(case for case in order if retry.results[case].failing)
        if self._results[case].failing and case not in self._recipes and case not in self._hung:
            self._recipes[case] = replayer.shorten(order[: order.index(case)], case)


def _shares(cases: Sequence[Case], workers: int) -> Iterator[list[Case]]:
    """The cases in as few shares as keep the workers busy: each pays the binary's start-up."""
    size = sum(len(str(case).encode()) + 1 for case in cases)
    rounds = size // (MAX_FILTER_BYTES * workers) + 1
    for hand in filter(None, deal(cases, workers * rounds)):
        if sum(len(str(case).encode()) + 1 for case in hand) > MAX_FILTER_BYTES and len(hand) > 1:
            yield from _shares(hand, 2)
        else:
            yield hand
