"""The project's workflows, and `blasmatrix init`, which hands them on."""

import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from blasmatrix.ci import matrix
from blasmatrix.cli import main
from ci.actions import PACKAGE
from ci.tools import ROOT, git, need

COMMIT = "d" * 40


def workflow(name, top=ROOT):
    return yaml.safe_load((top / ".github/workflows" / name).read_text())


def inputs(top):
    return workflow("blas.yml", top)["jobs"]["blasmatrix"]["with"]


@pytest.fixture
def empty(tmp_path, monkeypatch):
    git(tmp_path, "init", "--initial-branch=main", "adopter")
    monkeypatch.chdir(tmp_path / "adopter")
    return tmp_path / "adopter"


@pytest.fixture(params=["ours", "written by init"])
def top(request, empty):
    assert main(["init", "--package", PACKAGE]) == 0
    return ROOT if request.param == "ours" else empty


def test_actionlint_is_clean(top):
    need("actionlint")
    subprocess.run(["actionlint", *top.glob(".github/workflows/*")], cwd=top, check=True)


def test_zizmor_is_clean(top):
    zizmor = Path(sys.executable).with_name("zizmor")
    need("zizmor", zizmor.exists())
    folder = top / ".github/workflows"
    subprocess.run([zizmor, "--offline", "--strict-collection", folder], check=True)


def test_every_called_workflow_is_the_repositorys_own_and_no_input_is_a_variable(top):
    for name in ("blas.yml", "blas-publish.yml"):
        call = workflow(name, top)["jobs"]["blasmatrix"]
        assert (top / call["uses"]).is_file()
        assert "vars." not in json.dumps(call["with"])


def test_no_job_that_sees_a_pull_requests_code_can_write():
    for name in ("matrix.yml", "blas.yml", "checks.yml"):
        for job in workflow(name)["jobs"].values():
            assert set(job["permissions"].values()) == {"read"}
    (publish,) = workflow("publish.yml")["jobs"].values()
    assert not any({"ref", "repository"} & set(step.get("with", {})) for step in publish["steps"])


def test_the_verdict_does_not_wait_for_optional_jobs():
    assert workflow("matrix.yml")["jobs"]["verdict"]["needs"] == ["plan", "required"]


def test_the_starting_matrix_holds_with_its_examples_filled_in(empty):
    (empty / "CMakeLists.txt").touch()
    assert main(["init"]) == 0
    assert len(matrix.load().cells) == 1
    text = Path("matrix.yaml").read_text()
    Path("matrix.yaml").write_text(text.replace("  # - ", "  - ").replace("  #   ", "    "))
    assert matrix.load().find("custom-in_order-gtest-ct").build.startswith("cmake")


def test_onemath_gets_its_own_example(empty):
    (empty / "include/oneapi/math").mkdir(parents=True)
    (empty / "include/oneapi/math/blas.hpp").touch()
    assert main(["init"]) == 0
    assert Path("matrix.yaml").read_text() == (ROOT / "examples/onemath/matrix.yaml").read_text()


def test_nothing_is_overwritten(empty, capsys):
    Path("matrix.yaml").write_text("mine")
    assert main(["init", "--package", PACKAGE]) == 0
    capsys.readouterr()
    assert main(["init", "--package", "another"]) == 0
    assert Path("matrix.yaml").read_text() == "mine"
    assert inputs(empty)["package"] == PACKAGE
    said = capsys.readouterr().out
    assert said.count("kept as it is") == 3
    assert said.count("up to date") == 2


def test_the_top_the_branch_and_the_settings_are_found(empty, monkeypatch, capsys):
    git(empty, "remote", "add", "origin", "git@example.invalid:acme/blas.git")
    git(empty, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/c++/#1,x")
    (empty / "src").mkdir()
    monkeypatch.chdir("src")
    assert main(["init", "--package", 'a: "b" # c']) == 0
    assert workflow("blas.yml", empty)[True]["push"]["branches"] == [r"c\+\+/#1,x"]
    assert inputs(empty)["package"] == 'a: "b" # c'
    assert "https://example.invalid/acme/blas/settings/actions" in capsys.readouterr().out


def installed_from(monkeypatch, origin):
    distribution = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda _: distribution)


@pytest.mark.parametrize(
    ("origin", "package"),
    [
        (
            {"url": "https://me:secret@example.invalid/up/b", "vcs_info": {"commit_id": COMMIT}},
            f"git+https://example.invalid/up/b@{COMMIT}",
        ),
        (
            {"url": "ssh://git@example.invalid:22/up/b", "vcs_info": {"commit_id": COMMIT}},
            f"git+https://example.invalid/up/b@{COMMIT}",
        ),
        (
            {"url": "https://example.invalid/b.whl", "archive_info": {}},
            "https://example.invalid/b.whl",
        ),
        ({"url": "file:///home/b.whl", "archive_info": {}}, ""),
        (None, ""),
    ],
)
def test_the_package_is_where_this_one_came_from(empty, monkeypatch, capsys, origin, package):
    installed_from(monkeypatch, origin)
    assert main(["init"]) == 0
    assert inputs(empty)["package"] == package
    assert ("Set `package`" in capsys.readouterr().out) == (not package)


def test_a_checkout_stands_for_its_origin(empty, tmp_path, monkeypatch):
    source = tmp_path / "a clone"
    git(tmp_path, "init", source)
    git(source, "commit", "--allow-empty", "-m", "Start")
    git(source, "remote", "add", "origin", "https://example.invalid/up/b.git")
    installed_from(monkeypatch, {"url": source.as_uri(), "dir_info": {}})
    assert main(["init"]) == 0
    commit = git(source, "rev-parse", "HEAD")
    assert inputs(empty)["package"] == f"git+https://example.invalid/up/b@{commit}"


@pytest.mark.parametrize("package", ["${{ github.token }}", "a\nb"])
def test_text_that_a_workflow_would_act_on_is_refused(empty, capsys, package):
    assert main(["init", "--package", package]) == 2
    assert "as plain text" in capsys.readouterr().err
    assert [path.name for path in empty.iterdir()] == [".git"]


def test_outside_a_repository(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["init"]) == 2
    assert "in a checkout of your repository" in capsys.readouterr().err
