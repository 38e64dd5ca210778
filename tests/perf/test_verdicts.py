import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix.perf.verdicts import LOOKS, DecisionRule, Pair, paired, student

RULE = DecisionRule(0.05, 32)


@pytest.mark.parametrize(
    ("freedom", "risk", "tabled"),
    [(1, 0.05, 12.706), (2, 0.01, 9.925), (4, 0.001, 8.610), (9, 0.05, 2.262), (60, 0.001, 3.460)],
)
def test_student_agrees_with_the_tables(freedom, risk, tabled):
    assert student(freedom, risk) == pytest.approx(tabled, abs=1e-3)


def sampled(rng, change, spread):
    """The verdict when one process in twenty is spoilt."""
    pairs = []
    while not RULE.settled(pairs):
        pairs.append(Pair(rng.gauss(math.log(change), spread * (10 if rng.random() < 0.05 else 1))))
    return RULE.judge(pairs).verdict, len(pairs)


def launched(rng, change, told=True):
    """The verdict on a call of 2 µs, when every other process pays 0.17 µs more for a launch."""
    pairs = []
    while len(pairs) < 20 and not RULE.settled(pairs):
        ours, theirs = (rng.choice((0, 0.17)) + rng.gauss(0, 0.01) for _ in range(2))
        log = math.log(change * (2 + ours) / (2 + theirs)) + rng.gauss(0, 0.005)
        pairs.append(Pair(log, told * (ours - theirs + rng.gauss(0, 0.01))))
    return RULE.judge(pairs).verdict


def test_the_cost_of_a_launch_neither_hides_a_change_nor_feigns_one():
    rng = random.Random(1)
    assert [launched(rng, 1.05, told=False) for _ in range(100)].count("slower") < 50
    assert [launched(rng, 1.05) for _ in range(100)].count("slower") >= 95
    assert {launched(rng, 1) for _ in range(500)} <= {"same", "inconclusive"}


def test_a_handicap_that_was_always_on_one_side_proves_nothing():
    logs = 0.080, 0.081, 0.079, 0.080, 0.082
    assert RULE.judge(list(map(Pair, logs))).verdict == "slower"
    handicaps = 0.17, 0.16, 0.17, 0.18, 0.17
    assert RULE.judge(list(map(Pair, logs, handicaps))).verdict == "inconclusive"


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
    assert RULE.judge([Pair(0.02)] * 5).verdict == "same"


def test_disturbed_samples_do_not_count():
    assert paired([1.1, 5.5, 1.1, 90], [7, 1, 2, 1]) == pytest.approx(math.log(1.1))


@settings(derandomize=True, deadline=None)
@given(st.floats(-0.2, 0.2), st.lists(st.floats(-0.02, 0.02), min_size=5, max_size=80))
def test_swapping_the_libraries_mirrors_the_result(shift, noise):
    one, other = (RULE.judge([Pair(sign * (shift + each)) for each in noise]) for sign in (1, -1))
    assert one.low <= one.value <= one.high
    assert (one.value, one.low) == pytest.approx((1 / other.value, 1 / other.high))
    mirror = {"slower": "faster", "faster": "slower"}
    assert other.verdict == mirror.get(one.verdict, one.verdict)


def test_a_spoilt_process_does_not_tilt_the_allowance_for_launches():
    handicaps = [0.17, 0, -0.17, 0.01, 0.16, -0.01, -0.16, 0.18, 0.02, -0.18]
    pairs = [Pair(0.05 + 0.4 * each + 0.001 * (i % 3), each) for i, each in enumerate(handicaps)]
    pairs[0] = Pair(0.9, 0.17)
    assert RULE.judge(pairs).verdict == "slower"
