"""The two tests of each configuration: that it is right, and that it is no slower.

`bench` stores them, and the pytest suite replays them.
"""

from collections.abc import Iterator

from blasmatrix.perf.benchmark import Benchmark, ConfigurationResult
from blasmatrix.perf.options import BenchOptions
from blasmatrix.report.speed import duration
from blasmatrix.repro.finding import describe
from blasmatrix.results.model import Finding, Outcome, TestResult, Timing
from blasmatrix.rules import Rule
from blasmatrix.shell import shell_line

_MORE_EVIDENCE = "give it more --seconds, a quieter machine or a wider --threshold"


def tests_of(result: ConfigurationResult, benchmark: Benchmark) -> Iterator[TestResult]:
    for reason, finding in result.known:
        known = _test("test_right", result, benchmark, Outcome.SKIPPED, reason, [finding])
        known.name, known.known = f"{known.name} known: {finding.symptom}", True
        yield known
    if result.findings or not result.known:
        yield right(result, benchmark)
    if result.timing and benchmark.compares:
        yield no_slower(result, benchmark)


def right(result: ConfigurationResult, benchmark: Benchmark) -> TestResult:
    outcome, message = Outcome.PASSED, result.skip
    if result.findings:
        outcome = Outcome.FAILED
    elif result.known:
        outcome, message = Outcome.SKIPPED, result.known[0][0]
    elif result.absent and result.configuration.named:
        outcome, message = Outcome.ERROR, f"it was asked for by name, and {result.skip}"
    elif result.skip:
        outcome = Outcome.SKIPPED
    test = _test("test_right", result, benchmark, outcome, message, result.findings)
    test.calls = result.checked
    return test


def no_slower(result: ConfigurationResult, benchmark: Benchmark) -> TestResult:
    timing, findings = result.timing, []
    outcome, message = Outcome.PASSED, ""
    if not timing or not benchmark.compares:
        outcome, message = Outcome.SKIPPED, "nothing to compare with" if timing else "not timed"
    elif timing.verdict == "slower":
        finding = Finding(timing.label, timing.routine, "slower", _regression(timing))
        finding.rule = str(Rule.NO_SLOWER)
        outcome, findings = Outcome.FAILED, [finding]
    elif timing.verdict == "inconclusive" and benchmark.rule.bounds(timing.high):
        outcome, message = Outcome.SKIPPED, f"inconclusive: {_MORE_EVIDENCE}"
    elif timing.verdict == "inconclusive":
        outcome, message = (
            Outcome.ERROR,
            f"too few or too noisy samples to compare: {_MORE_EVIDENCE}",
        )
    elif not timing.verdict:
        excused = result.absent_there and not result.configuration.named
        outcome, message = Outcome.SKIPPED if excused else Outcome.ERROR, timing.note
    return _test("test_no_slower", result, benchmark, outcome, message, findings)


def nothing_compared(benchmark: Benchmark) -> TestResult | None:
    """An error, if there was something to compare with and no configuration has a verdict."""
    verdicts = {result.timing.verdict for result in benchmark.results if result.timing}
    if not benchmark.compares or verdicts - {"", "inconclusive"}:
        return None
    message = "no configuration could be compared to a verdict"
    return TestResult("performance", "test_compared", Outcome.ERROR, message=message)


def _test(
    name: str,
    result: ConfigurationResult,
    benchmark: Benchmark,
    outcome: Outcome,
    message: str,
    findings: list[Finding],
) -> TestResult:
    label, routine = result.configuration.label, result.configuration.routine
    for finding in findings:
        finding.command = finding.command or _command(label, benchmark)
    message = "\n".join(filter(None, [message, *map(describe, findings)]))
    layout = str(result.configuration.calls.setup.layout) if routine.has_layout else ""
    return TestResult(
        *("performance", f"{name}[{label}]", outcome, 0, message, routine.name, layout),
        findings=findings,
    )


def _regression(timing: Timing) -> str:
    return (
        f"{timing.label} takes {duration(timing.seconds)}, {timing.ratio:.3f} times as long as in "
        f"{timing.against} ({timing.low:.3f} to {timing.high:.3f})"
    )


def _command(label: str, benchmark: Benchmark) -> str:
    words, options = ["bench", "--shape", label], benchmark.options
    if options.built:
        cell, base = options.built
        return shell_line(["blasmatrix", *words, "--cell", cell, "--base", base])
    for name in ("against", "baseline", "threshold"):
        if (value := getattr(options, name)) != getattr(BenchOptions, name):
            words += [f"--{name}", str(value)]
    return benchmark.targets[0].settings.command(*words)
