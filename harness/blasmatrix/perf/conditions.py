"""What a reader should know about the machine while it was timed: throttling, and other users."""

import ctypes
import re
from contextlib import suppress
from pathlib import Path

# Linux counts each time that it happens. Files are relative to /sys.
_COUNTERS = {
    "the CPU was throttled by its temperature or power limit": (
        ["devices/system/cpu/cpu*/thermal_throttle/*_count"],
        r"\d+",
    ),
    "the CPU quota of this container ran out": (
        ["fs/cgroup/cpu.stat", "fs/cgroup/cpu/cpu.stat"],
        r"(?<=^nr_throttled )\d+",
    ),
}
# The bits of nvmlClocksThrottleReasons that hold the clocks below what was asked for.
_CLOCK_LIMITS = {"its power cap": 0x04 | 0x80, "its temperature": 0x20 | 0x40, "its hardware": 0x08}


class HostWatch:
    def __init__(self, root: Path = Path("/sys")) -> None:
        self._root = root
        self._before = self._read()

    def notes(self) -> list[str]:
        """What has happened since this was last asked."""
        before, self._before = self._before, self._read()
        return [reason for reason, count in self._before.items() if count > before[reason]]

    def _read(self) -> dict[str, int]:
        counts = dict.fromkeys(_COUNTERS, 0)
        for reason, (patterns, number) in _COUNTERS.items():
            for path in (path for pattern in patterns for path in self._root.glob(pattern)):
                with suppress(OSError):
                    counts[reason] += sum(map(int, re.findall(number, path.read_text(), re.M)))
        return counts


class NvidiaWatch:
    """Asks the driver's management library about a GPU on which we have so many `processes`."""

    def __init__(self, bus: str, processes: int, library: str = "libnvidia-ml.so.1") -> None:
        self._processes, self._gpu = processes, ctypes.c_void_p()
        with suppress(OSError):
            self._nvml = ctypes.CDLL(library)
            self._nvml.nvmlInit_v2()
            self._nvml.nvmlDeviceGetHandleByPciBusId_v2(bus.encode(), ctypes.byref(self._gpu))

    def notes(self) -> list[str]:
        """What is so at this moment."""
        bits, users = ctypes.c_uint64(), ctypes.c_uint()
        if not self._gpu or self._nvml.nvmlDeviceGetCurrentClocksThrottleReasons(
            self._gpu, ctypes.byref(bits)
        ):
            return ["the GPU's driver does not tell whether it throttles"]
        # Given no room for the list, this only counts.
        self._nvml.nvmlDeviceGetComputeRunningProcesses_v3(self._gpu, ctypes.byref(users), None)
        limits = [name for name, mask in _CLOCK_LIMITS.items() if bits.value & mask]
        shared = ["other programs were using the GPU"] * (users.value > self._processes)
        return [*(f"the GPU was throttled by {limit}" for limit in limits), *shared]
