"""The fork server: an idle parent that has imported everything and loaded nothing.

Each driver is forked from it, which makes replacing a dead one a matter of milliseconds.
"""

import gc
import importlib
import os
import resource
import socket
import sys
from multiprocessing.connection import Connection

from blasmatrix import linux
from blasmatrix.dispatch.rt import start_parser
from blasmatrix.driver.server import serve


def main() -> None:
    """Arguments: descriptors of the control socket, the arena and the progress, then modules.

    For each connection that arrives, it sends back the new driver's pid, and later its status.
    """
    control, arena, progress = map(int, sys.argv[1:4])
    linux.die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for module in sys.argv[4:]:
        importlib.import_module(module)
    start_parser()
    gc.freeze()
    with socket.socket(fileno=control) as requests:
        while descriptors := socket.recv_fds(requests, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]:
            if (pid := os.fork()) == 0:
                requests.close()
                linux.die_with_parent()
                os.set_inheritable(descriptors[0], False)
                memory = linux.SharedMemory(arena), linux.SharedMemory(progress)
                serve(Connection(descriptors[0]), *memory)
            os.setpgid(pid, 0)  # So that any helper that the library forks can be ended with it.
            os.close(descriptors[0])
            requests.send(b"%d" % pid)
            requests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


if __name__ == "__main__":
    main()
