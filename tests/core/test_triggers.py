"""Fitting clauses to failing calls, spelling them, and merging findings. No library takes part."""

import numpy as np
import pytest

from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.errors import UsageError
from blasmatrix.oracle.expectations import meets, parse_when
from blasmatrix.repro.conditions import as_when, holds, shared_conditions, terms_of
from blasmatrix.repro.laboratory import tabulate
from blasmatrix.repro.separate import Sample, separate
from blasmatrix.results.findings import merge, trigger_text
from blasmatrix.results.model import Diagnosis, Finding
from blasmatrix.routines import ROUTINES


def drawn(routine, seed, count=4000):
    draw = Draw(ROUTINES[routine], Setup("cblas"), "quick", seed)
    return draw.calls(draw.shapes(range(80), count))


def clauses_for(calls, fails):
    kinds = terms_of(calls.routine)
    failing, passing = (tabulate(calls.take(rows)) for rows in (fails, ~fails))
    return separate(Sample(kinds, *({t: table[t] for t in kinds} for table in (failing, passing))))


@pytest.mark.parametrize("seed", range(8))
def test_a_random_condition_is_found_and_holds_for_other_calls(seed):
    random = np.random.RandomState(seed)
    modulus, least = random.choice([2, 4, 8, 12]), random.randint(2, 40)
    remainder, letter = random.randint(modulus), random.choice(list("NTC"))

    def fails(calls):
        return (
            (calls["n"] % modulus == remainder) & (calls["m"] >= least) & (calls["trans"] == letter)
        )

    calls, fresh = drawn("dgemv", seed), drawn("dgemv", seed + 100)
    (clause,) = clauses_for(calls, fails(calls))
    assert len(clause) == 3
    assert (holds(clause, tabulate(fresh)) == fails(fresh)).mean() > 0.995


def test_two_remainders_are_two_clauses():
    calls = drawn("ddot", 1)
    clauses = clauses_for(calls, np.isin(calls["n"] % 16, (8, 15)))
    assert sorted(as_when(each)["n % 16"] for each in clauses) == [["15"], ["8"]]


def test_failures_that_the_data_often_hides_are_one_clause():
    calls = drawn("daxpy", 1)
    shows = np.random.RandomState(0).rand(len(calls)) < 0.5
    (clause,) = clauses_for(calls, shows & (calls["incx"] < 0))
    assert as_when(clause) == {"incx": ["..-1"]}


@pytest.mark.parametrize("routine", ["zgemv", "dgemm_batch_strided", "srot"])
def test_an_expectation_covers_the_same_calls_as_the_condition_that_it_spells(routine):
    calls = drawn(routine, 1, 200)
    table = tabulate(calls)
    for rows in ([0], [1, 2], [3, 4, 5]):
        for term, kind in terms_of(calls.routine).items():
            for condition in shared_conditions(term, kind, table[term][rows]):
                when = parse_when(as_when((condition,)), [calls.routine])
                assert (meets(calls, when) == condition.holds(table[term])).all(), condition


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ({"alpha % 2": 1}, "no whole number"),
        ({"m - q": 1}, "argument"),
        ({"n % 4": "odd"}, "cannot be 'odd'"),
        ({"trans - m": 0}, "trans"),
        ({"layout * m": 0}, "layout"),
        ({"routine": "not dgemw"}, "no routine matches"),
    ],
)
def test_a_term_that_means_nothing_is_refused(when, cause):
    with pytest.raises(UsageError, match=cause):
        parse_when(when, [ROUTINES["dgemv"]])


@pytest.mark.parametrize(
    ("trigger", "text"),
    [
        ([{"n % 16": ["15"], "incx": ["1"]}], "n % 16 = 15 and incx = 1"),
        ([{"threads": ["2.."], "n": ["10001.."]}], "threads > 1 and n > 10,000"),
        (
            [{"lda - m": ["..-1"]}, {"beta": ["not 0", "not 1"]}],
            "lda < m; or beta ≠ 0 and beta ≠ 1",
        ),
    ],
)
def test_a_trigger_reads_as_a_condition(trigger, text):
    assert trigger_text(Diagnosis("", trigger=trigger)) == f"{text} (not confirmed)"


def finding(routine, symptom, key, *functions):
    diagnosis = Diagnosis(key, [routine], [symptom], [{"n": [key]}], functions=list(functions))
    return Finding(f"{routine}:n={key}", routine, symptom, "", diagnosis=diagnosis)


def test_routines_that_crash_in_one_function_are_one_finding():
    findings = [
        finding(name, "crash", str(n), "dot_kernel") for n, name in enumerate(["ddot", "dtrsv"])
    ]
    (merged,) = merge(findings)
    assert merged.routines == ["ddot", "dtrsv"]


def test_two_triggers_in_one_routine_stay_apart_though_they_crash_in_one_function():
    assert len(merge([finding("ddot", "crash", key, "ddot") for key in "12"])) == 2


def test_the_worst_finding_comes_first():
    merged = merge([finding("dasum", "lost precision", "1"), finding("zgemm", "wrong value", "2")])
    assert [each.routines for each in merged] == [["zgemm"], ["dasum"]]
