"""Gives each test one configuration's result. All are timed together, before the first test."""

from functools import cache

import pytest

from blasmatrix.errors import BlasmatrixError
from blasmatrix.options import to_settings
from blasmatrix.perf.bench import prepare
from blasmatrix.perf.contest import Contest, Result
from blasmatrix.perf.options import to_request


@cache
def _contest(config: pytest.Config) -> Contest:
    options = vars(config.option)
    given = {name[5:]: value for name, value in options.items() if name.startswith("blas_")}
    try:
        return prepare(to_settings(given), to_request(given))[0]
    except (BlasmatrixError, OSError) as error:
        raise pytest.Collector.CollectError(f"blasmatrix: {error}") from None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if hasattr(metafunc.config, "workerinput"):
        skip = pytest.mark.skip(reason="timing cannot share a device with other workers: drop -n")
        metafunc.parametrize("result", [pytest.param(None, marks=skip)], indirect=True)
    else:
        results = _contest(metafunc.config).results
        labels = [each.configuration.label for each in results]
        metafunc.parametrize("result", results, indirect=True, ids=labels)


@pytest.fixture(scope="session")
def _timed(request: pytest.FixtureRequest) -> None:
    """Only what `-k` and the like have left is timed."""
    specs = (getattr(item, "callspec", None) for item in request.session.items)
    wanted = {id(spec.params.get("result")) for spec in specs if spec}
    contest = _contest(request.config)
    contest.results = [each for each in contest.results if id(each) in wanted]
    contest.run()


@pytest.fixture
def result(request: pytest.FixtureRequest, _timed: None) -> Result:
    found: Result = request.param
    if found.skip:
        pytest.skip(found.skip)
    return found
