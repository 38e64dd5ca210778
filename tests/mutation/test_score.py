"""A quick part of the mutation score, and what a user sees when a library dies."""

import os

import pytest
from planted import library, reproducers
from planted.score import Scorer, blasmatrix, failures

from blasmatrix.results.model import Outcome

pytestmark = pytest.mark.slow

# Routines that are cheap to check, and faults that only one kind of check can find.
SYMPTOMS = {
    "saxpy_tail": "wrong value",
    "sdot_peel": "wrong value",
    "snrm2_thread_seam": "wrong value",
    "isamax_lane_ties": "wrong value",
    "srotg_unscaled": "wrong value",
    "sgemv_padding": "unexpected NaN or infinity",
    "snrm2_skips_nan": "NaN or infinity lost",
    "sdsdot_float_sum": "lost precision",
    "sdot_reads_past": "crash",
    "crotg_overwrites_b": "input changed",
    "sger_returns_first": "invalid call accepted",
    "dnrm2_leaves_rounding": "floating-point mode changed",
}
# test_programs.py has faults for the slower families.
FAMILIES = ["--", "-k", "not (scale or callers or process or kernels or queues)"]
VARIANTS = ["sum_in_lanes", "rot_fused", "nrm2_with_fallback", "rotg_r_is_b"]
DEATHS = {
    "saxpy_tail": ("wrong value", lambda n: n % 32 == 31),
    "dswap_crash": ("crash", lambda n: n == 13),
    "scasum_hang": ("hang", lambda n: n == 17),
    "sscal_exit": ("exit", lambda n: n == 19),
}


@pytest.fixture(scope="module")
def scores(planted_library):
    scorer = Scorer(planted_library, os.cpu_count(), FAMILIES)
    mutants = [library.FAULTS[name] for name in SYMPTOMS] + [library.SOUND[n] for n in VARIANTS]
    found = {score.mutant.name: score for score in scorer.scores(mutants)}
    assert not scorer.without_mutants
    return found


@pytest.mark.parametrize(("name", "symptom"), SYMPTOMS.items())
def test_a_fault_is_found_with_its_symptom(scores, name, symptom):
    assert symptom in {finding.symptom for finding in scores[name].findings}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_sound_variant_is_accepted(scores, name):
    assert not scores[name].findings


@pytest.mark.parametrize("name", ["sgemv_padding", "sdot_reads_past", "sger_returns_first"])
def test_the_c_file_fails_with_the_fault_and_passes_without(scores, name):
    assert reproducers.problem(name, scores[name].findings[0]) is None


def test_a_wrong_value_a_crash_a_hang_and_an_exit_are_named_and_the_rest_runs(planted_library):
    routines = [library.FAULTS[name].routines[0] for name in DEATHS]
    status, run = blasmatrix(
        planted_library, [*routines, "sswap"], *DEATHS, options=["--timeout=1", *FAMILIES]
    )
    assert status == 1
    for routine, (symptom, triggers) in zip(routines, DEATHS.values(), strict=True):
        failed = [test for test in failures(run).values() if test.routine == routine]
        named = [f for test in failed for f in test.findings if f.symptom == symptom]
        assert named, routine
        for finding in named:
            assert finding.call_id.startswith(f"{routine}:")
            assert triggers(int(finding.arguments["n"]))
        assert max(test.calls for test in failed) > 100
        assert Outcome.PASSED in {test.outcome for test in run.tests if test.routine == routine}
    assert {test.outcome for test in run.tests if test.routine == "sswap"} == {Outcome.PASSED}
