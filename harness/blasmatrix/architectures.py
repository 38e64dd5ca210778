"""The CPU architectures that can be emulated, under the names that `uname -m` gives them."""

from dataclasses import dataclass
from typing import Literal

from blasmatrix.errors import UnavailableError, UsageError, unknown


@dataclass(frozen=True)
class Architecture:
    """One architecture, and what ELF, GNU, Debian and QEMU call it.

    `cpu` is the model that is emulated unless another is chosen. Where the caller `extends` a
    32-bit argument to its whole register, a library may rely on the register's high half.
    """

    name: str
    elf_machine: int
    triplet: str
    debian: str
    qemu: str
    cpu: str
    bits: int = 64
    byte_order: Literal["little", "big"] = "little"
    extends: bool = False

    def not_set_up(self, missing: str) -> UnavailableError:
        return UnavailableError(f"no {missing} for {self.name}: run `blasmatrix setup {self.name}`")


ARCHITECTURES = {
    each.name: each
    for each in (
        Architecture("aarch64", 183, "aarch64-linux-gnu", "arm64", "aarch64", "neoverse-n1"),
        Architecture(
            "ppc64le", 21, "powerpc64le-linux-gnu", "ppc64el", "ppc64le", "power9", extends=True
        ),
        Architecture(
            "riscv64",
            243,
            "riscv64-linux-gnu",
            "riscv64",
            "riscv64",
            "rv64,v=true,vlen=128",
            extends=True,
        ),
        Architecture(
            "s390x", 22, "s390x-linux-gnu", "s390x", "s390x", "max", byte_order="big", extends=True
        ),
        Architecture("i686", 3, "i686-linux-gnu", "i386", "i386", "Nehalem", bits=32),
        Architecture("x86_64", 62, "x86_64-linux-gnu", "amd64", "x86_64", "max"),
    )
}


def named(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        spelt = (each for each in ARCHITECTURES.values() if name in (each.debian, each.qemu))
        if meant := next(spelt, None):
            raise UsageError(f"unknown architecture {name!r}; did you mean '{meant.name}'?")
        raise UsageError(unknown("architecture", name, ARCHITECTURES))
    return ARCHITECTURES[name]
