"""The kinds of argument that a routine's entry is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from blasmatrix.routines.elements import Element, S

Role = Literal["in", "out", "inout"]
Structure = Literal["general", "symmetric", "hermitian", "triangular", "triangle", "rotation"]
Storage = Literal["full", "band", "packed"]


@dataclass(frozen=True)
class By:
    """A dimension that depends on a flag: `first` at one letter, `second` at the others."""

    flag: str
    first: str | int
    second: str | int
    first_letter: str = "N"

    def at(self, letter: str) -> str | int:
        return self.first if letter == self.first_letter else self.second


@dataclass(frozen=True)
class Derived:
    """A dimension that is worked out from a call's arguments, or from columns of them."""

    of: Callable[[Any], Any]


Dim = str | int | By | Derived


@dataclass(frozen=True)
class When:
    """The condition that a flag is one of some words."""

    flag: str
    words: tuple[str, ...]

    def holds(self, call: Any) -> Any:
        """For one call's arguments, or for columns of them."""
        found = call[self.flag] == self.words[0]
        for word in self.words[1:]:
            found = found | (call[self.flag] == word)
        return found


@dataclass(frozen=True)
class Flag:
    """An option letter or word. `kind` names the vendor's enumeration that spells it."""

    name: str
    kind: str
    letters: Sequence[str]

    @property
    def in_maths(self) -> bool:
        """Whether the routine's maths reads it. The others only say how an operand is stored."""
        return self.kind not in ("trans", "uplo", "diag", "mixed", "accumulation", "workspace")


@dataclass(frozen=True)
class Size:
    """A dimension, a bandwidth or a count of batch members."""

    name: str


@dataclass(frozen=True)
class Setting:
    """A whole number that says how a call is carried out, and does not change what it means."""

    name: str


@dataclass(frozen=True)
class Scalar:
    """An input number. `real` keeps it real in complex routines.

    A `factor` multiplies terms, an `addend` is added to the result, and a `shift` is added to each
    element of an operand.
    """

    name: str
    real: bool = False
    use: Literal["factor", "addend", "shift"] = "factor"
    element: Element = S


@dataclass(frozen=True)
class Array:
    """An operand in memory. `rows` and `cols` are those of op(A), after the flag `op`.

    `stride` names its increment or leading dimension. A `triangle` is a general matrix of which
    only the `uplo` half exists, and a `rotation` is rotm's five parameters. An array with
    `scalar` set lives wherever the vendor keeps scalars. `alias` names an operand whose memory
    this one overwrites, and `step` the distance between neighbours within a column. `scaled_from`
    names an operand that this one must equal, but for a factor on each column.

    An operand may exist only `when` a condition holds. A matrix with a `pitch` has that in the
    place of a leading dimension, and is stored by columns in either layout. `spacing` likewise
    stands for a batch stride. Where it is `reordered`, a matrix has the other layout than the call.
    A mask has so many `bits` in each column, and whatever follows them means nothing.
    """

    name: str
    rows: Dim = 1
    cols: Dim = 1
    role: Role = "in"
    stride: str = ""
    matrix: bool = False
    structure: Structure = "general"
    storage: Storage = "full"
    op: str = ""
    scalar: bool = False
    real: bool = False
    alias: str = ""
    step: str = ""
    scaled_from: str = ""
    element: Element = S
    when: When | None = None
    pitch: Dim = 0
    spacing: Dim = 0
    reordered: When | None = None
    bits: Dim = 0

    @property
    def batch_stride(self) -> str:
        """The argument that gives the distance between its members in a strided batch."""
        return f"stride{self.name}"


@dataclass(frozen=True)
class Stride:
    """An increment, a leading dimension, a `step`, or the distance between a batch's members."""

    name: str
    array: str


Argument = Flag | Size | Setting | Scalar | Array | Stride


def vector(name: str, length: Dim = "n", role: Role = "in") -> Array:
    return Array(name, length, role=role, stride=f"inc{name}")


def matrix(
    name: str,
    rows: Dim,
    cols: Dim,
    role: Role = "in",
    structure: Structure = "general",
    storage: Storage = "full",
    op: str = "",
) -> Array:
    stride = "" if storage == "packed" else f"ld{name}"
    return Array(name, rows, cols, role, stride, True, structure, storage, op)


def number(name: str, role: Role, real: bool = False) -> Array:
    """A scalar that the routine writes."""
    return Array(name, role=role, scalar=True, real=real)


TRANS, TRANSA, TRANSB = (Flag(name, "trans", "NTC") for name in ("trans", "transa", "transb"))
UPLO = Flag("uplo", "uplo", "UL")
DIAG = Flag("diag", "diag", "NU")
SIDE = Flag("side", "side", "LR")
M, N, K, KL, KU = (Size(name) for name in ("m", "n", "k", "kl", "ku"))
ALPHA, BETA = Scalar("alpha"), Scalar("beta")
REAL_ALPHA, REAL_BETA = Scalar("alpha", real=True), Scalar("beta", real=True)
RESULT, REAL_RESULT = number("result", "out"), number("result", "out", real=True)
