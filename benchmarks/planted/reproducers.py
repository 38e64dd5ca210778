"""Follows a finding as its reader would: the repeat command, then the C file's own instructions."""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from blasmatrix.results.model import Finding
from planted.library import environment

COMMAND = re.compile(r"^ \*   (.+)$", re.M)


def problem(fault: str, finding: Finding) -> str | None:
    """Why the C file does not tell the faulty library from the sound one, or None if it does."""
    with tempfile.TemporaryDirectory() as folder:

        def status(command: str, *mutants: str) -> int:
            env = environment(*mutants)
            done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True)
            return done.returncode

        repeat = f"{shlex.quote(sys.executable)} -m {finding.command} --out ."
        if status(repeat, fault) != 1:
            return "REPEAT COMMAND DOES NOT FAIL"
        compile_, run = COMMAND.findall(next(Path(folder).glob("*.c")).read_text())
        if status(compile_):
            return "DOES NOT COMPILE"
        if not status(run, fault):
            return "PASSES WITH THE FAULT"
        return "FAILS WITHOUT THE FAULT" if status(run) else None
