"""A block's calls as jobs, which `dispatch/callers.c` can run on any thread."""

import mmap
import resource
import sys
from array import array
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from blasmatrix.dispatch.call_loop import TimedCall
from blasmatrix.dispatch.rt import Library
from blasmatrix.driver.bound import BoundBlock, upload
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.errors import LeftOutError
from blasmatrix.linux import MACHINE, address_of
from blasmatrix.messages import Block
from blasmatrix.queues.base import Handle

NO_ROOM = "they need more address space or threads than there are"
# Python's mmap names this flag only from 3.13 on. POWER has another number for it.
_NORESERVE = {"ppc64le": 0x40}


class Jobs:
    """The calls of a block whose arena is `memory`. Any of their addresses may be replaced."""

    def __init__(self, library: LoadedLibrary, block: Block, memory: memoryview) -> None:
        self.library, self.block, self.memory = library, block, memory
        self.address = address_of(memory)
        self.bound = BoundBlock(
            library, block, memory, upload(library.device, memory, block.tables)
        )
        loop = library.call_loop(block.prototype)
        if not loop or type(library.queue.lanes[0].handle) is not Handle:
            raise LeftOutError("they must be made from C, and only Python can call this library")
        self._loop = loop

    def row(self, index: int) -> list[Any]:
        """What one call is passed."""
        return [base + each[index] if base else each[index] for base, each in self.bound.columns]

    def call(self, row: Sequence[Any]) -> TimedCall:
        return self._loop.timed(row)

    def note(self, index: int, status: int | None) -> None:
        if status:
            self.bound.refused(index, status)

    def make(self, index: int, row: Sequence[Any] | None = None) -> None:
        """Make one call on this thread."""
        self.library.progress[0] = index
        self.note(index, self.call(row or self.row(index))(0)[0])


class JobTable:
    """Calls as an array of `struct job`, ready to be made once."""

    def __init__(self, calls: Sequence[TimedCall]) -> None:
        self._calls = calls
        self._words = array("L", [word for call in calls for word in (*call.as_job(), 0)])
        self.address = self._words.buffer_info()[0]

    @property
    def statuses(self) -> Sequence[int]:
        return array("l", self._words[2::3].tobytes())


@cache
def callers_library(path: Path) -> Library:
    return Library(path)


def new_pages(size: int) -> mmap.mmap:
    """Private zeros, which take memory only once they are written."""
    flags = mmap.MAP_PRIVATE | _NORESERVE.get(MACHINE, 0x4000)
    try:
        return mmap.mmap(-1, size, flags)
    except (OSError, OverflowError):
        raise LeftOutError(NO_ROOM) from None


def require_address_space() -> None:
    """Libraries map a large buffer for each thread and caller, and may die if they cannot."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    policy = Path("/proc/sys/vm/overcommit_memory")
    is_strict = policy.exists() and policy.read_text().strip() == "2"
    if is_strict or 0 <= limit < 1 << 40 or sys.maxsize < 1 << 40:
        raise LeftOutError(NO_ROOM)
