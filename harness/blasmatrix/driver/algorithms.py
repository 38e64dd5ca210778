"""Asks a library which of its algorithms can make each call of a block."""

import random
from typing import Any

from blasmatrix.dispatch.prototype import Tunable
from blasmatrix.driver.bound import BoundBlock
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.messages import ListAlgorithms
from blasmatrix.queues.base import Handle


def list_algorithms(library: LoadedLibrary, request: ListAlgorithms) -> list[list[tuple[int, ...]]]:
    block = request.block
    memory = library.arena.view(block.size)[: block.size]
    # Nothing will run, so what lies in the device's memory does not matter.
    assert block.tiled
    bound = BoundBlock(library, block, memory, library.device.scratch(block.tiled.size)).placed()
    function, chance = bound.function, random.Random(request.seed)
    assert isinstance(function, Tunable)
    found = []

    def note(*row: Any) -> None:
        found.append(function.algorithms(row, request.others, chance))

    def ask(handle: Handle) -> None:
        call = bound.caller(handle, note)
        for index in range(block.count):
            library.progress[0] = index
            call(index)

    library.capturing_lane.submit(ask, record=False)
    return found
