# /// script
# dependencies = ["nox>=2025.2.9", "fastjsonschema>=2.19", "pyyaml>=6.0.1"]
# ///
"""Sessions for the cells of matrix.yaml, and for the project's own checks."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import nox

ROOT = Path(__file__).absolute().parent
sys.path.insert(0, str(ROOT / "harness"))

from blasmatrix.ci import matrix  # noqa: E402
from blasmatrix.ci.planned import EVENTS  # noqa: E402
from blasmatrix.errors import BlasmatrixError, UnavailableError, UsageError  # noqa: E402

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["blas_rt"]

split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
SELECTION = " ".join([*sys.argv[1:split], os.environ.get("NOXSESSION", "")])
parser = argparse.ArgumentParser(prog="nox --", add_help=False, allow_abbrev=False)
parser.add_argument("--event", choices=EVENTS, default=EVENTS[0])
parser.add_argument("--out", type=Path, default=Path("reports"))
OPTIONS, PASSED_ON = parser.parse_known_args(sys.argv[split + 1 :])
OUT = ["--out", str(OPTIONS.out)]
try:
    MATRIX = matrix.load(ROOT / "matrix.yaml", OPTIONS.event)
except BlasmatrixError as error:
    print(f"blasmatrix: {error}", file=sys.stderr)
    sys.exit(error.status)

shared = []  # the `environment` session, once it has run
installed = set()
attempted = {}  # cell -> (its plan, the exit status of its run)


@nox.session(reuse_venv=True)
def environment(session):
    """Create the one environment that all other sessions share."""
    shared.append(session)
    if session.venv_backend != "none":
        session.install("-e", ".")


def install(extras):
    offered = nox.project.load_toml(ROOT / "pyproject.toml")["project"]["optional-dependencies"]
    missing = {each for extra in extras for each in offered.get(extra, ())} - installed
    if missing and shared[0].venv_backend != "none":
        shared[0].install(*sorted(missing))
        installed.update(missing)


def run(program, *words):
    """Run a program of the shared environment, and return its exit status."""
    env = dict(os.environ)
    if shared[0].venv_backend == "none":
        folder = Path(sys.executable).parent
        paths = [ROOT / "harness", ROOT / "suites", env.get("PYTHONPATH")]
        env["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, paths)))
    else:
        folder = Path(shared[0].bin).absolute()
    env["PATH"] = f"{folder}{os.pathsep}{env.get('PATH', os.defpath)}"
    if program == "python":
        program = sys.executable if shared[0].venv_backend == "none" else folder / program
    if "--install-only" in SELECTION:
        return 0
    with subprocess.Popen([program, *words], env=env) as process:
        try:
            return process.wait()
        finally:
            process.wait()  # Ctrl-C reaches the child too, which has workers to stop.


def run_cells(session, cells):
    """Run one cell's shards. It may be skipped only if nobody asked for it by name."""
    first = cells[0]
    asked = re.search(rf"\b{re.escape(first.cell.variant or first.cell.backend)}\b", SELECTION)
    cannot_run = session.error if asked else session.skip
    session.notify("report")
    if first in MATRIX.idle and not asked:
        session.skip(f"matrix.yaml keeps it for: {', '.join(first.events)}")
    if obstacle := first.obstacle():
        cannot_run(obstacle)
    if asked or not first.large:
        try:
            install(first.extras)
        except nox.command.CommandFailed:
            cannot_run(f"could not install the extra {', '.join(first.extras)}")
    for planned in cells:
        status = run("python", "-m", "blasmatrix", *planned.command(), *OUT, *PASSED_ON)
        if status == UnavailableError.status:
            cannot_run("it cannot run on this machine")
        attempted[planned.cell] = (planned, status)
    if any(attempted[planned.cell][1] for planned in cells):
        session.error("see above")


def cell_session(wanted):
    """Make a function into one session for each cell that is wanted."""
    groups = {}
    for planned in MATRIX.cells + MATRIX.idle:
        cell = planned.cell
        if wanted(cell):
            axes = {"backend": cell.backend, "queue": cell.queue, "variant": cell.variant}
            if cell.suite == "gtest":
                axes["suite"] = cell.suite
            if cell.suite == "perf" and cell.api != "rt":
                axes["api"] = cell.api
            label = ", ".join(f"{axis}={value!r}" for axis, value in axes.items() if value)
            groups.setdefault(label, []).append(planned)
    params = [nox.param(each, id=key, tags=[each[0].cell.backend]) for key, each in groups.items()]
    if not params:
        return lambda function: function
    return lambda function: plain_session(nox.parametrize("cells", params)(function))


plain_session = nox.session(python=False, requires=["environment"])


@cell_session(lambda cell: cell.api == "rt" and cell.suite != "perf")
def blas_rt(session, cells):
    """Check a backend through run-time dispatch."""
    run_cells(session, cells)


@cell_session(lambda cell: cell.api == "ct" and cell.suite != "perf")
def blas_ct(session, cells):
    """Check a backend through compile-time dispatch."""
    run_cells(session, cells)


@cell_session(lambda cell: cell.suite == "perf")
def perf(session, cells):
    """Time a backend."""
    run_cells(session, cells)


@plain_session
def report(session):
    """Summarise the cells that just ran or, alone, everything in reports/."""
    command = ["python", "-m", "blasmatrix", "report", *OUT]
    results = [
        OPTIONS.out / cell.folder / f"test_main_blas_{cell.api}.json"
        for cell, (_, status) in attempted.items()
        if status != UsageError.status  # Refused before it began: any file there is an old one.
    ]
    if results := [path for path in results if path.exists()]:
        with tempfile.NamedTemporaryFile("w", suffix=".json", encoding="utf-8") as plan:
            print(matrix.as_plan([each for each, _ in attempted.values()]), file=plan, flush=True)
            status = run(*command, *results, "--matrix", plan.name)
    elif re.search(r"\breport\b", SELECTION):
        status = run(*command, OPTIONS.out, *PASSED_ON)
    elif "--install-only" in SELECTION:
        return
    else:
        session.error("no cell gave results, so no summary was written")
    if status:
        session.error(f"see {OPTIONS.out / 'summary.md'}")


@plain_session
def tests(session):
    """Run the project's own tests."""
    install(["test"])
    if run("python", "-m", "pytest", "-n", "auto", *session.posargs):
        session.error()


@plain_session
def lint(session):
    """Check style, types and the direction of imports."""
    install(["lint"])
    checks = ["ruff check", "ruff format --check", "mypy", "lint-imports"]
    if failed := [check for check in checks if run(*check.split())]:
        session.error(", ".join(failed))
