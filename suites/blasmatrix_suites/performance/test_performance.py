"""What a library owes wherever it is timed. `blasmatrix bench` reports the same tests.

pytest --pyargs blasmatrix_suites.performance --blas-library new.so --blas-against old.so
"""

import pytest

from blasmatrix.perf.bench import regression, undecided
from blasmatrix.perf.contest import Result
from blasmatrix.suite.batch import describe


def test_right(result: Result) -> None:
    """The call is right on exact and on random inputs. A fast wrong answer is never timed."""
    if result.findings:
        pytest.fail("\n".join(map(describe, result.findings)), pytrace=False)
    for reason, _ in result.known:
        pytest.skip(reason)


def test_no_slower(result: Result) -> None:
    """It takes no longer than in the other library, by more than noise can explain."""
    if not result.timing:
        pytest.skip("it was not timed")
    if result.timing.verdict == "slower":
        pytest.fail(regression(result.timing), pytrace=False)
    if reason := undecided(result.timing):
        pytest.skip(reason)
