"""What one run is asked to do, whichever way it was asked: command line, pytest, nox or Python."""

import os
import pkgutil
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from blasmatrix.errors import UsageError
from blasmatrix.results.model import TIERS, Cell
from blasmatrix.shell import shell_line

__all__ = ["APIS", "BACKENDS", "QUEUE_MODES", "TIERS", "Settings", "convert_fields"]

QUEUE_MODES = ("in_order", "discard_events", "out_of_order", "host_task", "graph", "external")
APIS = ("rt", "ct")
# One for each vendor's module of `backends`, which is too slow to import for its names alone.
_MODULES = pkgutil.iter_modules([str(Path(__file__).with_name("backends"))])
_NO_VENDORS = ("_", "base", "host", "info")
BACKENDS = tuple(module.name for module in _MODULES if not module.name.startswith(_NO_VENDORS))
_LONGEST_VARIANT = 40
# The options that a command needs to make the same calls in the same library.
_REPEATED = ("backend", "library", "arch", "cpu", "queue", "api", "timeout", "prefix", "suffix")
# For each type of a field: what a caller may give for it, and how a message calls that.
_TYPES: dict[Any, tuple[Any, str]] = {
    str: (str, "text"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    bool: (int, "True or False"),
    Path: (Path, "a path"),
    tuple: (tuple, "a pair"),
    Mapping: (Mapping, "a mapping"),
    Sequence: (Sequence, "a list"),
}


def convert_fields(options: Any) -> None:
    """Give the fields of a frozen dataclass their declared types, or say which cannot have it."""
    for each in fields(options):
        value, is_optional = getattr(options, each.name), isinstance(each.type, UnionType)
        if value is None and is_optional:
            continue
        declared = get_args(each.type)[0] if is_optional else each.type
        kind = get_origin(declared) or declared
        value = _converted(each.name, value, kind)
        accepted, description = _TYPES[kind]
        if not isinstance(value, accepted):
            raise UsageError(f"{each.name} must be {description}, not {value!r:.80}")
        if kind in (int, float) and each.name != "seed" and value < 0:
            raise UsageError(f"{each.name} cannot be negative")
        object.__setattr__(options, each.name, value)


def _converted(name: str, value: Any, kind: Any) -> Any:
    if kind in (Path, str) and isinstance(value, str | os.PathLike):
        return kind(os.fspath(value))
    if kind is Sequence and isinstance(value, str):
        return (value,)
    if kind is Mapping and isinstance(value, Mapping):
        return {key: str(item) for key, item in value.items()}
    if name == "routines" and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return value


@dataclass(frozen=True)
class Settings:
    """One cell's run. `library` alone is the cell `custom`; with `backend` it replaces its file."""

    backend: str | None = None
    library: Path | None = None
    queue: str = "in_order"
    api: str = "rt"
    tier: str = "standard"
    routines: str = "*"
    seed: int = 1
    jobs: int | None = None
    out: Path = Path("reports")
    expectations: Path | None = None
    variant: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    shard: tuple[int, int] = (1, 1)
    # Seconds after which even a small call has hung, in the place of the backend's own limit.
    timeout: float | None = None
    # What stands before and after the usual names in the symbols to test.
    prefix: str | None = None
    suffix: str | None = None
    # Seconds for which to go on checking new calls after the tier.
    seconds: float = 0
    # Families of tests to leave out, such as `test_arguments`, each with its reason.
    without: Mapping[str, str] = field(default_factory=dict)
    # The architecture whose build is tested, and the CPU to emulate, as QEMU's -cpu spells it.
    arch: str | None = None
    cpu: str | None = None
    valgrind: bool = False

    def __post_init__(self) -> None:
        convert_fields(self)

    @property
    def backend_name(self) -> str:
        return self.backend or ("custom" if self.library else "openblas")

    @property
    def searches_whole(self) -> bool:
        """Whether the queue mode gets whole searches. The others take a sample."""
        return self.queue in ("in_order", "discard_events")

    @property
    def cell(self) -> Cell:
        """Without a `variant`, one is named for what the library runs on, if that is not usual."""
        parts = self.arch, self.cpu, "valgrind" if self.valgrind else None
        variant = self.variant or re.sub(r"[^A-Za-z0-9]+", "_", "_".join(filter(None, parts)))
        if len(variant) > _LONGEST_VARIANT and not self.variant:
            variant = f"{variant[: _LONGEST_VARIANT - 9]}_{zlib.crc32(variant.encode()):08x}"
        return Cell(self.backend_name, self.queue, self.api, variant, shard=self.shard)

    @property
    def work(self) -> dict[str, str]:
        """The properties that say what work a run is, known before it starts."""
        properties = {"seed": str(self.seed), "tier": self.tier, "routines": self.routines}
        if self.library:
            properties["given_library"] = str(self.library.absolute())
        if self.arch or self.cpu:
            properties["given_cpu"] = " ".join(filter(None, (self.arch, self.cpu)))
        if self.prefix is not None or self.suffix is not None:
            properties["symbols"] = f"{self.prefix or ''}*{self.suffix or ''}"
        if self.without:
            properties["without"] = ",".join(sorted(self.without))
        return properties

    def command(self, *action: str) -> str:
        """The shell command that does something again as this run did it."""
        words = ["blasmatrix", *action]
        for name in _REPEATED:
            if (value := getattr(self, name)) != getattr(Settings, name):
                words += [f"--{name}", str(value)]
        if self.valgrind:
            words.append("--valgrind")
        variables = [f"{name}={value}" for name, value in self.env.items()]
        return shell_line(["env", *variables, *words] if variables else words)
