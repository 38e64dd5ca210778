import pytest

from blasmatrix.backends.portable import devices
from blasmatrix.backends.portable.handle import Handle
from blasmatrix.errors import UnavailableError


@pytest.fixture(scope="session")
def handle():
    """On a GPU where there is one, and on OpenCL otherwise."""
    try:
        return Handle(devices.new_runtime())
    except UnavailableError as error:
        pytest.skip(str(error))
