"""Turns an arena's numbers round, for a driver whose byte order is not the engine's."""

import numpy as np

from blasmatrix.messages import Block


def swap(memory: memoryview, block: Block) -> None:
    """Reverse the bytes of each number in the block's arena. Doing it twice changes nothing."""
    arena = np.frombuffer(memory, np.uint8)
    for start, end, width in block.sections:
        arena[start:end].view(f"u{width}").byteswap(inplace=True)
