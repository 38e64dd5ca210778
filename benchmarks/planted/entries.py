"""Generates the library's Fortran entry points, which pack their arguments into a `Call`."""

from collections.abc import Iterator
from dataclasses import dataclass

# Level, family, routine names with ? for each precision listed, and the arguments in order.
# Arguments are named for the fields of Call in runtime/planted.h.
TABLE = """
1 axpy  sdcz ?axpy                      : n alpha x incx y incy
1 copy  sdcz ?copy ?swap                : n x incx y incy
1 dot   sd   ?dot cdotu cdotc zdotu zdotc dsdot : n x incx y incy
1 dot   s    sdsdot                     : n alpha x incx y incy
1 norm  sd   ?nrm2 scnrm2 dznrm2 ?asum scasum dzasum : n x incx
1 iamax sdcz i?amax                     : n x incx
1 scal  sdcz ?scal csscal zdscal        : n alpha x incx
1 rot   sd   ?rot csrot zdrot           : n x incx y incy alpha beta
1 rotg  sdcz ?rotg                      : x y cosine sine
1 rotm  sd   ?rotm                      : n x incx y incy param
1 rotmg sd   ?rotmg                     : d1 d2 x y param
2 gemv  sdcz ?gemv                      : ta m n alpha a lda x incx beta y incy
2 gbmv  sdcz ?gbmv                      : ta m n kl ku alpha a lda x incx beta y incy
2 symv  sd   ?symv chemv zhemv          : uplo n alpha a lda x incx beta y incy
2 sbmv  sd   ?sbmv chbmv zhbmv          : uplo n k alpha a lda x incx beta y incy
2 trmv  sdcz ?trmv ?trsv                : uplo ta diag n a lda x incx
2 tbmv  sdcz ?tbmv ?tbsv                : uplo ta diag n k a lda x incx
2 tpmv  sdcz ?tpmv ?tpsv                : uplo ta diag n a x incx
2 ger   cz   sger dger ?geru ?gerc      : m n alpha x incx y incy a lda
2 syr   sd   ?syr cher zher             : uplo n alpha x incx a lda
2 spr   sd   ?spr chpr zhpr             : uplo n alpha x incx a
2 syr2  sd   ?syr2 cher2 zher2          : uplo n alpha x incx y incy a lda
3 gemm  sdcz ?gemm                      : ta tb m n k alpha a lda b ldb beta c ldc
3 symm  sdcz ?symm chemm zhemm          : side uplo m n alpha a lda b ldb beta c ldc
3 syrk  sdcz ?syrk                      : uplo ta n k alpha a lda beta c ldc
3 herk  cz   ?herk                      : uplo ta n k alpha a lda beta c ldc
3 syr2k sdcz ?syr2k                     : uplo ta n k alpha a lda b ldb beta c ldc
3 her2k cz   ?her2k                     : uplo ta n k alpha a lda b ldb beta c ldc
3 trmm  sdcz ?trmm ?trsm                : side uplo ta diag m n alpha a lda b ldb
"""
FLAGS = {"side", "uplo", "ta", "tb", "diag"}
INTEGERS = {"m", "n", "k", "kl", "ku", "lda", "ldb", "ldc", "incx", "incy"}
C_TYPES = {"s": "float", "d": "double", "c": "float complex", "z": "double complex"}
REAL_OF = {"s": "s", "d": "d", "c": "s", "z": "d"}
REAL_ALPHA = {"sscal", "dscal", "srot", "drot", "her", "hpr", "herk"}
REAL_BETA = {"srot", "drot", "herk", "her2k"}
DEFAULTS = (
    ".side = 'L', .uplo = 'U', .ta = 'N', .tb = 'N', .diag = 'N', .m = 1, .n = 1, .k = 1, "
    ".lda = 1, .ldb = 1, .ldc = 1, .incx = 1, .incy = 1"
)


@dataclass(frozen=True)
class Entry:
    name: str
    level: int
    family: str
    arguments: tuple[str, ...]

    @property
    def precision(self) -> str:
        """The type of the elements, which for icamax, scnrm2 and dsdot is the second letter."""
        second = self.family == "iamax" or self.name[:2] in ("sc", "dz") or self.name == "dsdot"
        return "s" if self.name == "scopy" else self.name[second]

    @property
    def returns(self) -> str:
        if self.family in ("dot", "norm"):
            return C_TYPES[self.name[0]]
        return "int" if self.family == "iamax" else "void"

    def scalar_type(self, scalar: str) -> str:
        real = self.name[1:] in (REAL_ALPHA if scalar == "alpha" else REAL_BETA)
        return C_TYPES[REAL_OF[self.precision] if real else self.precision]


def entries() -> Iterator[Entry]:
    for line in TABLE.strip().splitlines():
        head, arguments = line.split(":")
        level, family, precisions, *patterns = head.split()
        names = (pattern.replace("?", letter) for pattern in patterns for letter in precisions)
        for name in dict.fromkeys(names):
            yield Entry(name, int(level), family, tuple(arguments.split()))


def _sound(entry: Entry) -> str:
    """The body that hands a Call to the reference routine, or to OpenBLAS if it is large."""
    if entry.family == "rotmg":
        return "modified_givens(c, 100);"
    passed = [
        f"&({entry.scalar_type(name)}){{c.{name}}}"
        if name in ("alpha", "beta")
        else f"&c.{name}"
        if name in FLAGS | INTEGERS
        else f"c.{name}"
        for name in entry.arguments
    ]
    passed += ["(size_t)1" for name in entry.arguments if name in FLAGS]
    kernel = f"reference_{entry.name}_"
    if entry.level == 3:
        kernel = f"((__typeof__(&{kernel}))vendor_kernel(c) ?: {kernel})"
    store = "" if entry.returns == "void" else "RESULT = "
    return f"{store}{kernel}({', '.join(passed)});"


def _unpack(entry: Entry, name: str) -> str:
    if name in FLAGS:
        return f"call.{name} = toupper(*{name}); call.lower_case |= call.{name} != *{name};"
    if name in INTEGERS:
        return f"call.{name} = *(int *){name};"
    if name in ("alpha", "beta"):
        return f"call.{name} = *({entry.scalar_type(name)} *){name};"
    return f"call.{name} = {name};"


def _definition(entry: Entry) -> str:
    name = entry.name
    types = ["void *"] * len(entry.arguments) + ["size_t" for a in entry.arguments if a in FLAGS]
    return f"""
{entry.returns} reference_{name}_({", ".join(types)});
static void sound_{name}(Call c) {{ {_sound(entry)} }}
static const Call blank_{name} = {{
    "{name}", "{entry.family}", '{entry.precision}', {entry.level},
    sizeof({C_TYPES[entry.precision]}), .sound = sound_{name}, {DEFAULTS}}};
__attribute__((visibility("default")))
{entry.returns} {name}_({", ".join(f"char *{a}" for a in entry.arguments)}) {{
    num result = 0;
    Call call = blank_{name};
    {" ".join(_unpack(entry, argument) for argument in entry.arguments)}
    call.result = &result;
    enter(call);
    {"" if entry.returns == "void" else "return result;"}
}}"""


def source() -> str:
    lookups = (f'    if (!strcmp(name, "{e.name}")) return blank_{e.name};' for e in entries())
    return "\n".join(
        [
            '#include "planted.h"\n#include <ctype.h>',
            *map(_definition, entries()),
            "Call blank(const char *name) {",
            *lookups,
            "    abort();\n}\n",
        ]
    )
