"""Planted faults under emulation: a few of each kind, and every sound variant, on an architecture.

It needs `blasmatrix setup ARCH` and the cross compiler. Exits 1 on a miss or a false alarm.
"""

import argparse
import random
import sys
import tempfile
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
        for fault in sample(arguments.each, arguments.architecture):
            options = ["--tier", arguments.tier]
            _, run = blasmatrix(built, fault.routines, fault.name, options=options)
            symptoms = {f.symptom for test in failures(run).values() for f in test.findings}
            print(f"{fault.name}: {', '.join(sorted(symptoms)) or 'MISSED'}", flush=True)
            right &= bool(symptoms)
        for together in disjoint_groups(list(library.SOUND.values())):
            routines = [routine for variant in together for routine in variant.routines]
            names = [variant.name for variant in together]
            status, run = blasmatrix(built, routines, *names, options=["--tier", "quick"])
            alarms = ", ".join(test.name for test in run.failures)
            print(f"{' '.join(names)}: {f'FALSE ALARM: {alarms}' if status else 'accepted'}")
            right &= not status
    return 0 if right else 1


def disjoint_groups(variants: list[library.Mutant]) -> list[list[library.Mutant]]:
    """The variants in groups that share no routine, so that each group takes one run."""
    groups: list[list[library.Mutant]] = []
    for variant in variants:
        for group in groups:
            taken = {routine for other in group for routine in other.routines}
            if len(group) < library.MOST_AT_ONCE and taken.isdisjoint(variant.routines):
                group.append(variant)
                break
        else:
            groups.append([variant])
    return groups


if __name__ == "__main__":
    sys.exit(main())
