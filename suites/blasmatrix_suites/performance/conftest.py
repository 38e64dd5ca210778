"""Gives each test one configuration's result. All are timed together, before the first test."""

from functools import cache

import pytest

from blasmatrix.errors import BlasmatrixError
from blasmatrix.options import to_settings
from blasmatrix.perf.bench import BenchPlan
from blasmatrix.perf.benchmark import Benchmark
from blasmatrix.perf.options import to_options


@cache
def _benchmark(config: pytest.Config) -> Benchmark:
    options = vars(config.option)
    given = {name[5:]: value for name, value in options.items() if name.startswith("blas_")}
    try:
        return BenchPlan(to_settings(given), to_options(given)).open()
    except (BlasmatrixError, OSError) as error:
        raise pytest.Collector.CollectError(f"blasmatrix: {error}") from None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if hasattr(metafunc.config, "workerinput"):
        skip = pytest.mark.skip(reason="timing cannot share a device with other workers: drop -n")
        metafunc.parametrize("result", [pytest.param(None, marks=skip)])
    else:
        results = _benchmark(metafunc.config).results
        labels = [each.configuration.label for each in results]
        metafunc.parametrize("result", results, ids=labels)


@pytest.fixture(scope="session")
def timed(request: pytest.FixtureRequest) -> Benchmark:
    """The benchmark, once it has timed what `-k` and the like have left."""
    specs = (getattr(item, "callspec", None) for item in request.session.items)
    wanted = {id(spec.params.get("result")) for spec in specs if spec}
    benchmark = _benchmark(request.config)
    benchmark.results = [each for each in benchmark.results if id(each) in wanted]
    benchmark.run()
    return benchmark
