"""Whole pull requests from a fork, under act, through the workflows that `init` writes."""

import re
from urllib.request import ProxyHandler, build_opener

import pytest

from ci.actions import NUMBER, Repository
from ci.tools import git

OWN, GTEST, OPTIONAL = "custom-in_order-rt", "custom-in_order-gtest-ct", "rocblas-in_order-rt"
RUNNERS = """
  - {backend: rocblas, api: rt, runner: [self-hosted, amd], required: false}
rules:
  - {match: {suite: gtest}, runner: [self-hosted, nvidia]}
"""
# The project's own tests miss this one: with beta = 0, C must not be read.
SOUND, PLANTED = "(beta == 0 ? 0 : beta * *out)", "beta * *out"
MOST_REQUESTS = 30


def states(summary):
    return {cell["name"]: cell["state"] for cell in summary["cells"]}


def test_a_pull_request_from_planted_bug_to_green(github, tmp_path):
    repository = Repository(github, tmp_path, RUNNERS)
    github.comment(NUMBER, "visitor", "Please review.")

    # The default branch leaves a baseline.
    base = github.start_run(git(repository.checkout, "rev-parse", "main"))
    assert repository.test(base, "nvidia")
    base["status"] = "completed"

    # The first push plants a bug, and a required runner is lost.
    first = repository.push("src/gemm.c", SOUND, PLANTED)
    assert not repository.test(first)
    assert states(repository.verdict(first))[GTEST] == "missing"
    github.job(first, f"{GTEST} and 1 more on nvidia", "queued")
    assert repository.publish(first)
    assert first["status"] == "completed"  # It was cancelled.
    assert repository.conclusion(first) == "failure"
    for fact in ("dgemm", f"{GTEST} is missing", "newly failing", first["head_sha"]):
        assert fact in repository.comment()
    assert repository.publish(first)
    assert len(github.requests) <= MOST_REQUESTS

    # The link leads to the page itself.
    link = re.search(r"\[report page\]\((.*?)\)", repository.comment())[1]
    assert build_opener(ProxyHandler({})).open(link).read().lower().startswith(b"<!doctype html>")

    # The second push mends it. The fork gets its self-hosted cells, and nothing waits for AMD.
    second = repository.push("src/gemm.c", PLANTED, f"({SOUND})")
    assert repository.test(second, "nvidia")
    assert states(repository.verdict(second)) == {
        OWN: "passed",
        GTEST: "passed",
        "custom-in_order-gtest-rt": "passed",
        OPTIONAL: "missing",
    }
    github.job(second, "verdict", "completed")
    github.job(second, f"{OPTIONAL} on amd", "queued")
    assert repository.publish(second)
    order = github.requests.index
    assert order("issues/update-comment") < order("actions/cancel-workflow-run")
    assert repository.publish(second)
    assert len(github.requests) <= MOST_REQUESTS
    assert repository.conclusion(second) == "success"
    assert second["head_sha"] in repository.comment()
    assert github.comments[NUMBER][0]["body"] == "Please review."


@pytest.mark.slow
def test_a_broken_build_or_plan_replaces_a_green_comment(github, tmp_path):
    repository = Repository(github, tmp_path, "")

    def pushed(*change):
        run = repository.push(*change)
        repository.test(run)
        run["status"] = "completed"
        repository.publish(run)
        return repository.conclusion(run)

    assert pushed("README.md", "tinyblas", "TinyBLAS") == "success"
    assert "Nothing to test" in repository.comment()

    assert pushed("src/level1.c", "double sum = 0", "double sum = nought") == "failure"
    assert re.search(r"src/level1.c:\d+:\d+: error: .nought. undeclared", repository.comment())

    assert pushed("matrix.yaml", "suite: gtest", "suit: gtest") == "failure"
    assert re.search(r"matrix.yaml:\d+: unknown key 'suit'", repository.comment())


@pytest.mark.slow
def test_an_optional_benchmark_compares_the_pull_request_with_its_base(github, tmp_path):
    benchmark = """
  - backend: custom
    api: rt
    suite: perf
    shapes: ddot:4096
    build: make build/libtinyblas.so
    library: build/libtinyblas.so
    runner: [self-hosted, quiet]
    required: false
rules:
  - {match: {suite: [conformance, gtest]}, events: nightly}
"""
    repository = Repository(github, tmp_path, benchmark)
    slow = "double sum = 0;\n    for (volatile long i = 0; i < 50L * n; i++) {}"
    run = repository.push("src/level1.c", "double sum = 0;", slow)
    repository.test(run, "quiet")
    run["status"] = "completed"
    assert repository.publish(run)
    assert "1 slower" in repository.comment()
