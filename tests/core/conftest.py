import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build_tiny(tmp_path_factory):
    def build(*flags):
        library = tmp_path_factory.mktemp("tiny lib") / "libtiny.so"
        source = Path(__file__).with_name("tiny.c")
        subprocess.run(["cc", "-shared", "-fPIC", *flags, source, "-o", library], check=True)
        return library

    return build


@pytest.fixture(scope="session")
def tiny(build_tiny):
    return build_tiny()


@pytest.fixture
def cli(tmp_path):
    """Runs the command in an empty folder, and insists that it shows no traceback."""

    def run(*words, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "blasmatrix", *map(str, words)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stdout + done.stderr
        return done

    return run
