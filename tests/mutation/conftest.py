import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from planted import library


@pytest.fixture(scope="session")
def planted_library(tmp_path_factory):
    if not library.available():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {library.NEEDS}")
    return library.build(tmp_path_factory.mktemp("planted"))
