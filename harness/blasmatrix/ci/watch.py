"""A deadline for jobs that no runner takes, which GitHub would keep queued for 24 hours."""

import time

from blasmatrix.ci.github import Client, GitHubError
from blasmatrix.results.text import one_line

LOOKS_PER_DEADLINE = 10


def wait_for(client: Client, run: int, deadline_minutes: float) -> None:
    """Return once the run has ended, cancelling it if nothing of it runs for a whole deadline.

    A job that waits behind the run's other jobs on a busy runner is therefore never cut off.
    """
    deadline = deadline_minutes * 60
    since, cancelled = time.monotonic(), False
    seen: dict[str, str] = {}
    while client.get(f"actions/runs/{run}")["status"] != "completed":
        jobs = {
            job["name"]: job["status"] for job in client.each(f"actions/runs/{run}/jobs", "jobs")
        }
        # `waiting` is a job that a person has yet to approve.
        if jobs != seen or {"in_progress", "waiting"} & set(jobs.values()):
            since, seen = time.monotonic(), jobs
        elif time.monotonic() - since >= deadline:
            if cancelled:
                return
            stuck = ", ".join(name for name, status in jobs.items() if status != "completed")
            print(f"No runner took these in {deadline_minutes:g} minutes: {one_line(stuck)}")
            try:
                client.write("POST", f"actions/runs/{run}/cancel")
            except GitHubError as error:  # The report can still say what is missing.
                print(f"The run was not cancelled: {error}")
            since, cancelled = time.monotonic(), True
        time.sleep(deadline / LOOKS_PER_DEADLINE)
