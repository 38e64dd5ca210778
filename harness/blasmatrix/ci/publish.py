"""One comment and one check run for a report, each updated in place."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blasmatrix.ci.github import TRIES, Client, GitHubError
from blasmatrix.ci.trigger import Trigger
from blasmatrix.errors import UsageError
from blasmatrix.results.manifest import REPORT_FORMAT
from blasmatrix.results.text import one_line

MAX_TEXT_BYTES = 62_000  # GitHub takes 65,535, and a marker and links are added.
ACTIONS_BOT = "github-actions[bot]"

# Where an earlier post lives, and the run and attempt that it speaks for.
Earlier = tuple[str, tuple[int, ...]] | None


@dataclass(frozen=True)
class Post:
    """What is published of a report."""

    green: bool
    headline: str
    text: str


def read_post(folder: Path) -> Post:
    path = folder / "summary.json"
    if not path.is_file():
        raise UsageError(f"{folder} has no summary.json; give the --out of blasmatrix report")
    try:
        facts = json.loads(path.read_bytes())
        if facts["format"] > REPORT_FORMAT:
            raise UsageError(f"{path} has format {facts['format']}: upgrade blasmatrix to read it")
        green, headline = facts["green"] is True, one_line(facts["headline"], 250)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UsageError(f"{path} is no summary of blasmatrix report") from None
    data = (folder / "summary.md").read_bytes()
    if len(data) > MAX_TEXT_BYTES:
        raise UsageError(f"{folder / 'summary.md'} is over {MAX_TEXT_BYTES:,} bytes")
    return Post(green, headline, data.decode(errors="replace"))


@dataclass(frozen=True)
class Publisher:
    """Posts for one workflow run, under the name of one matrix."""

    client: Client
    trigger: Trigger
    name: str
    author: str = ""
    page: str = ""

    def publish(self, post: Post) -> Iterator[str]:
        """Post the summary, and say what became of each post."""
        numbers = self.trigger.pull_requests(self.client)
        if self.trigger.is_pull_request and not numbers:
            yield f"Nothing posted: {self.trigger.commit:.7} heads no open pull request."
            return
        links = [f"Commit {self.trigger.commit}", f"[run]({self.trigger.url})"]
        if self.page:
            links.append(f"[report page]({self.page})")
        text = f"{post.text.rstrip()}\n\n{' · '.join(links)}\n"
        author = (self.author or self._own_login()) if numbers else ""
        for number in numbers:
            yield f"Comment on #{number}: {self._comment(number, author, text)}."
        yield f"Check run: {self._check_run(post, text)}."

    def _own_login(self) -> str:
        try:
            return str(self.client.get("/user")["login"])
        except GitHubError as error:
            if error.code not in (403, 404):
                raise
            return ACTIONS_BOT  # A workflow's own token belongs to no user.

    def _comment(self, number: int, author: str, text: str) -> str:
        marker = re.compile(rf"<!-- {re.escape(self.name)} run=(\d+) attempt=(\d+) -->")
        listing = f"issues/{number}/comments"

        def earlier() -> Earlier:
            for comment in self.client.each(listing):
                found = marker.match(comment.get("body") or "")
                if found and (comment["user"] or {}).get("login") == author:
                    return f"issues/comments/{comment['id']}", tuple(map(int, found.groups()))
            return None

        own = f"<!-- {self.name} run={self.trigger.run} attempt={self.trigger.attempt} -->"
        return self._put(earlier, listing, {"body": f"{own}\n{text}"}, {})

    def _check_run(self, post: Post, text: str) -> str:
        def earlier() -> Earlier:
            listing = f"commits/{self.trigger.commit}/check-runs"
            for check in self.client.each(listing, "check_runs", check_name=self.name):
                if found := re.fullmatch(r"blasmatrix:(\d+):(\d+)", check["external_id"] or ""):
                    return f"check-runs/{check['id']}", tuple(map(int, found.groups()))
            return None

        body = {
            "name": self.name,
            "external_id": f"blasmatrix:{self.trigger.run}:{self.trigger.attempt}",
            "details_url": self.page or self.trigger.url,
            "status": "completed",
            "conclusion": "success" if post.green else "failure",
            "output": {"title": post.headline, "summary": text},
        }
        return self._put(earlier, "check-runs", body, {"head_sha": self.trigger.commit})

    def _put(
        self,
        earlier: Callable[[], Earlier],
        collection: str,
        body: Mapping[str, Any],
        when_new: Mapping[str, Any],
    ) -> str:
        """Update or create. After an unclear answer it looks again, so nothing is posted twice."""
        tries = 0
        while True:
            found = earlier()
            if found and found[1] > (self.trigger.run, self.trigger.attempt):
                return "left alone, since it holds a newer result"
            try:
                if found:
                    self.client.write("PATCH", found[0], body)
                else:
                    self.client.write("POST", collection, {**body, **when_new})
                return "dry run" if self.client.dry_run else "updated" if found else "created"
            except GitHubError as error:
                if error.code == 403:
                    return f"not posted, since the token may not write it ({error})"
                deleted_meanwhile = found and error.code == 404
                tries += 1
                if tries == TRIES or not (deleted_meanwhile or error.may_have_worked):
                    raise
                time.sleep(2 ** (tries - 1))
