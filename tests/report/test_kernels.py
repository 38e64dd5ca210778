"""The report tells the kernels that were checked, those only seen, and those that are new."""

import json
from pathlib import Path

import pytest

from blasmatrix.results.model import Kernels
from results.samples import passing, write


@pytest.mark.parametrize("baseline", ["base", "earlier"])
def test_kernels_are_counted_and_new_ones_named(report, baseline):
    write("base", [passing("sgemm")], kernels={"sgemm": Kernels(["old"], ["huge"])})
    now = {"sgemm": Kernels(["huge", "old", "<b>new"], ["vast"]), "ddot": Kernels(["dot"])}
    write("head", [passing("sgemm")], kernels=now)
    report("base", out="earlier")
    found = report(baseline=baseline, out="out")
    assert found.green
    assert "sgemm: 2 kernels: <b>new and vast" in found.markdown
    assert "4 checked and 1 only seen, in 2 routines" in found.markdown
    rows = json.loads(Path("out/summary.json").read_text())["kernels"]
    assert [(row["routine"], row["checked"], row["new"]) for row in rows] == [
        ("sgemm", 3, ["<b>new", "vast"]),
        ("ddot", 1, []),
    ]
    assert "<code>&lt;b&gt;new</code>" in Path("out/index.html").read_text()
