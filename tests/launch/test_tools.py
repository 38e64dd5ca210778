"""Sanitizers, valgrind, gdb, static archives, and files that cannot be loaded."""

import random
import subprocess

import pytest

from blasmatrix import binaries
from blasmatrix.errors import UsageError


def findings(run):
    return [finding for test in run.failures for finding in test.findings]


def test_asan_finds_a_read_past_the_librarys_own_workspace(build, quick, reproduces):
    library = build("-fsanitize=address")
    (found,) = findings(quick(f"--library {library} -- -k exact", FAULT="workspace"))
    assert found.symptom == "sanitizer report"
    assert "heap-buffer-overflow" in found.message
    assert found.arguments["n"] == "11"
    assert reproduces(found, "workspace")


def test_a_sound_build_with_sanitizers_is_clean(build, quick):
    run = quick(f"--library {build('-fsanitize=address,undefined')}")
    assert run.green
    assert run.properties["checked_by"].startswith("libasan")


def test_a_leak_is_still_seen_under_asan(build, quick):
    library = build("-fsanitize=address")
    run = quick(f"--library {library} --routines ddot -- -k leak", FAULT="leak")
    assert [found.symptom for found in findings(run)] == ["leak"]


@pytest.mark.slow
def test_valgrind_finds_it_in_an_ordinary_build(needs, build, quick):
    needs("valgrind")
    run = quick(f"--library {build()} --valgrind --routines ddot -- -k exact", FAULT="workspace")
    (found,) = findings(run)
    assert "Invalid read of size 8" in found.message
    assert found.arguments["n"] == "11"
    assert found.command.endswith("--valgrind")


def test_gdb_stops_where_the_call_enters_the_library(needs, build, shell):
    needs("gdb")
    done = shell(f"blasmatrix debug ddot:n=13 --library {build()} --ex 'print n'")
    assert "$1 = 13" in done.stdout


def archive_of(member):
    subprocess.run(["ar", "rcs", member.with_suffix(".a"), member], check=True)
    return member.with_suffix(".a")


def test_an_archive_compiled_for_programs_is_tested(build, quick):
    archive = archive_of(build("-fPIE", name="blas.o"))
    run = quick(f"--library {archive} -- -k exact", FAULT="remainder chatter")
    assert [found.routine for found in findings(run)] == ["cdotu"]
    assert str(archive) in findings(run)[0].command
    assert "ddot: called" in run.printed


def test_a_crash_in_an_archive_has_its_place(build, quick):
    archive = archive_of(build("-fPIC", name="blas.o"))
    (found,) = findings(quick(f"--library {archive} --routines ddot -- -k memory", FAULT="operand"))
    assert found.diagnosis.functions == ["cblas_ddot"]


def test_an_archive_with_fixed_addresses_is_refused_with_the_cure(build, shell):
    done = shell(f"blasmatrix run --library {archive_of(build('-fno-pic', name='blas.o'))}")
    assert done.returncode == 2
    assert "build it with -fPIC" in done.stderr


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: b"", "is empty"),
        (lambda whole: whole[:5000], "is cut short"),
        (lambda whole: b"MZ" + whole, "for Windows"),
        (lambda whole: b"INPUT(libblas.so.3)", "linker script"),
        (lambda whole: b"!<arch>\n", "without ELF object files"),
        (lambda whole: whole[:16] + b"\x01\x00" + whole[18:], "is an object file"),
        (lambda whole: whole[:18] + b"\x08\x00" + whole[20:], "64-bit little-endian MIPS"),
    ],
)
def test_a_file_that_cannot_be_loaded_gets_its_cause(build, spoil, cause):
    library = build()
    library.write_bytes(spoil(library.read_bytes()))
    with pytest.raises(UsageError, match=cause):
        binaries.identify(library)


def test_a_damaged_file_is_read_or_refused_but_raises_nothing_else(build):
    library, chance = build(), random.Random(1)
    whole, refused = library.read_bytes(), 0
    for _ in range(300):
        damaged = bytearray(whole)
        for _ in range(3):
            # The header, or the table of sections.
            damaged[chance.choice([chance.randrange(64), -chance.randrange(2000)])] ^= 0xFF
        library.write_bytes(damaged)
        try:
            binaries.identify(library)
            binaries.linkage(library)
        except UsageError:
            refused += 1
    assert 0 < refused < 300
