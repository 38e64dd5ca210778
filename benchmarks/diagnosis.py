"""How well planted faults are diagnosed: one finding each, the right trigger, a draft that holds.

With --pairs, two faults share a routine. They must give two findings, and the draft for either
must leave the other red.
"""

import argparse
import itertools
import sys
import tempfile
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from planted import library, triggers
from planted.library import Mutant
from planted.score import blasmatrix

from blasmatrix.oracle import expectations
from blasmatrix.repro.draft import draft
from blasmatrix.results.findings import MergedFinding, merge
from blasmatrix.results.model import TIERS, Run
from mutation import header, row

_AGREEMENT = 0.99


class Bench:
    def __init__(self, folder: Path, tier: str) -> None:
        self.library, self.draft, self.tier = library.build(folder), folder / "draft.yaml", tier
        self.counts: Counter[tuple[str, bool]] = Counter()

    def run(self, faults: list[Mutant], *options: str) -> Run:
        names = (fault.name for fault in faults)
        options = ("--tier", self.tier, *options)
        return blasmatrix(self.library, faults[0].routines, *names, options=options)[1]

    def diagnose(self, *faults: Mutant) -> list[MergedFinding]:
        run = self.run(list(faults))
        self.draft.write_text(draft([run]))
        return merge(finding for test in run.failures for finding in test.findings)

    def count(self, claim: str, holds: bool) -> str:
        self.counts[claim, holds] += 1
        return "yes" if holds else "NO"

    def alone(self, fault: Mutant, next_tier: bool) -> None:
        if not (findings := self.diagnose(fault)):
            row(fault.name, "not found at this tier", "", "", "")
            return
        self.count("Exactly one finding", len(findings) == 1)
        share = holds = ""
        if fault.kind in triggers.BY_ARGUMENTS:
            examples = sorted({each.example.call_id for each in findings})
            entries = expectations.load(self.draft, None)
            agreement = triggers.agreement(self.library, fault.name, examples, entries)
            self.count("The trigger is right for 99% of calls near it", agreement >= _AGREEMENT)
            share = f"{agreement:.1%}"
        if next_tier:
            tier = TIERS[TIERS.index(self.tier) + 1]
            run = self.run(
                [fault], "--tier", tier, "--seed", "2", "--expectations", str(self.draft)
            )
            holds = self.count("The draft holds at the next tier", run.green)
        row(fault.name, len(findings), " // ".join(each.trigger for each in findings), share, holds)

    def pair(self, first: Mutant, second: Mutant) -> None:
        findings = self.diagnose(first, second)
        self.count("Two faults give two findings", len(findings) == 2)
        self.diagnose(first)
        run = self.run([first, second], "--expectations", str(self.draft))
        shows = self.count("The draft for one leaves the other red", not run.green)
        texts = " // ".join(each.trigger for each in findings)
        row(f"{first.name}, {second.name}", len(findings), texts, shows)


def pairs(faults: list[Mutant]) -> list[tuple[Mutant, Mutant]]:
    """Each fault that depends on arguments alone, with the next such in its routine."""
    chosen = (each for each in faults if each.kind in triggers.BY_ARGUMENTS)
    ordered = sorted(chosen, key=lambda fault: fault.routines)
    groups = (list(own) for _, own in itertools.groupby(ordered, lambda fault: fault.routines))
    return [pair for own in groups for pair in zip(own[::2], own[1::2], strict=False)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names or kinds of faults")
    parser.add_argument("--tier", choices=TIERS[:2], default="standard")
    parser.add_argument("--next-tier", action="store_true", help="try each draft at the next tier")
    parser.add_argument("--pairs", action="store_true", help="plant two faults in each routine")
    arguments = parser.parse_args()
    if not library.available():
        parser.error(f"this needs {library.NEEDS}")
    faults = [
        fault
        for fault in library.FAULTS.values()
        if any(fnmatch(fault.name, each) or fault.kind == each for each in arguments.patterns)
    ]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments.tier)
        if arguments.pairs:
            header("Faults", "Findings", "Triggers", "The second shows")
            for first, second in pairs(faults):
                bench.pair(first, second)
        else:
            header("Fault", "Findings", "Trigger", "Right", "The draft holds")
            for fault in faults:
                bench.alone(fault, arguments.next_tier)
    header("Claim", "Holds for", "Of")
    for claim in dict.fromkeys(claim for claim, _ in bench.counts):
        row(
            claim, bench.counts[claim, True], bench.counts[claim, True] + bench.counts[claim, False]
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
