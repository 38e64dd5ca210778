"""What the launcher needs from one CUDA or HIP stream, or one OpenCL queue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray


class Pointer(NamedTuple):
    """An OpenCL buffer and a byte offset into it, or a GPU address and whatever owns it."""

    owner: Any
    offset: int

    def moved(self, by: int) -> "Pointer":
        return Pointer(self.owner, self.offset + by)


@dataclass(frozen=True)
class Target:
    """A kind of device. `name` selects its part of the tuning table."""

    name: str
    units: int
    lanes: int
    largest_group: int
    is_cpu: bool = False


class Runtime(Protocol):
    target: Target

    def build(self, source: str) -> Any:
        """Compile the kernel `reduce`."""

    def launch(self, kernel: Any, groups: int, group_size: int, arguments: Sequence[Any]) -> Any:
        """Enqueue it, with zeroed scratch memory that nothing running beside it uses."""

    def upload(self, array: NDArray[Any]) -> Pointer:
        """Copy an array to new device memory, and wait for it."""

    def download(self, pointer: Pointer, array: NDArray[Any]) -> None:
        """Wait for what was launched, then fill the array."""

    def timer(self, call: Callable[[], object], calls: int) -> Callable[[], float]:
        """A function that makes the call `calls` times and gives the seconds for each."""
