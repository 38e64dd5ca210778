"""Planted faults under emulation: a few of each kind, and every sound variant, on an architecture.

It needs `blasmatrix setup ARCH` and the cross compiler. Exits 1 on a miss or a false alarm.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from planted import library
from planted.score import blasmatrix, failures

from blasmatrix.architectures import ARCHITECTURES


def sample(each: int, seed: str) -> list[library.Mutant]:
    """So many faults of each kind that is built for every architecture."""
    chance, chosen = random.Random(seed), []
    for kind, faults in groupby(library.FAULTS.values(), lambda fault: fault.kind):
        if kind not in library.X86_KINDS:
            chosen += chance.sample(list(faults), each)
    return chosen


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=ARCHITECTURES)
    parser.add_argument("--each", type=int, default=1, help="faults of each kind (default: 1)")
    parser.add_argument("--tier", default="standard", help="for the faults (default: standard)")
    arguments = parser.parse_args()
    right = True
    with tempfile.TemporaryDirectory() as folder:
        built = library.build(Path(folder), ARCHITECTURES[arguments.architecture])
        faults = sample(arguments.each, arguments.architecture)
        for fault, symptoms in verdicts(built, faults, arguments.tier):
            print(f"{fault.name}: {symptoms or 'MISSED'}", flush=True)
            right &= bool(symptoms)
        for variant, symptoms in verdicts(built, list(library.SOUND.values()), "quick"):
            print(f"{variant.name}: {f'FALSE ALARM: {symptoms}' if symptoms else 'accepted'}")
            right &= not symptoms
    return 0 if right else 1


def verdicts(
    built: Path, mutants: list[library.Mutant], tier: str
) -> Iterator[tuple[library.Mutant, str]]:
    """Each mutant with the symptoms of its routines."""
    for group in disjoint_groups(mutants):
        routines = [routine for mutant in group for routine in mutant.routines]
        names = [mutant.name for mutant in group]
        _, run = blasmatrix(built, routines, *names, options=["--tier", tier])
        findings = [finding for test in failures(run).values() for finding in test.findings]
        for mutant in group:
            symptoms = {each.symptom for each in findings if each.routine in mutant.routines}
            yield mutant, ", ".join(sorted(symptoms))


def disjoint_groups(mutants: list[library.Mutant]) -> list[list[library.Mutant]]:
    """The mutants in groups that share no routine, so that each group takes one run."""
    groups: list[list[library.Mutant]] = []
    for mutant in mutants:
        for group in groups:
            taken = {routine for other in group for routine in other.routines}
            if len(group) < library.MOST_AT_ONCE and taken.isdisjoint(mutant.routines):
                group.append(mutant)
                break
        else:
            groups.append([mutant])
    return groups


if __name__ == "__main__":
    sys.exit(main())
