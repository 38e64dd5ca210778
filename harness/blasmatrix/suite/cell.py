"""The cell under test, as the tests of one pytest process share it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from blasmatrix.cases.calls import Setup
from blasmatrix.execute.checker import Checker
from blasmatrix.execute.site import Target
from blasmatrix.execute.supervisor import Supervisor
from blasmatrix.execute.survey import survey
from blasmatrix.oracle import expectations
from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine
from blasmatrix.settings import Settings


@dataclass(frozen=True)
class Subject:
    """A routine, reached through one interface in one layout. `skip` says why it cannot be."""

    routine: Routine
    setup: Setup
    skip: str = ""
    part: tuple[int, int] = (0, 1)

    @property
    def id(self) -> str:
        layout = [self.setup.layout] * self.routine.has_layout
        return "-".join([self.routine.name, self.setup.interface, *layout])


@dataclass
class Plan:
    """All that a worker needs to know. It is settled once, before any test, then pickled."""

    settings: Settings
    target: Target
    deviations: list[expectations.Deviation]

    @classmethod
    def make(cls, settings: Settings, sweeping: bool = False) -> "Plan":
        """Raises the errors that a user can act on."""
        select(settings.routines)
        target = survey(settings, sweeping)
        backend = target.backend
        files = [settings.expectations] if settings.expectations else []
        if not settings.library and (own := backend.expectations()).exists():
            files.append(own)
        properties = {**backend.properties, "queue": settings.queue, "variant": settings.variant}
        return cls(settings, target, [d for f in files for d in expectations.load(f, properties)])

    def subjects(self, where: Callable[[Routine], object]) -> Iterator[Subject]:
        backend, mode = self.target.backend, self.settings.queue
        for routine in filter(where, select(self.settings.routines)):
            skips = {name: backend.skip_reason(routine, name, mode) for name in backend.conventions}
            working = [name for name, skip in skips.items() if not skip]
            for name, skip in skips.items():
                part = (0, 1) if skip else (working.index(name), len(working))
                yield Subject(routine, Setup(name), skip, part)
            if routine.has_layout:
                rows = (name for name, c in backend.conventions.items() if "row" in c.layouts)
                name = next(rows, "")
                skip = skips.get(name, f"{backend.name} has no row-major interface")
                # Row-major calls are column-major ones in disguise, so a sample of them will do.
                yield Subject(routine, Setup(name or next(iter(skips)), "row"), skip, (0, 5))


class Worker:
    """One process's hold on the library, and its count of how badly things are going."""

    def __init__(self, plan: Plan, index: int) -> None:
        self.plan, self.index = plan, index
        self.tests = self.failures = 0
        self.hanging: set[str] = set()

    @cached_property
    def checker(self) -> Checker:
        return Checker(Supervisor(self.plan.target, self.index))

    @property
    def hopeless(self) -> str:
        """Why going on would only take long and lengthen the report, or nothing."""
        if len(self.hanging) > 5:
            return f"stopped early: {', '.join(sorted(self.hanging))} all hang"
        if self.failures > max(100, 0.75 * self.tests):
            return f"stopped early: {self.failures} of the first {self.tests} tests failed"
        return ""

    def close(self) -> None:
        """Raises `Died` if the library fails as the process exits."""
        if "checker" in vars(self):
            with self.checker.supervisor as supervisor:
                supervisor.retire()
