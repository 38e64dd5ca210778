"""A request that only tests send: it runs one of their functions in the driver."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from blasmatrix.driver.server import HANDLERS
from blasmatrix.messages import RunBlock


@dataclass(frozen=True)
class Call:
    function: Callable
    arguments: tuple


# The driver imports this module as it unpickles the first such request.
HANDLERS[Call] = lambda library, call: call.function(library, *call.arguments)


def in_driver(checker, function, *arguments):
    """The result of `function(library, *arguments)` in the checker's driver."""
    return checker.driver.send(Call(function, arguments))


def restart(checker, mode):
    """Have the checker's next driver be a fresh one, in this queue mode."""
    driver = checker.driver
    driver.discard()
    driver.target = replace(driver.target, settings=replace(driver.target.settings, queue=mode))


def sleep(_library, seconds):
    time.sleep(seconds)


def break_runs(_library):
    """Plant a bug of the harness's own."""
    HANDLERS[RunBlock] = lambda *_: 1 / 0
