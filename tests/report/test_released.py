"""Files that version 0.1.0 wrote, in `released`, still work unchanged."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from blasmatrix.cli import main
from blasmatrix.results import store
from blasmatrix.results.model import Cell, Expectation
from results.samples import attempt, passing

RELEASED = Path(__file__).with_name("released")
OWN = Cell("custom", "in_order", "rt")
GTEST, PERF = replace(OWN, suite="gtest"), replace(OWN, suite="perf")
LIBRARY = "/home/user/project/build/libtiny.so"
THEN = json.loads((RELEASED / "summary.json").read_text())


def causes(found):
    return [{key: cause[key] for key in ("title", "tests", "calls", "command")} for cause in found]


@pytest.mark.parametrize("suffix", [".json", ".xml", ".txt"])
def test_each_kind_of_result_fills_its_cell_with_the_same_causes(report, capsys, suffix):
    paths = [str(path) for path in RELEASED.glob(f"reports/*/*{suffix}")]
    assert main(["report", *paths, "--matrix", str(RELEASED / "matrix.yaml"), "--out", "out"]) == 1
    assert capsys.readouterr().err == ""
    now = json.loads(Path("out/summary.json").read_text())
    assert now["headline"] == THEN["headline"]
    assert now["totals"] == THEN["totals"]
    assert causes(now["causes"]) == causes(THEN["causes"])


@pytest.mark.parametrize("baseline", ["reports", "summary.json"])
def test_a_baseline(report, baseline):
    for cell in (OWN, GTEST, PERF):
        store.write_run(store.read_run(RELEASED / "reports" / cell.file), Path("head"))
    counts = {"still_failing": 3, "known_deviations": 3}
    assert report(baseline=RELEASED / baseline).counts == counts

    run = store.read_run(Path("head", OWN.file))
    run.expectations = [Expectation("known.yaml:1", "a bug", ["dcopy"], ["wrong value"])]
    run.tests = [test for test in run.tests if test.routine != "dscal"]
    next(test for test in run.tests if test.behaviour).behaviour[
        "dcopy: n = 8, x = 3, incx = 0"
    ] = "0"
    store.write_run(run, Path("head"))
    found = report(baseline=RELEASED / baseline)
    assert found.counts == counts | {"gone": 7, "changed_answers": 1}
    assert found.not_compared["the baseline does not record its expectations"] == [OWN.name]


def test_a_history(report):
    run = store.read_run(RELEASED / "reports" / PERF.file)
    store.write_run(replace(run, started="2099"), Path("head"))
    report(history=[RELEASED / "reports/history.jsonl"])
    assert f'["{run.started}",' in Path("out/index.html").read_text()


def test_new_runs_replace_the_results_that_they_cover(report):
    shutil.copytree(RELEASED / "reports", "head", dirs_exist_ok=True)
    attempt("head", [passing("ddot")], GTEST, given_binary="/elsewhere/test_main_blas_rt")
    attempt("head", [passing("ddot")], PERF, given_library=LIBRARY, shapes="dscal:64", seed="0")
    attempt("head", [passing("ddot")], OWN, given_library=LIBRARY, routines="dcopy")
    assert [path.parent.name for path in Path("head").glob("*/earlier-*")] == [OWN.folder]
    attempt("head", [passing("ddot")], OWN, given_library=LIBRARY)
    assert report().headline == "Passed: 3 tests in 3 cells; 1 cell narrowed"


def test_expectations_are_drafted_from_the_newest_runs_only(report, capsys):
    shutil.copytree(RELEASED / "reports", "head", dirs_exist_ok=True)
    assert main(["expect", "head"]) == 0
    assert "routines: ddot" in capsys.readouterr().out
    attempt("head", [passing("ddot")], OWN, given_library="/another.so")
    assert main(["expect", "head"]) == 0
    assert "routines: ddot" not in capsys.readouterr().out
