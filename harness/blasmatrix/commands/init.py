"""`blasmatrix init`."""

import argparse
import textwrap
from pathlib import Path

from blasmatrix.ci import adoption
from blasmatrix.ci.git import git
from blasmatrix.errors import UsageError
from blasmatrix.results.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--package",
        metavar="TEXT",
        help="what the jobs give pip to install blasmatrix (default: where this one came from)",
    )


def execute(args: argparse.Namespace) -> int:
    try:
        top = Path(git(Path.cwd(), "rev-parse", "--show-toplevel"))
    except UsageError as error:
        raise UsageError(f"run it in a checkout of your repository ({error})") from None
    package = args.package or adoption.installed_package()
    branch = adoption.default_branch(top)
    for path, text in adoption.files(top, package, branch).items():
        print(f"{path}: {_create(top / path, text)}")
    print("\nLeft to do:")
    for number, step in enumerate(_steps(package, branch, adoption.web_address(top)), 1):
        print(f"{number}. {textwrap.indent(printable(step), '   ').lstrip()}")
    return 0


def _create(path: Path, text: str) -> str:
    """Write a file unless there is one, and say which."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        if path.is_file() and path.read_bytes() == text.encode():
            return "up to date"
        return "kept as it is; to get ours, move it away and run init again"
    return "written"


def _steps(package: str, branch: str, address: str) -> list[str]:
    def settings(page: str, name: str) -> str:
        return f"{address}/settings/{page}" if address else f"Settings > {name}"

    if package:
        installing = f"See that a runner can install this without a login:\n{package}"
    else:
        installing = (
            "Set `package` in blas.yml and blas-publish.yml: this blasmatrix came from no address\n"
            "that a runner can reach. Give a git+https://...@COMMIT, or a wheel that you commit."
        )
    return [
        installing,
        "Describe your library in matrix.yaml, and check it with `blasmatrix matrix`.",
        f"Merge these files into {branch}. Comments start once they are there.",
        f"Require the status check `blasmatrix / verdict` on {branch}:\n"
        f"{settings('rules', 'Rules')}",
        "Before you register a self-hosted runner, require approval for the workflows of all\n"
        "external contributors or, in a private repository, of fork pull requests:\n"
        f"{settings('actions', 'Actions > General')}",
        "On each such runner, `blasmatrix doctor --runner BACKEND` checks what its jobs need.",
    ]
