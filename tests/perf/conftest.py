import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def own_turns(tmp_path, monkeypatch):
    """These tests neither wait for other runs on the machine nor hold them up."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture(scope="session")
def source():
    return Path(__file__).with_name("library.c")


@pytest.fixture(scope="session")
def library(tmp_path_factory, source):
    """Builds library.c with some macros defined. All builds share one soname."""

    @cache
    def build(*macros):
        path = tmp_path_factory.mktemp("library") / "libblas.so"
        flags = ["-O2", "-shared", "-fPIC", "-Wl,-soname,libblas.so", *(f"-D{m}" for m in macros)]
        subprocess.run(["cc", *flags, source, "-o", path], check=True)
        return path

    return build
