"""The mutation score: how many planted faults blasmatrix and netlib's testers each find.

Each fault runs alone, on its own routine, at the default tier. Exits 1 if blasmatrix misses a
fault or flags a sound variant.
"""

import argparse
import os
import sys
import tempfile
from fnmatch import fnmatch
from itertools import groupby
from pathlib import Path

from planted import library, reproducers
from planted.score import Score, Scorer


def row(*cells: object) -> None:
    print("|", " | ".join(str(cell).replace("|", r"\|") for cell in cells), "|", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def tally(title: str, scores: list[Score]) -> None:
    ours, theirs = (s.blasmatrix for s in scores), (s.netlib for s in scores)
    row(title, len(scores), sum(map(bool, ours)), sum(map(bool, theirs)))


def verdicts(score: Score) -> list[str]:
    if score.mutant.name in library.SOUND:
        return [f"FALSE ALARM: {a}" if a else "accepted" for a in (score.blasmatrix, score.netlib)]
    return [score.blasmatrix or "MISSED", "found" if score.netlib else "missed"]


def try_reproducers(found: list[Score]) -> None:
    header("Fault", "Its C file")
    for score in found:
        problem = reproducers.problem(score.mutant.name, score.findings[0])
        row(score.mutant.name, problem or "fails with the fault, and passes without")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", default=["*"], help="names or kinds: 'dgemm_*' memory"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--seed", help="passed to blasmatrix run")
    parser.add_argument("--reproducers", action="store_true", help="also try each fault's C file")
    arguments = parser.parse_args()
    if not library.available():
        parser.error(f"this needs {library.NEEDS}")
    mutants = [
        mutant
        for mutant in (library.FAULTS | library.SOUND).values()
        if any(fnmatch(mutant.name, p) or mutant.kind == p for p in arguments.patterns)
    ]
    if not mutants:
        parser.error(f"no fault or variant matches {' '.join(arguments.patterns)}")

    faults: list[Score] = []
    variants: list[Score] = []
    with tempfile.TemporaryDirectory() as folder:
        options = ["--seed", arguments.seed] if arguments.seed else []
        scorer = Scorer(library.build(Path(folder)), arguments.jobs, options)
        header("Mutant", "What it does", "blasmatrix", "netlib")
        for score in scorer.scores(mutants):
            (variants if score.mutant.name in library.SOUND else faults).append(score)
            row(score.mutant.name, score.mutant.description, *verdicts(score))
        if arguments.reproducers:
            try_reproducers([score for score in faults if score.findings])

    header("Kind", "Planted", "Flagged by blasmatrix", "Flagged by netlib")
    for kind, scores in groupby(faults, lambda score: score.mutant.kind):
        tally(kind, list(scores))
    tally("**All faults**", faults)
    tally("**Sound variants**", variants)
    for test in scorer.without_mutants.values():
        print(f"\nFails with nothing planted: {test.name}: {test.message.splitlines()[0]}")
    right = all(s.blasmatrix for s in faults) and not any(s.blasmatrix for s in variants)
    return 0 if right and not scorer.without_mutants else 1


if __name__ == "__main__":
    sys.exit(main())
