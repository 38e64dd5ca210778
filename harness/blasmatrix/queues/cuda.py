"""NVIDIA GPUs, through CuPy's CUDA build, and through the CUDA driver for what CuPy lacks."""

from collections.abc import Callable

from cupy.cuda import runtime

from blasmatrix.queues import cuda_driver
from blasmatrix.queues.base import Ability, Buffer, GuardedRegion, Launch, end_of
from blasmatrix.queues.gpu import Gpu, GpuGate, GpuStream

# The first driver that tells a kernel's name.
_NAMES_KERNELS = 12030


class CudaStream(GpuStream):
    def launches(self, commands: Callable[[], object]) -> list[Launch]:
        return cuda_driver.launches(self.native, commands)


class CudaGate(GpuGate):
    """The stream itself waits for the counter. A kernel that spins would hold up other workers."""

    def hold(self, stream: GpuStream) -> None:
        cuda_driver.wait_for(stream.native, self.counter, self.ticket)


class Cuda(Gpu):
    stream_type = CudaStream

    def __init__(self, index: int) -> None:
        super().__init__("NVIDIA", index)
        if runtime.driverGetVersion() >= _NAMES_KERNELS:
            self.abilities |= Ability.LAUNCHES
        if cuda_driver.maps_pages(self.index):
            self.abilities |= Ability.GUARDS
            self.page_share = self.memory_share // cuda_driver.page_bytes(self.index)

    def gate(self) -> GpuGate:
        return CudaGate(self)

    def sleep_while_waiting(self) -> None:
        cuda_driver.sleep_while_waiting(self.index)

    def buffer(self, size: int) -> Buffer:
        if Ability.GUARDS not in self.abilities:
            return super().buffer(size)
        with self.current():
            return end_of(cuda_driver.SparseRegion(self, size, least=size), size)

    def guarded_region(self, size: int) -> GuardedRegion:
        with self.current():
            self.load_kernels()
            return cuda_driver.SparseRegion(self, size)


def open_device(index: int) -> Cuda:
    return Cuda(index)
