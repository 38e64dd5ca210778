# /// script
# dependencies = ["nox>=2025.2.9", "fastjsonschema>=2.19", "pyyaml>=6.0.1"]
# ///
"""Sessions for the cells of matrix.yaml, and for the project's own checks.

`nox -l -k cublas` lists the sessions of single cells.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import nox

ROOT = Path(__file__).absolute().parent
sys.path.insert(0, str(ROOT / "harness"))

from blasmatrix.ci import matrix  # noqa: E402
from blasmatrix.ci.planned import EVENTS, seed_for  # noqa: E402
from blasmatrix.errors import BlasmatrixError, UnavailableError  # noqa: E402
from blasmatrix.results.text import plural  # noqa: E402
from blasmatrix.settings import TIERS  # noqa: E402

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["blas_rt"]


def read_selection(words):
    """nox's own options: the words that choose sessions, and whether only to install or to list."""
    parser = argparse.ArgumentParser(prog="nox", add_help=False)
    choosing = ("-s", "-e", "--sessions", "--session", "-k", "--keywords", "-t", "--tags")
    parser.add_argument(*choosing, dest="chosen", nargs="*", action="extend", default=[])
    parser.add_argument("--install-only", action="store_true")
    parser.add_argument("-l", "--list", "--list-sessions", action="store_true")
    parser.add_argument("-R", "-r", "-N", "-v", "-x", action="store_true")  # As in -Rs NAME.
    options = parser.parse_known_args(words)[0]
    chosen = options.chosen or os.environ.get("NOXSESSION", "").split(",")
    return " ".join(chosen), options.install_only, options.list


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
CHOSEN, INSTALL_ONLY, LISTING = read_selection(sys.argv[1:split])
NAMED = set(re.findall(r"[\w.]+", CHOSEN))
# Unless cells are picked out, a function's cells are one session, so that they can run together.
FUNCTIONS = {"blas_rt", "blas_ct", "perf", "report", "tests", "lint"}
WHOLE = not NAMED if LISTING else NAMED <= FUNCTIONS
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
account = []  # lines on what ran; the report adds the verdict, and why other cells did not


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


def run(program, *words, output=None):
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
    with subprocess.Popen([program, *words], env=env, stdout=output, stderr=output) as process:
        try:
            return process.wait()
        finally:
            process.wait()  # Ctrl-C reaches the child too, which has workers to stop.


def run_commands(cells):
    """Run the cells, and return the properties of the result that each wrote, and the statuses."""

    def stamp(planned):
        path = OPTIONS.out / planned.cell.file
        return path.stat().st_mtime_ns if path.exists() else None

    before, commands, statuses = list(map(stamp, cells)), {}, set()
    for planned in cells:
        name, option, cell, *rest = replace(planned, seed=SEED).command()
        # Even a cell that cannot run is started, so that it withdraws its old result and says why.
        commands.setdefault((name, bool(planned.obstacle()), *rest), []).extend([option, cell])
    for (name, hopeless, *rest), chosen in commands.items():
        words = "python", "-m", "blasmatrix", name, *chosen, *rest, "--brief", *OUT, *PASSED_ON
        statuses.add(run(*words, output=subprocess.DEVNULL if hopeless else None))
    results = {}
    for planned, earlier in zip(cells, before, strict=True):
        if stamp(planned) not in (earlier, None):
            written.append(path := OPTIONS.out / planned.cell.file)
            results[planned.cell] = json.loads(path.read_bytes())["run"]["properties"]
    return results, statuses


def is_asked_for(planned):
    return (planned.cell.variant or planned.cell.backend) in NAMED


def install_extras(planned):
    if not planned.obstacle() and (is_asked_for(planned) or not planned.large):
        try:
            install(planned.extras)
        except nox.command.CommandFailed:
            account.append(f"Could not install the extra {', '.join(planned.extras)}")


def run_cells(session, cells):
    """Run some cells. One may be skipped only if nobody asked for it by name."""
    session.notify("report")
    idle = [planned for planned in cells if planned.skipped and not is_asked_for(planned)]
    plan.extend(idle)
    cells = [planned for planned in cells if planned not in idle]
    if not cells:
        session.skip(idle[0].skipped)
    for planned in cells:
        install_extras(planned)
    results, statuses = run_commands(cells)
    absent = {}
    for planned in cells:
        if reason := results.get(planned.cell, {}).get("unavailable"):
            absent[planned.cell] = reason
        required = planned.required and (planned.cell not in absent or is_asked_for(planned))
        plan.append(replace(planned, required=required, skipped="", **read_overrides(PASSED_ON)))
    note_in_account(results, absent)
    for planned in filter(is_asked_for, cells):
        if planned.cell in absent:
            session.error(absent[planned.cell])
    if statuses - {0, UnavailableError.status}:
        session.error("see above")
    if len(absent) == len(cells):
        session.skip("it cannot run here")


def note_in_account(results, absent):
    ran = Counter(cell.backend for cell in results if cell not in absent)
    if ran:
        calls = sum(int(each.get("checked_calls", 0)) for each in results.values())
        backends = ", ".join(f"{backend} ({count})" for backend, count in ran.items())
        checked = f", with {calls:,} checked calls" if calls else ""
        account.append(f"Ran {plural(ran.total(), 'cell')}{checked}: {backends}")


def cell_session(wanted):
    """Make a function into a session for the cells that are wanted, or one for each."""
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
    if WHOLE:
        params = [nox.param([planned for each in groups.values() for planned in each], id="all")]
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
        print("", *dict.fromkeys(account), sep="\n", flush=True)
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
