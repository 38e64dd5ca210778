"""Which workflow run a job speaks for. It comes from GitHub's event, never from an artifact."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from blasmatrix.ci.github import Client, variable
from blasmatrix.errors import UsageError


@dataclass(frozen=True)
class Trigger:
    """A workflow run, and the commit or pull request that set it off."""

    run: int
    attempt: int
    commit: str
    # For a pull request: its number where the event gives one, else the fork and its branch.
    number: int = 0
    head_repository: str = ""
    head_branch: str = ""
    # Whether the run had ended when this job was set off.
    completed: bool = False
    default_branch: str = ""

    @property
    def url(self) -> str:
        server = os.environ.get("GITHUB_SERVER_URL", "https://github.com")
        return f"{server}/{variable('GITHUB_REPOSITORY')}/actions/runs/{self.run}"

    @property
    def is_pull_request(self) -> bool:
        return bool(self.number or self.head_repository)

    def pull_requests(self, client: Client) -> list[int]:
        """The open pull requests whose head is still this run's commit."""
        if self.number:
            pulls = [client.get(f"pulls/{self.number}")]
        elif self.head_repository:
            head = f"{self.head_repository.partition('/')[0]}:{self.head_branch}"
            pulls = [
                pull
                for pull in client.each("pulls", state="open", head=head)
                if (pull["head"]["repo"] or {}).get("full_name") == self.head_repository
            ]
        else:
            pulls = []
        current = (pull for pull in pulls if pull["head"]["sha"] == self.commit)
        return [pull["number"] for pull in current if pull["state"] == "open"]


def from_environment() -> Trigger:
    """The run that set off this `workflow_run` job, or else the job's own."""
    path = Path(variable("GITHUB_EVENT_PATH"))
    try:
        event = json.loads(path.read_bytes())
        branch = event.get("repository", {}).get("default_branch", "")
        return replace(_of_event(event), default_branch=branch)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is no event of GitHub Actions: {error!r}") from None


def _of_event(event: dict[str, Any]) -> Trigger:
    if "workflow_run" in event:
        run = event["workflow_run"]
        known = int(run["id"]), int(run.get("run_attempt", 1)), str(run["head_sha"])
        trigger = Trigger(*known, completed=run["status"] == "completed")
        if run["event"] != "pull_request":
            return trigger
        fork = (run["head_repository"] or {"full_name": "a deleted fork"})["full_name"]
        return replace(trigger, head_repository=fork, head_branch=run["head_branch"])
    own = int(os.environ.get("GITHUB_RUN_ID", 0)), int(os.environ.get("GITHUB_RUN_ATTEMPT", 1))
    if "pull_request" in event:
        pull = event["pull_request"]
        return Trigger(*own, str(pull["head"]["sha"]), number=int(pull["number"]))
    return Trigger(*own, variable("GITHUB_SHA"))
