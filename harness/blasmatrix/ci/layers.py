"""Finding the rules that match a cell, quickly even among thousands.

A set of rules is an integer, with a bit for each.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from blasmatrix.yamlfile import as_tuple

AXES = ("backend", "queue", "api", "variant", "toolchain", "suite")

# One value for each axis.
Point = Mapping[str, str]


class Selectors:
    """Entries that each name some values of some axes, and match any value of the others."""

    def __init__(self, selectors: Sequence[Mapping[str, Any]]) -> None:
        self._naming: defaultdict[tuple[str, str], int] = defaultdict(int)
        self._silent = dict.fromkeys(AXES, 0)
        for index, selector in enumerate(selectors):
            for axis in AXES:
                if axis not in selector:
                    self._silent[axis] |= 1 << index
                for value in as_tuple(selector.get(axis, ())):
                    self._naming[axis, value] |= 1 << index

    def matching(self, point: Point) -> int:
        found = -1
        for axis in AXES:
            found &= self._silent[axis] | self._naming[axis, point[axis]]
        return found


class Layers:
    """Mappings that are laid over one another, so that the last one to have a key decides it."""

    def __init__(self, layers: Sequence[Mapping[str, Any]]) -> None:
        self._layers = layers
        self._having: defaultdict[str, int] = defaultdict(int)
        for index, layer in enumerate(layers):
            for key in layer:
                self._having[key] |= 1 << index

    def merged(self, chosen: int) -> dict[str, Any]:
        return {
            key: self._layers[(having & chosen).bit_length() - 1][key]
            for key, having in self._having.items()
            if having & chosen
        }
