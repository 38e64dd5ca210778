"""One vendor's C prototype for one routine, and the conventions that derive it from the table."""

import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from random import Random
from typing import Any, Literal, Protocol, runtime_checkable

from blasmatrix.routines.arguments import Argument, Array, Dim, Flag, Scalar
from blasmatrix.routines.elements import INT8, INT32, INT64, Element, S
from blasmatrix.routines.routine import Routine

# A bound routine. It takes one Python number per parameter, addresses as integers and complex
# values as pairs, and returns a status, where 0 and None mean success.
Native = Callable[..., int | None]
# The numbers of one call.
Row = tuple[Any, ...]

# value: by value. host, device: by an address in that memory. buffer, offset: as OpenCL wants an
# operand. extent: how many elements from an operand's address on are its own. context: supplied by
# the vendor's handle.
Passing = Literal["value", "host", "device", "buffer", "offset", "extent", "context"]
CHAR = replace(INT8, ctype="char")
SIZE = Element("uint64", "size_t", 8, 64)


@runtime_checkable
class Tunable(Protocol):
    """A `Native` whose caller chooses among the library's algorithms."""

    def algorithms(self, row: Row, others: int, chance: Random) -> list[tuple[int, ...]]:
        """Those that the library offers for a call, and up to so many `others` that it supports.

        Each is the values of `routines.matmul.TUNING`.
        """


@dataclass(frozen=True)
class Enumeration:
    """A vendor's spelling of a flag. `members` maps our letter to its C name and value."""

    ctype: str
    members: Mapping[str, tuple[str, int]]
    element: Element = INT32

    def prefixed(self, prefix: str) -> "Enumeration":
        """With the start that all its members' names share."""
        members = {key: (prefix + name, value) for key, (name, value) in self.members.items()}
        return replace(self, members=members)


@dataclass(frozen=True)
class Param:
    """One parameter of a vendor's function.

    `source` names the routine's argument, or `layout`; with a `constant` it is only a label.
    `element` is the type of the value, or of what the address points to, and `header` is the
    vendor's own name for that type. A `table` has one entry per group of a grouped batch or, for
    an `operand`, one device address per member.
    """

    source: str
    passing: Passing
    element: Element = INT64
    header: str = ""
    enumeration: Enumeration | None = None
    constant: complex | None = None
    dim: Dim | None = None  # Pass this dimension of the call. `source` is then only a label.
    sign: int = 1
    operand: bool = False
    table: bool = False
    overwritten: bool = False  # A scalar that is read and then written.


@dataclass(frozen=True)
class Prototype:
    """A vendor's function for one routine. `status` is the header's type of a returned status.

    When the vendor returns the `result` instead, its `Native` takes the address to store it at as
    one more, last, argument. `returned` is then the type that comes back.
    """

    symbol: str
    params: tuple[Param, ...]
    status: str = ""
    result: Param | None = None
    returned: Element | None = None
    index_base: int = 1
    address: Element = INT64  # An entry of a table of addresses.

    @cached_property
    def packed(self) -> bytes:
        """Every block takes its prototype to the driver, so it is pickled only once."""
        return pickle.dumps([getattr(self, each.name) for each in fields(self)])

    def __reduce__(self) -> tuple[Callable[[bytes], "Prototype"], tuple[bytes]]:
        return _unpack, (self.packed,)

    @cached_property
    def inputs(self) -> tuple[Param, ...]:
        """What a caller of `Handle.bind(native)` passes."""
        own = tuple(param for param in self.params if param.passing != "context")
        return (*own, self.result) if self.result else own

    @property
    def has_tables(self) -> bool:
        return any(param.table for param in self.params)

    def inserting(self, after: str, *params: Param) -> "Prototype":
        """With more parameters after the one named, or in front if the name is empty."""
        at = [param.source for param in self.params].index(after) + 1 if after else 0
        return replace(self, params=(*self.params[:at], *params, *self.params[at:]))

    def param(self, source: str) -> Param:
        return next(param for param in self.inputs if param.source == source)


@cache
def _unpack(packed: bytes) -> Prototype:
    return Prototype(*pickle.loads(packed))


@dataclass(frozen=True)
class Convention:
    """One interface of a library: how it passes each kind of argument.

    `enumerations` is keyed by a flag's kind, and has `layout` if the interface takes one.
    `results` says how a real result comes back, then a complex one: returned, stored through a
    last argument, or stored through a hidden first one.
    """

    enumerations: Mapping[str, Enumeration]
    integer: Element = INT32
    integers: Passing = "value"
    scalars: tuple[Passing, Passing] = ("value", "host")
    results: tuple[Literal["return", "last", "first"], ...] = ("return", "last")
    written_scalars: Passing = "host"
    index_base: int = 1
    status: str = ""
    context: tuple[Param, ...] = ()
    headers: Mapping[Element, str] = field(default_factory=dict)
    # What a function whose result is a float returns. f2c makes that a double.
    float_return: Element = S
    # It leads to the kernels of another interface, so it gets only a sample of the calls.
    sampled: bool = False
    # The members of a strided batch may share an input, at a stride of 0.
    zero_strides: bool = False
    # The values of a call's key `handle` that it takes, besides the default.
    handle_settings: tuple[str, ...] = ()

    @property
    def layouts(self) -> tuple[str, ...]:
        return ("col", "row") if "layout" in self.enumerations else ("col",)

    def lacks(self, routine: Routine) -> str:
        """Why it cannot spell the routine, or nothing if it can."""
        for flag in routine.of_kind(Flag):
            if flag.kind not in self.enumerations:
                return f"the interface has no spelling for the option {flag.name}"
        return ""

    def prototype(self, routine: Routine, symbol: str) -> Prototype:
        params = [*self.context, *self._params(routine)]
        result = next((param for param in params if param.source == "result"), None)
        way = self.results[result.element.is_complex] if result else "last"
        if result and way != "last":
            params.remove(result)
            params = [result, *params] if way == "first" else params
        returned = result if way == "return" else None
        element = returned.element if returned else None
        if element == S:
            element = self.float_return
        return Prototype(symbol, tuple(params), self.status, returned, element, self.index_base)

    def flag(self, source: str, kind: str) -> Param:
        spelling = self.enumerations[kind]
        return Param(source, self.integers, spelling.element, spelling.ctype, spelling)

    def param(self, argument: Argument) -> Param:
        if isinstance(argument, Flag):
            return self.flag(argument.name, argument.kind)
        element, passing = self.integer, self.integers
        if isinstance(argument, Scalar):
            element, passing = argument.element, self.scalars[argument.element.is_complex]
        elif isinstance(argument, Array):
            return Param(
                argument.name,
                self.written_scalars if argument.scalar else "device",
                argument.element,
                self.headers.get(argument.element, ""),
                operand=True,
                overwritten=argument.scalar and argument.role == "inout",
            )
        return Param(argument.name, passing, element, self.headers.get(element, ""))

    def _params(self, routine: Routine) -> Iterator[Param]:
        if routine.has_layout and "layout" in self.enumerations:
            yield self.flag("layout", "layout")
        for argument in routine.arguments:
            param = self.param(argument)
            if routine.batch == "grouped" and argument.name != "groups":
                where = "host" if param.passing == "value" else param.passing
                param = replace(param, passing=where, table=True)
            if not (isinstance(argument, Array) and argument.alias):
                yield param
