import os

import pytest

from ci.standin import GitHub


@pytest.fixture(autouse=True)
def outside_actions(monkeypatch):
    """No test may see the token or the addresses of a real job that runs it."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "RUNNER_", "ACTIONS_")) and name != "GITHUB_OPENAPI":
            monkeypatch.delenv(name)


@pytest.fixture
def github():
    with GitHub() as server:
        yield server
        server.shutdown()
    assert server.complaints == []
