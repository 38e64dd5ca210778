"""Makes matmuls: a handle with its workspace, and each routine as one function."""

from collections.abc import Callable, Mapping
from functools import partial
from random import Random
from typing import Any

from blasmatrix.backends._cublaslt import api
from blasmatrix.backends._cublaslt.description import (
    FILLINGS,
    WORKSPACE_ALIGNMENT,
    WORKSPACE_BYTES,
    Call,
    Description,
    describe,
    scalars,
)
from blasmatrix.backends._cublaslt.problem import Algorithm, Configuration, Problem, StatusError
from blasmatrix.backends._gpu import require
from blasmatrix.dispatch.prototype import Native, Prototype, Row
from blasmatrix.dispatch.rt import Library, ffi
from blasmatrix.queues.base import Device, Handle, Stream
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.matmul import TUNING
from blasmatrix.routines.routine import Routine

# Statuses of our own, for calls that the library has a right to turn down.
_NOTHING_OFFERED, _NOT_SUPPORTED = -1, -2
DECLINED = {
    _NOTHING_OFFERED: "cuBLASLt's heuristic offers no algorithm for them",
    _NOT_SUPPORTED: "cuBLASLt neither offers their algorithm nor supports it for them",
}


def subject_of(prototype: Prototype) -> tuple[Routine, str]:
    """The routine and the interface of a prototype. Its handle's label names the routine."""
    return ROUTINES[prototype.params[0].source], prototype.param("alpha").passing


class LtHandle(Handle):
    """A handle, a workspace that ends at a guard, and the descriptors of the latest call.

    `latest` is that call's function and row, and what makes it again.
    """

    def __init__(self, library: Library, stream: int) -> None:
        self._destroy = library.function("cublasLtDestroy", "int(uintptr_t)")
        out = ffi.new("uintptr_t *")
        require("cublasLtCreate", library.function("cublasLtCreate", "int(uintptr_t *)")(out))
        self.address: int = out[0]
        self.native = stream
        self.latest: tuple[object, Row, Callable[[], int]] | None = None
        self._problem: Problem | None = None

    def attach(self, device: Device, stream: Stream) -> None:
        self.stream, self.workspace = stream, device.buffer(WORKSPACE_BYTES)

    def bind(self, native: Native, interface: str) -> Native:
        return partial(native, self)

    def declined(self, status: int) -> str:
        return DECLINED.get(status, "")

    def problem(self, functions: Mapping[str, Native], description: Description) -> Problem:
        if not self._problem or self._problem.description != description:
            self._forget()
            problem = Problem(functions, self.address, description)
            try:
                problem.create()
            except StatusError:
                problem.close()
                raise
            self._problem = problem
        return self._problem

    def close(self) -> None:
        self._forget()
        self._destroy(self.address)
        del self.workspace

    def _forget(self) -> None:
        if self._problem:
            self._problem.close()
        self._problem = self.latest = None


class MatmulFunction:
    """One routine through one interface. It takes an `LtHandle`, and then a prototype's inputs."""

    def __init__(self, functions: Mapping[str, Native], prototype: Prototype) -> None:
        self._functions, (self._routine, self._interface) = functions, subject_of(prototype)
        self._names = [param.source for param in prototype.inputs]
        self._words = {
            param.source: {code: word for word, (_, code) in param.enumeration.members.items()}
            for param in prototype.inputs
            if param.enumeration
        }

    def __call__(self, handle: LtHandle, *row: Any) -> int:
        """A call that is repeated, as in a benchmark, costs no more than cublasLtMatmul."""
        latest = handle.latest
        if not latest or latest[0] is not self or latest[1] != row:
            try:
                launch = self._prepared(handle, self._named(row))
            except StatusError as error:
                return _NOTHING_OFFERED if error.status in api.DECLINING else error.status
            latest = handle.latest = self, row, launch
        return latest[2]()

    def algorithms(self, row: Row, others: int, chance: Random) -> list[Configuration]:
        handle, call = row[0], self._named(row[1:])
        try:
            problem = self._problem(handle, call)
            return [*problem.offers, *problem.others(others, chance)]
        except StatusError:
            return []  # The call will show the same status.

    def _named(self, row: Row) -> Call:
        call = dict(zip(self._names, row, strict=True))
        return call | {name: words[call[name]] for name, words in self._words.items()}

    def _problem(self, handle: LtHandle, call: Call) -> Problem:
        return handle.problem(self._functions, describe(self._routine, self._interface, call))

    def _prepared(self, handle: LtHandle, call: Call) -> Callable[[], int]:
        problem, configuration = self._problem(handle, call), tuple(call[name] for name in TUNING)
        if not problem.offers:
            return lambda: _NOTHING_OFFERED
        if offered := problem.offered(configuration):
            return self._launch(handle, problem, offered, call)
        if not (supported := problem.supported(configuration)):
            return lambda: _NOT_SUPPORTED
        # The header says that an algorithm which has passed its check may still be turned down.
        launch = self._launch(handle, problem, supported, call)
        return lambda: _NOT_SUPPORTED if (status := launch()) in api.DECLINING else status

    def _launch(
        self, handle: LtHandle, problem: Problem, algorithm: Algorithm, call: Call
    ) -> Callable[[], int]:
        size, filling = problem.description.workspace_bytes, FILLINGS.get(call["workspace"])
        if filling is not None:
            size = algorithm.workspace_bytes
        room = size + -size % WORKSPACE_ALIGNMENT
        workspace = handle.workspace.address + WORKSPACE_BYTES - room if size else 0
        a, b, c, d = zip(problem.description.addresses, problem.layouts, strict=True)
        (alpha, beta), matmul = scalars(call), self._functions["Matmul"]
        arguments = handle.address, problem.operation, alpha, *a, *b, beta, *c, *d

        def launch() -> int:
            if filling is not None and size:
                handle.stream.fill(workspace, filling, room)
            return matmul(*arguments, algorithm.address, workspace, size, handle.native) or 0

        return launch
