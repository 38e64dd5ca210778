"""The library, bound to one stream."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from blasmatrix.cases.arena import dtype_of
from blasmatrix.dispatch.prototype import Native
from blasmatrix.engine.detect import detect
from blasmatrix.engine.target import Target
from blasmatrix.errors import BlasmatrixError, UsageError
from blasmatrix.interop import recipe as recipes
from blasmatrix.interop.buffers import Buffer, Form, borrow, share_elements
from blasmatrix.interop.recipe import Recipe
from blasmatrix.interop.scalars import passed
from blasmatrix.queues import open_device
from blasmatrix.queues.base import CURRENT, Handle
from blasmatrix.queues.lanes import Lane
from blasmatrix.routines.arguments import Scalar
from blasmatrix.settings import APIS, Settings

_USUAL_SCALARS = {"alpha": 1, "beta": 0, "sb": 0}
_INTEGERS = int, np.integer


@dataclass
class Call:
    """A checked call. `kept` is all that its addresses point into."""

    recipe: Recipe
    function: Native
    row: list[Any]
    kept: list[object]

    def __call__(self, handle: Handle) -> int | None:
        return handle.bind(self.function, self.recipe.interface)(*self.row)


@cache
def _target(backend: str | None, library: Path | None, api: str) -> Target:
    return detect(Settings(backend, library, api=api))


class Blas:
    """`blas.gemm(a, b, c, alpha=2)` is `blas.call("gemm", a, b, c, alpha=2)`.

    Calls are enqueued on `stream`, which is CuPy's current one unless given, and record no event.
    On a CPU they run on the calling thread. Each thread needs an object of its own.
    """

    def __init__(
        self,
        backend: str | None = None,
        *,
        stream: object = None,
        library: str | os.PathLike[str] | None = None,
        api: str = "rt",
    ) -> None:
        if api not in APIS:
            raise UsageError(f"api must be one of {', '.join(APIS)}")
        self._target = _target(backend, Path(library).absolute() if library else None, api)
        self.backend = self._target.backend
        device = self._device = open_device(self.backend.device, CURRENT)
        with device.current():
            self._stream = device.adopt(stream)
        # An interface is a state of the handle, so each has its own and no call changes any.
        self._lanes = {
            interface: Lane(device, self._stream, self.backend.handle)
            for interface in self.backend.conventions
        }
        self._dlpack_stream = self._stream.dlpack
        self._plan = lru_cache(1024)(self._devise)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in recipes.CALLABLE:
            raise AttributeError(f"{name!r} is neither a routine nor an attribute of Blas")
        return partial(self.call, name)

    def call(self, routine: str, /, *arrays: Any, **options: Any) -> Any:
        """Check one call and enqueue it. A reduction without an array for its result returns it."""
        first = recipes.candidates(routine)[0]
        if first.arrays[-1].name != "result" or len(arrays) != len(first.arrays) - 1:
            return self.prepare(routine, *arrays, **options)()
        element = borrow("x", arrays[0], self._dlpack_stream).form.element
        like = (r for r in recipes.candidates(routine) if r.element.name == element)
        result = np.zeros(1, dtype_of(next(like, first).outputs[0].element))
        call = self.check(routine, *arrays, result, **options)
        self._bind(call)()
        self.wait()
        if result.dtype.kind == "i":
            return max(result.item() - call.recipe.prototype.index_base, 0)
        return result.item()

    def prepare(self, routine: str, /, *arrays: Any, **options: Any) -> Callable[[], None]:
        """Check one call now. The result enqueues it, any number of times, and checks nothing."""
        return self._bind(self.check(routine, *arrays, **options))

    def check(self, routine: str, /, *arrays: Any, **options: Any) -> Call:
        """The call as work for any queue of this device."""
        try:
            return self._check(routine, arrays, options)
        except UsageError as error:
            raise UsageError(f"{routine}: {error}") from None

    def capture(self, commands: Callable[[], object]) -> Callable[[], object]:
        """Record what `commands` puts on the stream, as a graph. The result replays it."""
        usual, self._dlpack_stream = self._dlpack_stream, -1  # No other stream may be waited for.
        try:
            with self._device.current():
                graph = self._stream.capture(commands)
        finally:
            self._dlpack_stream = usual
        # A launch has no status. The closure keeps alive the operands that `commands` refers to.
        return next(iter(self._lanes.values())).prepare(graph, lambda _: commands)

    def wait(self) -> None:
        """Block until the stream is idle."""
        next(iter(self._lanes.values())).wait()

    def close(self) -> None:
        """Wait, and release the handles. The stream stays the caller's."""
        for lane in self._lanes.values():
            lane.close()

    def _devise(
        self, name: str, forms: tuple[tuple[str, Form], ...], flags: tuple[tuple[str, Any], ...]
    ) -> tuple[Recipe, Native, list[object]]:
        recipe = recipes.devise(self.backend, name, dict(forms), dict(flags))
        kept: list[object] = []
        for position, param in enumerate(recipe.prototype.inputs):
            if (value := recipe.row[position]) is not None:
                recipe.row[position] = passed(param, value, kept)
        return recipe, self.backend.bind(recipe.prototype, self._target.binding), kept

    def _check(self, name: str, arrays: tuple[Any, ...], options: dict[str, Any]) -> Call:
        names, scalars = _signature(name)
        if len(arrays) != len(names):
            raise UsageError(f"it takes the arrays {', '.join(names)}, but {len(arrays)} are given")
        given, values = dict(zip(names, arrays, strict=True)), {}
        for scalar in scalars:
            value = options.pop(scalar, _USUAL_SCALARS.get(scalar))
            if hasattr(value, "__dlpack__"):
                given[scalar] = value
            else:
                values[scalar] = value
        buffers = {key: borrow(key, array, self._dlpack_stream) for key, array in given.items()}
        forms = tuple((key, buffer.form) for key, buffer in buffers.items())
        flags = tuple(
            (key, v if isinstance(v, _INTEGERS) else str(v)) for key, v in options.items()
        )
        recipe, function, constants = self._plan(name, forms, flags)
        self._check_memory(recipe, buffers)
        row = recipe.row.copy()
        kept: list[object] = [buffers, constants]
        for position, source, offset in recipe.addresses:
            row[position] = buffers[source].address + offset
        for position, param in recipe.numbers:
            row[position] = passed(param, values[param.source], kept)
        return Call(recipe, function, row, kept)

    def _check_memory(self, recipe: Recipe, buffers: dict[str, Buffer]) -> None:
        spans = {}
        for name, (low, high) in recipe.spans.items():
            buffer = buffers[name]
            if buffer.form.place != "host" and buffer.device != self._device.index:
                raise UsageError(f"{name} is on device {buffer.device}, not {self._device.index}")
            # On a CPU, C aligns a complex number as it does the parts.
            alignment = buffer.width
            if buffer.form.place == "host" and buffer.form.element.startswith("complex"):
                alignment //= 2
            if buffer.address % alignment:
                raise UsageError(f"{name} is not aligned to its elements")
            spans[name] = buffer.address + low, buffer.address + high
        for output in recipe.routine.outputs:
            low, high = spans.get(output.name, (0, 0))
            for name, (start, end) in spans.items():
                near = name != output.name and start < high and low < end
                if near and share_elements(buffers[name], buffers[output.name]):
                    raise UsageError(f"{output.name} is written to, but overlaps {name}")

    def _bind(self, call: Call) -> Callable[[], None]:
        lane = self._lanes[call.recipe.interface]
        bound = lane.bind(call.function, call.recipe.interface)
        return lane.prepare(partial(bound, *call.row), partial(self._refused, call))

    def _refused(self, call: Call, status: int) -> None:
        name, said = call.recipe.routine.name, self.backend.describe_status(status)
        raise BlasmatrixError(f"{self.backend.name} refused {name}: {said}")


@cache
def _signature(name: str) -> tuple[list[str], list[str]]:
    routine = recipes.candidates(name)[0]
    return [array.name for array in routine.arrays], [s.name for s in routine.of_kind(Scalar)]
