"""What a library owes wherever it is timed. `blasmatrix bench` reports the same tests.

pytest --pyargs blasmatrix_suites.performance --blas-library new.so --blas-against old.so
"""

import pytest

from blasmatrix.perf import outcomes
from blasmatrix.perf.benchmark import Benchmark, ConfigurationResult
from blasmatrix.results import model


def test_right(result: ConfigurationResult, timed: Benchmark) -> None:
    """The call is right on exact and on random inputs. A fast wrong answer is never timed."""
    _conclude(outcomes.right(result, timed))


def test_no_slower(result: ConfigurationResult, timed: Benchmark) -> None:
    """It takes no longer than in the other library, by more than noise can explain."""
    _conclude(outcomes.nothing_compared(timed) or outcomes.no_slower(result, timed))


def _conclude(test: model.TestResult) -> None:
    if test.outcome is model.Outcome.SKIPPED:
        pytest.skip(test.message)
    if test.outcome is not model.Outcome.PASSED:
        pytest.fail(test.message, pytrace=False)
