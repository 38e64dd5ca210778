"""Owns the supervised process: starts it, watches its progress, and replaces it when it dies."""

import fcntl
import mmap
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Concatenate, ParamSpec, Self, TypeVar

from blasmatrix.cases.validity import MAX_THREADS
from blasmatrix.errors import BlasmatrixError, UnavailableError
from blasmatrix.execute.memory import ARENA_BYTES, shared_file
from blasmatrix.execute.runner import IDLE
from blasmatrix.execute.site import Site, Target
from blasmatrix.oracle.symptoms import Symptom

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
# Waiting is counted in ticks, so that time in which the whole machine stood still is not.
_TICK = 0.05
_START_SECONDS = 120
_OUTPUT_BYTES = 2000


class Died(Exception):
    """The process is gone. `calls` are those that its threads were in.

    `status` is its exit status, or minus the signal that ended it.
    """

    def __init__(self, symptom: Symptom, message: str, calls: list[int], status: int) -> None:
        super().__init__(message)
        self.symptom, self.calls, self.status = symptom, calls, status


class Supervisor:
    """`arena` is the memory that both processes see. `worker` chooses among several devices."""

    def __init__(self, target: Target, worker: int = 0) -> None:
        self.target, self._worker = target, worker
        backend = target.backend
        files = shared_file(ARENA_BYTES), shared_file(8 * MAX_THREADS)
        self.arena, self._progress = (mmap.mmap(descriptor, 0) for descriptor in files)
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_APPEND)
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        descriptors = (theirs.fileno(), *files)
        modules = (
            type(backend).__module__,
            f"blasmatrix.queues.{backend.device}",
            *backend.preload,
        )
        search = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._zygote = subprocess.Popen(
            [sys.executable, "-Pm", "blasmatrix.execute.child", *map(str, descriptors), *modules],
            env={**backend.environment, **os.environ, **search, **target.environment},
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            pass_fds=descriptors,
            start_new_session=True,  # Ctrl-C must not look like a crash.
        )
        theirs.close()
        for descriptor in files:
            os.close(descriptor)
        self._connection: Connection | None = None
        self._pid = 0
        self.patience = backend.patience

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def alive(self) -> bool:
        return self._connection is not None

    def ask(
        self,
        job: Callable[Concatenate[Site, Arguments], Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Result:
        """Run `job(site, *arguments)` there. It hangs if `patience` passes with no progress.

        Raises `Died`. An error that is not ours, such as a poisoned GPU context, ends the process.
        """
        connection = self._connection or self._start()
        self._progress[:] = IDLE.to_bytes(8, signed=True) * MAX_THREADS
        try:
            connection.send((job, arguments))
            self._await(connection.fileno())
            answer: Result = connection.recv()
        except (EOFError, ConnectionError):
            raise self._bury() from None
        except KeyboardInterrupt:
            self.discard()  # Or closing it would wait for the job.
            raise
        if isinstance(answer, BlasmatrixError):
            raise answer
        if isinstance(answer, Exception):
            raise self._bury(Symptom.CRASH, f"failed with {answer}")
        return answer

    def output(self) -> str:
        """What the library has printed since this was last asked."""
        text = os.pread(self._output.fileno(), _OUTPUT_BYTES, 0)
        if text:
            self._output.truncate(0)
        return text.decode(errors="replace").strip()

    def retire(self) -> None:
        """Let the process exit as a program would. Raises `Died` unless it does so cleanly."""
        if self._connection:
            self.patience = self.target.backend.patience
            with suppress(ConnectionError):
                self._connection.send(None)
            self._await(self._control.fileno())
            if (death := self._bury()).status:
                raise death

    def discard(self) -> None:
        """End the process, so that the next job starts in a fresh one."""
        if self._connection:
            self._bury(Symptom.CRASH, "discarded")

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._zygote.pid, signal.SIGKILL)
        self._zygote.wait()
        for resource in (self._connection, self._control, self._output):
            if resource:
                resource.close()
        self._connection = None

    def _start(self) -> Connection:
        ours, theirs = socket.socketpair()
        self._control.settimeout(_START_SECONDS)
        try:
            with theirs:
                socket.send_fds(self._control, [b"."], [theirs.fileno()])
            self._pid = int(self._control.recv(32))
        except (OSError, ValueError):
            cause = self.output().rpartition("\n")[2]
            raise UnavailableError(f"{self.target.backend.name} cannot start: {cause}") from None
        self._connection = Connection(ours.detach())
        self._connection.send((self.target, self._worker))
        return self._connection

    def _await(self, descriptor: int) -> None:
        waited, last = 0.0, self._progress[:]
        while not select.select([descriptor], [], [], _TICK)[0]:
            now = self._progress[:]
            waited, last = waited + _TICK if now == last else 0.0, now
            started = bool(self._calls())
            if waited > (self.patience if started else max(self.patience, 30)):
                raise self._bury(Symptom.HANG, f"no return within {waited:.1f} s")
            if os.fstat(self._output.fileno()).st_size > _OUTPUT_BYTES:
                self._output.truncate(_OUTPUT_BYTES)

    def _calls(self) -> list[int]:
        return [index for index in memoryview(self._progress[:]).cast("q") if index != IDLE]

    def _bury(self, symptom: Symptom | None = None, message: str = "") -> Died:
        """Collect the process's status, after killing it if the cause is already known."""
        assert self._connection
        if symptom:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
        status = int(self._control.recv(32) or -signal.SIGKILL)
        self._connection.close()
        self._connection = None
        if not symptom and status < 0:
            symptom, message = Symptom.CRASH, f"died of {signal.Signals(-status).name}"
        message = message or f"the library ended the process with exit status {status}"
        return Died(symptom or Symptom.EXIT, message, self._calls(), status)
