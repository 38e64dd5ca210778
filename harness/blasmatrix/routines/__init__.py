"""What BLAS is: one declarative entry per routine. Imports nothing numeric."""

import difflib
from fnmatch import fnmatchcase

from blasmatrix.errors import UsageError
from blasmatrix.routines import extensions, level1, level2, level3, matmul
from blasmatrix.routines.routine import Routine, batched

_SINGLE = [*level1.ROUTINES, *level2.ROUTINES, *level3.ROUTINES, *extensions.ROUTINES]
_BATCHES = [
    batched(routine, batch)
    for batch, families in extensions.BATCHED.items()
    for routine in _SINGLE
    if routine.family in families
]
ROUTINES = {routine.name: routine for routine in (*_SINGLE, *_BATCHES, *matmul.ROUTINES)}


def select(patterns: str) -> list[Routine]:
    """The routines that match any of the comma-separated names or shell patterns."""
    chosen: set[str] = set()
    for pattern in listed_patterns(patterns) or [""]:
        matches = {name for name in ROUTINES if fnmatchcase(name, pattern)}
        if not matches:
            close = difflib.get_close_matches(pattern, ROUTINES, 4)
            hint = f"; close names: {', '.join(close)}" if close else ""
            raise UsageError(f"no routine matches {pattern!r}{hint}")
        chosen |= matches
    return [routine for name, routine in ROUTINES.items() if name in chosen]


def named_in(patterns: str) -> set[str]:
    """The routines that stand in the list under their own names."""
    return ROUTINES.keys() & listed_patterns(patterns)


def listed_patterns(patterns: str) -> list[str]:
    """Each name or pattern of a list, which commas or spaces separate."""
    return patterns.lower().replace(",", " ").split()
