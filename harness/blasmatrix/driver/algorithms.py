"""Asks a library which of its algorithms can make each call of a block."""

import random
from typing import Any

from blasmatrix.dispatch.prototype import Tunable
from blasmatrix.driver.bound import bound_to_scratch
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.messages import ListAlgorithms
from blasmatrix.queues.base import Handle


def list_algorithms(library: LoadedLibrary, request: ListAlgorithms) -> list[list[tuple[int, ...]]]:
    bound = bound_to_scratch(library, request.block)
    function, chance = bound.function, random.Random(request.seed)
    assert isinstance(function, Tunable)
    found = []

    def note(*row: Any) -> None:
        found.append(function.algorithms(row, request.others, chance))

    def ask(handle: Handle) -> None:
        call = bound.caller(handle, note)
        for index in bound.chosen:
            library.progress[0] = index
            call(index)

    library.capturing_lane.submit(ask, record=False)
    return found
