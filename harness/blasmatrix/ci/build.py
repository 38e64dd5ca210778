"""Build what a cell tests, from the working tree or from another commit."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from blasmatrix.ci.planned import PlannedCell
from blasmatrix.errors import BlasmatrixError, UnavailableError, UsageError
from blasmatrix.settings import Settings


def prepare(planned: PlannedCell) -> Settings:
    """Run the cell's build command, if it has one, and return the settings of its run."""
    if obstacle := planned.obstacle():
        raise UnavailableError(obstacle)
    if planned.build:
        _build(planned)
    return settings_of(planned)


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
        jobs=planned.jobs,
        expectations=root / planned.expectations if planned.expectations else None,
        variant=cell.variant,
        env=planned.env,
        shard=cell.shard,
        timeout=planned.call_timeout_seconds,
    )


@contextlib.contextmanager
def prepare_at(planned: PlannedCell, revision: str) -> Iterator[Settings]:
    """As `prepare`, in a temporary checkout of `revision` that lasts as long as the block."""
    commit = _commit(planned.root, revision)
    top = _git(planned.root, "rev-parse", "--show-toplevel")
    inner = _git(planned.root, "rev-parse", "--show-prefix")
    with tempfile.TemporaryDirectory(prefix="blasmatrix-base-") as folder:
        # A shared clone, unlike a worktree, leaves nothing behind in the user's repository.
        _git(Path(folder), "clone", "--quiet", "--shared", "--no-checkout", top, ".")
        _git(Path(folder), "fetch", "--quiet", "--update-shallow", top, commit)
        _git(Path(folder), "checkout", "--quiet", "--detach", commit)
        yield prepare(replace(planned, root=Path(folder, inner)))


def changed_paths(root: Path, revision: str) -> list[str]:
    """The paths, from the repository's top, that differ between `revision` and the work tree."""
    names = _git(root, "diff", "--name-only", "--no-renames", "-z", _commit(root, revision), "--")
    return list(filter(None, names.split("\0")))


def _commit(root: Path, revision: str) -> str:
    try:
        return _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except UsageError as error:
        raise UsageError(f"'{revision}' is no commit in {root} ({error})") from None


def _git(folder: Path, *words: str) -> str:
    done = subprocess.run(["git", *words], cwd=folder, capture_output=True, check=False)
    if done.returncode:
        raise UsageError(f"git {words[0]}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def _build(planned: PlannedCell) -> None:
    print(f"Building {planned.cell.name}: {planned.build.strip()}", file=sys.stderr, flush=True)
    with subprocess.Popen(
        ["sh", "-ec", planned.build],
        cwd=planned.root,
        env=os.environ | dict(planned.env),
        stdin=subprocess.DEVNULL,
        stdout=2,
        start_new_session=True,
    ) as process:
        try:
            status = process.wait(planned.timeout_minutes * 60)
            problem = f"ended with status {status}" if status else ""
        except subprocess.TimeoutExpired:
            problem = f"took more than {planned.timeout_minutes} minutes"
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if problem:
        raise BlasmatrixError(f"the build of {planned.cell.name} {problem}")
