"""What detection learns about a library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from blasmatrix.dispatch.prototype import Convention, Prototype
from blasmatrix.queues.base import Ability


class SymbolSet(NamedTuple):
    """What stands before and after the usual name, `cblas_ddot` or `ddot`, in a set of symbols."""

    prefix: str = ""
    suffix: str = ""


@dataclass(frozen=True)
class LibraryInfo:
    """A library's description. `prototypes` and `absent` are keyed by (routine, interface).

    `absent` says why a routine cannot be called. `linked` names, for routines that the library
    only passes on from another, that other's file. `thread_setter` is a symbol, if it has one.
    `absent_layouts` says why a (routine, interface, layout) cannot be called.
    The last three fields are its device's.
    """

    properties: Mapping[str, str]
    conventions: Mapping[str, Convention]
    prototypes: Mapping[tuple[str, str], Prototype]
    absent: Mapping[tuple[str, str], str]
    linked: Mapping[str, str] = field(default_factory=dict)
    thread_setter: str = ""
    absent_layouts: Mapping[tuple[str, str, str], str] = field(default_factory=dict)
    abilities: Ability = Ability.NONE
    memory_share: int = 0
    page_share: int = 0
