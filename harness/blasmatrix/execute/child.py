"""The supervised process. It never imports NumPy for a host library, so no other BLAS is in it.

It forks once per life, which makes replacing a dead process a matter of milliseconds.
"""

import gc
import importlib
import mmap
import os
import resource
import signal
import socket
import sys
import traceback
from multiprocessing.connection import Connection
from typing import NoReturn

from blasmatrix.dispatch.rt import LIBC
from blasmatrix.errors import BlasmatrixError
from blasmatrix.execute import runner
from blasmatrix.execute.site import Site

_PR_SET_PDEATHSIG = 1


def main() -> None:
    """Arguments: descriptors of the control socket, the arena and the progress, then modules."""
    control, arena, progress = map(int, sys.argv[1:4])
    _die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for module in sys.argv[4:]:
        importlib.import_module(module)
    memory = memoryview(mmap.mmap(arena, 0)), memoryview(mmap.mmap(progress, 0)).cast("q")
    memory[1][0] = runner.IDLE
    gc.freeze()
    with socket.socket(fileno=control) as requests:
        while descriptors := socket.recv_fds(requests, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]:
            if (pid := os.fork()) == 0:
                requests.close()
                _serve(Connection(descriptors[0]), *memory)
            os.close(descriptors[0])
            requests.send(b"%d" % pid)
            requests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _die_with_parent() -> None:
    LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _serve(connection: Connection, arena: memoryview, progress: memoryview) -> NoReturn:
    """Answer each (job, arguments) with its result or its error. None asks for an orderly exit."""
    _die_with_parent()
    os.set_inheritable(connection.fileno(), False)
    target, worker = connection.recv()
    site = Site(target, worker, arena, progress)
    while request := connection.recv():
        job, arguments = request
        try:
            answer = job(site, *arguments)
        except BlasmatrixError as error:
            answer = error
        except Exception as error:
            answer = RuntimeError("".join(traceback.format_exception_only(error)).strip())
        LIBC.fflush(None)
        connection.send(answer)
    site.close()
    LIBC.exit(0)  # C's own, so that the library's destructors run.
    raise AssertionError


if __name__ == "__main__":
    main()
