"""Random matrices with damaged results: green only when all the expected work ran and passed.

Whether it should be green is worked out here from sets of tests, with nothing of the report's.
"""

import json
import random
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from blasmatrix.ci import matrix
from blasmatrix.cli import main
from blasmatrix.report import inputs
from blasmatrix.results import store
from blasmatrix.results.model import Cell
from blasmatrix.results.work import Work
from results.samples import failing, make, passing

ROUTINES = ("ddot", "daxpy", "dgemm")
TIERS = ("quick", "standard", "full")
SEEDS = range(60)


@dataclass(frozen=True)
class Job:
    """One attempt at a cell."""

    cell: Cell
    library: str
    tier: str
    routines: tuple[str, ...]
    filtered: bool = False
    fails: bool = False
    killed: bool = False

    def covers(self, other):
        same = self.cell == other.cell and self.library == other.library
        deep = TIERS.index(self.tier) >= TIERS.index(other.tier)
        whole = other.filtered or not self.filtered
        return same and deep and whole and set(self.routines) >= set(other.routines)

    @property
    def clean(self):
        return not self.fails and not self.killed


def random_matrix(draw):
    """The entries of a matrix, and the jobs that it asks for with whether each is required."""
    entries, asked = [], {}
    for backend in draw.sample(["mkl", "blis", "custom"], draw.randint(1, 3)):
        suite, shards = draw.choice(["", "", "gtest"]), draw.choice([1, 1, 2])
        routines = tuple(draw.sample(ROUTINES, draw.randint(1, 3)))
        tier = "quick" if suite else draw.choice(TIERS)
        library = f"build/{backend}" if suite or backend == "custom" else ""
        required = not entries or draw.random() < 0.8
        entry = {"backend": backend, "api": "rt", "routines": routines, "shards": shards}
        if suite:
            entry |= {"suite": suite, "binary": library}
        else:
            entry |= {"tier": tier} | ({"library": library} if library else {})
        entries.append(entry | {"required": required})
        for index in range(1, shards + 1):
            cell = Cell(backend, "in_order", "rt", suite=suite, shard=(index, shards))
            asked[Job(cell, library, tier, routines)] = required
    return entries, asked


def vary(draw, job):
    """The job itself, or one that is narrowed, widened, substituted, red or killed."""
    changes = [
        {"routines": tuple(draw.sample(ROUTINES, draw.randint(1, 3)))},
        {"tier": job.tier if job.cell.suite else draw.choice(TIERS)},
        {"filtered": True},
        {"library": f"other/{job.library or 'lib.so'}"},
        {"fails": True},
        {"killed": True},
    ]
    return replace(job, **draw.choice(changes)) if draw.random() < 0.3 else job


def carry_out(job, number, out):
    properties = {"tier": job.tier, "routines": ",".join(job.routines)}
    if job.library:
        properties["given_binary" if job.cell.suite else "given_library"] = (
            f"{Path.cwd()}/{job.library}"
        )
    if job.filtered:
        properties["filter"] = "keyword=exact"
    run = make([], job.cell, properties, started=f"2027-{number:04}", completed=False)
    with store.attempt(run, out):
        run.tests = [(failing if job.fails else passing)(name) for name in job.routines]
        run.completed = not job.killed


def should_be_green(asked, jobs):
    standing = [j for i, j in enumerate(jobs) if not any(k.covers(j) for k in jobs[i + 1 :])]
    for job, required in asked.items():
        own = [each for each in standing if each.cell == job.cell]
        filled = any(each.covers(job) for each in own)
        if required and not (filled and all(each.clean for each in own)):
            return False
    return True


def play(seed, folder, monkeypatch):
    """Return the verdict on one random case, and what it should be."""
    draw = random.Random(seed)
    (folder / "runner/results").mkdir(parents=True)
    monkeypatch.chdir(folder / "runner")
    entries, asked = random_matrix(draw)
    Path("matrix.yaml").write_text(json.dumps({"include": entries}))
    (folder / "plan.json").write_text(matrix.as_plan(matrix.load().cells))
    # Each job is dropped, done once or done again, in any order and into any of three folders.
    jobs = [vary(draw, job) for job in asked for _ in range(draw.choice([0, *[1, 2] * 6, 3]))]
    draw.shuffle(jobs)
    for number, job in enumerate(jobs):
        carry_out(job, number, Path("results", draw.choice("abc")))
    green = should_be_green(asked, jobs)

    # The report runs elsewhere, on the results and perhaps a copy of them.
    monkeypatch.chdir(folder)
    paths = [shutil.move("runner/results", "results")]
    required = [job.cell for job in asked if asked[job]]
    last = [job for job in jobs if job.cell in required][-1:]
    if last and draw.random() < 0.15:
        newest = max(
            Path("results").glob(f"*/{last[0].cell.file}"),
            key=lambda path: store.read_run(path).started,
        )
        victim = newest.with_suffix(draw.choice([".json", ".xml"]))
        victim.write_bytes(victim.read_bytes()[: draw.randrange(victim.stat().st_size - 2)])
        green = False
    if draw.random() < 0.3:
        paths.append(shutil.make_archive("copy", "zip", "results"))
    draw.shuffle(paths)
    return main(["report", *paths, "--matrix", "plan.json", "--out", "out"]) == 0, green


def test_the_verdict_is_green_just_when_all_the_work_ran_and_passed(tmp_path, monkeypatch):
    greens = 0
    for seed in SEEDS:
        verdict, right = play(seed, tmp_path / str(seed), monkeypatch)
        assert verdict == right, f"seed {seed}"
        greens += verdict
    assert 0.2 < greens / len(SEEDS) < 0.8


def overlooking(aspect):
    lacks = Work.lacks
    return lambda *both: {key: how for key, how in lacks(*both).items() if key != aspect}


@pytest.mark.parametrize(
    "fault",
    [
        *((Work, "lacks", overlooking(each)) for each in ("library", "tier", "routines", "filter")),
        (store, "replaces", lambda *_, **__: True),
        (inputs, "replaces", lambda *_, **__: True),
    ],
)
@pytest.mark.slow
def test_a_planted_fault_is_found(tmp_path, monkeypatch, fault):
    monkeypatch.setattr(*fault)
    cases = (play(seed, tmp_path / str(seed), monkeypatch) for seed in SEEDS)
    assert any(verdict != right for verdict, right in cases)
