"""Links a static archive into a shared library, which the driver can load."""

import mmap
import re
from pathlib import Path

from blasmatrix.errors import BlasmatrixError, UnavailableError, UsageError
from blasmatrix.toolchain import Toolchain

# The runtime that an archive needs if it mentions such a symbol.
_RUNTIMES = {
    b"_gfortran_": "-l:libgfortran.so.5",
    b"GOMP_": "-lgomp",
    b"__kmpc_": "-lomp",
    b"__gxx_personality": "-l:libstdc++.so.6",
    b"_ZNSt": "-l:libstdc++.so.6",
    b"__asan_init": "-fsanitize=address",
    b"__ubsan_handle": "-fsanitize=undefined",
    b"__gcov_init": "--coverage",
}
# Code that was compiled for programs (-fPIE) can refer only to data in its own file.
_STREAMS = """#define _GNU_SOURCE
#include <dlfcn.h>
__attribute__((visibility("hidden"))) void *stdout, *stderr;
__attribute__((constructor(101))) static void copy_streams(void) {
    stdout = *(void **)dlsym(RTLD_DEFAULT, "stdout");
    stderr = *(void **)dlsym(RTLD_DEFAULT, "stderr");
}
"""


def as_shared_library(archive: Path, toolchain: Toolchain) -> Path:
    """Every member of the archive, linked. Of two definitions the first counts, as in a program."""
    with archive.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        runtimes = [flag for symbol, flag in _RUNTIMES.items() if contents.find(symbol) >= 0]
    whole = "-Wl,-Bsymbolic,-z,muldefs,--whole-archive", archive, "-Wl,--no-whole-archive"
    linking: list[str | Path] = [*whole, *runtimes, "-lm", "-ldl", "-pthread"]
    try:
        # A crash's stack ends at the cache's top folder, which holds only our own code.
        return toolchain.build(_STREAMS, linking=linking, subfolder="archives")
    except BlasmatrixError as error:
        if found := re.search(r"[^\n]*recompile with -fPIC", str(error)):
            raise UsageError(f"cannot load {archive}: build it with -fPIC\n{found[0]}") from None
        raise UnavailableError(f"cannot link {archive} into a shared library: {error}") from None
