"""Checks one block: lays it out, has it run, resumes after each death, and judges what is left."""

import mmap
import os
import re
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from blasmatrix.cases.arena import Arena
from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.validity import position
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.execute import runner
from blasmatrix.execute.marshal import host_results, marshal
from blasmatrix.execute.memory import ARENA_BYTES, keep_freed_memory, shared_file
from blasmatrix.execute.program import Program
from blasmatrix.execute.supervisor import Died, Supervisor
from blasmatrix.oracle.answers import prepare
from blasmatrix.oracle.judge import Evidence, Judge
from blasmatrix.oracle.symptoms import Detail, Symptom

# How xerbla complains in netlib, OpenBLAS, BLIS, MKL, Accelerate and cuBLAS. After some CBLAS
# calls MKL gives the same number with a minus, as LAPACK's INFO has it.
_COMPLAINT = re.compile(
    r"(?:parameter (?:number|no\.?)?|ERROR: Condition)\s*-?(\d+)", re.IGNORECASE
)
# Is told of each death and of the call that it is blamed on. Says which calls are still to run.
Triage = Callable[[Symptom, int], Column | bool]


@dataclass
class Verdict:
    """`ran` marks the calls that were made, and `judged` those that left outputs to look at.

    `evidence` is valid until the next block is checked.
    """

    ran: Column
    judged: Column
    evidence: list[Evidence] = field(default_factory=list)
    accuracy: list[tuple[int, float]] = field(default_factory=list)


class Checker:
    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor, self.backend = supervisor, supervisor.target.backend
        self.patience = self.backend.patience
        self._hanging: set[str] = set()
        self._prototypes = cache(self.backend.prototype)
        keep_freed_memory()
        descriptor = shared_file(ARENA_BYTES)
        self.image = np.frombuffer(mmap.mmap(descriptor, 0), np.uint8)
        self.shared = np.frombuffer(supervisor.arena, np.uint8)
        os.close(descriptor)

    def lose_patience(self, calls: Calls) -> None:
        """A routine that has hung is red, so it gets a tenth of the wait. Others may be slow."""
        self._hanging.add(calls.routine.name)
        self._wait_for(calls)

    def _wait_for(self, calls: Calls) -> None:
        patience = self.patience / (10 if calls.routine.name in self._hanging else 1)
        self.supervisor.patience = patience + self.backend.allowance(calls)

    def prototype(self, calls: Calls) -> Prototype:
        prototype = self._prototypes(calls.routine, calls.setup.interface)
        assert isinstance(prototype, Prototype), prototype
        return prototype

    def stage(
        self, calls: Calls, prototype: Prototype, added: Mapping[str, int] | None = None
    ) -> tuple[Program, Judge]:
        """Put a block in the shared arena. The judge can be asked once the program has run."""
        arena = Arena(calls, self.image, host_results(calls, prototype))
        with np.errstate(all="ignore"):
            answers = prepare(arena, prototype.index_base)
        program = marshal(arena, prototype, added)
        self.shared[: arena.size] = self.image[: arena.size]
        self._wait_for(calls)
        return program, Judge(arena, answers, self.shared)

    def check(
        self,
        calls: Calls,
        prototype: Prototype | None = None,
        triage: Triage = lambda *_: True,
        added: Mapping[str, int] | None = None,
        hasty: bool = False,
    ) -> Verdict:
        """`hasty` waits only briefly, for calls that are expected to hang."""
        program, judge = self.stage(calls, prototype or self.prototype(calls), added)
        self.supervisor.patience /= 10 if hasty else 1
        run = _Run(self, calls, program, triage)
        run.complete()
        evidence = [
            Evidence(symptom, np.array([index]), partial(_told, message))
            for index, (symptom, message) in run.accidents.items()
        ]
        for found in judge.evidence():
            if (blamed := found.calls[run.returned[found.calls]]).size:
                evidence.append(replace(found, calls=blamed))
        ran = run.returned.copy()
        ran[list(run.accidents)] = True
        return Verdict(ran, run.returned, evidence, judge.accuracy if run.returned.all() else [])


def _told(message: str, _call: int) -> Detail:
    return Detail(message)


class _Run:
    """Runs a program whole, or call by call when something happened that names no call."""

    def __init__(self, checker: Checker, calls: Calls, program: Program, triage: Triage) -> None:
        self._checker, self._supervisor = checker, checker.supervisor
        self._calls, self._program, self._triage = calls, program, triage
        self._waiting = np.ones(len(calls), bool)
        self._singly = bool(calls.setup.invalid)
        self._sent = False
        self._suspect: tuple[int, Symptom, str] | None = None
        self.returned = np.zeros(len(calls), bool)
        self.accidents: dict[int, tuple[Symptom, str]] = {}

    def complete(self) -> None:
        while (chosen := np.flatnonzero(self._waiting)).size:
            chosen = chosen[:1] if self._singly else chosen
            program = None if self._sent and self._supervisor.alive else self._program
            self._sent = True
            try:
                whole = len(chosen) == len(self._calls)
                listed = range(len(chosen)) if whole else chosen.tolist()
                reply = self._supervisor.ask(runner.run, program, listed)
            except Died as death:
                self._after_death(chosen, death, self._supervisor.output())
                continue
            printed = self._supervisor.output()
            if reply.mode_changed:
                self._supervisor.discard()
            if len(chosen) > 1 and (reply.mode_changed or _COMPLAINT.search(printed)):
                self._start_again()
                continue
            self._waiting[chosen], self.returned[chosen] = False, True
            self._note(int(chosen[0]), reply.refusals, printed)
            if reply.mode_changed:
                message = "it left another rounding direction set, or subnormals flushed to zero"
                self._blame(int(chosen[0]), Symptom.MODE_CHANGED, message)
        if self._suspect:
            self._blame(*self._suspect)

    def _start_again(self) -> None:
        self._restore(slice(self._program.size))
        self._waiting |= self.returned
        self.returned[:] = False
        self._singly = True

    def _note(self, first: int, refusals: dict[int, str], printed: str) -> None:
        """Judge what the library said: a status, or xerbla's message."""
        calls, setup = self._calls, self._calls.setup
        complaint = _COMPLAINT.search(printed)
        if not setup.invalid:
            for index, said in (refusals | ({first: printed} if complaint else {})).items():
                self.returned[index] = False
                self._blame(index, Symptom.REFUSED, f"the library answered: {said}")
        elif not refusals and not printed:
            self.returned[first] = False
            self._blame(first, Symptom.ACCEPTED, f"the invalid {setup.invalid} was not reported")
        # Only Fortran's numbers are specified. CBLAS libraries count in several ways.
        elif complaint and setup.interface == "fortran" and int(complaint[1]) != position(calls):
            message = f"argument {position(calls)} is the first invalid one, but it said: {printed}"
            self._blame(first, Symptom.MISNUMBERED, message)

    def _after_death(self, chosen: Column, death: Died, printed: str) -> None:
        setup = self._calls.setup
        index = death.calls[0] if death.calls else int(chosen[0])
        message = f"{death}{_surroundings(self._calls)}{_said(printed)}"
        for start, count in self._program.pointers:
            self._restore(slice(start, start + 8 * count))
        if setup.callers > 1:
            self._waiting[:] = False
        elif len(chosen) > 1 and not self._supervisor.target.sequential:
            # Such a queue reports a fault at some other call, and loses the results of the rest.
            self._suspect = index, death.symptom, f"among other calls, but not alone: {message}"
            self._start_again()
            return
        else:
            done = chosen[chosen < index]
            self._waiting[done], self.returned[done] = False, True
        self._waiting[index], self._suspect = False, None
        if stopped_on_purpose(death, printed) and (setup.invalid or _COMPLAINT.search(printed)):
            # Reference BLAS reports a bad argument, then ends the process.
            self.returned[index] = True
            self._note(index, {}, printed)
            self._waiting &= setup.invalid != "" or self._triage(Symptom.EXIT, index)
        else:
            self._blame(index, death.symptom, message)

    def _restore(self, span: slice) -> None:
        self._checker.shared[span] = self._checker.image[span]

    def _blame(self, index: int, symptom: Symptom, message: str) -> None:
        self.accidents[index] = symptom, message
        self._waiting &= self._triage(symptom, index)


def stopped_on_purpose(death: Died, printed: str) -> bool:
    """Whether the library said what was wrong and then ended the process, as xerbla may."""
    if death.symptom is Symptom.EXIT:
        return bool(printed)
    # The C library prints and aborts too, when it finds its heap or a stack overwritten.
    return death.status == -signal.SIGABRT and bool(_COMPLAINT.search(printed))


def _said(printed: str) -> str:
    return f"; it printed: {printed}" if printed else ""


def _surroundings(calls: Calls) -> str:
    setup = calls.setup
    if setup.place == "packed":
        return f", with {setup.callers} callers at once" if setup.callers > 1 else ""
    written = setup.focus in (array.name for array in calls.routine.outputs)
    where = {
        "end": "ends at the last byte before an inaccessible page",
        "start": "starts at the first byte after an inaccessible page",
        "far": "spans more than 2^31 elements",
    }[setup.place]
    return f"; {setup.focus} {'' if written else 'is read-only and '}{where}"
