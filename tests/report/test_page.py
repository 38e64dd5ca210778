"""The page, in Chromium, opened from disk with the network off."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from blasmatrix.results.model import Cell, Timing
from report.hostile import write_hostile_run
from results.samples import failing, passing, skipped, write

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(
    not CHROMIUM and os.environ.get("CI") != "true", reason="needs chromium"
)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Open out/index.html. Any error or request for another file fails the test."""
    context, trouble = browser.new_context(offline=True), []

    def open_page(fragment=""):
        page, address = context.new_page(), Path("out/index.html").resolve().as_uri()
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda r: r.url.startswith((address, "blob:")) or trouble.append(r.url))
        page.goto(address + fragment)
        return page

    yield open_page
    context.close()
    assert trouble == []


@pytest.fixture
def example(report):
    detail = {"arguments": {"transa": "T"}, "picture": ["#..", ".# "], "reproducer": "int main;"}
    detail |= {"rule": "beta-zero", "repeats": False}
    accurate = passing("ddot", accuracy=[(8, 0.0), (64, 0.25)], behaviour={"NaN": "kept"})
    write("base", [failing("strsm", symptom="crash")], "blis in_order rt")
    write("head", [failing("strsm", symptom="crash"), skipped("ddot")], "blis in_order rt")
    write("head", [failing("dgemm", **detail), passing("strsm"), accurate], "cublas graph ct")
    timings = [
        Timing(f"dgemm {n}", "dgemm", n, n / 1e6, gflops=n, ratio=1.0, low=0.9, high=1.1)
        for n in (64, 256)
    ]
    for folder, started in (("past", "2025"), ("head", "2026")):
        cell = Cell("mkl", "in_order", "rt", suite="perf")
        write(folder, [passing("dgemm")], cell, timings=timings, started=started)
    report(baseline="base", history=["past"])


def test_search_and_filters(example, visit):
    page = visit()
    causes = page.locator(".cause > summary b")
    expect(causes).to_have_text(["dgemm: wrong value", "strsm: crash"])
    page.keyboard.press("/")
    page.keyboard.type("TRANSA=t")
    expect(causes).to_have_text(["dgemm: wrong value"])
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Since the baseline").select_option("still failing")
    expect(causes).to_have_text(["strsm: crash"])
    page.locator("#routines a", has_text="d ✗1").click()
    expect(causes).to_have_text(["dgemm: wrong value"])
    page.locator("#grid tr", has_text="blis").get_by_role("link").press("Enter")
    expect(causes).to_have_text(["strsm: crash"])
    expect(page.locator(".cause > summary")).to_be_focused()


def test_a_link_opens_one_failure_with_its_picture_and_reproducer(example, visit):
    page = visit(visit().get_by_text("Link to this failure").get_attribute("href"))
    expect(page.locator(".failure")).to_have_count(1)
    expect(page.locator(".failure")).to_contain_text("Breaks beta-zero")
    expect(page.locator(".failure")).to_contain_text("may not repeat")
    expect(page.locator("dl")).to_have_text("transaT")
    expect(page.get_by_role("img", name="2 of 5 shown are wrong")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_text("Download the reproducer").click()
    assert download.value.path().read_text() == "int main;"
    assert download.value.suggested_filename.endswith(".c")


def test_charts_and_vendor_panels(example, visit):
    page = visit()

    def lines(name):
        script = "id => Chart.getChart(id).data.datasets.map(s => s.data.map(point => point.y))"
        return page.evaluate(script, f"{name}-chart")

    assert lines("accuracy") == [[1e-4, 0.25], [1, 1]]
    assert lines("speed") == [[64, 256]] * 2
    assert [0.9, 1.1] in lines("ratio")
    assert lines("history") == [[1, 1]] * 2
    expect(page.locator("#routines tr", has_text="dot").locator("td")).to_have_text(["d –", "d ✓"])
    expect(page.locator("#behaviour td")).to_have_text(["–", "kept"])


def test_phone_and_dark(example, visit):
    page = visit()
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 28)")
    page.get_by_role("button", name="Light or dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_hostile_text_stays_text(report, visit):
    write_hostile_run("head")
    report()
    page = visit()
    expect(page.locator(".failure pre").first).to_contain_text("</script><img src=victim")
    expect(page.locator("img, [onerror]")).to_have_count(0)
    assert page.title().startswith("Failed")


def test_many_failures_are_paged_and_the_rest_accounted_for(report, visit):
    cases = (f'<testcase name="t{n}"><failure message="no"/></testcase>' for n in range(7000))
    Path("head/many.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")
    report()
    page = visit()
    expect(page.get_by_role("status")).to_contain_text("Another 1,000 did not fit")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".failure")).to_have_count(28)
    expect(page.get_by_label("Since the baseline")).to_be_hidden()
