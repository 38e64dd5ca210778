"""Build what a cell tests, from the working tree or from another commit."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from blasmatrix.ci.git import commit_of, git
from blasmatrix.ci.planned import PlannedCell
from blasmatrix.errors import BlasmatrixError, UnavailableError
from blasmatrix.results.text import clipped, printable, uncoloured
from blasmatrix.settings import Settings

# What compilers, linkers and CMake print about a mistake. make's own lines only repeat it.
_MISTAKE = re.compile(r"\berror( #?\w+)?:|CMake Error|undefined reference", re.IGNORECASE)
_LINES_KEPT = 20


class Builds(contextlib.ExitStack):
    """The builds of one command. Each is tried once, however many cells name it.

    The checkouts of other commits last until it is closed.
    """

    def __init__(self) -> None:
        super().__init__()
        # What went wrong in each build that was tried, or nothing.
        self._problems: dict[object, str] = {}
        self._checkouts: dict[tuple[Path, str], Path] = {}

    def prepare(self, planned: PlannedCell) -> Settings:
        """See that the cell's build is made, if it has one, and return the settings of its run."""
        if obstacle := planned.obstacle():
            raise UnavailableError(obstacle)
        if planned.build:
            if planned.build_key not in self._problems:
                self._problems[planned.build_key] = _build(planned)
            if problem := self._problems[planned.build_key]:
                raise BlasmatrixError(problem)
        return settings_of(planned)

    def prepare_at(self, planned: PlannedCell, revision: str) -> Settings:
        """As `prepare`, in a temporary checkout of `revision`."""
        place = planned.root, revision
        if place not in self._checkouts:
            self._checkouts[place] = self.enter_context(_checkout(*place))
        return self.prepare(replace(planned, root=self._checkouts[place]))


def settings_of(planned: PlannedCell) -> Settings:
    cell, root = planned.cell, planned.root
    return Settings(
        backend=None if cell.backend == "custom" else cell.backend,
        library=root / planned.library if planned.library else None,
        queue=cell.queue,
        api=cell.api,
        tier=planned.tier,
        routines=",".join(planned.routines) or "*",
        without=planned.without,
        seconds=planned.search_seconds,
        jobs=planned.jobs,
        expectations=root / planned.expectations if planned.expectations else None,
        variant=cell.variant,
        env=planned.env,
        shard=cell.shard,
        timeout=planned.call_timeout_seconds,
        arch=planned.arch or None,
        cpu=planned.cpu or None,
    )


@contextlib.contextmanager
def _checkout(root: Path, revision: str) -> Iterator[Path]:
    """The folder that `root` is at another commit."""
    commit = commit_of(root, revision)
    top = git(root, "rev-parse", "--show-toplevel")
    inner = git(root, "rev-parse", "--show-prefix")
    with tempfile.TemporaryDirectory(prefix="blasmatrix-base-") as folder:
        # A shared clone, unlike a worktree, leaves nothing behind in the user's repository.
        git(Path(folder), "clone", "--quiet", "--shared", "--no-checkout", top, ".")
        git(Path(folder), "fetch", "--quiet", "--update-shallow", top, commit)
        git(Path(folder), "checkout", "--quiet", "--detach", commit)
        yield Path(folder, inner)


def _build(planned: PlannedCell) -> str:
    """Run the cell's build, showing its output. Return what went wrong, or nothing."""
    print(f"Building {planned.cell.name}: {planned.build.strip()}", file=sys.stderr, flush=True)
    # A pipe would be held open by a compiler cache's server, which outlives the build.
    with (
        tempfile.NamedTemporaryFile() as log,
        Path(log.name).open("ab") as output,
        subprocess.Popen(
            ["sh", "-ec", planned.build],
            cwd=planned.root,
            env=os.environ | dict(planned.env),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):
        try:
            _follow(process, log, planned.timeout_minutes * 60)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
        if process.returncode == 0:
            return ""
        if process.returncode is None:
            problem = f"took more than {planned.timeout_minutes} minutes"
        else:
            problem = f"ended with status {process.returncode}"
        log.seek(0)
        said = _telling_lines(log.read().decode(errors="replace"))
    # The comment shows only the start of a message, and a runner's paths are long.
    said = said.replace(f"{planned.root}/", "")
    return f"the build of {planned.cell.name} {problem}\n{said}".strip()


def _follow(process: subprocess.Popen[bytes], log: IO[bytes], seconds: float) -> None:
    """Copy the log to standard error, until the process ends or the time is up."""
    end = time.monotonic() + seconds
    with open(2, "wb", buffering=0, closefd=False) as shown:
        while process.returncode is None and time.monotonic() < end:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
            shown.write(log.read())


def _telling_lines(output: str) -> str:
    """A failed build's output from its first error on or, if none is recognised, its end."""
    lines = [clipped(line, 300) for line in uncoloured(output).splitlines() if line.strip()]
    for index, line in enumerate(lines):
        if _MISTAKE.search(line):
            return printable("\n".join(lines[index : index + _LINES_KEPT]))
    return printable("\n".join(lines[-5:]))
