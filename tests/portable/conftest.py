import pytest

from blasmatrix.backends.portable import devices
from blasmatrix.backends.portable.launcher import Launcher
from blasmatrix.errors import UnavailableError


@pytest.fixture(scope="session")
def stream():
    """On a GPU where there is one, and on OpenCL otherwise."""
    try:
        return devices.new_stream()
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def launcher(stream):
    return Launcher(devices.runtime(stream.native))
