import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix.perf.verdicts import LOOKS, Rule, paired, student

RULE = Rule(0.05, 32)


@pytest.mark.parametrize(
    ("freedom", "risk", "tabled"),
    [(1, 0.05, 12.706), (2, 0.01, 9.925), (4, 0.001, 8.610), (9, 0.05, 2.262), (60, 0.001, 3.460)],
)
def test_student_agrees_with_the_tables(freedom, risk, tabled):
    assert student(freedom, risk) == pytest.approx(tabled, abs=1e-3)


def sampled(rng, change, spread):
    """The verdict when one process in twenty is spoilt."""
    logs = []
    while not RULE.settled(logs):
        logs.append(rng.gauss(math.log(change), spread * (10 if rng.random() < 0.05 else 1)))
    return RULE.judge(logs).verdict, len(logs)


def test_false_alarms_are_rare_for_a_whole_run_however_noisy():
    rng = random.Random(1)
    runs = [{sampled(rng, 1, 0.1)[0] for _ in range(32)} for _ in range(100)]
    assert sum(bool(verdicts & {"slower", "faster"}) for verdicts in runs) <= 1


def test_five_percent_is_found():
    rng = random.Random(1)
    assert [sampled(rng, 1.05, 0.02)[0] for _ in range(200)].count("slower") >= 190


def test_sampling_stops_when_the_verdict_is_clear():
    assert sampled(random.Random(1), 2, 0.001) == ("slower", LOOKS[0])
    assert sampled(random.Random(1), 1, 0.5) == ("inconclusive", LOOKS[-1])


def test_a_certain_but_slight_change_is_no_regression():
    assert RULE.judge([0.02] * 5).verdict == "same"


def test_disturbed_samples_do_not_count():
    assert paired([1.1, 5.5, 1.1, 90], [7, 1, 2, 1]) == pytest.approx(math.log(1.1))


@settings(derandomize=True, deadline=None)
@given(st.floats(-0.2, 0.2), st.lists(st.floats(-0.02, 0.02), min_size=5, max_size=80))
def test_swapping_the_libraries_mirrors_the_result(shift, noise):
    one, other = (RULE.judge([sign * (shift + each) for each in noise]) for sign in (1, -1))
    assert one.low <= one.ratio <= one.high
    assert (one.ratio, one.low) == pytest.approx((1 / other.ratio, 1 / other.high))
    mirror = {"slower": "faster", "faster": "slower"}
    assert other.verdict == mirror.get(one.verdict, one.verdict)
