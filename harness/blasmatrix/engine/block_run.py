"""Has a block's calls made, goes on after each death, and finds the call behind each accident."""

import signal
from collections.abc import Callable
from functools import partial

import numpy as np

from blasmatrix.cases.calls import Calls, Column, Placement
from blasmatrix.engine.crash_frames import CrashLocator, split_output
from blasmatrix.engine.marshal import PreparedBlock, TiledBlock
from blasmatrix.engine.process import Died, DriverProcess
from blasmatrix.messages import BlockRan, RunBlock
from blasmatrix.oracle import complaints
from blasmatrix.oracle.evidence import Detail, Evidence, Frame
from blasmatrix.rules import Symptom

# Is told of each accident, and says which of the block's calls are still worth making.
AfterAccident = Callable[[Evidence], Column | bool]
_WHERE = {
    Placement.END: "ends at the last byte before an inaccessible page",
    Placement.START: "starts at the first byte after an inaccessible page",
    Placement.FAR: "spans more than 2^31 elements",
}


class BlockRun:
    """Runs a block whole, or call by call once something has happened that names no call.

    An accident is any failure that the outputs do not show: a death, a refusal, a report.
    `returned` marks the calls that left outputs to judge, and `printed` is valid calls' output.
    """

    def __init__(
        self,
        driver: DriverProcess,
        locator: CrashLocator,
        prepared: PreparedBlock | TiledBlock,
        shared: Column,
        timeout: Callable[[], float],
        after_accident: AfterAccident,
        singly: bool = False,
    ) -> None:
        self._driver, self._shared, self._timeout = driver, shared, timeout
        self._block, self._arena, self._calls = prepared.block, prepared.arena, prepared.arena.calls
        self._locator, self._after_accident = locator, after_accident
        self._waiting = np.ones(len(self._calls), bool)
        self._singly = singly or bool(self._calls.setup.invalid)
        self._sent = False
        # A death among other calls, which counts only if no call dies alone.
        self._suspect: Evidence | None = None
        self.returned = np.zeros(len(self._calls), bool)
        self.accidents: dict[int, Evidence] = {}
        self.declined: dict[int, str] = {}
        self.printed: list[str] = []
        # The calls in or after which a driver ended.
        self.ends: list[int] = []

    def complete(self) -> None:
        while (chosen := self._waiting.nonzero()[0]).size:
            if self._singly:
                chosen = chosen[:1]
            before = self._shared.copy() if self._calls.setup.invalid else None
            try:
                ran = self._send(chosen)
            except Died as death:
                printed, frame = split_output(self._driver.output())
                self._after_death(chosen, death, self._noted(printed), frame)
            else:
                self._after_return(chosen, ran, self._noted(self._driver.output()))
            if before is not None and not self.returned[chosen[0]]:
                # An invalid call that was let through may have written over other calls' operands.
                self._shared[:] = before
        if self._suspect:
            self._record(self._suspect)

    def _send(self, chosen: Column) -> BlockRan:
        block = None if self._sent and self._driver.alive else self._block
        run = range(int(chosen[0]), int(chosen[-1]) + 1)
        self._sent = True
        try:
            self._locator.arm()
            request = RunBlock(block, run if len(run) == len(chosen) else chosen.tolist())
            return self._driver.send(request, self._timeout)
        finally:
            for start, entries in self._block.tables:  # The driver has made addresses of them.
                self._restore(slice(start, start + 8 * entries))

    def _noted(self, printed: str) -> str:
        if printed and not self._calls.setup.invalid:
            self.printed.append(printed)
        return printed

    def _after_return(self, chosen: Column, ran: BlockRan, printed: str) -> None:
        report, first = complaints.sanitizer_report(printed), int(chosen[0])
        if ran.float_state or report or ran.spent:
            # A changed state would spoil later calls, and a sanitizer reports only once a process.
            self._driver.discard()
            self.ends.append(first)
        if len(chosen) > 1 and (ran.float_state or report or complaints.complains(printed)):
            self._suspect = self._unnamed(first, ran, printed)
            self._start_again()
            return
        self._waiting[chosen], self.returned[chosen] = False, True
        self.declined |= ran.declined
        for index in ran.declined:
            self.returned[index] = False
        for index in {first, *ran.refusals}:
            self._judge_answer(index, ran.refusals.get(index, ""), printed)
        if report:
            frame = complaints.sanitizer_frame(report)
            self._record(_accident(Symptom.SANITIZER, first, report, frame=frame))
        elif ran.float_state:
            self._record(_accident(ran.state_symptom, first, ran.float_state))

    def _unnamed(self, first: int, ran: BlockRan, printed: str) -> Evidence:
        """What to record if none of the calls does by itself what they did together."""
        symptom, message = Symptom.REFUSED, f"the library answered: {complaints.quoted(printed)}"
        if report := complaints.sanitizer_report(printed):
            symptom, message = Symptom.SANITIZER, report
        elif ran.float_state:
            symptom, message = ran.state_symptom, ran.float_state
        return _accident(symptom, first, f"among other calls, but not alone: {message}")

    def _judge_answer(self, index: int, status: str, printed: str) -> None:
        if wrong := complaints.judge_answer(self._calls, status, printed):
            symptom, message = wrong
            self.returned[index] = symptom is Symptom.MISNUMBERED
            self._record(_accident(symptom, index, message))

    def _after_death(self, chosen: Column, death: Died, printed: str, frame: Frame | None) -> None:
        setup = self._calls.setup
        index = death.calls[0] if death.calls else int(chosen[0])
        self.ends.append(index)
        symptom, message = death.symptom, f"{death}{_surroundings(self._calls)}"
        if report := complaints.sanitizer_report(printed):
            symptom, message = Symptom.SANITIZER, report
            frame = complaints.sanitizer_frame(report)
        elif printed:
            message += f"; it printed: {complaints.quoted(printed)}"
        if setup.callers > 1:
            self._waiting[:] = False
        elif len(chosen) > 1 and (
            not self._driver.target.sequential or _may_be_two(death, printed)
        ):
            # Such a queue reports a fault at some other call, and loses the results of the rest.
            message = f"among other calls, but not alone: {message}"
            self._suspect = _accident(symptom, index, message, death.signal, frame)
            self._start_again()
            return
        else:
            done = chosen[chosen < index]
            self._waiting[done], self.returned[done] = False, True
        self._waiting[index] = False
        reported = setup.invalid or complaints.complains(printed)
        if reported and not report and stopped_on_purpose(death, printed):
            # Reference BLAS reports a bad argument, then ends the process.
            self.returned[index] = True
            self._judge_answer(index, "", printed)
            if not setup.invalid:  # It has cost a process, as an exit does.
                self._waiting &= self._after_accident(_accident(Symptom.EXIT, index, message))
        else:
            self._record(_accident(symptom, index, message, death.signal, frame))

    def _start_again(self) -> None:
        self._restore(slice(self._block.size))
        self._waiting |= self.returned
        self.returned[:] = False
        self._singly = True

    def _restore(self, span: slice) -> None:
        self._shared[span] = self._arena.image[span]

    def _record(self, accident: Evidence) -> None:
        self.accidents[int(accident.calls[0])], self._suspect = accident, None
        self._waiting &= self._after_accident(accident)


def stopped_on_purpose(death: Died, printed: str) -> bool:
    """Whether the library said what was wrong and then ended the process, as xerbla may."""
    if death.symptom is Symptom.EXIT:
        return bool(printed)
    # The C library prints and aborts too, when it finds its heap or a stack overwritten.
    return death.status == -signal.SIGABRT and complaints.complains(printed)


def _may_be_two(death: Died, printed: str) -> bool:
    """Whether one call may have been refused, and a later one have aborted."""
    return death.symptom is Symptom.CRASH and complaints.complains(printed)


def _accident(
    symptom: Symptom, index: int, message: str, about: str = "", frame: Frame | None = None
) -> Evidence:
    return Evidence(symptom, np.array([index]), partial(_told, message), about, frame=frame)


def _told(message: str, _call: int) -> Detail:
    return Detail(message)


def _surroundings(calls: Calls) -> str:
    setup = calls.setup
    if not setup.guarded:
        return f", with {setup.callers} callers at once" if setup.callers > 1 else ""
    written = setup.focus in (array.name for array in calls.routine.outputs)
    return f"; {setup.focus} {'' if written else 'is read-only and '}{_WHERE[setup.place]}"
