"""How failures and fixes compare with the baseline, on the page and in the summary alike."""

import csv
import json
from pathlib import Path

import pytest

from results.samples import failing, gtest_log, passing, write


def test_worse_and_no_baseline_are_not_newly_failing(page, red):
    page.open(red)
    assert page.text("h1").endswith(
        "8 tests failing (1 new, 1 worse, 5 with no baseline) from 7 causes, "
        "including 1 slower benchmark"
    )
    tags = dict(zip(page.causes, page.texts(".cause .tag"), strict=True))
    assert tags["saxpy: wrong value"] == "newly failing"
    assert tags["sgemv: wrong value"] == "worse"
    assert tags["strsm: crash"] == "still failing"
    assert tags["dgemm: wrong value"] == "no baseline"
    assert "`sgemv: wrong value`** (worse)" in (red / "summary.md").read_text()
    counts = json.loads((red / "summary.json").read_text())["counts"]
    for status in set(tags.values()):
        page.choose("[name=status]", status)
        assert page.text("#found").startswith(f"{counts[status.replace(' ', '_')]} of 8")


def test_a_test_that_a_narrower_baseline_lacks_has_no_baseline(report):
    write("base", [passing("ddot")], properties={"routines": "ddot"})
    write("head", [failing("ddot"), failing("dgemm")])
    assert report(baseline="base").counts == {"newly_failing": 1, "no_baseline": 1}
    rows = csv.DictReader(Path("out/failures.csv").read_text().splitlines())
    statuses = {row["routine"]: row["status"] for row in rows}
    assert statuses == {"ddot": "newly failing", "dgemm": "no baseline"}


def test_fixed_tests_have_an_address_and_their_old_symptoms(page, red):
    page.open(red, "#fixed")
    assert page.in_view("#fixed")
    assert page.texts("#fixed details tbody :is(th, td)") == [
        "conformance.test_exact[zdotc-col]",
        "was failing: wrote outside its output",
        "openblas-in_order-1of2-rt",
    ]


@pytest.mark.parametrize(
    ("baseline", "reason"),
    [("base.log", "was failing: Difference in entry (3,7)"), ("earlier", "was failing")],
)
def test_another_tools_fixed_test_has_what_the_baseline_knows(report, baseline, reason):
    Path("base.log").write_text(gtest_log())
    Path("head.log").write_text(gtest_log(gemm="       OK "))
    report("base.log", out="earlier")
    (row,) = report("head.log", baseline=baseline).changes["fixed"]
    assert row["reason"].partition(": DPC++")[0] == reason


def test_the_tally_counts_the_cells_that_the_headline_does(page, green):
    page.open(green)
    assert "Passed: 1 test in 1 required cell;" in page.text("h1")
    assert page.text("#tally") == (
        "1 passed, 0 failed, 0 errors, 4 skipped in 1 required cell; "
        "2 passed, 0 failed, 0 errors, 0 skipped in 1 optional cell."
    )
