"""The element types that BLAS routines work on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Element:
    """`name` is NumPy's, `ctype` is C's, and `digits` counts the bits that hold the value."""

    name: str
    ctype: str
    size: int
    digits: int

    @property
    def is_complex(self) -> bool:
        return self.name.startswith("complex")

    @property
    def is_integer(self) -> bool:
        return "int" in self.name

    @property
    def real(self) -> "Element":
        return {"complex64": S, "complex128": D}.get(self.name, self)


S = Element("float32", "float", 4, 24)
D = Element("float64", "double", 8, 53)
C = Element("complex64", "float _Complex", 8, 24)
Z = Element("complex128", "double _Complex", 16, 53)
HALF = Element("float16", "uint16_t", 2, 11)
BFLOAT = Element("bfloat16", "uint16_t", 2, 8)
INT8 = Element("int8", "int8_t", 1, 7)
UINT8 = Element("uint8", "uint8_t", 1, 8)
INT32 = Element("int32", "int32_t", 4, 31)
INT64 = Element("int64", "int64_t", 8, 63)

BY_LETTER = {"s": S, "d": D, "c": C, "z": Z}
