"""The element types that BLAS routines work on."""

from dataclasses import dataclass
from enum import Enum, auto


class Encoding(Enum):
    """How an element's bits hold its value. C has no type for a `NARROW` float."""

    INTEGER = auto()
    REAL = auto()
    NARROW = auto()
    COMPLEX = auto()


@dataclass(frozen=True)
class Element:
    """An element type.

    `name` is its NumPy dtype, which `module` registers, and `digits` counts the bits that hold the
    value. `poison` is a bit pattern that no sound call produces. A complex type has its `part`'s.
    So many `poisons` in a row are of that kind, and operands take them in turn.
    """

    name: str
    ctype: str
    size: int
    digits: int
    encoding: Encoding = Encoding.INTEGER
    poison: int = 0x5A5A5A5A5A5A5A50
    part: "Element | None" = None
    module: str = "numpy"
    poisons: int = 15

    @property
    def is_complex(self) -> bool:
        return self.encoding is Encoding.COMPLEX

    @property
    def is_integer(self) -> bool:
        return self.encoding is Encoding.INTEGER

    @property
    def is_narrow(self) -> bool:
        return self.encoding is Encoding.NARROW

    @property
    def real(self) -> "Element":
        return self.part or self

    def __hash__(self) -> int:
        return hash(self.name)  # Elements are keys on hot paths.


# A float's poison is a signalling NaN: arithmetic quiets it, so even adding zero changes its bits.
S = Element("float32", "float", 4, 24, Encoding.REAL, 0x7F80DEA0)
D = Element("float64", "double", 8, 53, Encoding.REAL, 0x7FF0DEAD7F80DEA0)
C = Element("complex64", "float _Complex", 8, 24, Encoding.COMPLEX, part=S)
Z = Element("complex128", "double _Complex", 16, 53, Encoding.COMPLEX, part=D)
HALF = Element("float16", "uint16_t", 2, 11, Encoding.NARROW, 0x7C50)
BFLOAT = Element("bfloat16", "uint16_t", 2, 8, Encoding.NARROW, 0x7F90, module="ml_dtypes")
# E4M3 has one NaN of each sign and no infinity. Arithmetic gives the positive one.
E4M3 = Element("float8_e4m3fn", "uint8_t", 1, 4, Encoding.NARROW, 0xFF, None, "ml_dtypes", 1)
E5M2 = Element("float8_e5m2", "uint8_t", 1, 3, Encoding.NARROW, 0xFD, None, "ml_dtypes", 1)
INT8 = Element("int8", "int8_t", 1, 7, poison=0x5A)
UINT8 = Element("uint8", "uint8_t", 1, 8, poison=0x5A)
INT32 = Element("int32", "int32_t", 4, 31, poison=0x5A5A5A5A)
INT64 = Element("int64", "int64_t", 8, 63)

BY_LETTER = {"s": S, "d": D, "c": C, "z": Z}
