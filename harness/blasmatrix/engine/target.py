"""The library under test, as detection has found it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from blasmatrix.backends.base import Backend
from blasmatrix.cases.calls import Calls
from blasmatrix.errors import UsageError
from blasmatrix.oracle.expectations import Deviation
from blasmatrix.oracle.requirements import Requirement
from blasmatrix.queues.modes import MODES
from blasmatrix.results.model import Omission
from blasmatrix.rules import Symptom
from blasmatrix.settings import Settings


class NoInterfaceError(UsageError):
    """No interface of the library can make a call. The message says why."""


@dataclass(frozen=True)
class Target:
    """All that is needed to check a cell's calls. It is settled once, before any test.

    `binding` is the compile-time binding, if that is the API. `loops` holds the generated call
    loops, and `no_loops` why there are none. A new process may take `warm_up_seconds` longer over
    its first call. `left_out` lists what the library has and the cell does not test.
    """

    settings: Settings
    backend: Backend
    binding: Path | None = None
    loops: Path | None = None
    no_loops: str = ""
    warm_up_seconds: float = 0.0
    deviations: tuple[Deviation, ...] = ()
    left_out: tuple[Omission, ...] = ()
    required: tuple[Requirement, ...] = ()

    @cached_property
    def library_key(self) -> str:
        """What is equal for cells whose library takes the same calls, and launches the same."""
        hangs = [each.origin for each in self.deviations if Symptom.HANG in each.symptoms]
        return repr((self.backend.name, self.backend.path, self.settings.env, hangs))

    @property
    def timeout(self) -> float:
        """Seconds after which even the smallest call has hung."""
        slower = 3 if self.backend.launcher.interprets else 1
        return self.settings.timeout or self.backend.patience * slower

    @property
    def sequential(self) -> bool:
        """Whether each call is complete before the next starts, so that a death names its call."""
        return self.backend.device == "host" and MODES[self.settings.queue].ordered

    def routed(self, call: Calls, *, strict: bool = False, unblocking: bool = False) -> Calls:
        """The call through its own interface or else, unless `strict`, the first that can make it.

        With `unblocking`, those come first that do not wait for the device.
        """
        backend, routine, wanted = self.backend, call.routine, call.setup.interface
        interfaces = backend.interfaces(routine, call.setup.layout, self.settings.queue)
        names = [name for name in interfaces if name == wanted or not (strict and wanted)]
        names.sort(key=lambda n: (n != wanted, unblocking and backend.blocks_host(routine, n)))
        reasons = []
        for name in names:
            candidate = call.under(interface=name)
            if not interfaces[name] and np.all(backend.supports(candidate)):
                return candidate
            reasons.append(interfaces[name] or f"{backend.name} cannot take these arguments")
        lacking = wanted if interfaces else "row-major"
        raise NoInterfaceError(
            reasons[0] if reasons else f"{backend.name} has no {lacking} interface"
        )
