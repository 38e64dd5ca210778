"""How often the verdicts of `blasmatrix bench` are right, and how true its times are.

    python benchmarks/verdicts.py [--backend cublas] [--itself 20] [--planted 20] [--records DIR]

It makes real runs of the default set: the library against itself, and against itself with one
routine made 5% slower. Rates come from resampling the processes that were recorded. With --records,
several invocations add to one folder, and the tables cover all that is in it.
"""

import argparse
import itertools
import json
import math
import os
import random
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
from slowed import library

from blasmatrix.engine.detect import detect
from blasmatrix.perf import shapes
from blasmatrix.perf.bench import BenchPlan
from blasmatrix.perf.options import BenchOptions
from blasmatrix.perf.verdicts import LOOKS, DecisionRule, Pair, paired
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import Settings

SLOWDOWN = 0.05
# The plant reads a clock around each call, so it goes where calls are long beside that.
PLANTABLE = {
    False: "dgemm sgemm cgemm zgemm dsyrk dsymm dtrsm dtrmm dgemv dsymv dger dtrsv dnrm2 sdot",
    True: "dgemm sgemm dsyrk dsymm dtrsm dtrmm dtrsv",
}
PLAIN = {
    False: ["daxpy:16", "dgemm:4", "dgemm:8", "dgemm:96", "dgemm:127", "dgemm:256", "dgemv:1024"],
    True: ["dgemm:1024", "dgemv:4096", "daxpy:8388608"],
}
METHODS = ("blasmatrix", "fixed 5% threshold", "U test at 0.05")


class Recorder:
    def __init__(self, backend, folder, scratch):
        self.settings, self.folder, self.scratch = Settings(backend=backend), folder, scratch
        target = detect(self.settings)
        self.backend, self.gpu = target.backend, target.backend.uses_cupy
        self.plantable = PLANTABLE[self.gpu].split()

    def itself(self):
        self._run("itself", self.settings, self.settings)

    def planted(self, routines, rounds=0):
        """Both sides are wrapped alike. With `rounds`, only these routines run, that often."""
        timed = {each.routine for each in shapes.choose(BenchOptions(), self.gpu)}
        spelled = {
            prototype.symbol: (ROUTINES[name], prototype)
            for (name, _), prototype in self.backend.info.prototypes.items()
            if ROUTINES[name] in timed
        }
        prototypes = [prototype for _, (_, prototype) in sorted(spelled.items())]
        symbols = [symbol for symbol, (routine, _) in spelled.items() if routine.name in routines]
        builds = [
            library.build(self.backend, prototypes, dict.fromkeys(symbols, share), self.scratch)
            for share in (SLOWDOWN, 0)
        ]
        ours, theirs = (replace(self.settings, library=path) for path in builds)
        self._run("pool" if rounds else "planted", ours, theirs, routines, rounds)

    def plain(self, repeats):
        program = library.plain_loop(self.backend, self.scratch)
        for _ in range(repeats):
            results = BenchPlan(self.settings, BenchOptions(shape=PLAIN[self.gpu])).open().run()
            times = {}
            for timing in (result.timing for result in results):
                command = [program, *timing.label.split(":")]
                said = subprocess.check_output(command, env=self.backend.environment | os.environ)
                times[timing.label] = timing.seconds, float(said)
            self._save({"kind": "plain", "times": times})

    def _run(self, kind, ours, theirs, routines=(), rounds=0):
        began = time.monotonic()
        benchmark = BenchPlan(ours, BenchOptions()).open(theirs)
        if rounds:
            benchmark.results = [
                r for r in benchmark.results if r.configuration.routine.name in routines
            ]
            benchmark.settled = lambda trial: len(trial.rounds) >= rounds
        results = benchmark.run()
        assert not any(result.findings for result in results), [r.findings for r in results]
        trials = {
            result.timing.label: {
                "verdict": result.timing.verdict,
                "note": result.timing.note,
                "rounds": list(
                    zip(result.measurement.times(0), result.measurement.times(1), strict=True)
                ),
                "handicaps": result.measurement.handicaps,
            }
            for result in results
            if result.timing
        }
        seconds = time.monotonic() - began
        self._save({"kind": kind, "seconds": seconds, "routines": routines, "trials": trials})

    def _save(self, record):
        (self.folder / f"{record['kind']}-{os.urandom(4).hex()}.json").write_text(
            json.dumps(record)
        )


def routine_of(label):
    return label.partition(":")[0]


def u_test(ours, theirs):
    """The two-sided p of Mann and Whitney's test, which Google Benchmark's compare.py applies."""
    m, n, ranked = len(ours), len(theirs), np.sort(theirs)
    u = sum(np.searchsorted(ranked, ours, side).sum() for side in ("left", "right")) / 2
    return math.erfc(max(abs(u - m * n / 2) - 0.5, 0) / math.sqrt(m * n * (m + n + 1) / 6))


def signs(verdict, rounds):
    """By each method: 1 for slower, -1 for faster, else 0."""
    ours, theirs = (np.concatenate(side) for side in zip(*rounds, strict=True))
    change = np.median(ours) / np.median(theirs) - 1
    sign = 1 if change > 0 else -1
    ours_says = {"slower": 1, "faster": -1}.get(verdict, 0)
    return ours_says, sign * (abs(change) > 0.05), sign * (u_test(ours, theirs) < 0.05)


def replay(pool, rule, most, rng, factor=1.0):
    """One configuration's signs, when its processes are drawn from a pool until it is settled."""
    pairs, rounds = [], []
    # None comes twice while others are left: copies would agree better than processes ever do.
    for pair, ours, theirs in itertools.cycle(rng.sample(pool, len(pool))):
        if len(pairs) == most or rule.settled(pairs):
            break
        pairs.append(pair._replace(log=pair.log + math.log(factor)))
        rounds.append((ours * factor, theirs))
    return signs(rule.judge(pairs).verdict, rounds)


def pools(records, planted):
    found = defaultdict(list)
    for record in records:
        for label, trial in record.get("trials", {}).items():
            if (routine_of(label) in record["routines"]) if planted else record["kind"] == "itself":
                for times, handicap in zip(trial["rounds"], trial["handicaps"], strict=True):
                    found[label].append((Pair(paired(*times), handicap), *map(np.array, times)))
    return found


def row(title, outcomes):
    """Each outcome is one run: whether each method flagged it."""
    if outcomes:
        shares = (f"{100 * np.mean(column):.1f}%" for column in zip(*outcomes, strict=True))
        print(f"| {title} | {len(outcomes)} | {' | '.join(shares)} |")


def anything(found):
    return [any(column) for column in zip(*found, strict=True)]


def slower(found):
    return [1 in column for column in zip(*found, strict=True)]


def rates(records, resamples, most):
    real = {kind: [r for r in records if r["kind"] == kind] for kind in ("itself", "planted")}
    alike, slowed, rng = pools(records, False), pools(records, True), random.Random(1)
    rule = DecisionRule(0.05, max(len(alike), 1))

    def one_routine(pool, factor):
        routine = rng.choice(sorted(set(map(routine_of, pool))))
        labels = [label for label in pool if routine_of(label) == routine]
        return slower(replay(pool[label], rule, most, rng, factor) for label in labels)

    def observed(record):
        return [
            signs(trial["verdict"], trial["rounds"])
            for label, trial in record["trials"].items()
            if routine_of(label) in record["routines"] or not record["routines"]
        ]

    print(f"| Runs that flag something | Runs | {' | '.join(METHODS)} |\n|---|--:|--:|--:|--:|")
    row("Against itself, real", [anything(observed(record)) for record in real["itself"]])
    draws = range(resamples * bool(alike))
    row(
        "Against itself, resampled",
        [anything(replay(pool, rule, most, rng) for pool in alike.values()) for _ in draws],
    )
    row("5% planted, real", [slower(observed(record)) for record in real["planted"]])
    row("5% planted, resampled", [one_routine(slowed, 1) for _ in range(resamples * bool(slowed))])
    row("Any routine's recorded times × 1.05", [one_routine(alike, 1 + SLOWDOWN) for _ in draws])
    if seconds := [record["seconds"] for runs in real.values() for record in runs]:
        verdicts = [
            t["verdict"] for runs in real.values() for r in runs for t in r["trials"].values()
        ]
        print(f"\nA run took {median(seconds):.1f} s, and at most {max(seconds):.1f} s.", end=" ")
        print(f"{verdicts.count('inconclusive')} of {len(verdicts)} verdicts were inconclusive.")
    if slowed:
        sizes = [math.exp(median(pair.log for pair, *_ in pool)) for pool in slowed.values()]
        print(f"The plant measured {median(sizes):.3f} ({min(sizes):.3f} to {max(sizes):.3f}).")


def agreement(records):
    times = defaultdict(list)
    for record in records:
        for label, pair in record.get("times", {}).items():
            times[label].append(pair)
    if times:
        print("\n| Call | bench, µs | Plain C loop, µs | Ratio |\n|---|--:|--:|--:|")
    for label, pairs in times.items():
        ours, plain = (1e6 * median(side) for side in zip(*pairs, strict=True))
        print(f"| {label} | {ours:.4g} | {plain:.4g} | {median(a / b for a, b in pairs):.3f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--backend", default="openblas", choices=("openblas", "cublas"))
    add("--itself", type=int, default=20, help="real runs against itself")
    add("--planted", type=int, default=20, help="real runs with one routine slowed")
    add("--pool", type=int, default=0, help="processes to record with all those routines slowed")
    add("--plain", type=int, default=9, help="comparisons with the plain C loop")
    add("--resamples", type=int, default=2000)
    add("--most", type=int, default=LOOKS[-1], help="processes that a resampled run has time for")
    add("--records", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.records or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if args.itself or args.planted or args.pool or args.plain:
            recorder = Recorder(args.backend, folder, Path(scratch))
            for _ in range(args.itself):
                recorder.itself()
            order = random.sample(recorder.plantable, len(recorder.plantable))
            for routine in itertools.islice(itertools.cycle(order), args.planted):
                recorder.planted([routine])
            if args.pool:
                recorder.planted(recorder.plantable, args.pool)
            if args.plain:
                recorder.plain(args.plain)
        records = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    rates(records, args.resamples, args.most)
    agreement(records)


if __name__ == "__main__":
    main()
