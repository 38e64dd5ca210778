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
from dataclasses import replace
from pathlib import Path

import nox

ROOT = Path(__file__).absolute().parent
sys.path.insert(0, str(ROOT / "harness"))

from blasmatrix.ci import matrix  # noqa: E402
from blasmatrix.ci.planned import EVENTS, seed_for  # noqa: E402
from blasmatrix.errors import BlasmatrixError, UnavailableError  # noqa: E402
from blasmatrix.settings import TIERS  # noqa: E402

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["blas_rt"]


def read_selection(words):
    """nox's own options: the names by which sessions were chosen, and whether only to install."""
    parser = argparse.ArgumentParser(prog="nox", add_help=False)
    choosing = ("-s", "-e", "--sessions", "--session", "-k", "--keywords", "-t", "--tags")
    parser.add_argument(*choosing, dest="chosen", nargs="*", action="extend", default=[])
    parser.add_argument("--install-only", action="store_true")
    parser.add_argument("-R", "-r", "-N", "-v", "-x", action="store_true")  # As in -Rs NAME.
    options = parser.parse_known_args(words)[0]
    chosen = " ".join(options.chosen) or os.environ.get("NOXSESSION", "")
    return set(re.findall(r"[\w.]+", chosen)), options.install_only


def read_overrides(words):
    """The options for the cells that change what is asked of them, as fields of `PlannedCell`."""
    parser = argparse.ArgumentParser(prog="nox --", add_help=False)
    parser.add_argument("--tier")
    parser.add_argument("--routines", type=lambda text: tuple(text.split(",")))
    parser.add_argument("--shape", dest="shapes", action="append")
    parser.add_argument("--against")
    given = vars(parser.parse_known_args(words)[0])
    if given["tier"] not in TIERS:  # The cell's command will refuse it.
        del given["tier"]
    return {name: value for name, value in given.items() if value}


split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
NAMED, INSTALL_ONLY = read_selection(sys.argv[1:split])
parser = argparse.ArgumentParser(prog="nox --", add_help=False, allow_abbrev=False)
parser.add_argument("--event", choices=EVENTS, default=EVENTS[0])
parser.add_argument("--out", type=Path, default=Path("reports"))
parser.add_argument("--seed", type=int)
OPTIONS, PASSED_ON = parser.parse_known_args(sys.argv[split + 1 :])
SEED = seed_for(OPTIONS.event, OPTIONS.seed)
OUT = ["--out", str(OPTIONS.out)]
try:
    MATRIX = matrix.load(ROOT / "matrix.yaml", OPTIONS.event)
except BlasmatrixError as error:
    print(f"blasmatrix: {error}", file=sys.stderr)
    sys.exit(error.status)

shared = []  # the `environment` session, once it has run
installed = set()
plan = []  # the cells of the sessions so far, skipped ones too
written = []  # the result files that they wrote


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
    if INSTALL_ONLY:
        return 0
    with subprocess.Popen([program, *words], env=env) as process:
        try:
            return process.wait()
        finally:
            process.wait()  # Ctrl-C reaches the child too, which has workers to stop.


def run_cell(planned):
    """Run one cell's command, note the result if it wrote one, and return its exit status."""
    path = OPTIONS.out / planned.cell.file

    def stamp():
        return path.stat().st_mtime_ns if path.exists() else None

    before = stamp()
    command = replace(planned, seed=SEED).command()
    status = run("python", "-m", "blasmatrix", *command, *OUT, *PASSED_ON)
    if stamp() not in (before, None):
        written.append(path)
    return status


def run_cells(session, cells):
    """Run one cell's shards. It may be skipped only if nobody asked for it by name."""
    first = cells[0]
    asked = (first.cell.variant or first.cell.backend) in NAMED
    session.notify("report")
    if first.skipped and not asked:
        plan.extend(cells)
        session.skip(first.skipped)
    obstacle = first.obstacle()
    if not obstacle and (asked or not first.large):
        try:
            install(first.extras)
        except nox.command.CommandFailed:
            obstacle = f"could not install the extra {', '.join(first.extras)}"
    # Even a cell that cannot run is started, so that it withdraws its old result and says why.
    statuses = {run_cell(planned) for planned in cells}
    unavailable = statuses == {UnavailableError.status}
    skipping = unavailable and not asked
    for planned in cells:
        required = planned.required and not skipping
        plan.append(replace(planned, required=required, skipped="", **read_overrides(PASSED_ON)))
    if unavailable:
        (session.skip if skipping else session.error)(obstacle or "it cannot run on this machine")
    if statuses != {0}:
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
    if INSTALL_ONLY:
        return
    if plan:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "plan.yaml")
            file.write_text(matrix.as_plan(plan), encoding="utf-8")
            # The folder holds no results. With none, the summary says that the cells are missing.
            status = run(*command, folder, *written, "--matrix", file)
    else:
        status = run(*command, OPTIONS.out, *PASSED_ON)
    if status:
        session.error(f"see {OPTIONS.out / 'summary.md'}")
    if plan and all(planned.skipped for planned in plan):
        session.error("no cell ran")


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
