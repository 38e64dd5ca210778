"""Fetch a workflow run's results and its baseline. Artifacts are data: none is ever unpacked."""

import io
import itertools
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from blasmatrix.ci import history, matrix
from blasmatrix.ci.github import Client, GitHubError
from blasmatrix.errors import BlasmatrixError
from blasmatrix.results.files import write_atomically
from blasmatrix.results.sources import UNREADABLE

MAX_ARTIFACT_BYTES = 128 << 20
BASELINE_CANDIDATES = 20
# An artifact's record has no attempt, and its id does not always grow, so the name holds it.
_NAME = re.compile(r"blasmatrix-(plan|report|cell-.+)-(\d{1,6})")

Record = Mapping[str, Any]


def download_run(client: Client, run: int, out: Path) -> Iterator[str]:
    """Fill `out` with plan.json, results/, baseline/ and history.jsonl; say what is missing."""
    artifacts = _latest_artifacts(client, run)
    if "plan" not in artifacts:
        raise BlasmatrixError(f"run {run} has no plan: its first job failed, or has yet to run")
    plan = _members(client, artifacts["plan"], "plan.json")
    write_atomically(out / "plan.json", plan.get("plan.json", b""))
    (out / "results").mkdir()
    jobs = client.each(f"actions/runs/{run}/jobs", "jobs", filter="latest")
    started = {job["name"].rpartition(" / ")[2]: job["started_at"] or "" for job in jobs}
    for planned in matrix.load(out / "plan.json").cells:
        name = planned.cell.name
        artifact = artifacts.get(f"cell-{name}")
        if not artifact:
            yield f"{name}: no results"
        elif (artifact["created_at"] or "") < started.get(name, ""):
            yield f"{name}: its re-run left no results"
        else:
            try:
                data = client.download(artifact, MAX_ARTIFACT_BYTES)
                write_atomically(out / "results" / f"{name}.zip", data)
            except GitHubError as error:
                if error.code not in (410, 413):
                    raise
                yield f"{name}: {error}"
    yield _baseline(client, run, out / "baseline")
    history.extend(out / "baseline/history.jsonl", out / "results", out / "history.jsonl")


def _latest_artifacts(client: Client, run: int) -> dict[str, Record]:
    named = [
        (int(found[2]), found[1], artifact)
        for artifact in client.each(f"actions/runs/{run}/artifacts", "artifacts")
        if (found := _NAME.fullmatch(artifact["name"]))
    ]
    return {what: artifact for _, what, artifact in sorted(named, key=lambda each: each[0])}


def _members(client: Client, artifact: Record, *names: str) -> dict[str, bytes]:
    data = client.download(artifact, MAX_ARTIFACT_BYTES)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            found = {info.filename: info for info in archive.infolist() if info.filename in names}
            for name, info in found.items():
                packed = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                if info.file_size > MAX_ARTIFACT_BYTES or not packed:
                    raise ValueError(f"{name} is too large, or not compressed with deflate")
            return {name: archive.open(i).read(MAX_ARTIFACT_BYTES) for name, i in found.items()}
    except UNREADABLE as error:
        raise BlasmatrixError(f"cannot read the artifact {artifact['name']}: {error}") from None


def _baseline(client: Client, run: int, out: Path) -> str:
    """The default branch's latest earlier report. Nightly runs follow the nightly before."""
    this = client.get(f"actions/runs/{run}")
    branch = client.get("")["default_branch"]
    runs = client.each(
        f"actions/workflows/{this['workflow_id']}/runs",
        "workflow_runs",
        branch=branch,
        event="schedule" if this["event"] == "schedule" else "push",
        status="completed",
    )
    # A pull request's re-run may use a later baseline; the branch's own runs only look back.
    usable = (each for each in runs if this["event"] == "pull_request" or each["id"] < run)
    for other in itertools.islice(usable, BASELINE_CANDIDATES):
        report = _latest_artifacts(client, other["id"]).get("report")
        if report and not report["expired"]:
            files = _members(client, report, "summary.json", "history.jsonl")
            if "summary.json" in files:
                for name, data in files.items():
                    write_atomically(out / name, data)
                return f"Baseline: run {other['id']}, at {other['head_sha']:.7} on {branch}"
    return f"No baseline: {branch} has no recent report"
