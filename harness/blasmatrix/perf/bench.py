"""A benchmark from start to end: find the libraries, hold the contest, and write the results."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from blasmatrix import backends, yamlfile
from blasmatrix.errors import UsageError
from blasmatrix.execute import turns
from blasmatrix.perf import shapes, stored
from blasmatrix.perf.contest import Contest, Progress, Result, on_gpu
from blasmatrix.perf.options import Request
from blasmatrix.perf.sampling import at_once
from blasmatrix.report.speed import duration
from blasmatrix.repro.finding import command
from blasmatrix.results import store
from blasmatrix.results.model import Cell, Finding, Outcome, Run, TestResult, Timing
from blasmatrix.settings import Settings
from blasmatrix.suite.batch import describe
from blasmatrix.suite.cell import Plan


def cell_of(settings: Settings) -> Cell:
    return replace(settings.cell, suite="perf")


def bench(
    settings: Settings,
    request: Request,
    base: Settings | None = None,
    progress: Progress = lambda *_: None,
) -> Run:
    """Time one cell, write its results under `settings.out`, and return them.

    `base` is another build to compare with, in place of the request's `against`.
    """
    contest, run = prepare(settings, request, base)
    with store.claim(run.cell, settings.out):
        results = contest.run(progress)
        compared = "threshold" in run.properties
        run.tests = [test for r in results for test in _tests(r, settings, request, compared)]
        run.timings = [result.timing for result in results if result.timing]
        run.properties["checked_calls"] = str(sum(result.checked for result in results))
        run.completed = True
        store.write_run(run, settings.out, stored.table(run))
        if run.timings:
            stored.append_history(run, settings.out)
    return run


def prepare(
    settings: Settings, request: Request, base: Settings | None = None
) -> tuple[Contest, Run]:
    """Raises the errors that a user can act on, before anything is written."""
    if request.baseline and (base or request.against):
        raise UsageError("compare with a stored --baseline or with another library, not both")
    earlier = stored.read_runs(request.baseline) if request.baseline else []
    shapes.choose(request, gpu=False)
    other = base or (_rival(settings, request.against) if request.against else None)
    with turns.sharing(backends.kind(settings.backend_name).device):
        plans = at_once(Plan.make, [settings, *filter(None, [other])])
    run = store.new_run(cell_of(settings))
    run.properties = {"seed": "0", "tier": "perf", **plans[0].target.backend.properties}
    run.properties["routines"] = request.routines or "*"
    for name, value in plans[1].target.backend.properties.items() if other else ():
        run.properties[f"against_{name}"] = value
    baseline = stored.Baseline(earlier, run, request.any_device) if earlier else None
    contest = Contest(plans, shapes.choose(request, on_gpu(plans[0])), request, baseline)
    if other or baseline:
        run.properties["threshold"] = f"{100 * contest.rule.threshold:g}%"
    return contest, run


def _rival(settings: Settings, against: str) -> Settings:
    """A path is another build of a device's library, or any library for the CPU."""
    settings = replace(settings, expectations=None)
    if against in backends.names():
        modes = backends.kind(against).modes
        queue = settings.queue if settings.queue in modes else modes[0]
        return replace(settings, backend=against, library=None, queue=queue)
    if not (path := Path(against)).exists() and path.name == against and not path.suffix:
        raise UsageError(f"--against: {yamlfile.unknown('backend', against, backends.names())}")
    on_host = backends.kind(settings.backend_name).device == "host"
    return replace(settings, backend=None if on_host else settings.backend, library=path)


def regression(timing: Timing) -> str:
    """What a verdict of `slower` says."""
    return (
        f"{timing.label} takes {duration(timing.seconds)}, {timing.ratio:.3f} times as long as in "
        f"{timing.against} ({timing.low:.3f} to {timing.high:.3f})"
    )


def _tests(
    result: Result, settings: Settings, request: Request, compared: bool
) -> Iterator[TestResult]:
    """The tests of blasmatrix_suites.performance, by the same names."""
    label, routine, timing = result.configuration.label, result.configuration.routine, result.timing
    layout = result.configuration.calls.setup.layout * routine.has_layout

    def test(name: str, findings: list[Finding], skip: str = "", suffix: str = "") -> TestResult:
        outcome = Outcome.SKIPPED if skip else Outcome.FAILED if findings else Outcome.PASSED
        for finding in findings:
            finding.command = finding.command or _command(label, settings, request)
        message = "\n".join(filter(None, [skip, *map(describe, findings)]))
        name = f"{name}[{label}]{suffix}"
        return TestResult(
            "performance", name, outcome, 0, message, routine.name, layout, findings=findings
        )

    for reason, finding in result.known:
        yield replace(
            test("test_right", [finding], reason, f" known: {finding.symptom}"), known=True
        )
    if result.findings or not result.known:
        yield replace(test("test_right", result.findings, result.skip), calls=result.checked)
    if timing and timing.verdict == "slower":
        yield test("test_no_slower", [Finding(label, routine.name, "slower", regression(timing))])
    elif timing and compared:
        yield test("test_no_slower", [], undecided(timing))


def undecided(timing: Timing) -> str:
    """Why a timing neither passes nor fails, or nothing."""
    if timing.verdict == "inconclusive":
        return "inconclusive: give it more --seconds, a quieter machine or a wider --threshold"
    return "" if timing.verdict else timing.note or "nothing to compare with"


def _command(label: str, settings: Settings, request: Request) -> str:
    words = ["bench", "--shape", label]
    if request.built:
        return shlex.join(
            ["blasmatrix", *words, "--cell", request.built[0], "--base", request.built[1]]
        )
    for name in ("against", "baseline", "threshold"):
        if (value := getattr(request, name)) != getattr(Request, name):
            words += [f"--{name}", str(value)]
    return command(settings, *words)
