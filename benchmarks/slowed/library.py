"""Builds a library that passes each call on to a real one, and drags some routines out."""

import os
import subprocess
from pathlib import Path

from blasmatrix.dispatch import ct
from blasmatrix.dispatch.rt import PAIRS, flat_type, value_type

HERE = Path(__file__).parent
CUDA = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))


def build(backend, prototypes, shares, folder):
    """`shares` maps a symbol to how much longer it is to take. With 0 it only reads the clock."""
    flags = ["-O2", "-Wl,--no-as-needed"]
    if backend.device == "cuda":
        kernels = folder / "kernels.cubin"
        if not kernels.exists():
            command = ["nvcc", "-cubin", "-arch=native", "-o", kernels, HERE / "kernels.cu"]
            subprocess.run(command, check=True)
        flags += [f'-DKERNELS="{kernels}"', f"-I{CUDA}/include", f"-L{CUDA}/lib64/stubs", "-lcuda"]
    lines = [f"#include <{name}.h>" for name in ("dlfcn", "stdint", "stdlib")]
    lines += [PAIRS, f'#include "{HERE / backend.device}.h"']
    for symbol, prototype in {each.symbol: each for each in prototypes}.items():
        lines.append(_wrapper(prototype, backend.path, shares.get(symbol)))
    return ct.build("\n".join(lines), ct.Headers(flags=tuple(flags)), backend.path)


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
    options = ["-DSAMPLE_SECONDS=5e-4", f"-I{backend.path.parents[1]}/include"]
    if backend.device == "cuda":
        options = ["-DSAMPLE_SECONDS=3e-3", "-DCUDA", f"-I{CUDA}/include", f"-L{CUDA}/lib64"]
        options += ["-lcudart", f"-Wl,-rpath,{CUDA}/lib64"]
    command = ["cc", "-O2", "-w", HERE / "plain.c", "-o", folder / "plain", backend.path, *options]
    subprocess.run([*command, f"-Wl,-rpath,{backend.path.parent}"], check=True)
    return folder / "plain"
