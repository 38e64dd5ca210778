"""Lists the faults and sound variants, and builds the shared library that holds them all.

The library is Debian's reference BLAS and CBLAS with our entry points in front. Large level 3
calls go to OpenBLAS, for speed. The environment variable PLANTED names the mutants to switch on.
"""

import importlib.util
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from blasmatrix.architectures import Architecture
from blasmatrix.emulation import sysroot
from planted import entries

HERE = Path(__file__).parent
NETLIB = Path("/usr/lib/x86_64-linux-gnu/blas")
NEEDS = "x86-64 Debian or Ubuntu with gcc, libblas-dev and libblas-test"
REPAIRED = [p + name for p in "cz" for name in ("gemv", "gbmv", "syrk", "herk", "syr2k", "her2k")]
X86_KINDS = ("state",)
MOST_AT_ONCE = 16
DECLARATION = re.compile(r'^(?:ANY_CALL_FAULT|FAULT|SOUND)\((\w+), "(.+?)", "(.+)"\) \{$', re.M)


@dataclass(frozen=True)
class Mutant:
    name: str
    routines: tuple[str, ...]
    description: str
    kind: str


def _declared(path: Path) -> list[Mutant]:
    return [
        Mutant(name, tuple(routines.split()), description, path.stem)
        for name, routines, description in DECLARATION.findall(path.read_text())
    ]


FAULT_FILES = sorted(HERE.glob("faults/*.c"))
SOUND_FILES = sorted(HERE.glob("sound/*.c"))
FAULTS = {mutant.name: mutant for path in FAULT_FILES for mutant in _declared(path)}
SOUND = {mutant.name: mutant for path in SOUND_FILES for mutant in _declared(path)}


def available() -> bool:
    return (NETLIB / "libblas.a").exists() and (NETLIB / "xblat1d").exists()


def environment(*names: str) -> dict[str, str]:
    return {**os.environ, "PLANTED": " ".join(names), "OPENBLAS_NUM_THREADS": "1"}


def openblas() -> Path:
    spec = importlib.util.find_spec("scipy_openblas32")
    assert spec is not None and spec.origin is not None  # noqa: PT018
    return next(Path(spec.origin).parent.glob("lib/libscipy_openblas*.so"))


def build(folder: Path, emulated: Architecture | None = None) -> Path:
    """Compile into `folder`, under the name that netlib's testers load."""
    archive, exported = NETLIB / "libblas.a", folder / "exported.a"
    tools, fast, faults = "", openblas(), FAULT_FILES
    if emulated:
        (archive,) = sysroot.root_of(emulated).glob("usr/lib/*/blas/libblas.a")
        (fast,) = sysroot.wheel_of(emulated).glob("*/lib/libscipy_openblas.so")
        tools, faults = f"{emulated.triplet}-", [p for p in faults if p.stem not in X86_KINDS]
    (folder / "entries.c").write_text(entries.source())
    renames = (f"--redefine-sym={e.name}_=reference_{e.name}_" for e in entries.entries())
    subprocess.run([f"{tools}objcopy", *renames, archive, folder / "reference.a"], check=True)
    # Debian compiles the archive for executables, so its data references must bind locally.
    # Only the error handlers stay replaceable, as testers need.
    repairs = (f"--redefine-sym=cblas_{name}=reference_cblas_{name}" for name in REPAIRED)
    command = [f"{tools}objcopy", "--redefine-sym=stderr=errors", *repairs, archive, exported]
    subprocess.run(command, check=True)
    (folder / "replaceable").write_text("{ xerbla_; cblas_xerbla; };")
    # One translation unit: it compiles faster than a file at a time.
    sources = [*HERE.glob("runtime/*.c"), folder / "entries.c", *faults, *SOUND_FILES]
    (folder / "all.c").write_text("".join(f'#include "{path}"\n' for path in sources))
    library = folder / "libblas.so.3"
    subprocess.run(
        [
            *(f"{tools}gcc", "-shared", "-fPIC", "-O1", "-Wall", "-Werror", "-ffp-contract=off"),
            *("-fvisibility=hidden", f"-I{HERE / 'runtime'}", f'-DOPENBLAS="{fast}"'),
            *("-o", library, folder / "all.c", f"-Wl,--dynamic-list={folder / 'replaceable'}"),
            # The first definition of a symbol wins: ours, then the reference's.
            *("-Wl,-z,muldefs,--whole-archive", exported, "-Wl,--no-whole-archive"),
            *(folder / "reference.a", "-Wl,--exclude-libs=reference.a,-z,defs", "-lm"),
        ],
        check=True,
    )
    return library
