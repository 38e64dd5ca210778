"""What a benchmark is asked beyond its cell, shared by the command and the pytest plugin."""

import argparse
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blasmatrix.options import positive


@dataclass(frozen=True)
class Request:
    """Most fields are the option of that name.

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


def _amount(text: str) -> float:
    try:
        if 0 < (value := float(text.removesuffix("%"))) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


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
        "type": _amount,
        "help": "the change that must not be missed (default: 5, or 25 with --baseline)",
    },
    "seconds": {
        "metavar": "N",
        "type": _amount,
        "help": "when to call what is left inconclusive (default: 90 on a CPU and 45 on a GPU, "
        "for each 32 configurations)",
    },
}


def to_request(given: Mapping[str, Any], **defaults: Any) -> Request:
    """The defaults, with the options that were given in their place."""
    names = ["routines", *(name.replace("-", "_") for name in BENCH_OPTIONS)]
    return Request(**defaults | {n: given[n] for n in names if given.get(n) is not None})
