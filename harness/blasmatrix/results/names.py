"""What a test's name says: its routine and layout, and which parts change from run to run."""

import re
from functools import lru_cache
from typing import NamedTuple

from blasmatrix.routines import ROUTINES
from blasmatrix.routines.elements import BY_LETTER

COLUMN_MAJOR, ROW_MAJOR = "column-major", "row-major"


def _prefixes_and_stems() -> tuple[str, str]:
    """The two halves of the table's names, such as `dz` and `nrm2`, as regular expressions."""
    prefixes = {"h", "sb", "sds"}  # Other tools also test hdot and sbgemm.
    stems = set()
    for routine in ROUTINES.values():
        for stem in (routine.family, routine.family.removeprefix("i")):
            if routine.name.endswith(stem) and routine.name != stem:
                prefixes.add(routine.name.removesuffix(stem))
                stems.add(stem)
                break
    return "|".join(sorted(prefixes)), "|".join(sorted(stems))


_PREFIXES, _STEMS = _prefixes_and_stems()
_TYPES = r"(?:(?:bf|[fsu])\d\d?){3}"
_ROUTINE = re.compile(
    rf"(?<![a-z0-9])({_PREFIXES})({_STEMS})((?:_(?:batch(?:ed)?|strided))*)(?![a-z0-9])"
    rf"|(?<![a-z0-9])gemm(?:_bias)?_{_TYPES}(?:_batch)?(?:_strided)?"
)
_OUR_ROUTINE = re.compile(r"(?:conformance|queues)\.test_\w+\[(\w+)-([^]-]*)")
_ONEMATH_SUITE = re.compile(
    r"(?:^|/)(?:Graph)?(?P<stem>[A-Za-z0-9]+?)(?P<bias>Bias)?(?P<batch>Batch)?(?P<stride>Stride)?"
    r"(?:Usm\d*)?Tests\.(?P<precision>\w+)Precision$"
)
_ENDINGS = {"batch": "_batch", "stride": "_strided"}
_DEVICE = re.compile(r"(/(?:Column|Row)_Major)_(\w+)$")
_API_PREFIX = re.compile(r"[A-Z_]+/([CR]T)/")
_PARAMETER = re.compile(r"(?: # |, where )(?:GetParam\(\)|TypeParam) = ")
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{8,}")
_PRECISIONS = {
    "RealSingle": "s",
    "RealDouble": "d",
    "ComplexSingle": "c",
    "ComplexDouble": "z",
    "ComplexRealSingle": "cs",
    "ComplexRealDouble": "zd",
    "RealDoubleSingle": "ds",
    "RealHalf": "h",
}
# A routine of mixed precision is named for its types: `gemm_f16f16f32_batch`.
_MIXED = {
    "HalfHalfFloat": "f16f16f32",
    "Bfloat16Bfloat16Float": "bf16bf16f32",
    "Int8Int8Single": "s8s8f32",
    "Int8Int8Int32": "s8s8s32",
    "Int8Uint8Int32": "s8u8s32",
    "Uint8Int8Int32": "u8s8s32",
    "Uint8Uint8Int32": "u8u8s32",
}
_MIXED_ROUTINE = re.compile(rf"(\w+?)_({_TYPES}|[A-Z]\w*?)((?:_batch)?(?:_strided)?)")
# oneMath names a test for its family and element type: a complex nrm2 is BLAS's scnrm2.
_BY_FAMILY = {
    (routine.family, routine.element): routine.name
    for routine in reversed(ROUTINES.values())
    if not routine.batch
}


class Subject(NamedTuple):
    """What a test exercises. Both parts are empty when its name does not say."""

    routine: str = ""
    layout: str = ""


_UNKNOWN = Subject()


def full_name(classname: str, name: str) -> str:
    """`Suite.Test`, as GoogleTest prints it. CTest repeats the name as the class."""
    return f"{classname}.{name}" if classname and classname != name else name


def without_parameter(name: str) -> str:
    """Drop GoogleTest's printout of the parameter, which holds an address."""
    match = _PARAMETER.search(name) if " = " in name else None
    return name[: match.start()].rstrip() if match else name


def api_of(name: str) -> str:
    """`ct` or `rt` from the prefix that oneMath gives its CTest names, else empty."""
    match = _API_PREFIX.match(name)
    return match[1].lower() if match else ""


def gtest_name(name: str) -> str:
    """The name that `--gtest_filter` knows, given CTest's."""
    match = _API_PREFIX.match(name)
    return without_parameter(name[match.end() :] if match else name)


def device_of(name: str) -> str:
    """The device with which oneMath ends a name, else empty."""
    match = _DEVICE.search(name)
    return match[2] if match else ""


def identity(name: str) -> str:
    """The name without what differs between machines and builds: device and addresses."""
    return _ADDRESS.sub("0x", _DEVICE.sub(r"\1", gtest_name(name)))


def interface_of(name: str) -> str:
    """The interface in the id of one of our tests, such as `cblas`. Other tools' have none."""
    match = _OUR_ROUTINE.match(name)
    return match[2] if match else ""


def subject_of(name: str) -> Subject:
    """The routine and layout that a test's name tells."""
    head, _, tail = name.rpartition("/")
    if "_Major" in tail and (found := _onemath_subject(head[-200:], tail.startswith("Row"))):
        return found
    lowered = name.lower()
    if not (match := _OUR_ROUTINE.match(name) or _ROUTINE.search(lowered)):
        return _UNKNOWN
    words = set(re.findall("[a-z]+", lowered))
    column = COLUMN_MAJOR if words & {"col", "column"} else ""
    routine = match[1] if match.re is _OUR_ROUTINE else match[0]
    return shared_subject(routine, ROW_MAJOR if "row" in words else column)


@lru_cache(maxsize=1 << 14)
def shared_subject(routine: str, layout: str) -> Subject:
    """One object for the many tests of a routine, with the layout in one spelling."""
    spelt = {"c": COLUMN_MAJOR, "r": ROW_MAJOR}.get(layout[:1].lower(), layout)
    return Subject(routine, spelt)


@lru_cache(maxsize=1 << 14)
def _onemath_subject(head: str, row_major: bool) -> Subject | None:
    suite = _ONEMATH_SUITE.search(head)
    if not suite:
        return None
    stem, precision = suite["stem"].lower() + ("_bias" if suite["bias"] else ""), suite["precision"]
    ending = "".join(text for part, text in _ENDINGS.items() if suite[part])
    if not (prefix := _PRECISIONS.get(precision)):
        routine = f"{stem}_{_MIXED.get(precision, precision)}{ending}"
    elif prefix in BY_LETTER:
        routine = _BY_FAMILY.get((stem, BY_LETTER[prefix]), prefix + stem) + ending
    else:
        routine = prefix + stem + ending
    return shared_subject(routine, ROW_MAJOR if row_major else COLUMN_MAJOR)


@lru_cache(maxsize=1 << 14)
def split_routine(routine: str) -> tuple[str, str]:
    """The family that shares an algorithm, and the precision: `dznrm2` gives nrm2 and dz."""
    if routine.startswith("matmul_"):
        return "matmul", routine.removeprefix("matmul_")
    if mixed := _MIXED_ROUTINE.fullmatch(routine[:100]):
        return mixed[1] + mixed[3], mixed[2]
    if not (match := _ROUTINE.match(routine)) or not match[1]:
        return (routine[1:], routine[0]) if routine.startswith(tuple("sdcz")) else (routine, "")
    if match[2] in ("amax", "amin") and routine.startswith("i"):
        return f"i{routine[2:]}", routine[1]
    return routine[match.end(1) :], match[1]
