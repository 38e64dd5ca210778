import json
import math
import os
from pathlib import Path

import junitparser
import pytest
import xmlschema
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix.errors import UsageError
from blasmatrix.results import store, writers
from blasmatrix.results.files import write_atomically
from blasmatrix.results.manifest import decode_run
from blasmatrix.results.model import Cell, Outcome, Run, TestResult, Timing
from blasmatrix.results.parsed import ParsedFile
from results.samples import failing, parse, passing, skipped, write

CELL = Cell("cublas", "graph", "ct", "tf32", "", (2, 3))
ERROR = TestResult("conformance", "test_setup", Outcome.ERROR, 0.1234567, "no device")
TESTS = [passing("dgemm"), failing("strsm"), skipped("dsdot", "loses bits", known=True), ERROR]
ANY_TEXT = st.text(st.characters()) | st.sampled_from(
    ["[       OK ] a.b", "x\n[ RUN      ] y", "\udcff\x00\x1b[31m", "]]>", "[==========] 0 tests"]
)


def test_a_run_reads_back_equal(tmp_path):
    timing = Timing("dgemm 64", "dgemm", 64, 1e-5, ratio=1.1, verdict="slower")
    run = Run(CELL, {"seed": "1"}, "abc", 2, True, TESTS, ["old"], [timing], "2026-01-01T00:00:00")
    path = store.write_run(run, tmp_path)
    assert path == tmp_path / "cublas-graph-tf32-2of3" / "test_main_blas_ct.json"
    assert store.read_run(path) == run


def test_junit_shows_the_cell_and_a_known_deviation_to_other_readers(tmp_path):
    path = write(tmp_path, TESTS, CELL, properties={"seed": "7"}).with_suffix(".xml")
    (suite,) = junitparser.JUnitXml.fromfile(str(path))
    properties = {each.name: each.value for each in suite.properties()}
    assert properties.items() >= {"backend": "cublas", "api": "ct", "seed": "7"}.items()
    assert suite.tests == 4
    assert suite.failures == 1
    assert suite.errors == 1
    assert suite.skipped == 1
    assert "loses bits" in list(suite)[2].result[0].message


@pytest.mark.skipif(
    not {"JUNIT_SCHEMA", "CI"} & set(os.environ), reason="JUNIT_SCHEMA must name junit-10.xsd"
)
def test_junit_is_valid(tmp_path):
    path = write(tmp_path, [*TESTS, passing("daxpy", flaky=True)]).with_suffix(".xml")
    validator = xmlschema.XMLSchema(os.environ["JUNIT_SCHEMA"])
    validator.validate(path)
    assert not validator.is_valid(path.read_text().replace("<testcase name=", "<testcase nom="))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(ANY_TEXT, ANY_TEXT, st.sampled_from(Outcome), st.booleans()), max_size=5),
    st.booleans(),
)
def test_all_three_formats_tell_the_same_story_whatever_the_text(rows, completed):
    tests = [
        TestResult("a", f"b{name}", outcome, message=message, known=special, flaky=special)
        for name, message, outcome, special in rows
    ]
    run = Run(CELL, {"device": rows[0][1] if rows else ""}, completed=completed, tests=tests)
    for data in (writers.junit(run), writers.log(run), store.encode_run(run)):
        parsed = parse(data)
        assert parsed.states == ParsedFile.of(run).states
        assert parsed.run.cell == CELL
        assert parsed.run.completed == completed


def test_a_figure_that_json_cannot_hold_stays_over_every_bound():
    run = Run(CELL, tests=[passing("dgemm", accuracy=[(8, math.inf), (9, math.nan)])])
    (test,) = decode_run(store.encode_run(run).decode()).tests
    assert all(ratio > 1e300 for _, ratio in test.accuracy)


def test_a_new_run_takes_commit_and_attempt_from_ci(monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_SHA", "f00")
    monkeypatch.setenv("GITHUB_RUN_ATTEMPT", "3")
    assert store.new_run(CELL).commit == "f00"
    assert store.new_run(CELL).attempt == 3
    monkeypatch.delenv("GITHUB_SHA")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert store.new_run(CELL).commit == ""


def test_a_newer_format_is_refused(tmp_path):
    path = write(tmp_path, TESTS)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2, "run": "other"}))
    with pytest.raises(UsageError, match=r"format 2.*upgrade"):
        store.read_run(path)


@pytest.mark.parametrize(
    ("tests", "completed", "green"),
    [
        ([passing("dgemm"), skipped("sgemm")], True, True),
        ([passing("dgemm")], False, False),
        ([skipped("sgemm")], True, False),
        ([], True, False),
        ([passing("dgemm"), ERROR], True, False),
    ],
)
def test_green(tests, completed, green):
    assert Run(CELL, completed=completed, tests=tests).green is green


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_atomically(tmp_path / "a", "old")
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "a", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
