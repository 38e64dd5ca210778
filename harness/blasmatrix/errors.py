"""Errors that reach the user as one message and an exit status, never as a traceback."""


class BlasmatrixError(Exception):
    """Something the user can act on. The message names the cause."""

    status = 1


class UsageError(BlasmatrixError):
    """Bad usage or bad input."""

    status = 2


class UnavailableError(BlasmatrixError):
    """The backend cannot run on this machine. The message says what is missing."""

    status = 3


def status_of(error: BlasmatrixError | OSError) -> int:
    return error.status if isinstance(error, BlasmatrixError) else UsageError.status
