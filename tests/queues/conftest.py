from contextlib import ExitStack
from functools import cache

import pytest

from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.errors import UnavailableError
from blasmatrix.settings import Settings
from in_driver import in_driver, restart
from queues import simulated

BACKENDS = {"cpu": "openblas", "simulated": "openblas", "gpu": "cublas"}


@cache
def detected(backend):
    try:
        return detect(Settings(backend))
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def start():
    """Gives a checker whose process is fresh, on a kind of device and in a queue mode."""
    checkers = {}
    with ExitStack() as stack:

        def start(device, mode):
            name = BACKENDS[device]
            if name not in checkers:
                checkers[name] = stack.enter_context(Checker(detected(name)))
            restart(checkers[name], mode)
            if device == "simulated":
                in_driver(checkers[name], simulated.install)
            return checkers[name]

        yield start
