"""Builds a library that passes each call on to a real one, and drags some routines out."""

import shutil
import subprocess
from pathlib import Path

from blasmatrix.dispatch.prototype import Param, Prototype
from blasmatrix.dispatch.rt import PAIRS, Library, flat_type, value_type
from blasmatrix.linux import origin
from blasmatrix.toolchain import Toolchain

HERE = Path(__file__).parent


def build(backend, prototypes, shares, folder):
    """`shares` maps a symbol to how much longer it is to take. With 0 it only reads the clock."""
    flags = ["-O2", "-Wl,--no-as-needed"]
    if backend.device == "cuda":
        kernels = folder / "kernels.cubin"
        if not kernels.exists():
            command = ["nvcc", "-cubin", "-arch=native", "-o", kernels, HERE / "kernels.cu"]
            subprocess.run(command, check=True)
        # It shows that this file is cuBLAS.
        prototypes = [*prototypes, Prototype(backend.management.create, (Param("out", "host"),))]
        driver = origin(Library(Path("libcuda.so.1")).address("cuInit"))
        toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
        flags += [
            f'-DKERNELS="{kernels}"',
            f"-I{toolkit}/include",
            *_includes(backend),
            str(driver),
        ]
    lines = [f"#include <{name}.h>" for name in ("dlfcn", "stdint", "stdlib")]
    lines += [PAIRS, f'#include "{HERE / backend.device}.h"']
    for symbol, prototype in {each.symbol: each for each in prototypes}.items():
        lines.append(_wrapper(prototype, backend.path, shares.get(symbol)))
    return Toolchain().build(
        "\n".join(lines), (), flags, (backend.path, f"-Wl,-rpath,{backend.path.parent}")
    )


def _wrapper(prototype, real, share):
    # A routine that returns nothing is passed on as if it returned an int, which nobody reads.
    returns = value_type(prototype.returned) if prototype.returned else "int"
    params = ", ".join(f"{flat_type(p)} p{i}" for i, p in enumerate(prototype.params))
    call = f"real({', '.join(f'p{i}' for i in range(len(prototype.params)))})"
    body = f"BEFORE(p0); {returns} value = {call}; AFTER({share}); return value;"
    return f"""{returns} {prototype.symbol}({params}) {{
    static {returns} (*real)({params});
    if (!real) real = dlsym(dlopen("{real}", RTLD_NOW), "{prototype.symbol}");
    {f"return {call};" if share is None else body}
}}"""


def plain_loop(backend, folder):
    """The program of plain.c, linked to the backend's library."""
    cuda = backend.device == "cuda"
    command = (
        ["nvcc", "-DCUDA", "-DSAMPLE_SECONDS=3e-3"] if cuda else ["cc", "-DSAMPLE_SECONDS=5e-4"]
    )
    command += ["-O2", "-w", HERE / "plain.c", "-o", folder / "plain", *_includes(backend)]
    command += [f"-L{backend.path.parent}", f"-l:{backend.path.name}"]
    subprocess.run([*command, "-Xlinker", f"-rpath={backend.path.parent}"], check=True)
    return folder / "plain"


def _includes(backend):
    return [f"-I{folder}" for folder in backend.headers().folders]
