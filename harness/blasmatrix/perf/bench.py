"""A benchmark from start to end: find the libraries, time them, and write the results."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from blasmatrix import backends
from blasmatrix.engine import device_lock
from blasmatrix.engine.detect import detect, validate
from blasmatrix.errors import UsageError, unknown
from blasmatrix.perf import outcomes, shapes, stored
from blasmatrix.perf.benchmark import Benchmark
from blasmatrix.perf.options import BenchOptions
from blasmatrix.perf.sampling import at_once
from blasmatrix.progress import Progress, unseen
from blasmatrix.results import store
from blasmatrix.results.model import Run
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import Settings
from blasmatrix.shell import environment

# Builds the cell's library, and returns the settings of another build to compare with, if any.
Build = Callable[[], Settings | None]


class BenchPlan:
    """What a benchmark is asked to do. Making one raises the errors of a mistyped option.

    `run` has the properties that say what work it is.
    """

    def __init__(self, settings: Settings, options: BenchOptions) -> None:
        if options.baseline and (options.built or options.against):
            raise UsageError("compare with a stored --baseline or with another library, not both")
        if options.routines is None and settings.routines != Settings.routines:
            options = replace(options, routines=settings.routines)
        self.settings, self.options = settings, options
        validate(settings)
        self._earlier = stored.read_runs(options.baseline) if options.baseline else []
        self._rival = _rival(settings, options.against) if options.against else None
        shapes.choose(options, gpu=False)
        self.run = store.new_run(replace(settings.cell, suite="perf"))
        work = replace(settings, seed=0, tier="perf", routines=options.routines or "*").work
        asked = {"shapes": " ".join(shapes.written(options)), "given_against": options.against}
        self.run.properties = work | {name: text for name, text in asked.items() if text}

    def open(self, base: Settings | None = None) -> Benchmark:
        """Detect the libraries. `base` is another build, in the place of `against`."""
        settings, options, run = self.settings, self.options, self.run
        both = [settings, *filter(None, [base or self._rival])]
        device = backends.kind(settings.backend_name).device
        with device_lock.shared(device), environment(settings.env):
            ours, *others = targets = at_once(partial(detect, loops=True, timed=True), both)
        run.properties |= ours.backend.properties
        run.expectations = [deviation.recorded() for deviation in ours.deviations]
        for other in others:
            run.properties |= {f"against_{k}": v for k, v in other.backend.properties.items()}
        baseline = (
            stored.Baseline(self._earlier, run, options.any_device) if self._earlier else None
        )
        only_matmuls = all(ROUTINES[name].is_matmul for name, _ in ours.backend.info.prototypes)
        chosen = shapes.choose(options, ours.backend.uses_cupy, only_matmuls)
        benchmark = Benchmark(targets, chosen, options, baseline)
        if benchmark.compares:
            run.properties["threshold"] = f"{100 * benchmark.rule.threshold:g}%"
        return benchmark


def bench(
    settings: Settings,
    options: BenchOptions,
    build: Build = lambda: None,
    progress: Progress = unseen,
) -> Run:
    """Time one cell, write its results under `settings.out`, and return them."""
    plan = BenchPlan(settings, options)
    run = plan.run
    with store.attempt(run, settings.out, stored.table):
        benchmark = plan.open(build())
        results = benchmark.run(progress)
        run.tests = [test for result in results for test in outcomes.tests_of(result, benchmark)]
        if not run.failures and (error := outcomes.nothing_compared(benchmark)):
            run.tests.append(error)
        run.timings = [result.timing for result in results if result.timing]
        run.properties["checked_calls"] = str(sum(result.checked for result in results))
        run.printed, run.completed = benchmark.printed, True
    if run.timings:
        stored.append_history(run, settings.out)
    return run


def _rival(settings: Settings, against: str) -> Settings:
    """A path is another build of a device's library, or any library for the CPU."""
    settings = replace(settings, expectations=None)
    if against in backends.names():
        modes = backends.kind(against).modes
        queue = settings.queue if settings.queue in modes else modes[0]
        return replace(
            settings, backend=against, library=None, queue=queue, prefix=None, suffix=None
        )
    path = Path(against)
    if not path.exists() and path.name == against and not path.suffix:
        raise UsageError(f"--against: {unknown('backend', against, backends.names())}")
    backends.create("custom", path)  # This says what is wrong with the path, if anything.
    on_host = backends.kind(settings.backend_name).device == "host"
    return replace(settings, backend=None if on_host else settings.backend, library=path)
