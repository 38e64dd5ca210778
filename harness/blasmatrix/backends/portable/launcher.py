"""BLAS arguments in, one kernel launch out."""

import hashlib
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blasmatrix.backends.portable import tuning
from blasmatrix.backends.portable.kernels import (
    KERNEL,
    PACK_BYTES,
    REDUCTIONS,
    KernelVariant,
    Reduction,
)
from blasmatrix.backends.portable.runtime import DeviceModel, Pointer, Runtime

SECTOR_BYTES = 32  # the least that a device fetches


class Vector(NamedTuple):
    """As in BLAS, the pointer is the lowest address whatever the increment's sign."""

    pointer: Pointer
    increment: int = 1


class Launcher:
    """The reductions on one stream or queue. With `binaries`, it never compiles."""

    def __init__(
        self, runtime: Runtime, source: Path = KERNEL, binaries: Path | None = None
    ) -> None:
        self.runtime, self.source, self._binaries = runtime, source, binaries
        self._rows = tuning.in_use(runtime.target)
        self._kernels: dict[KernelVariant, Any] = {}
        self._cell: Pointer | None = None
        self._cell_lock = threading.Lock()

    def compute(
        self, routine: str, n: int, x: Vector, y: Vector | None = None, *, addend: float = 0.0
    ) -> float:
        """Wait for the result and return it."""
        value = np.empty(1, f"f{REDUCTIONS[routine].result}")
        with self._cell_lock:
            self._cell = self._cell or self.runtime.upload(np.full(1, np.nan))
            self.enqueue(routine, n, x, y, result=self._cell, addend=addend)
            self.runtime.download(self._cell, value)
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
        sparsity = size // max(1, n * element * reduction.operands)
        shape = shape or _thinned(tuning.choose(rows, target, size), target, sparsity)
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
        arguments += [result, np.int32(head), np.float32(addend), np.int32(accumulate)]
        kernel = self.kernel(self.variant(reduction, contiguous, shape))
        return self.runtime.launch(kernel, groups, shape.group_size, arguments)

    def variant(self, reduction: Reduction, contiguous: bool, shape: tuning.Shape) -> KernelVariant:
        size, _, unroll, local_memory = shape
        chunked = self.runtime.target.is_cpu
        return KernelVariant(reduction, contiguous, size, unroll, local_memory, chunked)

    def variants(self) -> set[KernelVariant]:
        """All that the tuning table can ask for."""
        target = self.runtime.target
        untuned = {0: tuning.choose(None, target, 0)}
        return {
            self.variant(reduction, contiguous, _thinned(shape, target, sparsity))
            for reduction in REDUCTIONS.values()
            for contiguous in (True, False)
            for shape in (self._rows.get(reduction.tuning_key(contiguous)) or untuned).values()
            for sparsity in range(1, 2 if contiguous else SECTOR_BYTES // reduction.real + 1)
        }

    def binary(self, variant: KernelVariant) -> Path:
        assert self._binaries
        digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        return self._binaries / f"{self.runtime.target.name}-{digest}"

    def kernel(self, variant: KernelVariant) -> Any:
        if variant not in self._kernels:
            code = (
                self.binary(variant).read_bytes() if self._binaries else variant.source(self.source)
            )
            self._kernels[variant] = self.runtime.load(code)
        return self._kernels[variant]


def _thinned(shape: tuning.Shape, target: DeviceModel, sparsity: int) -> tuning.Shape:
    """Each load of a wide stride fetches `sparsity` times its size, so tiles shrink as much.

    Otherwise a GPU would have fewer tiles than the row has groups. Rows are measured up to 2.
    """
    if target.is_cpu or sparsity <= 2:
        return shape
    return shape._replace(unroll=max(1, shape.unroll >> (sparsity.bit_length() - 1)))


def groups_for(reduction: Reduction, size: int, group_size: int, unroll: int) -> int:
    """How many groups read `size` bytes in one pass. More would have nothing to do."""
    return max(1, -(-size // (reduction.operands * PACK_BYTES * unroll * group_size)))
