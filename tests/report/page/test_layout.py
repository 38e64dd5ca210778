"""The page on a desktop and a phone, light and dark, and to an accessibility checker."""

import os
from pathlib import Path

import pytest

from report.page.browser import DESKTOP, PHONE
from results.samples import passing, write

BACKGROUND = "getComputedStyle(node).backgroundColor"
OVERFLOWING = "node.scrollWidth > node.clientWidth ? node.ariaLabel || node.tagName : null"
AXE_RUN = """
const nodes = (rule) => rule.nodes.map((node) => `${rule.id}: ${node.html.slice(0, 200)}`);
return axe.run({resultTypes: ["violations"]}).then((found) => found.violations.flatMap(nodes));
"""


@pytest.fixture(scope="module")
def axe():
    """The source of axe-core, which `.ci/run` fetches."""
    if "AXE_CORE" not in os.environ and os.environ.get("CI") != "true":
        pytest.skip("needs AXE_CORE, the path of axe.min.js")
    return Path(os.environ["AXE_CORE"]).read_text("utf-8")


def test_a_phone_shows_the_verdict_and_every_cause_within_two_screens(page, red):
    page.open(red, size=PHONE)
    assert page.in_view("h1")
    assert page.in_view(".cause")
    bottoms = page.each(".cause", "node.getBoundingClientRect().bottom")
    assert len(bottoms) == 7
    assert max(bottoms) <= 2 * PHONE[1]


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_nothing_is_cut_off_at_the_side(page, red, green, size):
    for folder, fragment in ((red, "#routine=dgemm&backend=cublas&at=routines"), (green, "")):
        page.open(folder, fragment, size)
        assert set(page.each("html, nav, .table", OVERFLOWING)) == {None}


def test_the_heat_map_shows_fifteen_backends_on_a_desktop(page, report):
    tests = [passing("sgemm"), passing("gemm_bf16bf16f32"), passing("zomatcopy_batch_strided")]
    for number in range(15):
        write("head", tests, f"openblas in_order rt Sandybridge{number}")
    report()
    page.open("out", "#routines")
    assert len(page.texts("#routines thead th")) == 16
    assert page.each("#routines .table", OVERFLOWING) == [None]


def test_the_theme_outlasts_a_reload(page, green):
    def is_kept():
        page.open(green)
        before = page.each("body", BACKGROUND)
        page.click("#theme")
        chosen = page.each("body", BACKGROUND)
        assert chosen != before
        page.driver.refresh()
        return page.each("body", BACKGROUND) == chosen

    # Chromium stores a local file's data in its own time, and a reload at once can lose it.
    assert any(is_kept() for _ in range(5))


@pytest.mark.parametrize(
    ("verdict", "size", "other_theme"),
    [("red", DESKTOP, False), ("red", PHONE, True), ("green", DESKTOP, True)],
    ids=["red-desktop", "red-phone-dark", "green-dark"],
)
def test_the_accessibility_checker_finds_nothing(page, axe, red, green, verdict, size, other_theme):
    page.open({"red": red, "green": green}[verdict], "#routine=dgemm&backend=cublas", size)
    if other_theme:
        page.click("#theme")
    assert page.run(axe + AXE_RUN) == []
