"""`blasmatrix cancel`."""

import argparse

from blasmatrix.options import amount


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--deadline",
        type=amount,
        required=True,
        metavar="MINUTES",
        help="how long jobs may wait for a runner while none of the run's jobs runs",
    )


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.ci import github, trigger, watch

    origin = trigger.from_environment()
    if not origin.completed:
        watch.wait_for_runners(github.Client(), origin.run, args.deadline)
    return 0
