import json
from types import SimpleNamespace

import pytest

from blasmatrix.report import build_report


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Report on paths below the working folder, `head` by default, and read the outputs back."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "head").mkdir()

    def build(*paths, out="out", **options):
        verdict = build_report(paths or ["head"], out, **options)
        found = SimpleNamespace(**json.loads((tmp_path / out / "summary.json").read_text()))
        assert found.green == verdict.green
        assert found.totals == verdict.totals
        found.markdown = (tmp_path / out / "summary.md").read_text()
        found.states = {cell["name"]: cell["state"] for cell in found.cells}
        found.counts = {kind: count for kind, count in found.counts.items() if count}
        return found

    return build
