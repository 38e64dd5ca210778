"""Runs blasmatrix and netlib's testers on each mutant, and compares with the plain library."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from blasmatrix.results.model import Finding, Outcome, Run, TestResult
from blasmatrix.results.store import read_run
from planted import netlib
from planted.library import Mutant, environment


@dataclass(frozen=True)
class Score:
    """What each tester objected to, if anything."""

    mutant: Mutant
    findings: list[Finding]
    netlib: str | None

    @property
    def blasmatrix(self) -> str:
        return ", ".join(sorted({finding.symptom for finding in self.findings}))


def blasmatrix(
    library: Path, routines: Iterable[str], *mutants: str, options: Sequence[str] = ()
) -> tuple[int, Run]:
    """The exit status and results of the command that a user would type."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "blasmatrix", "run", "--library", str(library)]
        command += ["--routines", ",".join(routines), "--out", out, "--jobs", "1", *options]
        done = subprocess.run(command, env=environment(*mutants), capture_output=True, text=True)
        runs = [read_run(path) for path in Path(out).glob("*/test_main_blas_*.json")]
    if done.returncode not in (0, 1) or not runs or not runs[0].completed:
        raise RuntimeError(f"no verdict on {mutants}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.returncode, runs[0]


def failures(run: Run) -> dict[tuple[str, str], TestResult]:
    """Tests that blame the library. An error in the harness finds nothing."""
    return {(t.classname, t.name): t for t in run.tests if t.outcome == Outcome.FAILED}


class Scorer:
    def __init__(self, library: Path, jobs: int, options: Sequence[str] = ()) -> None:
        self.library, self.jobs, self.options = library, jobs, options
        self.without_mutants: dict[tuple[str, str], TestResult] = {}

    def scores(self, mutants: Sequence[Mutant]) -> Iterator[Score]:
        routines = sorted({routine for mutant in mutants for routine in mutant.routines})
        with ThreadPoolExecutor(self.jobs) as pool:
            shares = filter(None, (routines[job :: self.jobs] for job in range(self.jobs)))
            for failed in pool.map(self._plain, shares):
                self.without_mutants |= failed
            yield from pool.map(self._score, mutants)

    def _plain(self, routines: list[str]) -> dict[tuple[str, str], TestResult]:
        if complaint := netlib.complaint(self.library, routines):
            raise RuntimeError(f"netlib's testers reject the library without a fault: {complaint}")
        return failures(blasmatrix(self.library, routines, options=self.options)[1])

    def _score(self, mutant: Mutant) -> Score:
        status, run = blasmatrix(self.library, mutant.routines, mutant.name, options=self.options)
        findings = [
            finding
            for key, test in failures(run).items()
            if status == 1 and key not in self.without_mutants
            for finding in test.findings
            if finding.routine in mutant.routines
        ]
        return Score(mutant, findings, netlib.complaint(self.library, mutant.routines, mutant.name))
