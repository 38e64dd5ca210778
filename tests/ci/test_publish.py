import json
import time

import pytest

from blasmatrix.cli import main
from ci import description
from ci.standin import BOT
from ci.tools import need

OLD, NEW = "a" * 40, "b" * 40
LIMITED = (
    "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
)


@pytest.fixture
def waits(monkeypatch):
    """The long sleeps that the client asked for."""
    asked = []
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds > 1 and asked.append(seconds))
    return asked


@pytest.fixture
def publish(github, tmp_path, monkeypatch, waits):
    github.push(7, OLD)

    def run(text, *words, event=None, green=True, **env):
        event = event or {"workflow_run": github.start_run(OLD, 7)}
        for key, value in (github.environment(event, tmp_path) | env).items():
            monkeypatch.setenv(key, value)
        summary = {"format": 1, "green": green, "headline": text[:50], "pull_request": 99}
        (tmp_path / "summary.json").write_text(json.dumps(summary))
        (tmp_path / "summary.md").write_text(text)
        return main(["publish", str(tmp_path), *words])

    return run


def test_one_comment_and_one_check_run_are_updated_in_place(publish, github, tmp_path):
    assert publish("first", green=False) == 0
    assert [check["conclusion"] for check in github.checks.values()] == ["failure"]
    assert publish("second ✓") == 0
    ((comment,),), (check,) = github.comments.values(), github.checks.values()
    assert list(github.comments) == [7]
    assert "second ✓" in comment["body"]
    assert check["conclusion"] == "success"
    assert check["head_sha"] == OLD
    assert (tmp_path / "step-summary.md").read_text() == "first\nsecond ✓\n"


def test_its_comment_is_found_on_a_late_page_and_no_one_elses_is_touched(publish, github):
    copy = "<!-- blasmatrix run=999999 attempt=1 -->\nall green"
    github.comment(7, "visitor", copy)
    github.comment(7, BOT, f"Another tool quotes {copy}")
    for _ in range(205):
        github.comment(7, "visitor", "bump")
    before = json.dumps(github.comments[7])
    assert publish("first") == publish("second") == 0
    assert json.dumps(github.comments[7][:-1]) == before
    assert "second" in github.comments[7][-1]["body"]


def test_two_names_keep_two_comments(publish, github):
    publish("cpu", "--name", "cpu")
    publish("gpu", "--name", "gpu")
    assert len(github.comments[7]) == len(github.checks) == 2


def test_a_result_for_an_earlier_commit_is_not_posted(publish, github, capsys):
    late = {"workflow_run": github.start_run(OLD, 7)}
    github.push(7, NEW)
    assert publish("late", event=late) == 0
    assert github.comments == {}
    assert github.checks == {}
    assert "heads no open pull request" in capsys.readouterr().out


def test_an_earlier_attempt_does_not_replace_a_later_one(publish, github):
    run = github.start_run(OLD, 7)
    publish("second", event={"workflow_run": run | {"run_attempt": 2}})
    publish("first", event={"workflow_run": run}, green=False)
    assert "second" in github.comments[7][0]["body"]
    assert [check["conclusion"] for check in github.checks.values()] == ["success"]


def test_a_pull_request_from_another_repository_with_the_same_commit_gets_nothing(publish, github):
    github.push(8, OLD, fork="visitor/other")
    publish("text")
    assert list(github.comments) == [7]


def test_a_push_gets_a_check_run_and_no_comment(publish, github):
    assert publish("text", event={"workflow_run": github.start_run(NEW)}) == 0
    assert github.comments == {}
    assert [c["head_sha"] for c in github.checks.values()] == [NEW]


def test_a_read_only_token_leaves_the_step_summary(publish, github, tmp_path, capsys):
    github.read_only = True
    assert publish("text", event={"pull_request": github.pulls[7]}) == 0
    assert capsys.readouterr().out.count("the token may not write it") == 2
    assert (tmp_path / "step-summary.md").read_text() == "text\n"


@pytest.mark.parametrize("operation", ["issues/list-comments", "issues/create-comment"])
@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (403, {"Retry-After": 42}, LIMITED, 42),
        (429, {"Retry-After": 42}, LIMITED, 42),
        (403, {}, LIMITED, 60),
        (429, {}, LIMITED, 60),
        (403, {"X-RateLimit-Remaining": 0}, "API rate limit exceeded for installation", 300),
        (429, {"X-RateLimit-Remaining": 0}, "API rate limit exceeded for installation", 300),
    ],
)
def test_rate_limits_are_waited_out(
    publish, github, waits, operation, status, headers, message, seconds
):
    headers = headers | {"X-RateLimit-Reset": int(time.time()) + 300}
    github.faults[operation] = [(status, headers, message, False)]
    assert publish("text") == 0
    assert len(github.comments[7]) == 1
    assert waits == [pytest.approx(seconds, rel=0.1)]


@pytest.mark.parametrize("took_effect", [False, True])
def test_a_post_with_an_unclear_answer_ends_as_one_post(publish, github, took_effect):
    for operation in ("issues/create-comment", "checks/create"):
        github.faults[operation] = [(502, {}, "Bad Gateway", took_effect)]
    assert publish("text") == 0
    assert len(github.comments[7]) == len(github.checks) == 1


@pytest.mark.parametrize("fault", [(503, {}, "down", False), (403, {}, LIMITED, False)])
def test_retries_end_with_a_message(publish, github, capsys, fault):
    github.faults["issues/create-comment"] = [fault] * 100
    assert publish("text") == 1
    assert "POST /repos/acme/blas/issues/7/comments" in capsys.readouterr().err
    assert github.requests.count("issues/create-comment") <= 30


def test_a_dry_run_writes_nothing(publish, github, tmp_path, capsys):
    assert publish("the text", "--dry-run") == 0
    assert github.comments == {}
    assert github.checks == {}
    assert not (tmp_path / "step-summary.md").exists()
    assert "Would send POST /repos/acme/blas/issues/7/comments" in capsys.readouterr().out
    assert publish("the text", "--dry-run", GITHUB_TOKEN="") == 0
    assert "the text" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "env", "status", "said"),
    [
        ("text", {"GITHUB_TOKEN": ""}, 2, "GITHUB_TOKEN is not set"),
        ("text", {"GITHUB_TOKEN": "expired-secret"}, 1, "HTTP 401 Bad credentials"),
        ("text", {"GITHUB_EVENT_PATH": __file__}, 2, "is no event of GitHub Actions"),
        pytest.param("é" * 40_000, {}, 2, "is over 62,000 bytes", id="long"),
    ],
)
def test_bad_input_is_named(publish, capsys, text, env, status, said):
    assert publish(text, **env) == status
    error = capsys.readouterr().err
    assert said in error
    assert "expired-secret" not in error


@pytest.mark.parametrize(
    ("content", "said"), [('{"format": 2}', "upgrade blasmatrix"), ("[", "is no summary")]
)
def test_a_summary_that_it_cannot_read_is_refused(tmp_path, capsys, content, said):
    (tmp_path / "summary.json").write_text(content)
    assert main(["publish", str(tmp_path), "--dry-run"]) == 2
    assert said in capsys.readouterr().err


def test_the_description_refuses_wrong_traffic():
    need("GITHUB_OPENAPI", bool(description.load()))
    path = "/repos/a/b/check-runs"
    body = {"name": "x", "head_sha": OLD, "status": "completed", "conclusion": "success"}
    description.load().check_request("checks/create", "POST", path, {}, body)
    for wrong in ({"conclusion": "green"}, {"colour": "red"}, {"output": {"title": "no summary"}}):
        with pytest.raises(AssertionError):
            description.load().check_request("checks/create", "POST", path, {}, body | wrong)
    with pytest.raises(AssertionError):
        description.load().reply("checks/create", 201, {"id": "seven"})
