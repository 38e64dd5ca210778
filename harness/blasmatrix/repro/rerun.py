"""Reruns calls by their ids, and writes a C file for each."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls
from blasmatrix.errors import UsageError
from blasmatrix.execute.checker import Checker
from blasmatrix.execute.supervisor import Supervisor
from blasmatrix.execute.survey import survey
from blasmatrix.oracle.symptoms import Detail, Symptom
from blasmatrix.repro.shrink import Failure, Shrinker
from blasmatrix.repro.source import reproducer
from blasmatrix.results.files import write_atomically
from blasmatrix.settings import Settings

_EFFORT = 300_000_000


@dataclass(frozen=True)
class Rerun:
    """`call_id` is `given` after shrinking. `symptom` is empty if the call passed."""

    given: str
    call_id: str
    symptom: str
    message: str
    path: Path | None


def rerun(call_ids: Sequence[str], settings: Settings, shrink: bool = True) -> Iterator[Rerun]:
    """Expectations do not apply: a known deviation fails here like any other."""
    calls = [ids.parse_id(text) for text in call_ids]
    with Supervisor(survey(settings)) as supervisor:
        checker = Checker(supervisor)
        for call in [_through_interface(call, checker, settings) for call in calls]:
            shrinker = Shrinker(checker, _EFFORT * shrink)
            failure = shrinker.confirm(call)
            if failure and failure.symptom is Symptom.HANG:
                checker.lose_patience(call)
            failure = failure and shrinker.shrink(failure)
            shown = failure or Failure(call, Symptom.NONE, Detail("This library passes."))
            call_id, path = ids.format_id(shown.call), None
            if source := reproducer(shown, checker):
                digest = hashlib.sha256(call_id.encode()).hexdigest()[:8]
                path = settings.out / f"repro-{call.routine.name}-{digest}.c"
                write_atomically(path, source.replace("repro.c", path.name, 1))
            symptom = str(failure.symptom) if failure else ""
            yield Rerun(ids.format_id(call), call_id, symptom, shown.detail.message, path)


def _through_interface(call: Calls, checker: Checker, settings: Settings) -> Calls:
    """A call from another vendor's run goes through the first interface here that can make it."""
    backend, routine, setup = checker.backend, call.routine, call.setup
    reason = f"{backend.name} has no row-major interface"
    for name in sorted(backend.conventions, key=lambda name: name != setup.interface):
        if routine.has_layout and setup.layout not in backend.conventions[name].layouts:
            continue
        candidate = call.under(interface=name)
        if not (reason := backend.skip_reason(routine, name, settings.queue)):
            if np.all(backend.supports(candidate)):
                return candidate
            reason = f"{backend.name} cannot take these arguments"
    raise UsageError(f"cannot make the call {ids.format_id(call)}: {reason}")
