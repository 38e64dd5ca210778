import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def need(tool, present=None):
    """Skip where a tool is absent, except in CI, which must have them all."""
    if not (shutil.which(tool) if present is None else present):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{tool} is absent")


def need_googletest():
    need("g++")
    need("libgtest-dev", Path("/usr/include/gtest/gtest.h").exists())


def git(folder, *words):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def blasmatrix(folder, *words, **options):
    command = [sys.executable, "-m", "blasmatrix", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


def edit(path, before, after):
    assert before in path.read_text()
    path.write_text(path.read_text().replace(before, after, 1))
