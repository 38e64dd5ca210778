"""The planted library itself, and our reading of netlib's testers."""

import re

import pytest
from planted import entries, library, netlib


def test_every_mutant_in_the_sources_is_listed_and_has_an_entry_point():
    sources = "".join(path.read_text() for path in library.FAULT_FILES + library.SOUND_FILES)
    mutants = library.FAULTS | library.SOUND
    assert len(re.findall(r"(?:FAULT|SOUND)\(", sources)) == len(mutants)
    routines = {routine for mutant in mutants.values() for routine in mutant.routines}
    assert routines <= {entry.name for entry in entries.entries()}


def test_netlib_accepts_the_library_with_nothing_planted(planted_library):
    routines = [entry.name for entry in entries.entries()]
    assert netlib.complaint(planted_library, routines) is None


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("drotg_z", "xblat1d: FAIL"),
        ("strsv_rough_reciprocal", "SUSPECT"),
        ("dgemv_accepts_zero_incx", "NOT DETECTED"),
        ("dgemm_k_zero", "xblat3d: FATAL ERROR"),
        ("zher2k_row_major", "xzcblat3: FATAL ERROR"),
    ],
)
def test_netlib_is_credited_although_its_testers_exit_0(planted_library, name, complaint):
    assert complaint in netlib.complaint(planted_library, library.FAULTS[name].routines, name)
