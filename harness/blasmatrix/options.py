"""The options that describe a cell, shared by the commands and the pytest plugin."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from blasmatrix.architectures import ARCHITECTURES
from blasmatrix.settings import APIS, QUEUE_MODES, TIERS, Settings

# The system refuses to wait for much longer than this many seconds.
_LARGEST_AMOUNT = 1e9


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def amount(text: str) -> float:
    try:
        if 0 < (value := float(text.removesuffix("%"))) <= _LARGEST_AMOUNT:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0 and up to 1e9")


CELL_OPTIONS: dict[str, dict[str, Any]] = {
    "backend": {"metavar": "NAME", "help": "a backend that `doctor` lists (default: openblas)"},
    "library": {
        "metavar": "PATH",
        "type": Path,
        "help": "any BLAS library, shared or static; with a backend, it stands in for its own",
    },
    "arch": {
        "metavar": "NAME",
        "help": f"test the backend's build for {', '.join(ARCHITECTURES)}, under QEMU",
    },
    "cpu": {"metavar": "MODEL", "help": "the CPU to emulate, as QEMU's -cpu spells it"},
    "valgrind": {
        "action": "store_true",
        "default": None,
        "help": "run the library under valgrind, whose reports fail their calls",
    },
    "queue": {"metavar": "MODE", "choices": QUEUE_MODES, "help": "%(choices)s (default: in_order)"},
    "api": {"choices": APIS, "help": "run-time or compile-time dispatch (default: rt)"},
    "prefix": {"metavar": "TEXT", "help": "test the symbols that start so, such as my_cblas_ddot"},
    "suffix": {"metavar": "TEXT", "help": "test the symbols that end so, such as cblas_ddot_64"},
    "timeout": {
        "metavar": "SECONDS",
        "type": amount,
        "help": "after which a small call has hung; large ones get more (default: 5 on a CPU)",
    },
}
RUN_OPTIONS: dict[str, dict[str, Any]] = {
    **CELL_OPTIONS,
    "tier": {"choices": TIERS, "help": "about 10 s, 1 minute or 15 minutes (default: standard)"},
    "routines": {"metavar": "NAMES", "help": "names or patterns, such as 'dgemm,?trsm'"},
    "seed": {"metavar": "N", "type": int, "help": "chooses the cases (default: 1)"},
    "seconds": {
        "metavar": "N",
        "type": amount,
        "help": "after the tier, go on checking new calls for so long",
    },
    "jobs": {"metavar": "N", "type": positive, "help": "workers (default: one per core)"},
    "out": {"metavar": "DIR", "type": Path, "help": "where results go (default: reports)"},
    "expectations": {"metavar": "FILE", "type": Path, "help": "known deviations, in YAML"},
}


def add_options(parser: argparse.ArgumentParser, options: Mapping[str, dict[str, Any]]) -> None:
    for name, option in options.items():
        parser.add_argument(f"--{name}", **option)


def to_settings(given: Mapping[str, Any], base: Settings | None = None) -> Settings:
    """The base settings, with the options that were given in place of its own."""
    chosen = {name: given[name] for name in RUN_OPTIONS if given.get(name) is not None}
    return replace(base or Settings(), **chosen)
