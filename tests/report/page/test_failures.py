"""Searching the failures, counting them, and looking at one."""

import json
import re
from pathlib import Path
from urllib.parse import urlencode

from selenium.webdriver.common.keys import Keys

from blasmatrix.report import build_report
from blasmatrix.results.model import Cell, Diagnosis
from report.page.browser import eventually
from results.samples import failing, passing, write


def test_a_name_or_an_argument_matches_whole_and_other_words_match_the_text(page, red):
    expected = {
        "dgemm": ["dgemm: slower", "dgemm: wrong value"],
        "gemmt": ["dgemmt: crash and hang"],
        "openblas": ["saxpy: wrong value", "sgemv: wrong value", "strsm: crash"],
        "n=1": ["dgemm: wrong value"],
        "TRANSA=t cublas": ["dgemm: wrong value"],
        "cublas dgem": ["dgemm: wrong value", "dgemmt: crash and hang"],
        'cublas "dgemm"': ["dgemm: wrong value", "dgemmt: crash and hang"],
        '"takes longer"': ["dgemm: slower"],
        "libblas.so": [],
        "blis": [],
    }
    page.open(red)
    for query, causes in expected.items():
        page.follow(urlencode({"q": query}))
        assert sorted(page.causes) == causes, query


def test_the_list_counts_what_the_headline_and_the_summary_do(page, red):
    summary = json.loads((red / "summary.json").read_text())
    page.open(red)
    assert page.text("#found") == "8 failing tests from 7 causes."
    assert re.search(r"8 tests failing .*from 7 causes", page.text("h1"))
    assert page.text("#tally").removesuffix(".") in (red / "summary.md").read_text()
    assert page.causes == [cause["title"] for cause in summary["causes"]]
    sizes = [int(text.split()[0]) for text in page.texts(".cause .count")]
    assert sizes == [cause["tests"] for cause in summary["causes"]]


def test_each_tile_and_chip_counts_what_its_list_does(page, red):
    page.open(red)
    in_tiles = 0
    for selector, pattern in ((".tile[href*='=']", r"(\d+) failed"), ("a.chip", r"✗(\d+)")):
        for text, link in page.each(selector, "[node.textContent, node.hash]"):
            count = int(re.search(pattern, text)[1])
            page.follow(link)
            assert page.text("#found").startswith(f"{count} of 8 failing tests")
            in_tiles += count if "cell=" in link else 0
    assert in_tiles == 8


def test_failures_in_optional_cells_are_counted_apart(page, report):
    write("head", [failing("dgemm"), failing("sgemm")], "blis in_order rt")
    write("head", [passing("dgemm"), failing("ddot")])
    found = report(optional=[Cell("blis", "in_order", "rt")])
    page.open("out")
    assert found.headline == "Failed: 1 test failing from 1 cause"
    assert page.text("#found") == (
        "3 failing tests from 2 causes. The verdict leaves out the 2 in optional cells."
    )


def test_tests_that_do_not_fit_the_page_are_still_counted(page, report):
    cases = "".join(
        f'<testcase name="t{n}"><failure message="no"/></testcase>' for n in range(3500)
    )
    Path("head/one.xml").write_text(f"<testsuite>{cases}</testsuite>")
    Path("head/two.xml").write_text(f'<testsuite>{cases}<testcase name="u"/></testsuite>')
    report()
    page.open("out", "#cell=two")
    assert page.text("#found") == "3,500 of 7,000 failing tests, from 1 cause."
    assert "1,000 more tests did not fit" in page.text(".cause")
    page.click(".cause button", "Show more")
    assert len(page.texts(".failure")) == 29
    assert page.texts("[name=status]") == []
    page.find("[name=q]").send_keys("t")
    assert "Another 1,000 did not fit this page and were not searched" in page.text("#found")


def test_a_cause_opens_with_a_confirmed_failure_and_its_c_file(page, red):
    page.open(red, "#routine=dgemm&backend=cublas")
    assert "Breaks the rule beta-zero" in page.text(".detail")
    assert page.texts(".arguments div") == ["transaT", "n1"]
    assert page.each("figure svg", "node.ariaLabel") == ["2 of 5 shown are wrong"]
    page.click(".detail a", "Download the C file")
    eventually(lambda: [file.read_text() for file in page.folder.glob("*.c")], ["int main;"])

    page.click("details.failure > summary")
    eventually(lambda: "may not repeat" in page.text("details.failure"), True)
    assert "It has no C file, since" in page.text("details.failure")
    page.click("details.failure a", "Link to this failure")
    assert page.texts(".failure code") == ["conformance.test_exact[dgemm-row]"]


def test_copying_a_command_says_whether_it_worked(page, red):
    page.open(red, "#routine=strsm")
    page.click("button", "Copy the command")
    eventually(lambda: page.text(".outcome"), "Copied.")
    page.find("[name=q]").send_keys(Keys.CONTROL, "v")
    assert page.value("[name=q]") == "blasmatrix repro strsm-1"

    page.open(red, "#routine=strsm")
    page.run("navigator.clipboard.writeText = () => Promise.reject(new Error())")
    page.click("button", "Copy the command")
    eventually(lambda: "would not copy" in page.text(".outcome"), True)
    assert page.run("return getSelection().toString()") == "blasmatrix repro strsm-1"


def test_a_finding_shows_its_trigger_and_place_and_offers_a_bug_report(page, tmp_path):
    test = failing("ddot", symptom="crash", reproducer="int main; /* ``` </pre> */")
    trigger = [{"n % 16": ["15"]}]
    test.findings[0].diagnosis = Diagnosis("1", ["ddot"], ["crash"], trigger, 9, 9, place="<b>k")
    write(tmp_path / "in", [test], "openblas in_order rt")
    build_report([tmp_path / "in"], tmp_path)
    page.open(tmp_path)
    assert "Trigger n % 16 = 15 (right for 9 of 9 fresh calls)" in page.text(".cause")
    assert "Place <b>k" in page.text(".cause")
    page.click("summary", "A bug report for the library's makers")
    fenced = "````c int main; /* ``` </pre> */ ````"
    eventually(lambda: fenced in page.text(".cause details .copyable"), True)
