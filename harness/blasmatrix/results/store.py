"""A cell's three files on disk: JUnit XML, a log, and the JSON that holds everything."""

import fcntl
import math
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from sys import float_info

import msgspec

from blasmatrix.errors import BlasmatrixError, UsageError
from blasmatrix.results import writers
from blasmatrix.results.files import write_atomically
from blasmatrix.results.manifest import FORMAT, KIND, decode_run
from blasmatrix.results.model import Cell, Outcome, Run, TestResult
from blasmatrix.results.text import listed, printable


def new_run(cell: Cell) -> Run:
    """An attempt that starts now, at the commit that CI names or else at the one checked out."""
    attempt = os.environ.get("GITHUB_RUN_ATTEMPT", "")
    return Run(
        cell,
        commit=os.environ.get("GITHUB_SHA") or _checked_out_commit(),
        attempt=int(attempt) if attempt.isdecimal() else 1,
        started=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )


def _checked_out_commit() -> str:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""


def run_path(cell: Cell, out: Path) -> Path:
    """The cell's JSON file. Its XML and log differ only in suffix."""
    return out / cell.folder / f"test_main_blas_{cell.api}.json"


@contextmanager
def claim(cell: Cell, out: Path) -> Iterator[None]:
    """Hold for a whole run. Until `write_run`, the cell reads as cut off, not as its last run."""
    path = run_path(cell, out)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.stem}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"another run of {cell.name} is writing to {path.parent}: "
                "wait for it, or give this one another --out"
            ) from None
        try:
            for suffix in [".json", ".xml", ".txt"] + [".csv"] * (cell.suite == "perf"):
                path.with_suffix(suffix).unlink(missing_ok=True)
            write_atomically(path, encode_run(new_run(cell)))
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # Closing is not enough while a forked child lives.


@contextmanager
def attempt(run: Run, out: Path) -> Iterator[None]:
    """Hold while `run` is being made: it withdraws the cell's old result, and saves the new one.

    The run's properties must already say what work it is. An error that ends the block is saved as
    a test, so that the report can show its cause.
    """
    with claim(run.cell, out):
        try:
            yield
        except BlasmatrixError as error:
            run.tests.append(TestResult("blasmatrix", "start", Outcome.ERROR, message=str(error)))
            raise
        finally:
            write_run(run, out)


def write_run(run: Run, out: Path, table: str = "") -> Path:
    """Write the three files, and any CSV, and return the JSON's path. It comes last, to vouch."""
    path = run_path(run.cell, out)
    try:
        if table:
            write_atomically(path.with_suffix(".csv"), table)
        write_atomically(path.with_suffix(".xml"), writers.junit(run))
        write_atomically(path.with_suffix(".txt"), writers.log(run))
        write_atomically(path, encode_run(run))
    except OSError as error:
        failed = [test.name for test in run.failures]
        state = "clean" if run.green else f"RED in {listed(failed, 5)}" if failed else "RED"
        raise UsageError(f"{run.cell.name} was {state}, but is not saved: {error}") from None
    return path


def read_run(path: Path) -> Run:
    try:
        return decode_run(path.read_text(encoding="utf-8-sig", errors="replace"))
    except UsageError as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def encode_run(run: Run) -> bytes:
    """The run's JSON document, on one line."""
    return msgspec.json.encode({"kind": KIND, "format": FORMAT, "run": _plain(run)}) + b"\n"


def _plain(value: object) -> object:
    """What JSON can hold: no stray bytes in text, finite numbers, and no field at its default."""
    if isinstance(value, str):
        return str(value) if value.isprintable() else printable(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else float_info.max
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        members = ((field, getattr(value, field.name)) for field in fields(value))
        return {
            field.name: _plain(item)
            for field, item in members
            if isinstance(value, Run)
            or (item != field.default if field.default_factory is MISSING else item)
        }
    # A numpy scalar gives its Python value.
    return _plain(value.item()) if hasattr(value, "item") else value
