"""The library under test as the supervised process holds it. Jobs take it as first argument."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from blasmatrix.backends.base import Backend
from blasmatrix.dispatch.prototype import Native, Prototype
from blasmatrix.dispatch.rt import Library
from blasmatrix.dispatch.sweep import Sweep
from blasmatrix.errors import UnavailableError
from blasmatrix.execute.memory import slot
from blasmatrix.queues import open_device
from blasmatrix.queues.base import Device
from blasmatrix.queues.lanes import Thread
from blasmatrix.queues.modes import MODES, Queue


@dataclass
class Target:
    """A backend, the queue mode to drive it in, and its compile-time binding if that is the API."""

    backend: Backend
    mode: str = "in_order"
    compiled: Path | None = None
    environment: dict[str, str] = field(default_factory=dict)
    sweeps: Path | None = None

    @property
    def sequential(self) -> bool:
        """Whether each call is complete before the next starts, so that a death names its call."""
        return self.backend.device == "host" and MODES[self.mode].ordered


class Site:
    """`progress` holds, per calling thread, the index of the call that it is in."""

    def __init__(
        self, target: Target, worker: int, arena: memoryview, progress: memoryview
    ) -> None:
        self.target, self.backend, self.worker = target, target.backend, worker
        self.arena, self.progress = arena, progress
        self.kept: dict[str, Any] = {}  # Whatever one job leaves for the next.
        self._queues: list[Queue] = []
        self._threads: list[Thread] = []
        self._functions: dict[bytes, Native] = {}
        self._sweeps: dict[bytes, Sweep] = {}

    @cached_property
    def device(self) -> Device:
        return open_device(self.backend.device, self.worker)

    def queues(self, count: int = 1) -> list[Queue]:
        while len(self._queues) < count:
            self._queues.append(MODES[self.target.mode](self.device, self.backend.handle))
        return self._queues[:count]

    def together(self, jobs: Sequence[Callable[[], object]]) -> None:
        """Run each job on a thread of its own, all at once, and raise what they raise."""
        self._threads += [Thread() for _ in jobs[len(self._threads) :]]
        with ExitStack() as every:
            for thread, job in zip(self._threads, jobs, strict=False):
                thread.submit(job)
                every.callback(thread.wait)

    def function(self, prototype: Prototype) -> Native:
        key = prototype.packed
        if key not in self._functions:
            self._functions[key] = self.backend.bind(prototype, self.target.compiled)
        return self._functions[key]

    def load(self, path: Path) -> None:
        Library(path)

    def sweep(self, prototype: Prototype) -> Sweep | None:
        """The loop in C over the prototype's function, if there is one."""
        key, function, loops = prototype.packed, self.function(prototype), self.target.sweeps
        if loops and key not in self._sweeps and Sweep.serves(prototype, function):
            self._sweeps[key] = Sweep(Library(loops), prototype, function)
        return self._sweeps.get(key)

    def inspect(self) -> Backend:
        """Open the device, load the library, and return the backend with what it has learned."""
        properties = self.device.properties
        if self.backend.device == "host":
            try:
                slot()
            except OSError as error:
                message = f"protected pages need 512 GiB of address space (see ulimit -v): {error}"
                raise UnavailableError(message) from None
        self.backend.inspect()
        self.backend.properties |= {**properties, "queue_path": self.queues()[0].path}
        return self.backend

    def close(self) -> None:
        for queue in self._queues:
            queue.close()
        for thread in self._threads:
            thread.close()
