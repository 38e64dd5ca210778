"""The lock on a kind of device: checks may share it with each other, and timing has it alone."""

import fcntl
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

# The descriptor that this process holds for each kind of device, and how.
_held: dict[str, tuple[int, int]] = {}


def shared(device: str) -> AbstractContextManager[None]:
    return _hold(device, fcntl.LOCK_SH)


def exclusive(device: str) -> AbstractContextManager[None]:
    return _hold(device, fcntl.LOCK_EX)


@contextmanager
def _hold(device: str, how: int) -> Iterator[None]:
    """The lock is on a folder, which every user of the machine can open. Holds may nest."""
    folder = Path(tempfile.gettempdir(), f"blasmatrix-{device}.lock")
    with suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o755)  # Whatever the umask is.
    outer = _held.get(device)
    descriptor = outer[0] if outer else os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another blasmatrix run to release {folder}", file=sys.stderr)
            fcntl.flock(descriptor, how)
        _held[device] = descriptor, how
        yield
    finally:
        if outer:
            _held[device] = outer
            fcntl.flock(*outer)
        else:
            _held.pop(device, None)
            os.close(descriptor)
