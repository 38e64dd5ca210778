"""Fetch a workflow run's results and its baseline. Artifacts are data: none is ever unpacked.

Each download is one of the repository's requests. So the `verdict` job hands in the archives that
GitHub's own action has fetched, and passes on all that it used as the one artifact `collected`.
"""

import io
import itertools
import re
import zipfile
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from blasmatrix.ci import history, matrix
from blasmatrix.ci.github import Client, GitHubError
from blasmatrix.ci.trigger import Trigger
from blasmatrix.errors import BlasmatrixError
from blasmatrix.results.files import write_atomically
from blasmatrix.results.sources import UNREADABLE

MAX_ARTIFACT_BYTES = 128 << 20
BASELINE_CANDIDATES = 3
# An artifact's record has no attempt, and its id does not always grow, so the name holds it.
_NAME = re.compile(r"blasmatrix-(plan|report|collected|cell-.+)-(\d{1,6})")
_BASELINE = "baseline.zip"
_EXPIRED_OR_HUGE = (410, 413)

Record = Mapping[str, Any]


class Collector:
    """Fills `out` with plan.json, results/, baseline/, history.jsonl and archives/.

    `fetched` is a folder of the run's archives, each named as its artifact.
    """

    def __init__(self, client: Client, trigger: Trigger, out: Path, fetched: Path | None) -> None:
        self._client, self._trigger, self._out = client, trigger, out
        self._artifacts = _latest_artifacts(client, trigger.run)
        self._follows_verdict = False
        self._held: dict[str, bytes] = {}
        if fetched:
            self._held = {path.name: path.read_bytes() for path in fetched.glob("*.zip")}
        elif collected := self._artifacts.get("collected"):
            try:
                self._held = _members(client.download(collected, MAX_ARTIFACT_BYTES), "*.zip")
                self._follows_verdict = True
            except BlasmatrixError as error:
                print(f"Each artifact is fetched by itself: {error}")

    def collect(self) -> Iterator[str]:
        """Do the work, and say what is missing."""
        self._plan()
        yield from self._results()
        yield self._baseline()
        out = self._out
        history.extend(out / "baseline/history.jsonl", out / "results", out / "history.jsonl")

    def _save(self, artifact: Record, folder: str) -> bytes:
        name = f"{artifact['name']}.zip"
        data = self._held.get(name) or self._client.download(artifact, MAX_ARTIFACT_BYTES)
        write_atomically(self._out / folder / name, data)
        return data

    def _plan(self) -> None:
        files = {}
        if "plan" in self._artifacts:
            files = _members(self._save(self._artifacts["plan"], "archives"), "plan.*")
        if "plan.json" not in files:
            said = files.get("plan.log", b"").decode(errors="replace").strip()
            cause = said[-900:] or "its first job failed, or has yet to run"
            raise BlasmatrixError(f"run {self._trigger.run} has no plan: {cause}")
        write_atomically(self._out / "plan.json", files["plan.json"])

    def _results(self) -> Iterator[str]:
        """A job's artifact and its title both hold the name of its first cell."""
        (self._out / "results").mkdir()
        started = {}
        if self._trigger.attempt > 1:
            path = f"actions/runs/{self._trigger.run}/jobs"
            jobs = self._client.each(path, "jobs", filter="latest")
            started = {
                word: job["started_at"] or "" for job in jobs for word in job["name"].split()
            }
        for planned in matrix.load(self._out / "plan.json").cells:
            name = planned.cell.name
            if not (artifact := self._artifacts.get(f"cell-{name}")):
                continue
            if (artifact["created_at"] or "") < started.get(name, ""):
                yield f"The job of {name}: its re-run left no results"
                continue
            try:
                self._save(artifact, "results")
            except GitHubError as error:
                if error.code not in _EXPIRED_OR_HUGE:
                    raise
                yield f"The job of {name}: {error}"

    def _baseline(self) -> str:
        """Save the first of the earlier reports that has a summary."""
        if not self._follows_verdict:
            reports = _earlier_reports(self._client, self._trigger)
        elif _BASELINE in self._held:
            reports = iter([("the verdict's", self._held[_BASELINE])])
        else:
            reports = iter([])
        for origin, data in reports:
            files = _members(data, "summary.json", "history.jsonl")
            if "summary.json" in files:
                write_atomically(self._out / "archives" / _BASELINE, data)
                for name, content in files.items():
                    write_atomically(self._out / "baseline" / name, content)
                return f"Baseline: {origin}"
        return "No baseline: the default branch has no recent report"


def _latest_artifacts(client: Client, run: int) -> dict[str, Record]:
    named = [
        (int(found[2]), found[1], artifact)
        for artifact in client.each(f"actions/runs/{run}/artifacts", "artifacts")
        if (found := _NAME.fullmatch(artifact["name"]))
    ]
    return {what: artifact for _, what, artifact in sorted(named, key=lambda each: each[0])}


def _members(data: bytes, *patterns: str) -> dict[str, bytes]:
    """The files of an archive that match, by the last part of their names."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            found = [
                info
                for info in archive.infolist()
                if any(fnmatchcase(info.filename, pattern) for pattern in patterns)
            ]
            if sum(info.file_size for info in found) > MAX_ARTIFACT_BYTES:
                raise ValueError(f"it expands to over {MAX_ARTIFACT_BYTES >> 20} MiB")
            if {info.compress_type for info in found} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise ValueError("it is compressed with a method other than deflate")
            return {
                PurePosixPath(info.filename).name: archive.open(info).read(info.file_size)
                for info in found
            }
    except UNREADABLE as error:
        raise BlasmatrixError(f"cannot read the artifact with {patterns[0]}: {error}") from None


def _earlier_reports(client: Client, trigger: Trigger) -> Iterator[tuple[str, bytes]]:
    """The default branch's reports, the latest first. Nightly runs follow the nightly before."""
    this = client.get(f"actions/runs/{trigger.run}")
    branch = trigger.default_branch or client.get("")["default_branch"]
    runs = client.each(
        f"actions/workflows/{this['workflow_id']}/runs",
        "workflow_runs",
        branch=branch,
        event="schedule" if this["event"] == "schedule" else "push",
        status="completed",
    )
    # A pull request's re-run may use a later baseline; the branch's own runs only look back.
    usable = (each for each in runs if this["event"] == "pull_request" or each["id"] < trigger.run)
    for other in itertools.islice(usable, BASELINE_CANDIDATES):
        report = _latest_artifacts(client, other["id"]).get("report")
        if report and not report["expired"]:
            origin = f"run {other['id']}, at {other['head_sha']:.7} on {branch}"
            yield origin, client.download(report, MAX_ARTIFACT_BYTES)
