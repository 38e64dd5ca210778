"""Planted faults that show only at scale, in a crowd, from a dirty caller or on a special value."""

import pytest
from planted import library, reproducers
from planted.score import blasmatrix, failures

# Each is in a routine of its own, so that one run finds them all.
FAMILIES = {
    "dsbmv_wide_and_long": "test_scale",
    "scopy_long_gap": "test_scale",
    "dasum_eight_sums": "test_callers",
    "sswap_in_openmp": "test_callers",
    "ddot_unset_accumulator": "test_convention",
    "dscal_resets_rounding": "test_convention",
    "isamax_bitwise_zero": "test_special_values",
    "saxpy_flushes_tail": "test_special_values",
    "dtrsv_subnormal_pivot": "test_special_values",
}


@pytest.fixture(scope="module")
def failed(planted_library):
    routines = [library.FAULTS[name].routines[0] for name in FAMILIES]
    options = ["--", "-k", " or ".join(set(FAMILIES.values()))]
    _, run = blasmatrix(planted_library, routines, *FAMILIES, options=options)
    return list(failures(run).values())


def failed_in(failed, name):
    return [test for test in failed if test.routine in library.FAULTS[name].routines]


@pytest.mark.parametrize(("name", "family"), FAMILIES.items())
def test_a_fault_is_found_by_its_family_alone(failed, name, family):
    assert {test.name.partition("[")[0] for test in failed_in(failed, name)} == {family}


@pytest.mark.parametrize("name", ["scopy_long_gap", "sswap_in_openmp", "dscal_resets_rounding"])
def test_the_c_file_fails_with_the_fault_and_passes_without(failed, name):
    assert reproducers.problem(name, failed_in(failed, name)[0].findings[0]) is None
