"""From a command's errors to one message and an exit status."""

import os
import signal
import sys
from collections.abc import Callable

from blasmatrix.errors import BlasmatrixError, status_of

INTERRUPTED = 130


def exit_status(command: Callable[[], int]) -> int:
    """Run a command as the whole work of this process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return command()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python complains again as it exits.
        return 128 + signal.SIGPIPE
    except (BlasmatrixError, OSError) as error:
        print(f"blasmatrix: {error}", file=sys.stderr)
        return status_of(error)
    except KeyboardInterrupt:
        print("blasmatrix: interrupted", file=sys.stderr)
        return INTERRUPTED
