"""A routine, and the expansion of one table entry into its precisions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

from blasmatrix.routines.arguments import Argument, Array, Dim, Flag, Scalar, Size, Stride
from blasmatrix.routines.elements import BY_LETTER, Element, S

# Takes the operands and scalars by name, as the oracle's values, and gives each output.
Maths = Callable[[Any], Mapping[str, Any]]
Batch = Literal["", "strided", "grouped"]
Kind = TypeVar("Kind", Flag, Size, Scalar, Array, Stride)


@dataclass(frozen=True)
class Variant:
    """A routine's name and element type, with the arguments whose type differs from it."""

    name: str
    element: Element
    others: Mapping[str, Element] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Routine:
    """What BLAS says about one routine. `arguments` are in Fortran's order.

    `maths` is None for the rotation generators, which have more than one right answer. Each
    output element is a sum of `products` times `inner` terms, of `degree` array factors each.
    A routine that `solves` undoes its maths. One that `skips` reads no input array when alpha
    is 0, and one that `overwrites` ignores its old output when beta is 0.
    """

    family: str
    level: int
    arguments: tuple[Argument, ...]
    maths: Maths | None
    inner: Dim = 1
    products: int = 1
    degree: int = 2
    solves: bool = False
    skips: bool = False
    overwrites: bool = True
    rounds: bool = False  # Not exact even on small integers.
    sums_in: Element | None = None  # Where sums are owed more precision than the output has.
    extension: bool = False
    batch: Batch = ""
    name: str = ""
    element: Element = S

    def of_kind(self, kind: type[Kind]) -> tuple[Kind, ...]:
        return tuple(argument for argument in self.arguments if isinstance(argument, kind))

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
    def has_layout(self) -> bool:
        return any(array.matrix for array in self.arrays)

    @cached_property
    def digits(self) -> int:
        """The precision that a result is owed: that of the coarsest output or scalar factor."""
        factors = [s.element for s in self.of_kind(Scalar) if not s.element.is_integer]
        return min(element.digits for element in (*factors, *(a.element for a in self.outputs)))


def precisions(letters: str, pattern: str) -> list[Variant]:
    """The usual variants: `?` in the pattern stands for each of the letters."""
    return [Variant(pattern.replace("?", letter), BY_LETTER[letter]) for letter in letters]


def entry(
    family: str,
    variants: str | list[Variant],
    level: int,
    arguments: tuple[Argument, ...],
    maths: Maths | None,
    **traits: Any,
) -> list[Routine]:
    """One table entry. `variants` is precision letters, or routines named one by one."""
    if isinstance(variants, str):
        variants = precisions(variants, f"?{family}")
    template = Routine(family, level, arguments, maths, **traits)
    return [
        replace(template, name=v.name, element=v.element, arguments=tuple(_expand(template, v)))
        for v in variants
    ]


def _expand(template: Routine, variant: Variant) -> Iterator[Argument]:
    for argument in template.arguments:
        if isinstance(argument, Scalar | Array):
            usual = variant.element.real if argument.real else variant.element
            argument = replace(argument, element=variant.others.get(argument.name, usual))
        yield argument
        if isinstance(argument, Array):
            for name in filter(None, (argument.stride, argument.step)):
                yield Stride(name, argument.name)


def batched(routine: Routine, batch: Batch) -> Routine:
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
        routine, name=name, arguments=tuple(arguments), batch=batch, extension=True, skips=False
    )
