"""The machine's GPUs, and which of them each worker gets."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from blasmatrix import linux

WORKER_MIB = 2048  # a GPU context and a test's matrices
# A driver's operands may take one of so many equal shares of its GPU's memory.
SHARES = 32
# With its kernels, its handles' workspaces, and the memory that it keeps between blocks.
_CONTEXT_MIB = 1400
# Processes take turns on a GPU, so more than these only wait.
_WORKERS_PER_GPU, _DRIVERS_PER_GPU = 16, 32
KFD_NODES = linux.SYSFS / "class/kfd/kfd/topology/nodes"


class InstalledGpu(NamedTuple):
    """A GPU, and how to show a process that one alone."""

    variable: str
    ids: tuple[str, ...]  # the ways to name it in that variable; the first is the surest
    model: str
    mebibytes: int


def worker_environments(jobs: int | None, env: Mapping[str, str]) -> list[dict[str, str]]:
    """One environment for each worker: `jobs`, or as many as cores and GPU memory allow."""
    gpus = _visible_gpus(env)
    # Case names hold the device's name, so with unlike GPUs each worker must see them all.
    spread = len(gpus) > 1 and len({gpu.model for gpu in gpus}) == 1
    if jobs is None:
        jobs = len(linux.cores())
        if gpus:
            room = max(min(gpu.mebibytes for gpu in gpus) // WORKER_MIB, 1)
            jobs = min(jobs, room * len(gpus) if spread else room)
    if not spread or jobs == 1:
        return [{} for _ in range(jobs)]
    chosen = (gpus[worker % len(gpus)] for worker in range(jobs))
    return [{gpu.variable: gpu.ids[0]} for gpu in chosen]


def largest_operands(tier: str) -> int:
    """The bytes of one call's operands, at the most."""
    return 2 << 30 if tier == "full" else 1 << 30


def most_workers(env: Mapping[str, str], tier: str, cells: int) -> int:
    """How many fit on the GPUs, when each has a driver for each of so many cells."""
    sizes = [gpu.mebibytes for gpu in _visible_gpus(env)]
    drivers = _DRIVERS_PER_GPU
    if sizes:
        operands = min(largest_operands(tier) >> 20, min(sizes) // SHARES)
        drivers = min(max(min(sizes) // (_CONTEXT_MIB + operands), 1), drivers)
    return (len(sizes) or 1) * min(drivers // cells, _WORKERS_PER_GPU)


def cuda_of_driver() -> int:
    """The latest major version of CUDA that NVIDIA's driver runs, or 0 without the driver."""
    import pynvml

    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        return int(pynvml.nvmlSystemGetCudaDriverVersion()) // 1000
    return 0


def _visible_gpus(env: Mapping[str, str]) -> list[InstalledGpu]:
    return [gpu for gpu in _nvidia() + _amd() if _visible(gpu, {**os.environ, **env})]


def _visible(gpu: InstalledGpu, env: Mapping[str, str]) -> bool:
    allowed = env.get(gpu.variable)
    return allowed is None or bool(set(gpu.ids) & set(allowed.split(",")))


def _nvidia() -> list[InstalledGpu]:
    import pynvml

    gpus = []
    with suppress(pynvml.NVMLError):  # Without NVIDIA's driver there are none.
        pynvml.nvmlInit()
        for index in range(pynvml.nvmlDeviceGetCount()):
            gpu = pynvml.nvmlDeviceGetHandleByIndex(index)
            ids, model = (pynvml.nvmlDeviceGetUUID(gpu), str(index)), pynvml.nvmlDeviceGetName(gpu)
            free = pynvml.nvmlDeviceGetMemoryInfo(gpu).free
            gpus.append(InstalledGpu("CUDA_VISIBLE_DEVICES", ids, model, free >> 20))
    return gpus


def _amd() -> list[InstalledGpu]:
    def read(path: Path) -> dict[str, str]:
        try:
            return dict(re.findall(r"^(\w+) (\d+)$", path.read_text(), re.MULTILINE))
        except OSError:  # A container may not read the nodes of GPUs that it was not given.
            return {}

    gpus: list[InstalledGpu] = []
    for node in sorted(KFD_NODES.glob("[0-9]*"), key=lambda path: int(path.name)):
        properties = read(node / "properties")
        if properties.get("simd_count", "0") != "0":
            size = int(read(node / "mem_banks/0/properties").get("size_in_bytes", 0))
            model = properties.get("device_id", "")
            gpus.append(InstalledGpu("ROCR_VISIBLE_DEVICES", (str(len(gpus)),), model, size >> 20))
    return gpus
