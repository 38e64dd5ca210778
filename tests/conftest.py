import os
import tempfile

import pytest


@pytest.fixture(autouse=True, scope="session")
def _own_device_locks(tmp_path_factory):
    """Runs and benchmarks take turns through the temporary folder. Test workers need not."""
    os.environ["TMPDIR"] = tempfile.tempdir = str(tmp_path_factory.mktemp("tmp"))
