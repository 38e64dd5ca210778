"""A cell of the matrix, with all that matrix.yaml says about how to run it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from blasmatrix.results.model import Cell

EVENTS = ("pull_request", "nightly")
COMMANDS = {"": "run", "gtest": "gtest", "perf": "bench"}


@dataclass(frozen=True)
class PlannedCell:
    """The fields after `root` are the options of matrix.yaml. Paths are relative to `root`."""

    cell: Cell
    root: Path
    runner: tuple[str, ...] = ("ubuntu-latest",)
    required: bool = True
    events: tuple[str, ...] = EVENTS
    tier: str = "standard"
    routines: tuple[str, ...] = ()
    timeout_minutes: int = 60
    jobs: int | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    cpu_flags: tuple[str, ...] = ()
    device: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    large: bool = False
    setup: str = ""
    build: str = ""
    library: str = ""
    expectations: str = ""
    binary: str = ""
    args: tuple[str, ...] = ()
    case_timeout_seconds: float | None = None
    shapes: tuple[str, ...] = ()
    against: str = ""

    def command(self) -> list[str]:
        """The arguments of `blasmatrix` that run this cell as planned."""
        words = [COMMANDS[self.cell.suite], "--cell", self.cell.name]
        if not self.cell.suite:
            words += ["--tier", self.tier]
        if self.routines:
            words.append(f"--routines={','.join(self.routines)}")
        return words

    def obstacle(self) -> str:
        """Why this machine cannot run the cell, as far as the matrix tells; else empty."""
        if self.device and not any(Path(path).exists() for path in self.device):
            return f"this machine has no {self.device[0]}"
        if self.cpu_flags:
            info = Path("/proc/cpuinfo")
            present = set(info.read_text().split()) if info.exists() else set()
            if missing := [flag for flag in self.cpu_flags if flag not in present]:
                return f"this CPU lacks {', '.join(missing)}"
        return ""
