"""The command line. Only the chosen command's module is imported, so start-up stays short."""

import argparse
import difflib
import importlib
import re
import sys
from collections.abc import Sequence

from blasmatrix.commands.status import exit_status

COMMANDS = {
    "run": "check one backend, or any BLAS shared library, and write its reports",
    "repro": "rerun single calls, shrink them and write their C reproducers",
    "debug": "run one call under gdb",
    "expect": "draft an expectations file from the failures of a run",
    "bench": "time a library, alone or against another",
    "gtest": "run a GoogleTest binary in parallel, surviving crashes and hangs",
    "matrix": "list the cells of matrix.yaml",
    "job": "run the cells that share a GitHub job, as the workflow does",
    "init": "write matrix.yaml and the GitHub workflows into this repository",
    "report": "fold results into summary.md, summary.json and index.html",
    "collect": "download a workflow run's results and its baseline",
    "publish": "post a report to its pull request",
    "cancel": "cancel a workflow run whose last jobs no runner takes",
    "tune": "measure the portable backend's kernels and write their tuning table",
    "setup": "fetch what runs another architecture's libraries under QEMU",
    "doctor": "show what this machine can run, and how to get the rest",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""

    def command() -> int:
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        return int(args.execute(args))

    return exit_status(command)


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="blasmatrix",
        description="Test BLAS libraries across vendors.",
        epilog="Exit status: 0 clean; 1 failures, regressions or missing cells; "
        "2 bad usage or input; 3 the backend cannot run here.",
    )
    if "--version" in words[:1]:  # Reading it takes longer than all the rest of --help.
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=version("blasmatrix"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"blasmatrix.commands.{name}")
            module.configure(command)
            command.set_defaults(execute=module.execute)
    args, strangers = parser.parse_known_args(words)
    if strangers:
        command = commands.choices.get(words[0], parser)
        command.error(_unrecognized(strangers, command))
    return args


def _unrecognized(words: list[str], command: argparse.ArgumentParser) -> str:
    """The message for words that the command does not take, with the option that may be meant."""
    options = re.findall(r"--[\w-]+", command.format_usage())
    close = difflib.get_close_matches(words[0].partition("=")[0], options, n=1, cutoff=0.75)
    hint = f"Did you mean {close[0]}?" if close else command.epilog or ""
    return f"unrecognized arguments: {' '.join(words)}\n{hint}".strip()
