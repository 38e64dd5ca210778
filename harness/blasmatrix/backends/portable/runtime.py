"""What the launcher needs from one CUDA or HIP stream, or one OpenCL queue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from blasmatrix.errors import UsageError


class Pointer(NamedTuple):
    """An OpenCL buffer and a byte offset into it, or a GPU address and whatever owns it."""

    owner: Any
    offset: int

    def moved(self, by: int) -> "Pointer":
        return Pointer(self.owner, self.offset + by)


@dataclass(frozen=True)
class DeviceModel:
    """A kind of device. `name` selects its part of the tuning table."""

    name: str
    units: int
    lanes: int
    largest_group: int
    is_cpu: bool = False


class Runtime(Protocol):
    target: DeviceModel

    def compile(self, source: str) -> bytes:
        """A binary for this device."""

    def load(self, code: str | bytes) -> Any:
        """The kernel `reduce`, from its source or its binary."""

    def launch(self, kernel: Any, groups: int, group_size: int, arguments: Sequence[Any]) -> Any:
        """Enqueue it after the last one. The scratch that they share is its last argument."""

    def pointer(self, native: int) -> Pointer:
        """From a device address, or from a `cl_mem`."""

    def upload(self, array: NDArray[Any]) -> Pointer:
        """Copy an array to new device memory, and wait for it."""

    def download(self, pointer: Pointer, array: NDArray[Any]) -> None:
        """Wait for what was launched, then fill the array."""


def does_not_compile(log: Exception) -> UsageError:
    return UsageError(f"the kernel does not compile: {str(log)[:2000]}")
