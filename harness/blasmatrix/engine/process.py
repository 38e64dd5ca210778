"""Owns the driver's process: starts it, watches its progress, and replaces it when it dies."""

import fcntl
import os
import pickle
import re
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from blasmatrix import linux, messages, queues
from blasmatrix.cases.validity import MAX_THREADS
from blasmatrix.engine import byte_order
from blasmatrix.engine.target import Target
from blasmatrix.errors import HarnessError, UnavailableError
from blasmatrix.messages import IDLE, Request
from blasmatrix.rules import Symptom

Reply = TypeVar("Reply")
# A time limit. Most replies come at once, so it may be a function that works it out when needed.
Seconds = float | Callable[[], float]
# Waiting is counted in ticks, so that time in which the whole machine stood still is not.
_TICK = 0.05
# Seconds, at the least, for whatever is no call of a routine: starting, loading, uploading.
_SETUP_SECONDS, _START_SECONDS = 30, 120
_OUTPUT_BYTES = 64 << 10
# It is not the library that says this.
_QEMU_ON_DEATH = re.compile(rb"qemu: uncaught target signal .*")


class Died(Exception):
    """The driver is gone. `calls` are those that its threads were in.

    `status` is its exit status, or minus the signal that ended it. `signal` names that signal,
    unless it was ours.
    """

    def __init__(
        self, symptom: Symptom, message: str, calls: list[int], status: int, signal: str = ""
    ) -> None:
        super().__init__(message)
        self.symptom, self.calls, self.status, self.signal = symptom, calls, status, signal


class DriverProcess:
    """One driver at a time, started when it is needed. `arena` is the memory that both sides see.

    `worker` chooses among several devices, and `variables` are added to the driver's environment.
    `meanwhile` has other drivers work beside this one. It is called after each request is sent.
    Make it on a thread that outlives it: its processes end with the thread that started them.
    """

    def __init__(
        self,
        target: Target,
        worker: int = 0,
        variables: Mapping[str, str] | None = None,
        shuffle_addresses: bool = False,
        meanwhile: Callable[[], None] | None = None,
    ) -> None:
        self._meanwhile = meanwhile
        self.target, self._worker, self._shuffle_addresses = target, worker, shuffle_addresses
        backend = target.backend
        launcher = backend.launcher
        search = launcher.python_variables
        self._byte_order = launcher.byte_order
        environment = {**backend.environment, **os.environ, **search, **target.settings.env}
        self.arena, self._progress_memory = linux.SharedMemory(), linux.SharedMemory()
        self._progress = self._progress_memory.view(8 * MAX_THREADS)[: 8 * MAX_THREADS]
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_APPEND)
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        descriptors = (theirs.fileno(), self.arena.descriptor, self._progress_memory.descriptor)
        modules = type(backend).__module__, queues.module_of(backend.device), *backend.preload
        with theirs:
            self._fork_server = subprocess.Popen(
                [*launcher.python, "-Pm", "blasmatrix.driver", *map(str, descriptors), *modules],
                env=environment | dict(variables or {}),
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C must not look like a crash.
            )
        self._connection: Connection | None = None
        self._block: messages.Block | None = None
        self._warm = False
        self.pid = 0
        # What the library printed as the last driver loaded it.
        self.greeting = ""

    @property
    def alive(self) -> bool:
        return self._connection is not None

    def start(self) -> None:
        """Have a driver with the library open, if there is none. Raises `Died`."""
        if self._connection:
            return
        ours, theirs = socket.socketpair()
        self._control.settimeout(_START_SECONDS)
        try:
            with theirs:
                socket.send_fds(self._control, [b"."], [theirs.fileno()])
            self.pid = int(self._control.recv(32))
        except (OSError, ValueError):
            cause = self.output().rpartition("\n")[2]
            raise UnavailableError(f"{self.target.backend.name} cannot start: {cause}") from None
        self._connection, self._warm = Connection(ours.detach()), False
        try:
            self.send(self._open_request(), _START_SECONDS)
        except BaseException:
            self.discard()
            raise
        self.greeting = self.output()

    def send(self, request: Request[Reply], timeout: Seconds = 0.0) -> Reply:
        """Send a request and return its reply. A call has hung if it takes `timeout` seconds.

        Raises `Died` if the library fails, and `HarnessError` if our own code does.
        """
        self.start()
        assert self._connection
        self._progress[:] = IDLE.to_bytes(8, signed=True) * MAX_THREADS
        try:
            with self._in_drivers_byte_order(request):
                self._connection.send_bytes(pickle.dumps(request))
                # A leak trial watches the whole device's memory, so others beside it hide a leak.
                if self._meanwhile and not isinstance(request, messages.TryLeaks):
                    self._meanwhile()
                self._await(timeout)
                reply = pickle.loads(self._connection.recv_bytes())
        except (EOFError, ConnectionError):
            raise self._collect() from None
        except KeyboardInterrupt:
            self.discard()  # Or closing it would wait for the request.
            raise
        self._warm = self._warm or bool(self._calls())
        if isinstance(reply, messages.Declined):
            raise reply.error
        if isinstance(reply, messages.LibraryFailed):
            raise self._collect(Symptom.CRASH, f"failed with {reply.message}")
        if isinstance(reply, messages.DriverFailed):
            self.discard()
            raise HarnessError(f"a bug in blasmatrix, not in the library:\n{reply.traceback}")
        return reply  # type: ignore[no-any-return]

    def output(self) -> str:
        """What the library has printed since this was last asked."""
        text = os.pread(self._output.fileno(), _OUTPUT_BYTES, 0)
        if text:
            self._output.truncate(0)
            text = _QEMU_ON_DEATH.sub(b"", text)
        return text.decode(errors="replace").strip()

    def exit(self) -> None:
        """Let the driver exit as a program would. Raises `Died` unless it does so cleanly."""
        if self._connection:
            try:
                self.send(messages.Exit())
            except Died as death:
                if death.status:
                    raise

    def discard(self) -> None:
        """End the driver, so that the next request goes to a fresh one."""
        if self._connection:
            self._collect(Symptom.CRASH, "discarded")

    def close(self) -> None:
        with suppress(OSError):
            self.discard()
        with suppress(ProcessLookupError):
            os.killpg(self._fork_server.pid, signal.SIGKILL)
        self._fork_server.wait()
        for resource in (self._control, self._output, self.arena, self._progress_memory):
            resource.close()

    @contextmanager
    def _in_drivers_byte_order(self, request: Request[Any]) -> Iterator[None]:
        """Have the arena in that order while the driver works on a request's block."""
        if self._byte_order == sys.byteorder or not hasattr(request, "block"):
            yield
            return
        block = self._block = request.block or self._block
        assert block
        byte_order.swap(self.arena.view(block.size), block)
        try:
            yield
        finally:
            byte_order.swap(self.arena.view(block.size), block)

    def _open_request(self) -> messages.Open:
        target, backend = self.target, self.target.backend
        return messages.Open(
            f"{type(backend).__module__}:{type(backend).__qualname__}",
            backend.name,
            backend.path if backend.replaced or backend.launcher.emulator else None,
            backend.symbols,
            target.settings.queue,
            target.binding,
            target.loops,
            self._worker,
            self._shuffle_addresses,
            backend.launcher.memory_measure,
            crowded=bool(self._meanwhile),
        )

    def _await(self, timeout: Seconds) -> None:
        """Wait for a reply. A helper that the library forked may keep a dead driver's end open."""
        assert self._connection
        waited, last = 0.0, self._progress.tobytes()
        watched: list[Any] = [self._connection, self._control]
        while not (ready := select.select(watched, [], [], _TICK)[0]):
            now = self._progress.tobytes()
            waited, last = waited + _TICK if now == last else 0.0, now
            timeout = timeout() if callable(timeout) else timeout
            limit = timeout or self.target.timeout
            limit += 0 if self._warm else self.target.warm_up_seconds
            if waited > (limit if self._calls() else max(limit, _SETUP_SECONDS)):
                raise self._collect(Symptom.HANG, f"no return within {waited:.1f} s")
            if os.fstat(self._output.fileno()).st_size > _OUTPUT_BYTES:
                self._output.truncate(_OUTPUT_BYTES)
        if self._connection not in ready:
            raise self._collect()

    def _calls(self) -> list[int]:
        layout = f"{'<' if self._byte_order == 'little' else '>'}{MAX_THREADS}q"
        return [index for index in struct.unpack(layout, self._progress) if index != IDLE]

    def _collect(self, symptom: Symptom | None = None, message: str = "") -> Died:
        """End the driver and its helpers. Without a `symptom`, it is ending by itself."""
        assert self._connection
        if not symptom and not select.select([self._control], [], [], self.target.timeout)[0]:
            symptom, message = Symptom.HANG, f"its process did not end in {self.target.timeout:g} s"
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._connection.close()
        self._connection = None
        status = int(self._control.recv(32) or -signal.SIGKILL)
        linux.remove_leftovers(self.pid)
        if symptom:
            return Died(symptom, message, self._calls(), status)
        if status < 0:
            name = linux.signal_name(-status)
            return Died(Symptom.CRASH, f"died of {name}", self._calls(), status, name)
        message = f"the library ended the process with exit status {status}"
        return Died(Symptom.EXIT, message, self._calls(), status)
