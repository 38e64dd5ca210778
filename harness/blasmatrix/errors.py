"""Errors that reach the user as one message and an exit status, never as a traceback."""

import difflib
from collections.abc import Iterable


class BlasmatrixError(Exception):
    """Something the user can act on. The message names the cause."""

    status = 1


class UsageError(BlasmatrixError):
    """Bad usage or bad input."""

    status = 2


class UnavailableError(BlasmatrixError):
    """The backend cannot run on this machine. The message says what is missing."""

    status = 3


class LeftOutError(UnavailableError):
    """Some calls cannot be made here. They are left out, and the run says why."""


class OutOfMemoryError(LeftOutError):
    """Some calls need more memory than there is."""


class HarnessError(BlasmatrixError):
    """A bug in blasmatrix itself. It is an error, and never a failure of the library."""


def status_of(error: BlasmatrixError | OSError) -> int:
    return error.status if isinstance(error, BlasmatrixError) else UsageError.status


def unknown(what: str, word: object, known: Iterable[object]) -> str:
    """The message for a word that is none of the known ones."""
    names = [str(name) for name in known]
    close = difflib.get_close_matches(str(word)[:80].lower(), names, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(names)}"
    return f"unknown {what} {word!r:.80}; {hint}"


def install_extra(name: str) -> str:
    """The advice to install one of blasmatrix's extras."""
    return f"pip install '.[{name}]' in blasmatrix's checkout"
