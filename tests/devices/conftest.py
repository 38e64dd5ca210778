from contextlib import ExitStack
from functools import cache

import pytest

from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.errors import UnavailableError
from blasmatrix.settings import Settings
from in_driver import restart


@pytest.fixture(scope="session")
def start():
    """Gives a checker whose process is fresh, or skips the test where the backend cannot run."""
    with ExitStack() as stack:

        @cache
        def checker_of(backend, api):
            try:
                return stack.enter_context(Checker(detect(Settings(backend, api=api))))
            except UnavailableError as error:
                pytest.skip(str(error))

        def start(backend, mode="in_order", api="rt"):
            checker = checker_of(backend, api)
            restart(checker, mode)
            return checker

        yield start
