"""What is asked of git."""

import os
import subprocess
from pathlib import Path

from blasmatrix.errors import UsageError


def git(folder: Path, *words: str) -> str:
    """What a git command prints. Raises `UsageError` if it fails."""
    done = subprocess.run(["git", *words], cwd=folder, capture_output=True, check=False)
    if done.returncode:
        raise UsageError(f"git {words[0]}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def changed_paths(root: Path, revision: str) -> list[str]:
    """The paths, from the repository's top, that differ between `revision` and the work tree."""
    names = git(root, "diff", "--name-only", "--no-renames", "-z", commit_of(root, revision), "--")
    return list(filter(None, names.split("\0")))


def commit_of(root: Path, revision: str) -> str:
    try:
        return git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except UsageError as error:
        raise UsageError(f"'{revision}' is no commit in {root} ({error})") from None
