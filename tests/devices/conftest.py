from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import pytest

from blasmatrix.errors import UnavailableError
from blasmatrix.execute.checker import Checker
from blasmatrix.execute.supervisor import Supervisor
from blasmatrix.execute.survey import survey
from blasmatrix.settings import Settings


@pytest.fixture(scope="session")
def start():
    """Gives a checker whose process is fresh, or skips the test where the backend cannot run."""
    with ExitStack() as supervisors:

        @cache
        def checker_of(backend, api):
            try:
                target = survey(Settings(backend, api=api))
            except UnavailableError as error:
                pytest.skip(str(error))
            return Checker(supervisors.enter_context(Supervisor(target)))

        def start(backend, mode="in_order", api="rt"):
            checker = checker_of(backend, api)
            checker.supervisor.discard()
            checker.supervisor.target = replace(checker.supervisor.target, mode=mode)
            return checker

        yield start
