"""`blasmatrix expect`."""

import argparse
from pathlib import Path

from blasmatrix.errors import UsageError
from blasmatrix.results.model import RESULT_STEM
from blasmatrix.results.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        type=Path,
        help="results of `run`: folders or JSON files",
    )
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="a new file (default: standard output)"
    )


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.repro.draft import draft
    from blasmatrix.results.files import write_atomically
    from blasmatrix.results.store import SET_ASIDE, read_run

    if args.out and args.out.exists():
        raise UsageError(f"{args.out} exists: write to another file, and merge the two")
    pattern, files = f"{RESULT_STEM}_*.json", []
    for path in args.paths:
        if not path.is_dir():
            files.append(path)
        # What was set aside may be another library's.
        set_aside = set(path.rglob(f"{SET_ASIDE}-*/{pattern}"))
        files += sorted(set(path.rglob(pattern)) - set_aside)
    if not files:
        raise UsageError(f"no {pattern} under {', '.join(map(str, args.paths))}")
    runs = [read_run(file.with_suffix(".json")) for file in files]
    for file, run in zip(files, runs, strict=True):
        if not (run.tests or run.completed or run.obstacle):
            raise UsageError(f"{file} holds no tests: its run was cut off or is still going")
    text = draft(runs)
    if args.out:
        write_atomically(args.out, text)
        print(printable(f"Wrote {args.out}. Look it over, and give it to run as --expectations."))
    else:
        print(text, end="")
    return 0
