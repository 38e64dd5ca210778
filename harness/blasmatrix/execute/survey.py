"""Finds out, before any test, what a cell's library is and how to call it."""

from collections.abc import Mapping
from pathlib import Path

from blasmatrix import backends
from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.dispatch import sweep
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.errors import BlasmatrixError, UnavailableError, UsageError
from blasmatrix.execute.checker import Checker
from blasmatrix.execute.site import Site, Target
from blasmatrix.execute.supervisor import Died, Supervisor
from blasmatrix.routines.routine import Routine
from blasmatrix.settings import Settings


def survey(settings: Settings, sweeping: bool = False) -> Target:
    """Raises `UnavailableError` if the cell cannot run here. The library is never loaded here.

    `sweeping` is for a target that will get many calls, which are cheaper from a loop in C.
    """
    backend = backends.create(settings.backend_name, settings.library)
    if settings.queue not in backend.modes:
        modes = ", ".join(backend.modes)
        raise UsageError(f"{backend.name} has no queue mode {settings.queue}; it has {modes}")
    target = Target(backend, settings.queue, environment=dict(settings.env))
    with Supervisor(target) as supervisor:
        try:
            target.backend = supervisor.ask(Site.inspect)
        except Died as death:
            kind = UsageError if settings.library else UnavailableError
            raise kind(f"{backend.path} failed on loading: {death} {supervisor.output()}") from None
        checker = Checker(supervisor)
        checker.patience = 1

        def attempt(routine: Routine, prototype: Prototype, added: Mapping[str, int]) -> bool:
            draw = Draw(routine, Setup(""), "quick", 0)
            scalars = {name: 2.0 for name in ("alpha", "beta") if name in routine.by_name}
            calls = draw.calls(dict.fromkeys(routine.dimensions, 3) | scalars)
            calls = draw.strided(calls, tight=1)
            return not checker.check(calls, prototype, added=added).evidence

        target.backend.calibrate(attempt)
        if sweeping and backend.device == "host":
            target.sweeps = _sweeps(supervisor)
    if settings.api == "ct":
        target.compiled = target.backend.compile()
    return target


def _sweeps(supervisor: Supervisor) -> Path | None:
    """None unless a compiler builds the loops and they load. Python then makes the calls."""
    try:
        built = sweep.build(supervisor.target.backend.prototypes())
        supervisor.ask(Site.load, built)
    except (BlasmatrixError, Died):
        return None
    return built
