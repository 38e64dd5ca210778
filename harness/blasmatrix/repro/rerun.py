"""Reruns calls by their ids, and writes a C file for each."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.arena import ScratchArena
from blasmatrix.cases.calls import Calls
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.engine.target import NoInterfaceError, Target
from blasmatrix.errors import UsageError
from blasmatrix.oracle.evidence import Detail
from blasmatrix.oracle.formulas import overflows
from blasmatrix.repro import shrink
from blasmatrix.repro.experiments import Counterexample, Experiments
from blasmatrix.repro.finding import finding_of
from blasmatrix.repro.sighting import Sighting
from blasmatrix.repro.source import reproducer
from blasmatrix.results.files import write_atomically
from blasmatrix.rules import Symptom
from blasmatrix.settings import Settings

_EFFORT = 300_000_000


@dataclass(frozen=True)
class Rerun:
    """What became of one id in a library. `call_id` is `given` after shrinking.

    A failure has a `symptom`, and a `bug_report` if one was asked for. `left_out` says why a call
    was not judged.
    """

    library: Path
    given: str
    call_id: str
    symptom: str
    message: str
    path: Path | None
    bug_report: str = ""
    left_out: str = ""


def rerun(
    call_ids: Sequence[str], settings: Settings, shrinking: bool, reporting: bool = False
) -> Iterator[Rerun]:
    """Each id in a fresh process. Expectations do not apply: a known deviation fails here too."""
    sequences = [[ids.parse_id(each) for each in text.split(ids.THEN)] for text in call_ids]
    loops = any(call.setup.needs_host for sequence in sequences for call in sequence)
    target = detect(settings, loops)
    sequences = [[_routed(call, target) for call in sequence] for sequence in sequences]
    library = settings.library or target.backend.path
    with Checker(target) as checker:
        checker.locate_crashes()
        for *earlier, call in sequences:
            given = Counterexample(call, earlier=tuple(earlier))
            experiments = Experiments(checker, 0)
            failure = experiments.confirm(given)
            left_out = "" if failure else experiments.declined
            if failure and failure.symptom is Symptom.HANG:
                checker.note_hang(call)
            if failure and shrinking:
                failure, _ = shrink.shrink(failure, Experiments(checker, _EFFORT))
            shown = failure or replace(given, detail=Detail(left_out or "This library passes."))
            symptom = str(failure.symptom) if failure else ""
            path = _write(shown, checker, settings.out)
            report = _bug_report(failure, checker, path) if failure and reporting else ""
            message = shown.detail.message
            yield Rerun(library, given.id, shown.id, symptom, message, path, report, left_out)


def _bug_report(example: Counterexample, checker: Checker, path: Path | None) -> str:
    from blasmatrix.report.bug_report import bug_report
    from blasmatrix.repro.diagnosis import Case, diagnose

    finding, _ = finding_of(example, checker, (), thorough=False)
    finding.reproducer = os.fsdecode(path.read_bytes()) if path else ""
    sighting = Sighting(example, finding.repeats and not example.earlier, [], is_shrunk=True)
    diagnose([Case(sighting, [finding])], checker)
    return bug_report(finding, checker.backend.properties)


def _routed(call: Calls, target: Target) -> Calls:
    """A call from another vendor's run goes through the first interface here that can make it."""
    try:
        call = target.routed(call)
    except NoInterfaceError as error:
        raise UsageError(f"cannot make the call {ids.format_id(call)}: {error}") from None
    if overflows(ScratchArena(call, lambda size: np.zeros(size, np.uint8))):
        raise UsageError(f"not a call that can be checked: {ids.format_id(call)} may overflow")
    return call


def _write(example: Counterexample, checker: Checker, out: Path) -> Path | None:
    """Write the file, under a name that no other library, CPU or outcome of the call shares."""
    facts = example.id, example.symptom, checker.backend.path, checker.target.settings.command()
    digest = hashlib.sha256(ascii(facts).encode()).hexdigest()[:8]
    stem = f"repro-{example.calls[0].routine.name}-{digest}"
    dialect = checker.backend.dialect(example.call.setup.interface)
    if not dialect or not (source := reproducer(example, checker, stem)):
        return None
    path = out / f"{stem}{dialect.suffix}"
    write_atomically(path, os.fsencode(source))
    return path
