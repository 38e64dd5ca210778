"""Folding results into a verdict, a summary for the pull request and a page."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from blasmatrix.errors import UsageError
from blasmatrix.report import exports, markdown, page
from blasmatrix.report.baseline import read_baseline
from blasmatrix.report.inputs import read_inputs
from blasmatrix.report.plan import ExpectedCell
from blasmatrix.report.speed import read_history
from blasmatrix.report.summary import Verdict, summarise
from blasmatrix.results.files import write_atomically
from blasmatrix.results.model import Cell
from blasmatrix.results.work import Work

__all__ = ["Verdict", "build_report"]

# One path, or several.
Paths = Path | str | Iterable[Path | str]


def build_report(
    paths: Paths,
    out: Path | str,
    *,
    baseline: Path | str | None = None,
    expected: Iterable[Cell] = (),
    optional: Iterable[Cell] = (),
    work: Mapping[Cell, Work] | None = None,
    idle: Mapping[Cell, str] | None = None,
    history: Paths = (),
    allow_new_skips: bool = False,
    allow_empty: bool = False,
) -> Verdict:
    """Read the results in `paths`, write the report's files to `out`, and return the verdict.

    A cell in `expected` must be present. One in `optional` is shown, but never turns the verdict
    red. `work` is what a run must have done to fill its cell, and `idle` says why the matrix's
    other cells were not run. `baseline` holds results or an earlier report, and `history` earlier
    performance runs. Finding no results is red, unless `allow_empty` says that none were due.
    """
    out, given = Path(out), _listed(paths)
    # `blasmatrix bench` keeps its history beside its results.
    beside = [path / "history.jsonl" for path in given if (path / "history.jsonl").is_file()]
    earlier = _listed(history) or beside
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file, and the report needs a folder")
    base = read_baseline(Path(baseline)) if baseline is not None else None
    not_inputs = [*earlier, *([Path(baseline)] if baseline is not None else [])]
    inputs = read_inputs(given, without=not_inputs)
    required = dict.fromkeys(optional, False) | dict.fromkeys(expected, True)
    plan = {cell: ExpectedCell(required[cell], (work or {}).get(cell)) for cell in required}
    past = read_history(earlier, inputs.notes)
    summary = summarise(
        inputs,
        base,
        plan,
        idle or {},
        past,
        allow_new_skips=allow_new_skips,
        allow_empty=allow_empty,
    )
    files = {
        "index.html": page.render(summary),
        "failures.csv": exports.failures_csv(summary),
        "vendors.md": markdown.vendor_tables(summary.vendors),
        "summary.md": markdown.render(summary),
        "summary.json": exports.summary_json(summary),
    }
    # No old file may pass for this report's. summary.json comes last, to show that all are there.
    for name in reversed(files):
        (out / name).unlink(missing_ok=True)
    for name, text in files.items():
        write_atomically(out / name, text)
    return summary.verdict


def _listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, Path | str) else [Path(path) for path in paths]
