"""Folding results into a verdict, a summary for the pull request and a page."""

from collections.abc import Iterable
from pathlib import Path

from blasmatrix.errors import UsageError
from blasmatrix.report import exports, markdown, page
from blasmatrix.report.inputs import read_inputs
from blasmatrix.report.speed import read_history
from blasmatrix.report.summary import Verdict, summarise
from blasmatrix.results.files import write_atomically
from blasmatrix.results.model import Cell

__all__ = ["Verdict", "build_report"]


def build_report(
    paths: Iterable[Path | str],
    out: Path | str,
    *,
    baseline: Path | str | None = None,
    expected: Iterable[Cell] = (),
    optional: Iterable[Cell] = (),
    history: Iterable[Path | str] = (),
    allow_new_skips: bool = False,
    allow_empty: bool = False,
) -> Verdict:
    """Read the results in `paths`, write the report's files to `out`, and return the verdict.

    A cell in `expected` must be present. One in `optional` is shown, but never turns the verdict
    red. `baseline` holds results or an earlier report, and `history` earlier performance runs.
    Finding no results is red, unless `allow_empty` says that nothing was meant to run.
    """
    out, given = Path(out), [Path(path) for path in paths]
    # `blasmatrix bench` keeps its history beside its results.
    beside = [path / "history.jsonl" for path in given if (path / "history.jsonl").is_file()]
    earlier = [Path(path) for path in history] or beside
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file, and the report needs a folder")
    base = exports.read_baseline(Path(baseline)) if baseline is not None else None
    not_inputs = [*earlier, *([Path(baseline)] if baseline is not None else [])]
    inputs = read_inputs(given, without=not_inputs)
    plan = dict.fromkeys(optional, False) | dict.fromkeys(expected, True)
    past = read_history(earlier, inputs.notes)
    summary = summarise(
        inputs, base, plan, past, allow_new_skips=allow_new_skips, allow_empty=allow_empty
    )
    files = {
        "index.html": page.render(summary),
        "failures.csv": exports.failures_csv(summary),
        "vendors.md": markdown.vendor_tables(summary.vendors),
        "summary.md": markdown.render(summary),
        "summary.json": exports.summary_json(summary),
    }
    # No old file may pass for this report's. summary.json comes last, and vouches for the rest.
    for name in reversed(files):
        (out / name).unlink(missing_ok=True)
    for name, text in files.items():
        write_atomically(out / name, text)
    return summary.verdict
