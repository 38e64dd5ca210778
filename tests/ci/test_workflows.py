import json
import os
import re
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
import yaml

from ci.standin import TOKEN
from ci.tools import ROOT, git, need, tinyblas

WORKFLOWS = ROOT / ".github/workflows"
# What stands in for the actions that act would have to download.
SETUP_PYTHON = """
inputs: {python-version: {}}
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        mkdir -p "$RUNNER_TEMP/bin" && ln -sf /bin/true "$RUNNER_TEMP/bin/python"  # no pip install
        printf '%s\\n' "$BLASMATRIX_VENV/bin" "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
"""
UPLOAD = """
inputs: {name: {}, path: {}, if-no-files-found: {}}
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        source="${{ inputs.path }}" archive=$(mktemp -u).zip
        if [ -d "$source" ]; then cd "$source"; source=$(ls); fi
        "$BLASMATRIX_VENV/bin/python" -m zipfile -c "$archive" $source
        curl -fsS -H Expect: -T "$archive" "$STORE/${{ inputs.name }}"
"""


def jobs(name):
    return yaml.safe_load((WORKFLOWS / name).read_text())["jobs"]


def test_actionlint_is_clean():
    need("actionlint")
    subprocess.run(["actionlint", *WORKFLOWS.iterdir()], cwd=ROOT, check=True)


def test_zizmor_is_clean():
    zizmor = Path(sys.executable).with_name("zizmor")
    need("zizmor", zizmor.exists())
    subprocess.run([zizmor, "--offline", "--strict-collection", WORKFLOWS], check=True)


def test_the_manuals_workflows_fit_the_reusable_ones(tmp_path):
    need("actionlint")
    git(tmp_path, "init")
    folder = tmp_path / ".github/workflows"
    folder.mkdir(parents=True)
    for name in ("matrix.yml", "publish.yml"):
        (folder / name).write_text((WORKFLOWS / name).read_text())
    manual = (ROOT / "docs/github.md").read_text()
    shown = re.findall(r"```yaml\n# \.github/workflows/(\S+)\n(.*?)```", manual, re.DOTALL)
    assert len(shown) == 2
    for name, text in shown:
        (folder / name).write_text(
            re.sub(r"uses: OWNER/blasmatrix(\S+)@COMMIT", r"uses: .\1", text)
        )
        granted = yaml.safe_load(text)["jobs"]["blasmatrix"]["permissions"]
        assert granted == jobs(name)["blasmatrix"]["permissions"]
    subprocess.run(["actionlint"], cwd=tmp_path, check=True)


def test_no_job_that_sees_a_pull_requests_code_can_write():
    for name in ("matrix.yml", "blas.yml", "checks.yml"):
        assert all(set(job["permissions"].values()) == {"read"} for job in jobs(name).values())
    (publish,) = jobs("publish.yml").values()
    assert not any({"ref", "repository"} & set(step.get("with", {})) for step in publish["steps"])


@pytest.fixture
def act(github, tmp_path):
    need("act")
    need("curl")
    checkout = tinyblas(tmp_path / "checkout")
    (checkout / ".github").mkdir()
    subprocess.run(["cp", "-r", WORKFLOWS, checkout / ".github"], check=True)
    git(checkout, "remote", "add", "origin", "https://example.invalid/acme/blas")
    options = ["--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-"]
    options += ["-P", "ubuntu-latest=-self-hosted", "-s", f"GITHUB_TOKEN={TOKEN}"]
    stand_ins = {"setup-python": SETUP_PYTHON, "upload-artifact": UPLOAD}
    stand_ins["upload-pages-artifact"] = UPLOAD.replace("name: {}", "name: {default: pages}")
    for action, text in stand_ins.items():
        (tmp_path / action).mkdir()
        (tmp_path / action / "action.yml").write_text(text)
        pinned = re.search(rf"actions/{action}@\w+", (WORKFLOWS / "publish.yml").read_text())[0]
        options += ["--local-repository", f"{pinned}={tmp_path / action}"]

    def run(event, workflow, run, payload):
        env = github.environment(payload, tmp_path)
        inside = {key: env[key] for key in ("GITHUB_API_URL", "GITHUB_REPOSITORY", "no_proxy")}
        inside |= {"BLASMATRIX_VENV": sys.prefix, "STORE": f"{github.url}/store"}
        inside |= {"GITHUB_RUN_ID": run["id"], "GITHUB_RUN_ATTEMPT": 1}
        command = ["act", event, "-W", f".github/workflows/{workflow}", *options]
        command += ["-e", env["GITHUB_EVENT_PATH"], *(f"--env={k}={v}" for k, v in inside.items())]
        outside = {"HOME": str(tmp_path), "ACT_DISABLE_VERSION_CHECK": "1"}
        return subprocess.run(
            command, cwd=checkout, env=os.environ | outside, check=False
        ).returncode

    return checkout, run


def test_the_workflows_run_under_act(act, github):
    checkout, run_workflow = act
    (checkout / "src/level1.c").write_text(
        (checkout / "src/level1.c").read_text().replace("double sum = 0", "double sum = 1")
    )
    git(checkout, "commit", "-am", "Break ddot")
    github.push(7, git(checkout, "rev-parse", "HEAD"))
    run = github.start_run(github.pulls[7]["head"]["sha"], 7)
    assert run_workflow("pull_request", "blas.yml", run, {"pull_request": github.pulls[7]}) == 1
    uploaded = {artifact["name"]: artifact["id"] for artifact in github.artifacts[run["id"]]}
    report = zipfile.ZipFile(BytesIO(github.blobs[uploaded["blasmatrix-report-1"]]))
    summary = json.loads(report.read("summary.json"))
    assert [cell["state"] for cell in summary["cells"]] == ["failed"] * 3

    run["status"] = "completed"
    assert run_workflow("workflow_run", "blas-publish.yml", run, {"workflow_run": run}) == 0
    assert "ddot" in github.comments[7][0]["body"]
    assert [check["conclusion"] for check in github.checks.values()] == ["failure"]
