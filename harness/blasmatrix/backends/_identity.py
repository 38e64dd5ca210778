"""Asks a library for the CPU who made it, and how its thread count is set."""

import os
import re

from blasmatrix.dispatch.rt import Library, ffi

_THREAD_SETTERS = (
    "openblas_set_num_threads",
    "MKL_Set_Num_Threads",
    "bli_thread_set_num_threads",
    "omp_set_num_threads",
)


def versions(library: Library) -> dict[str, str]:
    """`library_version`, and `kernel` where the library says which it chose for this CPU."""
    if config := _text(library, "openblas_get_config"):
        # Releases before 0.3.4 have their version in the file's name only.
        version = _version(config) or _version(library.path.resolve().name)
        kernel = _text(library, "openblas_get_corename")
        return {"library_version": f"OpenBLAS {version}".strip(), "kernel": kernel}
    if is_mkl(library):
        text = ffi.new("char[256]")
        library.function("MKL_Get_Version_String", "void(char *, int)")(text, len(text) - 1)
        version = _version(os.fsdecode(ffi.string(text)))
        found = {"library_version": f"MKL {version}"}
        if library.address("MKL_Get_Version"):  # A program that embeds MKL may have left it out.
            found["kernel"] = _mkl_kernel(library)
        return found
    if version := _text(library, "bli_info_get_version_str"):
        found = {"library_version": f"BLIS {version}"}
        if library.address("bli_arch_query_id") and library.address("bli_arch_string"):
            library.function("bli_init", "void(void)")()
            chosen = library.function("bli_arch_query_id", "int(void)")()
            name = library.function("bli_arch_string", "char *(int)")(chosen)
            found["kernel"] = os.fsdecode(ffi.string(name))
        return found
    # The reference BLAS has no such function. Its builds carry the release in the file's name.
    named = re.fullmatch(r"libblas(?:64)?\.so\.(3\.\d+\.\d+)", library.path.resolve().name)
    if named and library.defines("xerbla_array_"):
        return {"library_version": f"netlib {named[1]}"}
    return {"library_version": "unknown"}


def _mkl_kernel(library: Library) -> str:
    """The instruction set that it chose. It names none on other makers' CPUs."""
    # MKLVersion begins with 16 bytes of numbers. Its `Processor` is the third of four strings.
    version = ffi.new("char *[6]")
    library.function("MKL_Get_Version", "void(void *)")(version)
    named = re.search(r"\(Intel\(R\) ([^)]+)\)", os.fsdecode(ffi.string(version[4])))
    return named[1] if named else "generic"


def is_mkl(library: Library) -> bool:
    return library.defines("MKL_Get_Version_String")


def thread_setter(library: Library) -> str:
    """The symbol, or nothing if the library has no threads of its own."""
    return next(filter(None, (_utility(library, name) for name in _THREAD_SETTERS)), "")


def _utility(library: Library, name: str) -> str:
    spellings = (f"{p}{name}{s}" for p in ("", "scipy_") for s in ("", "64_", "_64"))
    return next(filter(library.address, spellings), "")


def _text(library: Library, name: str) -> str:
    symbol = _utility(library, name)
    return os.fsdecode(ffi.string(library.function(symbol, "char *(void)")())) if symbol else ""


def _version(text: str) -> str:
    found = re.search(r"\d+(\.\d+)+(\.dev)?", text)
    return found[0] if found else ""
