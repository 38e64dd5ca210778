"""What the page says beside its failures."""

import math
import shutil

import pytest

from blasmatrix.perf.verdicts import FALSE_ALARMS, DecisionRule, Pair
from blasmatrix.report import speed
from blasmatrix.report.inputs import read_inputs
from blasmatrix.results.model import Timing
from report.hostile import write_hostile_run
from report.test_released import RELEASED
from results.samples import passing, write


def test_a_green_page_says_what_did_not_run(page, green):
    page.open(green)
    assert "Not run: 2 cells, " in page.text("header")
    assert "1 API, some calls and tests." in page.text("header")
    assert "Nothing ran with the API ct." in page.texts("#not-run li")
    assert "netlib" in page.text("#not-run li")
    assert "openblas," not in page.text("#not-run li")
    assert page.rows("#not-run") == [
        ["there is no NVIDIA GPU", "cublas-graph-ct"],
        ["it runs nightly", "mkl-in_order-rt"],
        ["test_leaks: it is too slow", "openblas-in_order-rt"],
        ["calls (8) zhemv: each may end the process", "openblas-in_order-rt"],
    ]
    assert "has no tile, nothing ran" in page.text("#grid p")


def test_skipped_tests_are_listed_by_reason(page, green):
    page.open(green)
    assert page.text("#skipped p") == (
        "4 tests skipped: 1 as known deviations, and 3 for these reasons."
    )
    assert [row[:3] for row in page.rows("#skipped")] == [
        ["2", "the library does not define …", "hgemm and ssum"],
        ["1", "libraries do not agree on its arguments", "sdgmm"],
    ]
    page.click("#skipped a")
    assert "it sums in single precision" in page.text(".target")


def test_the_accuracy_chart_tells_known_deviations_from_failures(page, green, red):
    page.open(green)
    assert page.chart("accuracy") == {
        "openblas": [0.5, 1e14],
        "bound": [1, 1],
        "known deviation": [1e14],
    }
    page.open(red)
    assert page.chart("accuracy") == {"cublas": [1e-4, 40], "bound": [1, 1], "fails": [40]}


def test_speed_states_its_rule_and_marks_what_is_slower(page, red):
    page.open(red)
    assert "above 1.025 and its whole interval above 1.012" in page.text("#speed p")
    assert "99% confidence" in page.text("#speed p")
    assert page.chart("ratio") == {"this run": [1, 1.042], "no change": [1, 1], "slower": [1.042]}
    assert page.chart("speed")["slower"] == [256]
    assert page.chart("history") == {"dgemm:256": [1, 1], "dgemm:64": [1, 1]}
    assert page.rows("#speed")[0][:3] == ["dgemm:256", "slower", "1.042× (1.022 to 1.062)"]


@pytest.mark.parametrize("percent", [5, 25])
def test_the_stated_rule_is_the_one_that_judges(tmp_path, percent):
    facts = {"timings": [Timing("a", "ddot", 1, 1.0)], "properties": {"threshold": f"{percent}%"}}
    write(tmp_path, [passing("ddot")], **facts)
    (limits,) = speed.slower_limits(read_inputs([tmp_path]).results)

    def verdict(ratio, low):
        pairs = [Pair(math.log(ratio))] * 5
        return DecisionRule(percent / 100, 1).judge(pairs, drift=math.log(ratio / low)).verdict

    assert verdict(limits.ratio + 1e-4, limits.low + 1e-4) == "slower"
    assert verdict(limits.ratio - 1e-4, limits.low + 1e-4) != "slower"
    assert verdict(limits.ratio + 1e-4, limits.low - 1e-4) != "slower"
    assert speed.CONFIDENCE == 1 - FALSE_ALARMS


def test_the_backends_are_side_by_side_with_failures_first(page, red):
    page.open(red)
    backends = ["cublas", "openblas", "rocblas (imported)", "blis", "clblast", "netlib"]
    assert page.each("#routines thead th", "node.textContent") == ["Routine", *backends]
    assert page.rows("#routines")[-1] == ["dotc", "", "✓ z", "", "", "", ""]
    assert page.rows("#behaviour") == [["trsm: NaN", "kept", *["–"] * 5]]


def test_results_of_version_0_1_0_give_a_whole_page(page, report):
    shutil.copytree(RELEASED / "reports", "head", dirs_exist_ok=True)
    found = report(baseline=RELEASED / "summary.json")
    page.open("out")
    assert page.causes == [cause["title"] for cause in found.causes]
    assert {"Grid", "Routines", "Speed", "Accuracy", "Cells"} <= set(page.texts("nav a"))
    page.click(".cause > summary")
    page.click(".cause a", "Link to this failure")
    assert found.causes[0]["command"] in page.texts(".detail pre")


def test_hostile_text_stays_text(page, report):
    write_hostile_run("head")
    report()
    page.open("out")
    page.click(".tile[href*='=']")
    assert "</script><img src=victim" in page.text(".failure pre")
    assert page.each("img, [onerror]", "node.tagName") == []
    assert page.driver.title.startswith("Failed")
