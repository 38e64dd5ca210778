"""A repository that has run `blasmatrix init`, with act as its GitHub Actions."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from ci.standin import BOT, REPOSITORY, TOKEN
from ci.tools import ROOT, blasmatrix, edit, git, need, need_googletest

# Another owner's, from which a called workflow could not reach this repository's runners.
PACKAGE = f"git+https://example.invalid/upstream/blasmatrix@{'c' * 40}"
NUMBER = 7


def _artifact_action(verb, inputs):
    script = Path(__file__).with_name("artifact_action.py")
    step = {"id": "it", "shell": "bash", "env": {"INPUTS": "${{ toJSON(inputs) }}"}}
    return {
        "inputs": {name: {"default": default} for name, default in inputs.items()},
        "outputs": {"artifact-url": {"value": "${{ steps.it.outputs.url }}"}},
        "runs": {
            "using": "composite",
            "steps": [step | {"run": f"{sys.executable} {script} {verb}"}],
        },
    }


_UPLOAD = {"name": "pages", "path": "", "archive": "true", "if-no-files-found": "warn"}
_DOWNLOAD = dict.fromkeys(["pattern", "path", "merge-multiple", "skip-decompress"], "")
# With `python` as /bin/true, the job keeps the blasmatrix under test.
_PYTHON = """mkdir -p "$RUNNER_TEMP/bin" && ln -sf /bin/true "$RUNNER_TEMP/bin/python"
printf '%s\\n' "$BLASMATRIX_VENV/bin" "$RUNNER_TEMP/bin" >> "$GITHUB_PATH" """
# What stands in for the actions that act would have to download.
STAND_INS = {
    "setup-python": {
        "inputs": {"python-version": {}},
        "runs": {"using": "composite", "steps": [{"shell": "bash", "run": _PYTHON}]},
    },
    "upload-artifact": _artifact_action("upload", _UPLOAD | {"retention-days": ""}),
    "upload-pages-artifact": _artifact_action("upload", _UPLOAD),
    "download-artifact": _artifact_action("download", _DOWNLOAD),
}


class Repository:
    """examples/tinyblas, on `main`, with a pull request from a fork's `topic`."""

    def __init__(self, github, folder, cells):
        for tool in ("act", "make"):
            need(tool)
        need_googletest()
        need("GITHUB_OPENAPI", bool(github.description))
        self.github, self.folder, self.checkout = github, folder, folder / "checkout"
        git(folder, "init", "--initial-branch=main", self.checkout)
        git(self.checkout, "remote", "add", "origin", f"https://example.invalid/{REPOSITORY}")
        blasmatrix(self.checkout, "init", "--package", PACKAGE, check=True)
        publishing = self.checkout / ".github/workflows/blas-publish.yml"
        edit(publishing, "    with:\n", "    with:\n      deadline-minutes: 0.002\n")
        example, built = ROOT / "examples/tinyblas", shutil.ignore_patterns("build")
        shutil.copytree(example, self.checkout, ignore=built, dirs_exist_ok=True)
        edit(self.checkout / "matrix.yaml", "\nchanges:", f"{cells}\nchanges:")
        git(self.checkout, "add", ".")
        git(self.checkout, "commit", "-m", "Start")
        git(self.checkout, "branch", "topic")

    def push(self, file, before, after):
        """Commit a change to the pull request, check out its merge, and start its run."""
        git(self.checkout, "switch", "topic")
        edit(self.checkout / file, before, after)
        git(self.checkout, "commit", "-am", "Change it")
        git(self.checkout, "switch", "--detach", "main")
        git(self.checkout, "merge", "--no-ff", "topic", "-m", "Merge")
        self.github.push(NUMBER, git(self.checkout, "rev-parse", "topic"))
        self.github.requests.clear()
        return self.github.start_run(git(self.checkout, "rev-parse", "topic"), NUMBER)

    def test(self, run, *online):
        """Run blas.yml with these self-hosted runners online. Return whether it succeeded."""
        self.github.read_only = True
        event = {"pull_request": self.github.pulls[NUMBER]} if run["event"] != "push" else {}
        options = [f"--platform={label}=-self-hosted" for label in online]
        # act chooses one runner for a whole matrix, so it must be told which entries have one.
        jobs = blasmatrix(self.checkout, "matrix", "--github").stdout or '{"include": []}'
        for job in json.loads(jobs)["include"]:
            if job["runner"][-1] in ("ubuntu-latest", *online):
                options.append(f"--matrix=name:{job['name']}")
        return self._act(run["event"], "blas.yml", run, event, options) == 0

    def publish(self, run):
        """Run blas-publish.yml for the run as it now stands. Return whether it succeeded."""
        self.github.read_only = False
        return self._act("workflow_run", "blas-publish.yml", run, {"workflow_run": run}, ()) == 0

    def verdict(self, run):
        """The summary.json of the run's `verdict` job."""
        name = f"blasmatrix-report-{run['run_attempt']}"
        (report,) = [each for each in self.github.artifacts[run["id"]] if each["name"] == name]
        archive = zipfile.ZipFile(io.BytesIO(self.github.blobs[report["id"]]))
        return json.loads(archive.read("summary.json"))

    def comment(self):
        (ours,) = [each for each in self.github.comments[NUMBER] if each["user"]["login"] == BOT]
        return ours["body"]

    def conclusion(self, run):
        checks = self.github.checks.values()
        (check,) = [each for each in checks if each["head_sha"] == run["head_sha"]]
        return check["conclusion"]

    def _act(self, event, workflow, run, payload, options):
        """Run a workflow with no repository variables, as a fork's run has none."""
        command = ["act", event, "-W", f".github/workflows/{workflow}", "--action-offline-mode"]
        command += ["--no-cache-server", "--container-daemon-socket", "-"]
        command += ["--platform=ubuntu-latest=-self-hosted", *options]
        workflows = "".join(path.read_text() for path in self.checkout.glob(".github/workflows/*"))
        for name, action in STAND_INS.items():
            (self.folder / name).mkdir(exist_ok=True)
            (self.folder / name / "action.yml").write_text(json.dumps(action))
            pinned = re.search(rf"actions/{name}@\w+", workflows)[0]
            command += ["--local-repository", f"{pinned}={self.folder / name}"]
        repository = {"repository": {"default_branch": "main"}}
        env = self.github.environment(payload | repository, self.folder)
        inside = {key: env[key] for key in ("GITHUB_API_URL", "GITHUB_REPOSITORY", "no_proxy")}
        inside |= {"BLASMATRIX_VENV": sys.prefix, "STORE": f"{self.github.url}/store"}
        inside |= {"GITHUB_RUN_ID": run["id"], "GITHUB_RUN_ATTEMPT": run["run_attempt"]}
        command += ["-s", f"GITHUB_TOKEN={TOKEN}", "-e", env["GITHUB_EVENT_PATH"]]
        command += [f"--env={name}={value}" for name, value in inside.items()]
        outside = os.environ | {"HOME": str(self.folder), "ACT_DISABLE_VERSION_CHECK": "1"}
        return subprocess.run(command, cwd=self.checkout, env=outside, check=False).returncode
