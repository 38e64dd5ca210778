"""A small GPU, simulated on the CPU. It runs the real tile kernels, built by the C++ compiler."""

import ctypes
import mmap
import os
from dataclasses import replace
from pathlib import Path

from blasmatrix import linux, queues
from blasmatrix.backends.cublas import Cublas
from blasmatrix.backends.cublaslt import CublasLt
from blasmatrix.backends.openblas import BACKEND as OPENBLAS
from blasmatrix.queues.base import Ability
from blasmatrix.queues.host import Host, HostStream
from blasmatrix.toolchain import Toolchain

HERE = Path(__file__).parent
_TILES = """
#include "on_the_host.h"
#include "tiles.cu"
extern "C" void run(int compares, unsigned stretches, char *arena, char *scratch, long long at) {
    run_grid({2, stretches, 1}, 3, [&] { (compares ? compare : fill)(arena, scratch, at); });
}
"""


def build(source, *includes):
    folders = HERE, Path(queues.__file__).parent, *includes
    return Toolchain("c++").build(source, folders, ["-O2", "-std=c++17"])


class SimulatedStream(HostStream):
    def run_on_tiles(self, kernel, at, stretches, longest):
        device = self._device
        numbers = map(ctypes.c_uint64, (device.address, device.scratch(0), at))
        device.tiles.run(kernel == "compare", stretches, *numbers)

    def launches(self, commands):
        library = ctypes.CDLL(os.environ["SIMULATED_LIBRARY"])
        captured, text = ctypes.c_void_p.in_dll(library, "captured"), ctypes.c_buffer(100)
        captured.value = ctypes.addressof(text)
        commands()
        captured.value = None
        name, _, blocks = text.value.decode().partition(" ")
        return [(name, int(blocks), 1, 1)] if name else []


class SimulatedGpu(Host):
    abilities = Ability.GUARDS | Ability.TILES
    memory_share, page_share = 1 << 19, 600

    def __init__(self):
        super().__init__()
        if "SIMULATED_LIBRARY" in os.environ:
            self.abilities |= Ability.LAUNCHES
        self.memory_share = int(os.environ.get("SIMULATED_MEMORY", self.memory_share))
        self.tiles = ctypes.CDLL(os.environ["SIMULATED_TILES"])
        self._scratch = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)

    def scratch(self, size):
        assert size <= len(self._scratch)
        return linux.address_of(self._scratch)

    def stream(self):
        return SimulatedStream(self)


def open_device(index):
    return SimulatedGpu()


def variables():
    return {"SIMULATED_TILES": str(build(_TILES))}


class PlantedCublas(Cublas):
    """Given planted.cu as its library."""

    device, modes = __name__, ("in_order", "out_of_order")

    def handle(self, stream):
        return super().handle(0)

    def dialect(self, interface):
        return None


class PlantedCublasLt(CublasLt):
    """Given matmul.cu as its library, which stands in for CUDA's runtime too."""

    device, modes = __name__, ("in_order", "out_of_order", "host_task")

    def handle(self, stream):
        return super().handle(0)

    def runtime_library(self):
        return self.path

    def dialect(self, interface):
        return replace(super().dialect(interface), runtime="cuda")


class TiledOpenblas(OPENBLAS):
    """A real library, with every routine and layout, on that device."""

    device = __name__
