"""The files that `blasmatrix init` writes, and what it finds out to fill them in.

The workflows in `starter` are links to the project's own.
"""

import json
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from blasmatrix.ci.git import git
from blasmatrix.errors import HarnessError, UsageError

STARTER = Path(__file__).with_name("starter")
WORKFLOWS = Path(".github/workflows")
# The reusable workflows, and names for their copies that no workflow of the adopter has.
_COPIES = {"matrix.yml": "blasmatrix-matrix.yml", "publish.yml": "blasmatrix-publish.yml"}
_CALLERS = {"blas.yml": "matrix.yml", "blas-publish.yml": "publish.yml"}
_COPY_HEADER = "# A copy from blasmatrix. To upgrade, delete it and run `blasmatrix init`.\n"
_BUILDS = {
    "CMakeLists.txt": "cmake -S . -B build && cmake --build build",
    "meson.build": "meson setup build && meson compile -C build",
}
_ONEMATH_HEADER = "include/oneapi/math/blas.hpp"


def files(top: Path, package: str, branch: str) -> dict[Path, str]:
    """The text of each file, by its path from the top of the repository."""
    texts = {Path("matrix.yaml"): _matrix(top)}
    for caller, called in _CALLERS.items():
        text = _replaced(_read(caller), f"/{called} ", f"/{_COPIES[called]} ")
        text = _replaced(text, "package: .\n", f"package: {_quoted(package)}\n")
        pattern = re.sub(r"[+!]", r"\\\g<0>", branch)  # A filter gives these a meaning.
        texts[WORKFLOWS / caller] = text.replace("[main]", f"[{_quoted(pattern)}]")
    for name, copy in _COPIES.items():
        texts[WORKFLOWS / copy] = _COPY_HEADER + _read(name)
    return texts


def _matrix(top: Path) -> str:
    if (top / _ONEMATH_HEADER).exists():
        return _read("onemath.yaml")
    build = next((command for file, command in _BUILDS.items() if (top / file).exists()), "make")
    return _replaced(_read("matrix.yaml"), "BUILD", build)


def _read(name: str) -> str:
    return (STARTER / name).read_text(encoding="utf-8")


def _replaced(text: str, old: str, new: str) -> str:
    if old not in text:
        raise HarnessError(f"{STARTER} is damaged: install blasmatrix from git or from a wheel")
    return text.replace(old, new)


def _quoted(text: str) -> str:
    """A YAML string that GitHub takes as it stands."""
    if "${{" in text or not text.isprintable():
        raise UsageError(f"{text!r} cannot be written into a workflow as plain text")
    return json.dumps(text, ensure_ascii=False)


def default_branch(top: Path) -> str:
    """The one that `origin` names, or else a usual one, or else the current one."""
    with suppress(UsageError):
        reference = git(top, "symbolic-ref", "refs/remotes/origin/HEAD")
        return reference.removeprefix("refs/remotes/origin/")
    usual = git(top, "branch", "--list", "--format=%(refname:lstrip=2)", "main", "master").split()
    return usual[0] if usual else git(top, "branch", "--show-current") or "main"


def web_address(checkout: Path) -> str:
    """The https address of a checkout's `origin`, or nothing if it has none on a server."""
    with suppress(UsageError):
        return _without_login(git(checkout, "remote", "get-url", "origin")).removesuffix(".git")
    return ""


def installed_package() -> str:
    """What pip installs to get this very blasmatrix, or nothing if no runner could reach it."""
    origin = json.loads(metadata.distribution("blasmatrix").read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    if url.startswith("file:") and "archive_info" not in origin:
        checkout = Path(unquote(urlsplit(url).path))
        if (checkout / ".git").exists() and (address := web_address(checkout)):
            commit = origin.get("vcs_info", {}).get("commit_id") or git(
                checkout, "rev-parse", "HEAD"
            )
            return f"git+{address}@{commit}"
    address = _without_login(url)
    if address and "vcs_info" in origin:
        return f"git+{address}@{origin['vcs_info']['commit_id']}"
    return address


def _without_login(url: str) -> str:
    """An https or ssh address as plain https. Nothing for a path."""
    web = re.fullmatch(r"https://(?:[^/]*@)?(.+)", url)
    if web:
        return f"https://{web[1]}"
    ssh = re.fullmatch(r"ssh://(?:[^/]*@)?([^/:]+)(?::\d+)?/(.+)|[^/@]+@([^/:]+):(.+)", url)
    return "https://{}/{}".format(*filter(None, ssh.groups())) if ssh else ""
