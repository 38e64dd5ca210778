"""A deadline for jobs that no runner takes, which GitHub would keep queued for 24 hours.

Every look at a run is one of the repository's requests, so the looks grow rarer as it goes on.
"""

import time
from collections.abc import Callable

from blasmatrix.ci.github import Client, GitHubError
from blasmatrix.results.text import one_line

# Each job's status, by its name.
Jobs = dict[str, str]
# `waiting` is a job that a person has yet to approve.
_UNDER_WAY = {"in_progress", "waiting"}


def wait_for_verdict(client: Client, run: int, deadline_minutes: float) -> None:
    """Return once the run's `verdict` job has ended, or has had time to after a cancellation."""

    def has_verdict(jobs: Jobs) -> bool:
        ended = (name for name, status in jobs.items() if status == "completed")
        return any(name.rpartition(" / ")[2] == "verdict" for name in ended)

    pause = deadline_minutes / 8
    _sleep(pause)
    if not _watch(client, run, deadline_minutes, pause, has_verdict):
        _sleep(pause)


def wait_for_runners(client: Client, run: int, deadline_minutes: float) -> None:
    """Return once every job of the run has found a runner, or the run is cancelled."""

    def all_taken(jobs: Jobs) -> bool:
        return set(jobs.values()) <= {"in_progress", "completed"}

    _watch(client, run, deadline_minutes, deadline_minutes, all_taken)


def _watch(
    client: Client, run: int, deadline: float, pause: float, reached: Callable[[Jobs], bool]
) -> bool:
    """Whether the jobs reach a state. If none of them runs for a whole deadline, cancel the run.

    A job that waits behind the run's other jobs on a busy runner is therefore never cut off.
    """
    before = None
    while True:
        listed = client.each(f"actions/runs/{run}/jobs", "jobs")
        jobs = {job["name"]: job["status"] for job in listed}
        if reached(jobs):
            return True
        if _UNDER_WAY & set(jobs.values()):
            _sleep(pause)
            pause = min(2 * pause, 2 * deadline)
        elif jobs != before:
            _sleep(deadline)
        else:
            break
        before = jobs
    stuck = ", ".join(name for name, status in jobs.items() if status != "completed")
    print(f"No runner took these in {deadline:g} minutes: {one_line(stuck)}")
    try:
        client.write("POST", f"actions/runs/{run}/cancel")
    except GitHubError as error:  # The report can still say what is missing.
        print(f"The run was not cancelled: {error}")
    return False


def _sleep(minutes: float) -> None:
    time.sleep(minutes * 60)
