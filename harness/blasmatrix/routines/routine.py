"""A routine, and the expansion of one table entry into its precisions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

from blasmatrix.routines.arguments import Argument, Array, Derived, Dim, Flag, Scalar, Size, Stride
from blasmatrix.routines.checks import Check, Matmul, Rotation, Solve
from blasmatrix.routines.elements import BY_LETTER, Element, S

Batching = Literal["", "strided", "grouped"]
Kind = TypeVar("Kind", Flag, Size, Scalar, Array, Stride)


@dataclass(frozen=True)
class Precision:
    """A routine's name and element type, with the arguments whose type differs from it."""

    name: str
    element: Element
    others: Mapping[str, Element] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Routine:
    """What BLAS says about one routine. `arguments` are in Fortran's order.

    Each output element is a sum of `products` times `inner` terms, of `degree` array factors each.
    The error bound follows from those three.
    """

    family: str
    level: int
    arguments: tuple[Argument, ...]
    check: Check
    inner: Dim = 1
    products: int = 1
    degree: int = 2
    # The operands that it must not read when alpha is 0.
    unread_at_zero_alpha: tuple[str, ...] = ()
    zero_beta_ignores_output: bool = True
    # With an empty matrix it returns at once, and does not even scale its output by beta.
    idle_when_empty: bool = False
    # Its result is rounded even on small integers.
    inexact: bool = False
    # Where sums are owed more precision than the output has.
    sums_in: Element | None = None
    seeks_minimum: bool = False
    extension: bool = False
    # An extension that is as widely used as a standard routine, and gets sizes as large.
    mainstream: bool = False
    # An extension that reports invalid arguments, as all of standard levels 2 and 3 do.
    validates: bool = False
    batch: Batching = ""
    # The arguments that a call's id may leave out, with the values that they then have.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # Numbers that follow from the arguments, by which an expectation may choose calls.
    derived: Mapping[str, Derived] = field(default_factory=dict)
    name: str = ""
    element: Element = S

    def of_kind(self, kind: type[Kind]) -> tuple[Kind, ...]:
        if kind not in self._by_kind:
            self._by_kind[kind] = tuple(each for each in self.arguments if isinstance(each, kind))
        return self._by_kind[kind]

    @cached_property
    def _by_kind(self) -> dict[type, tuple[Any, ...]]:
        return {}

    @cached_property
    def by_name(self) -> dict[str, Argument]:
        return {argument.name: argument for argument in self.arguments}

    @cached_property
    def arrays(self) -> tuple[Array, ...]:
        return self.of_kind(Array)

    @cached_property
    def outputs(self) -> tuple[Array, ...]:
        return tuple(array for array in self.arrays if array.role != "in")

    @cached_property
    def data(self) -> tuple[Array, ...]:
        """The vectors and matrices that are read."""
        return tuple(array for array in self.arrays if array.role != "out" and not array.scalar)

    @cached_property
    def dimensions(self) -> tuple[str, ...]:
        """The sizes that give operands their shape, so neither bandwidths nor batch counts."""
        return tuple(name for name in ("mn" if self.banded else "mnk") if name in self.by_name)

    @cached_property
    def banded(self) -> bool:
        return any(array.storage == "band" for array in self.arrays)

    @cached_property
    def bandwidths(self) -> tuple[str, ...]:
        return tuple(name for name in ("k", "kl", "ku") if self.banded and name in self.by_name)

    @cached_property
    def negative_increments(self) -> bool:
        """Vendors differ on them when a routine takes a single vector and nothing else."""
        return sum(not array.scalar for array in self.arrays) > 1

    @cached_property
    def finds_index(self) -> bool:
        return self.level == 1 and self.outputs[0].element.is_integer

    @cached_property
    def selects(self) -> bool:
        """Whether it picks a vector's extreme element, and gives its index or its value."""
        return self.finds_index or (not self.products and self.outputs[0].scalar)

    @cached_property
    def solves(self) -> bool:
        return isinstance(self.check, Solve)

    @cached_property
    def makes_rotation(self) -> bool:
        """Whether it is rotg or rotmg, whose few inputs are spelled out in a call's id."""
        return isinstance(self.check, Rotation)

    @cached_property
    def is_matmul(self) -> bool:
        """Whether it is a product with an epilogue, which has tests of its own."""
        return isinstance(self.check, Matmul)

    @cached_property
    def maths_flags(self) -> tuple[Flag, ...]:
        """The flags that change the maths, so that a block of calls has one value of each."""
        return tuple(flag for flag in self.of_kind(Flag) if flag.in_maths)

    @cached_property
    def can_repeat(self) -> bool:
        """Whether its outputs repeat along rows and columns when its inputs do."""
        for array in self.arrays:
            if array.scalar or array.alias or array.step or array.storage != "full":
                return False
            if array.structure == "triangular":
                return False
        return all(scalar.use == "factor" for scalar in self.of_kind(Scalar))

    @cached_property
    def focusable(self) -> tuple[Array, ...]:
        """The operands that may get special data while the others do not."""
        tied = {name for a in self.data if a.scaled_from for name in (a.name, a.scaled_from)}
        return tuple(array for array in self.data if array.name not in tied)

    @cached_property
    def has_layout(self) -> bool:
        return any(array.matrix for array in self.arrays)

    @cached_property
    def digits(self) -> int:
        """The precision that a result is owed: that of the coarsest output or scalar factor."""
        factors = [s.element for s in self.of_kind(Scalar) if not s.element.is_integer]
        outputs = [array.element for array in self.outputs if not array.when]
        return min(element.digits for element in (*factors, *outputs))


def precisions(letters: str, pattern: str) -> list[Precision]:
    """The usual ones: `?` in the pattern stands for each of the letters."""
    return [Precision(pattern.replace("?", letter), BY_LETTER[letter]) for letter in letters]


def entry(
    family: str,
    members: str | list[Precision],
    level: int,
    arguments: tuple[Argument, ...],
    check: Check,
    **traits: Any,
) -> list[Routine]:
    """One table entry. `members` is precision letters, or routines named one by one."""
    if isinstance(members, str):
        members = precisions(members, f"?{family}")
    template = Routine(family, level, arguments, check, **traits)
    return [
        replace(template, name=v.name, element=v.element, arguments=tuple(_expand(template, v)))
        for v in members
    ]


def _expand(template: Routine, precision: Precision) -> Iterator[Argument]:
    for argument in template.arguments:
        if isinstance(argument, Scalar | Array):
            usual = precision.element.real if argument.real else precision.element
            argument = replace(argument, element=precision.others.get(argument.name, usual))
        yield argument
        if isinstance(argument, Array):
            for name in filter(None, (argument.stride, argument.step)):
                yield Stride(name, argument.name)


def batched(routine: Routine, batch: Batching) -> Routine:
    """The routine applied to `batch` sets of operands, or to `groups` times as many."""
    arguments = list(routine.arguments)
    if batch == "strided":
        for array in routine.arrays:
            owner = array.alias or array.name
            stride = Stride(f"stride{owner}", owner)
            arguments = [argument for argument in arguments if argument != stride]
            arguments.insert(arguments.index(routine.by_name[array.stride]) + 1, stride)
    else:
        arguments.append(Size("groups"))
    name = routine.name + ("_batch_strided" if batch == "strided" else "_batch")
    arguments.append(Size("batch"))
    return replace(
        routine,
        name=name,
        arguments=tuple(arguments),
        batch=batch,
        extension=True,
        unread_at_zero_alpha=(),
    )
