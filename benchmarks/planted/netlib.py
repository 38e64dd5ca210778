"""Runs netlib's testers (Debian's libblas-test), with their own input files, on a library."""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from planted import entries
from planted.library import NETLIB, environment

COMPLAINT = re.compile(r"FAIL|FATAL|SUSPECT|NOT DETECTED|ABANDONED|\*{5}")
SECONDS = 20  # a tester takes a tenth of a second


def testers(routine: str) -> Iterator[tuple[Path, Path | None]]:
    """The Fortran and CBLAS programs for a routine's level and precision, with their inputs."""
    entry = next(entry for entry in entries.entries() if entry.name == routine)
    letter, level = "d" if routine == "dsdot" else entry.precision, entry.level
    for program, data in (
        (f"xblat{level}{letter}", f"{letter}blat{level}.in"),
        (f"x{letter}cblat{level}", f"{letter}in{level}"),
    ):
        yield NETLIB / program, NETLIB / data if level > 1 else None


def complaint(library: Path, routines: Iterable[str], *mutants: str) -> str | None:
    """The first thing that a tester objects to. They exit 0 on failure, so read what they write."""
    env = environment(*mutants) | {"LD_LIBRARY_PATH": str(library.parent)}
    for program, data in dict.fromkeys(pair for name in routines for pair in testers(name)):
        with tempfile.TemporaryDirectory() as folder:
            try:
                done = subprocess.run(
                    [program],
                    input=data.read_text() if data else "",
                    cwd=folder,
                    env=env,
                    capture_output=True,
                    text=True,
                    timeout=SECONDS,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                return f"{program.name}: hangs"
            output = done.stdout + "".join(path.read_text() for path in Path(folder).glob("*.out"))
        for line in output.splitlines():
            if COMPLAINT.search(line):
                return f"{program.name}: {line.strip(' *-')}"
        finished = "END OF TESTS" in output if data else output.rstrip().endswith("PASS -----")
        if done.returncode or not finished:
            return f"{program.name}: ends early with status {done.returncode}"
    return None
