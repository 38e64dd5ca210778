import os
import subprocess

import pytest

from blasmatrix.engine.detect import detect
from blasmatrix.errors import UnavailableError
from blasmatrix.settings import Settings


@pytest.fixture(scope="session")
def absent():
    """Skips a test whose library is not installed. In CI that is a failure."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def installed(absent):
    found = {}

    def get(name):
        try:
            found[name] = found.get(name) or detect(Settings(backend=name)).backend
        except UnavailableError as error:
            absent(str(error))
        return found[name]

    return get


@pytest.fixture
def shared_library(tmp_path):
    def build(source, *flags, name="libblas.so"):
        path = tmp_path / name
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path, *flags]
        subprocess.run(command, input=source, text=True, check=True)
        return path

    return build
