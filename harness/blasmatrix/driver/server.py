"""Answers the engine's requests, for as long as one process lives."""

import os
import pickle
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from blasmatrix import linux, messages
from blasmatrix.driver import algorithms, calls, leaks, observe, ordering, timing
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.errors import BlasmatrixError
from blasmatrix.queues.base import LibraryError

HANDLERS: dict[type, Callable[[LoadedLibrary, Any], object]] = {
    messages.Open: LoadedLibrary.open,
    messages.Inspect: LoadedLibrary.inspect,
    messages.Load: LoadedLibrary.load,
    messages.ListFiles: LoadedLibrary.list_files,
    messages.RunBlock: calls.run_block,
    messages.Observe: observe.observe,
    messages.ListLaunches: calls.list_launches,
    messages.ListAlgorithms: algorithms.list_algorithms,
    messages.TryOrdering: ordering.try_ordering,
    messages.TryLeaks: leaks.try_leaks,
    messages.StartTiming: timing.start_timing,
    messages.EstimateTime: timing.estimate_time,
    messages.TakeSample: timing.take_sample,
}


def serve(
    connection: Connection, arena: linux.SharedMemory, progress: linux.SharedMemory
) -> NoReturn:
    library = LoadedLibrary(arena, progress)
    try:
        while not isinstance(request := pickle.loads(connection.recv_bytes()), messages.Exit):
            reply = _answer(library, request)
            linux.LIBC.fflush(None)
            connection.send_bytes(pickle.dumps(reply))
            if isinstance(reply, messages.BlockRan) and reply.spent:
                os._exit(0)  # At once, since a call may still be running and taking memory.
    except (OSError, EOFError):
        print("the library closed file descriptors that are not its own", file=sys.stderr)
        os._exit(1)
    library.close()
    linux.LIBC.exit(0)  # C's own, so that the library's destructors run.
    raise AssertionError


def _answer(library: LoadedLibrary, request: messages.Request[Any]) -> object:
    try:
        return HANDLERS[type(request)](library, request)
    except BlasmatrixError as error:
        return messages.Declined(error)
    except Exception as error:
        if isinstance(error, (LibraryError, *library.device_errors)):
            return messages.LibraryFailed(f"{type(error).__name__}: {error}")
        return messages.DriverFailed(traceback.format_exc())
