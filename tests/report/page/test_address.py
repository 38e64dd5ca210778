"""The address holds the whole view, so links, Back and reloading agree with what is shown."""

from urllib.parse import urlencode

from selenium.webdriver.common.keys import Keys

from report.hostile import PAYLOAD
from report.page.browser import eventually

OPENBLAS_CAUSES = ["saxpy: wrong value", "sgemv: wrong value", "strsm: crash"]


def test_back_undoes_a_filter_and_then_a_whole_search(page, red):
    page.open(red)
    everything = page.causes
    page.type("/")
    page.type("crash")
    searched = page.causes
    assert sorted(searched)[-1] == "strsm: crash"
    page.choose("[name=status]", "still failing")
    assert page.causes == ["strsm: crash"]
    assert page.fragment == "#q=crash&status=still+failing"

    page.driver.back()
    eventually(lambda: page.causes, searched)
    assert page.value("[name=status]") == ""
    page.driver.back()
    eventually(lambda: page.causes, everything)
    assert page.value("[name=q]") == ""
    page.driver.forward()
    eventually(lambda: page.value("[name=q]"), "crash")


def test_a_section_link_keeps_the_filters_in_the_address(page, red):
    page.open(red)
    page.click("#routines a.chip", "d ✗2")
    assert page.causes == ["dgemm: wrong value"]
    page.click("nav a", "Cells")
    assert page.fragment == "#routine=dgemm&backend=cublas&at=cells"

    page.open(red, page.fragment)
    assert page.causes == ["dgemm: wrong value"]
    assert page.in_view("#cells")
    page.click("#clear")
    assert page.fragment == "#at=failures"
    assert len(page.causes) > 1


def test_back_from_a_chip_returns_to_the_heat_map_and_the_whole_list(page, red):
    page.open(red, "#routines")
    everything = page.causes
    page.click("#routines a.chip")
    assert not page.in_view("#routines a.chip")
    page.driver.back()
    eventually(lambda: page.causes, everything)
    eventually(lambda: page.in_view("#routines a.chip"), True)


def test_what_is_open_is_in_the_address(page, red):
    page.open(red)
    assert page.texts(".cause[open]") == []
    page.click(".cause > summary", "dgemm: wrong value")
    eventually(lambda: len(page.texts(".cause .failure")), 2)
    page.click("details.failure > summary")
    eventually(lambda: len(page.texts(".detail")), 2)
    shown = page.text("#causes")
    page.open(red, page.fragment)
    assert page.text("#causes") == shown


def test_a_sharded_tile_shows_its_failures_each_time_it_is_used(page, red):
    page.open(red)
    for _ in range(2):
        page.click(".tile.failed[href*=openblas]")
        assert sorted(page.causes) == OPENBLAS_CAUSES
        assert page.value("[name=cell]") == "openblas-in_order-rt"
        assert page.in_view("#failures")
    page.find("[name=q]").send_keys("crash")
    assert page.causes == ["strsm: crash"]
    page.driver.back()
    page.driver.back()
    eventually(lambda: page.fragment, "")


def test_a_cut_off_tile_leads_to_the_test_that_never_ended(page, red):
    page.open(red)
    page.find(".tile", "cut off").send_keys(Keys.ENTER)
    assert "Column_Major_MI300" in page.text(".failure")
    assert "cut off: the log stops before its summary" in page.text("#found")
    assert page.run("return document.activeElement.id") == "failures"


def test_a_tile_without_failures_leads_to_its_cell(page, green):
    page.open(green)
    page.click(".tile", "could not run")
    assert "there is no NVIDIA GPU" in page.text("#cells .target")
    assert page.in_view("#cells .target")


def test_a_charts_choice_is_in_the_address(page, red):
    page.open(red)
    first = page.chart("speed")
    page.choose("#speed-choice", "mkl-in_order-perf-rt ddot")
    assert page.chart("speed")["this run"] == [512]
    link = page.fragment
    page.driver.back()
    eventually(lambda: page.chart("speed"), first)

    page.open(red, link)
    assert page.chart("speed")["this run"] == [512]
    assert page.in_view("#speed")
    page.click("#speed a", "dgemm:64")
    assert page.chart("speed") == first


def test_the_links_of_version_0_1_0_still_work(page, red):
    page.open(red, "#failure=657b253620")
    assert page.texts(".failure code")[0] == "conformance.test_exact[dgemm-col]"
    assert len(page.texts(".failure")) == 1

    shards = "openblas-in_order-1of2-rt|openblas-in_order-2of2-rt"
    page.follow(urlencode({"cell": shards}))
    assert sorted(page.causes) == OPENBLAS_CAUSES
    assert page.value("[name=cell]") == shards
    for section in ("problems", "grid", "routines", "changes", "behaviour", "accuracy", "speed"):
        page.follow(section)
        assert page.in_view(f"#{section}")


def test_a_link_to_what_the_report_lacks_says_so(page, red, green):
    page.open(red, "#failure=0123456789")
    assert "The linked failure is not on this page" in page.text("#notice")
    assert len(page.causes) > 1
    page.click("#clear")
    assert page.texts("#notice") == []

    page.open(green, "#failure=0123456789&accuracy=zrot&at=speed")
    assert "no test fails in this report" in page.text("#notice")
    assert "no accuracy chart for “zrot”" in page.text("#notice")
    assert "no part “speed”" in page.text("#notice")
    page.click("nav a", "Cells")
    assert page.in_view("#cells")


def test_text_in_the_address_stays_text(page, red):
    keys = ("q", "backend", "cell", "routine", "status", "speed", "open", "at")
    page.open(red, f"#{urlencode(dict.fromkeys(keys, PAYLOAD))}&%zz")
    assert "<img src=victim" in page.text("#notice")
    assert page.each("img, [onerror]", "node.tagName") == []
    assert page.causes == []
