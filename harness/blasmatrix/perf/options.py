"""The options of a benchmark, shared by the command and the pytest plugin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blasmatrix.options import amount, positive
from blasmatrix.settings import convert_fields


@dataclass(frozen=True)
class BenchOptions:
    """What a benchmark is asked beyond its cell. Most fields are the option of that name.

    So many `cells` share one rate of false alarms. `built` names the cell of the matrix and the
    commit of its base, when that was built to be compared with.
    """

    routines: str | None = None
    shape: Sequence[str] = ()
    shapes: Path | None = None
    threads: int = 1
    against: str | None = None
    baseline: Path | None = None
    any_device: bool = False
    threshold: float | None = None
    seconds: float | None = None
    cells: int = 1
    built: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        convert_fields(self)


BENCH_OPTIONS: dict[str, dict[str, Any]] = {
    "against": {"metavar": "NAME_OR_PATH", "help": "a backend or a library to compare with"},
    "shape": {
        "metavar": "SHAPE",
        "action": "append",
        "help": "what to time, such as dgemm:512 or '?gemm:4096x64x64,transa=T'; may be repeated",
    },
    "shapes": {"metavar": "FILE", "type": Path, "help": "a file with one shape on each line"},
    "threads": {"metavar": "N", "type": positive, "help": "a CPU library's threads (default: 1)"},
    "baseline": {
        "metavar": "PATH",
        "type": Path,
        "help": "earlier results or a history file to compare with, when one build is at hand",
    },
    "any-device": {
        "action": "store_true",
        "default": None,
        "help": "accept a baseline from another device or driver",
    },
    "threshold": {
        "metavar": "PERCENT",
        "type": amount,
        "help": "the change that must not be missed (default: 5, or 25 with --baseline)",
    },
    "seconds": {
        "metavar": "N",
        "type": amount,
        "help": "when to call what is left inconclusive (default: 90 on a CPU and 45 on a GPU, "
        "for each 32 configurations)",
    },
}


def to_options(given: Mapping[str, Any], **defaults: Any) -> BenchOptions:
    """The defaults, with the options that were given in their place."""
    names = ["routines", *(name.replace("-", "_") for name in BENCH_OPTIONS)]
    return BenchOptions(**defaults | {n: given[n] for n in names if given.get(n) is not None})
