"""The C that calls a CPU library as real programs do: `callers.c` and `dirty_call.c`."""

from functools import cache
from pathlib import Path

from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.toolchain import Toolchain

# The architectures for which `dirty_call.c` knows the calling convention.
CONVENTIONS = ("x86_64", "i686", "aarch64", "ppc64le", "riscv64", "s390x")


def source(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


@cache
def build(toolchain: Toolchain) -> Path:
    text = source("callers.c") + source("dirty_call.c")
    return toolchain.build(text, flags=["-O1", "-pthread"], linking=["-lm"])


def float_arguments(prototype: Prototype) -> int:
    """At most how many floating-point registers hold arguments."""
    by_value = (param.element for param in prototype.params if param.passing == "value")
    return sum(1 + each.is_complex for each in by_value if not (each.is_integer or each.is_narrow))
