"""Finds the routines that a library declares, but answers with `unimplemented`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from blasmatrix.backends.info import LibraryInfo
from blasmatrix.cases.blocks import blocks
from blasmatrix.cases.calls import Calls, Layout, Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.trials import candidates
from blasmatrix.engine.checker import Checker
from blasmatrix.messages import ListFiles
from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Symptom

# A library that hangs so often is asked no more. The tests will report it.
_MOST_HANGS = 3


def without_unimplemented(checker: Checker) -> LibraryInfo:
    """The library's description, less each selected route on which it declines every call."""
    info, layouts = checker.backend.info, {}
    hangs, verified = 0, False
    for routine, setup in _routes(checker):
        calls = _small_calls(routine, setup)
        evidence = checker.check(calls.take([0])).evidence
        if not verified and checker.driver.alive:
            checker.backend.check_reached(list(map(Path, checker.driver.send(ListFiles()))))
            verified = True
        symptoms = {found.symptom for found in evidence}
        if Symptom.UNIMPLEMENTED in symptoms and (reason := _declined(checker, calls)):
            layouts[routine.name, setup.interface, str(setup.layout)] = reason
        hangs += Symptom.HANG in symptoms
        if hangs == _MOST_HANGS:
            break
    absent = {
        (name, interface): layouts[name, interface, str(Layout.COLUMN)]
        for name, interface in info.prototypes
        if all((name, interface, str(layout)) in layouts for layout in Layout)
    }
    prototypes = {key: each for key, each in info.prototypes.items() if key not in absent}
    absent |= info.absent
    return replace(info, prototypes=prototypes, absent=absent, absent_layouts=layouts)


def _routes(checker: Checker) -> Iterator[tuple[Routine, Setup]]:
    for routine in select(checker.target.settings.routines):
        for layout in Layout:
            for interface, skip in checker.backend.interfaces(routine, layout).items():
                if not skip:
                    yield routine, Setup(interface, layout)


def _small_calls(routine: Routine, setup: Setup) -> Calls:
    """A dozen, with as many different options."""
    return next(blocks(candidates(Draw(routine, setup, "quick", 0), (2,))))


def _declined(checker: Checker, calls: Calls) -> str:
    """The library's reason if it declines all of the calls, or else nothing."""
    declined, reason = np.zeros(len(calls), bool), ""
    for found in checker.check(calls).evidence:
        if found.symptom is Symptom.UNIMPLEMENTED:
            declined[found.calls] = True
            reason = found.describe(int(found.calls[0])).message
    return reason if declined.all() else ""
