"""Functions for the driver, which must be able to import them."""

from dataclasses import replace

from blasmatrix import linux
from blasmatrix.driver.timing import HostTimer


def arena_after(library, request, count, in_c):
    if not in_c:
        library.call_loop = lambda prototype: None
    timer = HostTimer(library, replace(request, cores=linux.cores()))
    assert timer.interpreted != in_c
    timer.sample(count, warm=False)
    return bytes(timer.memory)
