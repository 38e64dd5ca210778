"""Real output of many tools, with counts worked out independently."""

import json

import pytest

from results.samples import SHARED

CORPUS = SHARED / "report-corpus"
if not CORPUS.exists():
    pytest.skip("needs the corpus of result files", allow_module_level=True)
EXPECTED = json.loads((CORPUS / "expected.json").read_text())
WITH_A_CLUE = "ctest-no-device ctest-exit0 ctest-missing-binary gtest-list-tests pytest-rerun"


@pytest.mark.parametrize("name", EXPECTED)
def test_counts(report, name):
    found, counts = report(CORPUS / name), EXPECTED[name]
    if counts.get("invalid"):
        assert not found.green
        assert f"{name} is unreadable" in found.markdown
    else:
        assert found.totals == counts
        assert found.green == (counts["passed"] > 0 and counts["failed"] + counts["errors"] == 0)


@pytest.mark.parametrize("name", WITH_A_CLUE.split())
def test_a_misleading_file_is_red(report, name):
    assert not report(CORPUS / "misleading" / f"{name}.xml").green
