"""BLAS arguments in, one kernel launch out."""

from typing import Any, NamedTuple

import numpy as np

from blasmatrix.backends.portable import tuning
from blasmatrix.backends.portable.kernels import PACK_BYTES, REDUCTIONS, Reduction, Variant
from blasmatrix.backends.portable.runtime import Pointer, Runtime

SECTOR_BYTES = 32  # the least that a device fetches


class Vector(NamedTuple):
    """As in BLAS, the pointer is the lowest address whatever the increment's sign."""

    pointer: Pointer
    increment: int = 1


class Handle:
    """The reductions on one stream or queue."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._rows = tuning.in_use(runtime.target)
        self._kernels: dict[Variant, Any] = {}

    def compute(
        self, routine: str, n: int, x: Vector, y: Vector | None = None, *, addend: float = 0.0
    ) -> float:
        """Wait for the result and return it."""
        value = np.full(1, np.nan, f"f{REDUCTIONS[routine].result}")
        result = self.runtime.upload(value)
        self.enqueue(routine, n, x, y, result=result, addend=addend)
        self.runtime.download(result, value)
        return float(value[0])

    def enqueue(
        self,
        routine: str,
        n: int,
        x: Vector,
        y: Vector | None = None,
        *,
        result: Pointer,
        addend: float = 0.0,
        accumulate: bool = False,
        shape: tuning.Shape | None = None,
    ) -> Any:
        """Set `result` on the device, or with `accumulate` add into it, without waiting.

        `addend` is sdsdot's sb, and `shape` overrides the tuning table. On OpenCL this returns the
        kernel's event.
        """
        reduction, target = REDUCTIONS[routine], self.runtime.target
        if (y is None) == (reduction.operands == 2):
            raise TypeError(f"{routine} takes {'x and y' if y is None else 'x alone'}")
        if addend and routine != "sdsdot":
            raise TypeError(f"{routine} takes no addend")
        if n < 0 or (reduction.operation == "ASUM" and x.increment <= 0):
            n = 0
        y = y or x
        if x.increment < 0 and y.increment < 0:  # the same pairs, in the other order
            x, y = Vector(x.pointer, -x.increment), Vector(y.pointer, -y.increment)

        element = reduction.real * reduction.width
        size = n * sum(
            min(max(abs(each.increment), 1) * element, SECTOR_BYTES)
            for each in (x, y)[: reduction.operands]
        )
        contiguous = (
            x.increment == y.increment == 1
            and (x.pointer.offset - y.pointer.offset) % PACK_BYTES == 0
        )
        rows = self._rows.get(reduction.tuning_key(contiguous))
        shape = shape or tuning.choose(rows, target, size)
        groups = min(shape.groups, groups_for(reduction, size, shape.group_size, shape.unroll))

        head = 0
        if contiguous:
            head = min(-x.pointer.offset % PACK_BYTES // reduction.real, n * reduction.width)
            n = n * reduction.width - head
        arguments: list[Any] = [n]
        for pointer, increment in (x, y):
            backwards = max(n - 1, 0) * max(-increment, 0) * element
            arguments += [
                pointer.moved(head * reduction.real + backwards),
                increment * reduction.width,
            ]
        arguments = [each if isinstance(each, Pointer) else np.int64(each) for each in arguments]
        arguments += [result, np.int32(head), np.float32(addend)]

        variant = Variant(
            reduction,
            contiguous,
            accumulate,
            shape.group_size,
            shape.unroll,
            shape.local_memory,
            chunked=target.is_cpu,
        )
        return self.runtime.launch(self.kernel(variant), groups, shape.group_size, arguments)

    def kernel(self, variant: Variant) -> Any:
        """Compiled on first use."""
        if variant not in self._kernels:
            self._kernels[variant] = self.runtime.build(variant.source())
        return self._kernels[variant]


def groups_for(reduction: Reduction, size: int, group_size: int, unroll: int) -> int:
    """How many groups read `size` bytes in one pass. More would have nothing to do."""
    return max(1, -(-size // (reduction.operands * PACK_BYTES * unroll * group_size)))
