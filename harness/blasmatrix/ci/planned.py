"""A cell of the matrix, with all that matrix.yaml says about how to run it."""

import random
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from blasmatrix import linux
from blasmatrix.results.model import Cell

EVENTS = ("pull_request", "nightly")
COMMANDS = {"": "run", "gtest": "gtest", "perf": "bench"}
# The options that only some suites use. Conformance is the suite with no name.
SUITES_OF = {
    "tier": ("",),
    "without": ("",),
    "arch": ("",),
    "cpu": ("",),
    "search_seconds": ("",),
    "shards": ("", "gtest"),  # A benchmark's verdict weighs all of its timings together.
    "jobs": ("", "gtest"),
    "library": ("", "perf"),
    "expectations": ("", "perf"),
    "call_timeout_seconds": ("", "perf"),
    "binary": ("gtest",),
    "args": ("gtest",),
    "case_timeout_seconds": ("gtest",),
    "shapes": ("perf",),
    "against": ("perf",),
}
_FILTER = "--gtest_filter="


def seed_for(event: str, given: int | None = None) -> int | None:
    """The seed of an event's run, if it is not the usual one. Each nightly run takes a new one."""
    seed = given
    if seed is None and event == "nightly":
        seed = random.randrange(2, 1_000_000)
    if seed is not None:
        print(f"The seed of this run is {seed}.", file=sys.stderr)
    return seed


@dataclass(frozen=True)
class PlannedCell:
    """A cell and its options, which are the fields from `runner` on. Paths start from `root`."""

    cell: Cell
    root: Path
    toolchain: str = ""
    seed: int | None = None
    runner: tuple[str, ...] = ("ubuntu-latest",)
    job: str = ""
    required: bool = True
    events: tuple[str, ...] = EVENTS
    tier: str = "standard"
    routines: tuple[str, ...] = ()
    without: Mapping[str, str] = field(default_factory=dict)
    search_seconds: float = 0
    timeout_minutes: int = 60
    jobs: int | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    arch: str = ""
    cpu: str = ""
    cpu_flags: tuple[str, ...] = ()
    device: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    large: bool = False
    setup: str = ""
    build: str = ""
    library: str = ""
    expectations: str = ""
    call_timeout_seconds: float | None = None
    binary: str = ""
    args: tuple[str, ...] = ()
    case_timeout_seconds: float | None = None
    shapes: tuple[str, ...] = ()
    against: str = ""
    skipped: str = ""

    @property
    def build_key(self) -> object:
        """What is equal for the cells that share a build."""
        return (self.root, self.build, frozenset(self.env.items())) if self.build else None

    @property
    def compares_with_base(self) -> bool:
        """Whether, for a pull request, the cell also builds the base commit and times both."""
        return bool(self.cell.suite == "perf" and self.build and not self.against)

    def command(self) -> list[str]:
        """The arguments of `blasmatrix` that run this cell as planned."""
        words = [COMMANDS[self.cell.suite], "--cell", self.cell.name]
        if not self.cell.suite:
            words += ["--tier", self.tier]
            if self.seed is not None:
                words.append(f"--seed={self.seed}")
        if self.routines:
            words.append(f"--routines={','.join(self.routines)}")
        return words

    def work(self) -> dict[str, str]:
        """The properties of a run that does just what is planned."""
        filters = [arg.removeprefix(_FILTER) for arg in self.args if arg.startswith(_FILTER)]
        chosen = filters[-1] if filters else self.env.get("GTEST_FILTER", "*")
        properties = {
            "tier": "" if self.cell.suite else self.tier,
            "routines": ",".join(self.routines) or "*",
            "without": ",".join(sorted(self.without)),
            "given_library": self.library,
            "given_cpu": " ".join(filter(None, (self.arch, self.cpu))),
            "given_binary": self.binary,
            "filter": chosen if self.cell.suite == "gtest" and chosen != "*" else "",
            "args": shlex.join(arg for arg in self.args if not arg.startswith(_FILTER)),
            "shapes": " ".join(self.shapes),
            "given_against": self.against,
        }
        return {name: value for name, value in properties.items() if value}

    def obstacle(self) -> str:
        """Why this machine cannot run the cell, as far as the matrix tells; else empty."""
        if self.device and not any(Path(path).exists() for path in self.device):
            return f"this machine has no {self.device[0]}"
        if missing := [flag for flag in self.cpu_flags if flag not in linux.cpu_flags()]:
            return f"this CPU lacks {', '.join(missing)}"
        return ""
