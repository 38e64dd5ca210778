"""`blasmatrix collect`."""

import argparse
from pathlib import Path

from blasmatrix.errors import BlasmatrixError, UsageError
from blasmatrix.options import amount


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add(
        "--deadline",
        type=amount,
        metavar="MINUTES",
        help="wait for the run's verdict first, and cancel the run if no job runs for so long",
    )
    add("--fetched", type=Path, metavar="DIR", help="artifacts that are already here, as NAME.zip")


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.ci import artifacts, github, trigger, watch
    from blasmatrix.report.escape import log_line

    if args.out.exists() and any(args.out.iterdir()):
        raise UsageError(f"{args.out} is not empty, and what it holds would pass for this run's")
    client, origin = github.Client(), trigger.from_environment()
    if args.deadline and not origin.completed:
        watch.wait_for_verdict(client, origin.run, args.deadline)
    try:
        for line in artifacts.Collector(client, origin, args.out, args.fetched).collect():
            print(line)
    except BlasmatrixError as error:  # It may quote what a pull request wrote.
        error.args = (log_line(str(error)),)
        raise
    return 0
