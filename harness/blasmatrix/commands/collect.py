"""`blasmatrix collect`."""

import argparse
import math
from pathlib import Path

from blasmatrix.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add(
        "--deadline",
        type=float,
        metavar="MINUTES",
        help="wait for the run first, and cancel it once no runner has taken a job for so long",
    )


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.ci import artifacts, github, trigger, watch

    if args.deadline is not None and not 0 < args.deadline < math.inf:
        raise UsageError("--deadline must be above 0")
    if args.out.exists() and any(args.out.iterdir()):
        raise UsageError(f"{args.out} is not empty, and what it holds would pass for this run's")
    client, run = github.Client(), trigger.from_environment().run
    if args.deadline:
        watch.wait_for(client, run, args.deadline)
    for line in artifacts.download_run(client, run, args.out):
        print(line)
    return 0
