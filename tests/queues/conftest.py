from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import pytest

from blasmatrix.errors import UnavailableError
from blasmatrix.execute.checker import Checker
from blasmatrix.execute.supervisor import Supervisor
from blasmatrix.execute.survey import survey
from blasmatrix.settings import Settings
from queues import simulated

BACKENDS = {"cpu": "openblas", "simulated": "openblas", "gpu": "cublas"}


@cache
def surveyed(backend):
    try:
        return survey(Settings(backend))
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def start():
    """Gives a checker whose process is fresh, on a kind of device and in a queue mode."""
    checkers = {}
    with ExitStack() as supervisors:

        def start(device, mode):
            name = BACKENDS[device]
            if name not in checkers:
                checkers[name] = Checker(supervisors.enter_context(Supervisor(surveyed(name))))
            supervisor = checkers[name].supervisor
            supervisor.discard()
            supervisor.target = replace(supervisor.target, mode=mode)
            if device == "simulated":
                supervisor.ask(simulated.install)
            return checkers[name]

        yield start
