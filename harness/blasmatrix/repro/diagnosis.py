"""Sorts a run's failures into bugs by experiment, once all its tests have ended.

The precisions of a routine are diagnosed together. A run without failures has nothing to do here.
"""

import time
from collections import defaultdict
from collections.abc import Sequence

from blasmatrix.cases import ids
from blasmatrix.engine.checker import Checker
from blasmatrix.oracle.expectations import Deviation
from blasmatrix.repro.attribution import Case, attribute
from blasmatrix.repro.family import Family
from blasmatrix.repro.laboratory import Laboratory
from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine

# The effort of a whole diagnosis by tier, and the least and the most that a family gets of it.
# A hundred million take about a second.
_EFFORTS = {"quick": 1_000_000_000, "standard": 4_000_000_000, "full": 8_000_000_000}
_LEAST_EFFORT, _MOST_EFFORT = 60_000_000, 600_000_000
# However slow the library or the machine, no experiment starts later than this.
_MOST_SECONDS = 120

__all__ = ["Case", "diagnose"]


def diagnose(cases: Sequence[Case], checker: Checker, known: Sequence[Deviation] = ()) -> None:
    """Give each finding its diagnosis, and split those that stand for more than one bug."""
    families: defaultdict[object, list[Case]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.call.routine.name, case.sighting.example.id)):
        families[_family_key(case.call.routine)].append(case)
    settings, deadline = checker.target.settings, time.monotonic() + _MOST_SECONDS
    checker.locate_crashes()
    left: float = _EFFORTS[settings.tier]
    functions: set[str] = set()
    for done, (key, own) in enumerate(families.items()):
        # Most families need less than an even share, so each may take twice that.
        share = min(max(2 * left / (len(families) - done), _LEAST_EFFORT), _MOST_EFFORT)
        share = share if left > 0 else 0
        overruns = any(case.sighting.example.heap_checked for case in own)
        laboratory = Laboratory(
            checker.heap_checker if overruns else checker, known, share, deadline
        )
        routines = [*select(settings.routines), *(case.call.routine for case in own)]
        routines = [each for each in dict.fromkeys(routines) if _family_key(each) == key]
        family = Family([case.sighting for case in own], routines, laboratory, overruns)
        # A crash in a function that an earlier family has led to is that same bug.
        is_known = bool(family.functions) and family.functions <= functions
        if not (is_known or laboratory.spent):
            family.explain()
        attribute(own, family, checker, known)
        functions |= family.functions
        left -= share - laboratory.effort


def _family_key(routine: Routine) -> object:
    return routine.family, routine.batch, tuple(ids.names(routine))
