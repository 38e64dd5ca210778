"""What a reader should know about the machine while it was timed: throttling, and other users."""

from pathlib import Path

from blasmatrix import linux

_HOST_NOTES = (
    "the CPU was throttled by its temperature or power limit",
    "the CPU quota of this container ran out",
)
# The bits of nvmlClocksThrottleReasons that hold the clocks below what was asked for.
_CLOCK_LIMITS = {"its power cap": 0x04 | 0x80, "its temperature": 0x20 | 0x40, "its hardware": 0x08}


class HostWatch:
    """Follows Linux's counts of throttling."""

    def __init__(self, root: Path = linux.SYSFS) -> None:
        self._root = root
        self._counts = linux.throttle_counts(root)

    def notes(self) -> list[str]:
        """What has happened since this was last asked."""
        before, self._counts = self._counts, linux.throttle_counts(self._root)
        changes = zip(_HOST_NOTES, before, self._counts, strict=True)
        return [note for note, then, now in changes if now > then]


class NvidiaWatch:
    """Asks NVIDIA's management library about a GPU on which we have so many `processes`."""

    def __init__(self, bus: str, processes: int) -> None:
        self._bus, self._processes = bus, processes

    def notes(self) -> list[str]:
        """What is so at this moment."""
        import pynvml

        try:
            pynvml.nvmlInit()
            gpu = pynvml.nvmlDeviceGetHandleByPciBusId(self._bus)
            reasons = pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu)
            users = len(pynvml.nvmlDeviceGetComputeRunningProcesses(gpu))
        except pynvml.NVMLError:
            return ["the GPU's driver does not tell whether it throttles"]
        limits = [name for name, mask in _CLOCK_LIMITS.items() if reasons & mask]
        notes = [f"the GPU was throttled by {limit}" for limit in limits]
        if users > self._processes:
            notes.append("other programs were using the GPU")
        return notes
