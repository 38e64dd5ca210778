"""What to time: the default set, each routine's usual sizes, and the shapes that users write."""

import cmath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls
from blasmatrix.cases.validity import MAX_SIZE, member_span
from blasmatrix.errors import UsageError
from blasmatrix.perf.options import BenchOptions
from blasmatrix.routines import named_in, select
from blasmatrix.routines.arguments import Flag, Scalar
from blasmatrix.routines.routine import Routine

MAX_CONFIGURATIONS = 5000
_MAX_FILE_BYTES = 1 << 20
# One configuration to a line: on a CPU, and on a GPU. There the cost of a launch differs between
# processes by about 0.1 µs, so each routine has a size that takes much longer than a launch.
_DEFAULT = """
    dgemm:4                           dgemm:4
    dgemm:32                          dgemm:128
    dgemm:127                         dgemm:1023
    dgemm:384                         dgemm:1536
    dgemm:2048x32x32                  dgemm:8192x64x64
    dgemm:32x2048x32                  dgemm:64x8192x64
    dgemm:32x32x2048                  dgemm:64x64x8192
    dgemm:128,transa=T                dgemm:768,transa=T
    sgemm:8                           sgemm:8
    sgemm:64                          sgemm:256
    sgemm:255                         sgemm:1023
    sgemm:512                         sgemm:2048
    cgemm:128                         hgemm:2048
    zgemm:128                         zgemm:512
    sgemm_batch_strided:16,batch=64   sgemm_batch_strided:64,batch=512
    dgemm_batch:16,batch=64           dgemm_batch:32,batch=512
    dsyrk:256                         dsyrk:1024
    dsymm:192                         dsymm:1024
    dtrsm:256                         dtrsm:1024
    dtrmm:256                         dtrmm:1024
    dgemv:256                         dgemv:2048
    sgemv:4096x31,trans=T             sgemv:131072x63,trans=T
    dsymv:256                         dsymv:1024
    dger:256                          dger:2048
    dtrsv:256                         dtrsv:1024
    daxpy:16                          daxpy:1024
    daxpy:16384                       daxpy:2097152
    ddot:1024                         ddot:2097152
    sdot:1048576                      sdot:8388608
    dnrm2:4096                        dnrm2:1048576
    sscal:4099                        sscal:8388611
    idamax:4096                       idamax:4194304
"""
_DEFAULT_MATMULS = """
    matmul_f32_f32_f32:1024                  matmul_tf32_tf32_f32:2048
    matmul_f16_f16_f16:2048                  matmul_f16_f16_f16:4096x16x4096
    matmul_bf16_bf16_bf16:256                matmul_bf16_bf16_bf16:2048,epilogue=gelu_bias
    matmul_s8_s8_s32:2048                    matmul_e4m3_e4m3_bf16:2048,scaling=tensor
    matmul_e4m3_e4m3_bf16:2048,scaling=outer matmul_e4m3_e4m3_e4m3:2048,scaling=tensor,maxima=d
"""
# By level, the sizes at which any routine is timed: on a CPU, and on a GPU.
_SIZES = {
    1: ((16, 4099, 1 << 18), (1024, 65_539, 1 << 22)),
    2: ((8, 127, 512), (64, 1023, 2048)),
    3: ((4, 64, 127, 384), (16, 256, 1023, 2048)),
}
_BATCH_SIZES = (8, 32)
_MATMUL_SIZES = (256, 1024, 2048)
_LONG_AND_THIN = ((1024, 32), (4096, 128))
_DEFAULTS = {"k": 16, "kl": 16, "ku": 16, "batch": 64, "groups": 1, "form": -1}
_SCALARS = {"c": 0.6, "s": 0.8, "a": 3, "b": 4, "d1": 2, "x1": 3}
_OBLONG = {"m": "tall", "n": "wide", "k": "deep"}
_SETTINGS = ("interface", "layout", "threads")


@dataclass(frozen=True, eq=False)
class Configuration:
    """One call to time. Its `label` is a shape that names it alone, however it was written."""

    label: str
    calls: Calls
    size: int
    line: str  # Configurations of one routine that differ only in size share it.
    named: bool = False  # Whether the user named its routine, and not through a pattern.

    @property
    def routine(self) -> Routine:
        return self.calls.routine


def choose(options: BenchOptions, gpu: bool, matmuls: bool = False) -> list[Configuration]:
    """The user's shapes, kept to the routines asked for; else those routines; else the default.

    A library that has only `matmuls` has a default of its own.
    """
    texts = written(options)
    named = named_in(",".join([options.routines or "", *(t.partition(":")[0] for t in texts)]))
    wanted = None if options.routines is None else select(options.routines)
    if not texts:
        on_cpu, on_gpu = zip(*map(str.split, _DEFAULT.strip().splitlines()), strict=True)
        usual = _DEFAULT_MATMULS.split() if matmuls else list(on_gpu if gpu else on_cpu)
        if wanted:
            usual = [routine.name for routine in wanted]
        texts = dict.fromkeys(usual, "")
    chosen: dict[str, Configuration] = {}
    for text, place in texts.items():
        try:
            parsed = parse(text, gpu, options.threads)
            found = [replace(each, named=each.routine.name in named) for each in parsed]
        except UsageError as error:
            raise UsageError(f"{place}the shape {text[:200]!r}: {error}") from None
        chosen |= {each.label: each for each in found if not wanted or each.routine in wanted}
        if len(chosen) > MAX_CONFIGURATIONS:
            raise UsageError(f"one run times at most {MAX_CONFIGURATIONS} configurations")
    if not chosen:
        raise UsageError(f"none of the shapes is of the routines {options.routines}")
    return list(chosen.values())


def written(options: BenchOptions) -> dict[str, str]:
    """The user's shapes, each with its place in a file, if it has one."""
    return dict.fromkeys(options.shape, "") | dict(_read(options))


def _read(options: BenchOptions) -> list[tuple[str, str]]:
    if not (path := options.shapes):
        return []
    if not path.exists():
        raise UsageError(f"the file of shapes {path} does not exist; a shape itself is a --shape")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        content = file.read(_MAX_FILE_BYTES + 1)
    if len(content) > _MAX_FILE_BYTES:
        raise UsageError(f"{path} is larger than {_MAX_FILE_BYTES >> 20} MiB")
    if "\0" in content:
        raise UsageError(f"{path} is not UTF-8 text")
    lines = enumerate((line.partition("#")[0].strip() for line in content.split("\n")), 1)
    if not (found := [(text, f"{path}:{number}: ") for number, text in lines if text]):
        raise UsageError(f"{path} holds no shape")
    return found


def parse(text: str, gpu: bool = False, threads: int = 1) -> Iterator[Configuration]:
    """`ROUTINES[:SIZES][,NAME=VALUE...]`, where SIZES is one number, or one for each dimension."""
    pattern, _, rest = text.partition(":")
    words = [word for word in map(str.strip, rest.split(",")) if word]
    sizes = re.split(r"\s*[xX×]\s*", words.pop(0)) if words and "=" not in words[0] else []
    given = {"threads": str(threads)}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise UsageError(f"{word!r} is not NAME=VALUE")
        given[name.strip().lower()] = value.strip()
    for routine in select(pattern):
        names = routine.dimensions
        if len(sizes) not in (0, 1, len(names)):
            raise UsageError(f"{routine.name} takes {'x'.join(names) or 'no sizes'}")
        if sizes or not names or given.keys() & set(names):
            yield _configure(routine, dict(zip(names, sizes * 3, strict=False)) | given)
        else:
            yield from (_configure(routine, each | given) for each in _usual(routine, gpu))


def _usual(routine: Routine, gpu: bool) -> Iterator[dict[str, str]]:
    names = routine.dimensions
    sizes = _BATCH_SIZES if routine.batch else _SIZES[routine.level][gpu]
    for size in _MATMUL_SIZES if routine.is_matmul else sizes:
        yield dict.fromkeys(names, str(size))
    long, thin = map(str, _LONG_AND_THIN[gpu])
    for name in names if len(names) > 1 and not (routine.batch or routine.banded) else ():
        yield dict.fromkeys(names, thin) | {name: long}


def _defaults(routine: Routine) -> dict[str, str]:
    """Plain options, and scalars under which repeated calls neither idle nor overflow."""
    values: dict[str, object] = {"layout": "col", "threads": 1, "interface": ""}
    scaling = routine.degree == 1
    scalars = _SCALARS | {"alpha": -1 if scaling else 1, "beta": -1 if scaling else 0}
    values |= {array.step: 1 for array in routine.arrays if array.step}
    for name in ids.required(routine):
        argument = routine.by_name.get(name)
        if isinstance(argument, Flag):
            values[name] = argument.letters[0]
        elif isinstance(argument, Scalar) or (routine.makes_rotation and argument):
            values[name] = scalars.get(name, 1)
        elif name in _DEFAULTS and name not in routine.dimensions:
            values[name] = _DEFAULTS[name]
    values |= {name: ids.spell(value) for name, value in routine.defaults.items()}
    if routine.is_matmul:
        values["transa"] = "T"  # As frameworks call it, and as 8-bit factors need.
    return {name: str(value) for name, value in values.items() if not name.startswith("stride")}


def _configure(routine: Routine, given: dict[str, str]) -> Configuration:
    offsets = [name for name in ids.optional(routine) if name.endswith("_offset")]
    arguments = [name for name in (*ids.required(routine), *routine.defaults) if name != "salt"]
    known = [*arguments, *offsets, *_SETTINGS]
    if unknown := [name for name in given if name not in known]:
        raise UsageError(f"{routine.name} has no {unknown[0]!r}; it has {', '.join(known)}")
    if missing := [name for name in routine.dimensions if name not in given]:
        raise UsageError(f"{routine.name} also needs {' and '.join(missing)}")
    given = {name: _spelled(routine, name, given[name]) for name in known if name in given}
    sizes = {name: int(given[name]) for name in routine.dimensions}
    if min(sizes.values(), default=1) < 1:
        raise UsageError("every size must be at least 1")
    defaults = _defaults(routine)
    others = [
        f"{name}={value}"
        for name, value in (defaults | given).items()
        if (name == "batch" and name not in routine.defaults)
        or (name not in sizes and value != defaults.get(name))
    ]
    size, square = max(sizes.values(), default=1), len(set(sizes.values())) < 2
    kind = "square" if square else _OBLONG[max(sizes, key=sizes.__getitem__)]
    extent = str(size) if square else "x".join(map(str, sizes.values()))
    label = f"{routine.name}:{','.join([extent, *others] if sizes else others)}".removesuffix(":")
    line = " ".join([kind if routine.level > 1 else "vector", *others])
    return Configuration(label, _calls(routine, defaults | given), size, line)


def _spelled(routine: Routine, name: str, text: str) -> str:
    """The one way to write a value."""
    flag = routine.by_name.get(name)
    is_letter = isinstance(flag, Flag) and isinstance(flag.letters, str)
    value = ids.parse_value(routine, name, text.upper() if is_letter else text.lower())
    if not isinstance(value, str) and not cmath.isfinite(value):
        raise UsageError(f"{name} must be finite")
    return ids.spell(value)


def _calls(routine: Routine, values: dict[str, str]) -> Calls:
    """The members of a strided batch lie side by side unless their distance is given."""
    strides = {array.batch_stride: array for array in routine.arrays}
    unset = {n: array for n, array in strides.items() if n in routine.by_name and n not in values}
    pairs = (values | dict.fromkeys(unset, str(MAX_SIZE))).items()
    calls = ids.parse_id(f"{routine.name}:{','.join(map('='.join, pairs))}")
    return calls.having(**{name: member_span(calls, array) for name, array in unset.items()})
