import contextlib
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix.errors import UsageError
from blasmatrix.results.names import identity, split_routine, subject_of
from results.samples import GEMM, NRM2, TRSM, gtest_log, parse

XML = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="AllTests"><testsuite name="S" tests="99">
<testcase classname="S" name="plain" status="run" time="0"/>
<testcase classname="S" name="old_skip" status="run" result="skipped" time="0"/>
<testcase classname="S" name="disabled" status="notrun" time="0"/>
<testcase classname="S" name="twice" time="0"><failure message="é"/><failure/></testcase>
<testcase classname="S" name="worst" time="0"><skipped/><error>boom</error><failure/></testcase>
<testcase classname="S" name="retried" time="0"><flakyFailure><error/></flakyFailure></testcase>
</testsuite></testsuites>
"""
CTEST = """Test project build
    Start 1: BLAS/CT/A.a  # GetParam() = (0x55d8af1f5480, 1-byte object <01>)
    Start 2: BLAS/RT/A.b
1/5 Test #2: BLAS/RT/A.b ........***Exception: SegFault  0.02 sec
[==========] Running 1 test from 1 test suite.
[ RUN      ] A.b
2/5 Test #1: BLAS/CT/A.a  # GetParam() = (0x55d8af1f5480, 1-byte object <01>) ... Passed 0.01 sec
    Start 3: retried
3/5 Test #3: retried ............***Failed    0.01 sec
    Start 3: retried
    Test #3: retried ............   Passed    0.01 sec
    Start 4: no_binary
4/5 Test #4: no_binary ..........***Not Run   0.00 sec
    Start 5: verbose
5: [==========] Running 0 tests from 0 test suites.
5/5 Test #5: verbose ............   Passed    0.01 sec

60% tests passed, 2 tests failed out of 5

The following tests FAILED:
\t  2 - BLAS/RT/A.b (SEGFAULT)
"""
JSON = json.dumps(
    {
        "testsuites": [
            {
                "name": "S",
                "testsuite": [
                    {"name": "a", "status": "RUN", "result": "COMPLETED"},
                    {"name": "b", "status": "RUN", "result": "SKIPPED"},
                    {"name": "c", "status": "RUN", "failures": [{"failure": "no"}]},
                ],
            }
        ]
    },
    indent=1,
)
SAMPLES = {"xml": (XML, b"PSSFER"), "json": (JSON, b"PSF")}
SAMPLES |= {"gtest": (gtest_log(), b"FPS"), "ctest": (CTEST, b"FPREE")}


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


SAVED = {
    "as written": lambda text: text,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "no final newline": str.rstrip,
    "GitHub": lambda text: "\ufeff" + prefixed("2026-03-01T10:00:00.1234567Z ")(text),
    "gh run view": prefixed("test (cuda)\tRun tests\t2026-03-01T10:00:00.1234567Z "),
    "Jenkins": prefixed("[2026-03-01T10:00:00.123Z] "),
    "time of day": prefixed("10:00:00 "),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_file_reads_the_same_however_it_was_saved(sample, how):
    text, states = SAMPLES[sample]
    clean, saved = parse(text), parse(SAVED[how](text))
    assert saved.states == states
    assert saved.cut_off == ""
    assert saved.names == clean.names
    assert saved.messages == clean.messages


def test_xml_is_read_in_the_encoding_that_it_declares():
    assert parse(XML.replace("UTF-8", "ISO-8859-1").encode("latin-1")).messages[3] == "é"


def test_colours_are_dropped():
    cases = parse(re.sub(r"\[.{10}\] ", "\x1b[0;32m\\g<0>\x1b[m", gtest_log()))
    assert cases.names == [name + "NVIDIA_A100" for name in (GEMM, TRSM, NRM2)]


@pytest.mark.parametrize(
    ("text", "end"),
    [(gtest_log(), "3 test suites ran"), (CTEST, "% tests passed"), (XML, "</testsuites")],
)
def test_a_file_cut_at_any_point_never_reads_as_whole(text, end):
    for length in range(text.index(end) - 16):
        with contextlib.suppress(UsageError):
            cases = parse(text[:length])
            assert cases is None or cases.cut_off, length


def test_a_crash_costs_the_test_that_was_running():
    cases = parse(gtest_log().partition("no newline")[0] + "Segmentation fault\n")
    assert cases.states == b"FE"
    assert "Segmentation fault" in cases.messages[1]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (gtest_log() + "Segmentation fault (core dumped)\n", "crashed after its last test"),
        (gtest_log().replace("3 tests from 3", "9 tests from 3"), "3 of the 9 tests"),
        (gtest_log() + "[  FAILED  ] 0 tests, listed below:\n", "outside any test"),
        ('<testsuites name="AllTests"><testcase name="a"/></testsuites>', "only lists"),
        ('{"testsuites": [{"testsuite": [{"name": "a"}]}]}', "only lists"),
        ('<testsuite><testcase name="a"/><error message="set-up"/></testsuite>', "set-up"),
    ],
)
def test_trouble_outside_any_test_is_noticed(text, why):
    assert why in parse(text).cut_off


def test_repeated_rounds_count_once_and_the_failure_stays():
    rounds = [gtest_log(), gtest_log(gemm="       OK ")]
    text = "".join(f"Repeating all tests (iteration 1) . . .\n{each}" for each in rounds)
    assert parse(text).states == b"FPS"


@pytest.mark.parametrize(
    ("inside", "state"),
    [
        ("<system-out>[ RUN      ] A.a\n[       OK ] A.a</system-out>", b"P"),
        ("<system-out>[ RUN      ] A.a\n</system-out>", b"E"),
        (
            "<system-out>[ RUN      ] A.a\n[This part of the test output was removed</system-out>",
            b"P",
        ),
        ("<system-out>[==========] Running 0 tests from 0 test suites.</system-out>", b"E"),
        (
            "<system-out>[ RUN      ] A.a\n[  SKIPPED ] A.a\n[  PASSED  ] 0 tests.</system-out>",
            b"S",
        ),
        ('<skipped message="Unable to find executable"/>', b"E"),
    ],
)
def test_ctest_is_not_taken_at_its_word(inside, state):
    case = f'<testcase name="A.a" classname="A.a" status="run">{inside}</testcase>'
    assert parse(f"<testsuite>{case}</testsuite>").states == state


def test_a_pytest_rerun_is_one_flaky_test():
    tries = '<testcase classname="m" name="t"/>' * 2
    assert parse(f'<testsuite name="pytest" tests="1">{tries}</testsuite>').states == b"R"
    assert parse(f'<testsuite name="pytest" tests="2">{tries}</testsuite>').states == b"PP"


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('<!DOCTYPE t [<!ENTITY a "aaaa">]><testsuite>&a;</testsuite>', "DTD"),
        ("<testsuite>" * 101, "nest"),
        ('<testsuite name="' + "x" * (18 << 20), "16 MiB"),
        ('{"a":' * 100_000, "damaged"),
        ('<?xml version="1.0"?><project/>', "root element is project"),
        (JSON.replace('"RUN"', '"RAN"'), "RAN"),
        ("*** Test A.a starting.\n", "terse_output"),
    ],
    ids=range(7),
)
def test_refusals_name_their_cause(text, why):
    with pytest.raises(UsageError, match=why):
        parse(text)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(list(SAMPLES)), st.integers(0, 900), st.integers(0, 40), st.binary(max_size=4)
)
def test_damage_gives_cases_or_a_usage_error(sample, start, length, filling):
    data = SAMPLES[sample][0].encode()
    with contextlib.suppress(UsageError):
        cases = parse(data[:start] + filling + data[start + length :])
        assert cases is None or len(cases.names) == len(cases.states)


@pytest.mark.parametrize(
    ("stem", "precision", "routine", "family"),
    [
        ("GemmUsm", "RealSingle", "sgemm", "gemm"),
        ("Her2kUsm", "ComplexDouble", "zher2k", "her2k"),
        ("Nrm2", "ComplexDouble", "dznrm2", "nrm2"),
        ("Iamax", "ComplexSingle", "icamax", "iamax"),
        ("Scal", "ComplexRealSingle", "csscal", "scal"),
        ("Dot", "RealDoubleSingle", "dsdot", "dot"),
        ("Sdsdot", "RealSingle", "sdsdot", "dot"),
        ("Swap", "RealDouble", "dswap", "swap"),
        ("Spr2", "RealSingle", "sspr2", "spr2"),
        ("Omatcopy2", "RealDouble", "domatcopy2", "omatcopy2"),
        ("GraphGemmUsm", "RealSingle", "sgemm", "gemm"),
        ("GemmBatchStrideUsm", "RealHalf", "hgemm_batch_strided", "gemm_batch_strided"),
        ("GemmBias", "Int8Uint8Int32", "gemm_bias_s8u8s32", "gemm_bias"),
        ("GemmBatchUsm", "HalfHalfFloat", "gemm_f16f16f32_batch", "gemm_batch"),
    ],
)
def test_onemath_names(stem, precision, routine, family):
    name = f"BLAS/RT/{stem}TestSuite/{stem}Tests.{precision}Precision/Row_Major_gfx90a_sramecc__"
    assert subject_of(name) == (routine, "row-major")
    assert split_routine(routine)[0] == family


def test_other_names():
    assert subject_of("suite.test_exact[dsymv-col]") == ("dsymv", "column-major")
    assert subject_of("t[gemm_s8s8s32_batch-row]") == ("gemm_s8s8s32_batch", "row-major")
    assert subject_of("org.example.DescopyTest.sdots") == ("", "")


def test_identity_ignores_device_and_address():
    ctest = f"BLAS/RT/{GEMM}gfx90a  # GetParam() = (0x55d8af1f5480, 1-byte object <01>)"
    assert identity(ctest) == identity(f"{GEMM}NVIDIA_A100") != identity(f"{TRSM}NVIDIA_A100")
