"""A cell's files on disk: JUnit XML, a log, and the JSON that holds everything."""

import fcntl
import hashlib
import itertools
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from blasmatrix.errors import BlasmatrixError, UnavailableError, UsageError
from blasmatrix.results import writers
from blasmatrix.results.files import make_folder, write_atomically
from blasmatrix.results.manifest import decode_run, encode_run
from blasmatrix.results.model import Cell, Outcome, Run, TestResult
from blasmatrix.results.text import listed
from blasmatrix.results.work import replaces

__all__ = ["attempt", "encode_run", "new_run", "read_run", "run_path", "write_run"]

# The folders, inside a cell's own, that each hold a result which no later attempt has replaced.
SET_ASIDE = "earlier"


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
    return out / cell.file


@contextmanager
def attempt(
    run: Run, out: Path, table: Callable[[Run], str] | None = None, *, keep_refusal: bool = False
) -> Iterator[None]:
    """Hold while `run` is being made: it withdraws the cell's old result, and saves the new one.

    The run's properties must already say what work it is, and the block sets `run.completed`.
    Until it ends, the cell reads as cut off. An error that ends it is saved, so that the report
    can show the cause. Earlier results that the run does not replace are set aside, and still
    count. `table` makes a benchmark's CSV file from the finished run.

    A mistake in the request makes no new cell, unless `keep_refusal`: the cell's name may come from
    the mistake, and then no later run would replace it.
    """
    path = run_path(run.cell, out)
    with _claim(run.cell, out):
        run.properties["directory"] = str(Path.cwd())
        previous = _set_aside(run.cell, path)
        write_atomically(path, encode_run(replace(run, completed=False)))
        try:
            yield
        except BaseException as error:
            _record(error, run)
            raise
        finally:
            _add_checksum(run)
            replaced = _replaced_by(run, path)
            changes_nothing = "refused" in run.properties and not replaced
            if changes_nothing and previous:
                _move(run.cell, previous, path)  # A mistake in the request loses nothing.
            elif changes_nothing and not keep_refusal:
                _move(run.cell, path, None)
            else:
                if run.obstacle and not all(each.never_ran for each in replaced.values()):
                    run.properties["withdrew"] = "true"
                write_run(run, out, table(run) if table and run.timings else "")
                for earlier in replaced:
                    _move(run.cell, earlier, None)


@contextmanager
def _claim(cell: Cell, out: Path) -> Iterator[None]:
    """Keep any other attempt at the cell out of its folder."""
    path = run_path(cell, out)
    make_folder(path.parent)
    with path.with_name(f".{path.stem}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"another run of {cell.name} is writing to {path.parent}: "
                "wait for it, or give this one another --out"
            ) from None
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # Closing is not enough while a forked child lives.


def _record(error: BaseException, run: Run) -> None:
    run.completed = False
    if isinstance(error, UnavailableError) and not run.tests:
        run.properties["unavailable"] = str(error)
    elif isinstance(error, UsageError) and not run.tests:
        run.properties["refused"] = str(error)
    elif isinstance(error, Exception):
        message = str(error) if isinstance(error, BlasmatrixError | OSError) else repr(error)
        run.tests.append(TestResult("blasmatrix", "start", Outcome.ERROR, message=message))


def _add_checksum(run: Run) -> None:
    """Record which build of a given file was tested, so that a later attempt sees a change."""
    if given := run.properties.get("given_library") or run.properties.get("given_binary"):
        run.properties["checksum"] = "absent"
        with suppress(OSError):
            if Path(given).is_file():
                with Path(given).open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256")
                run.properties["checksum"] = digest.hexdigest()[:16]


def _set_aside(cell: Cell, path: Path) -> Path | None:
    """Move the cell's last result into a new folder, and return its JSON file's path there."""
    target = None
    if _readable(path):
        folders = (path.with_name(f"{SET_ASIDE}-{cell.api}-{n}") for n in itertools.count(1))
        target = next(folder for folder in folders if not folder.exists()) / path.name
        target.parent.mkdir()
    _move(cell, path, target)
    return target


def _replaced_by(run: Run, path: Path) -> dict[Path, Run]:
    replaced = {}
    for file in path.parent.glob(f"{SET_ASIDE}-*/{path.name}"):
        if (earlier := _readable(file)) and replaces(run, earlier, earlier_green=earlier.green):
            replaced[file] = earlier
    return replaced


def _readable(path: Path) -> Run | None:
    try:
        return read_run(path)
    except (UsageError, FileNotFoundError):
        return None


def _move(cell: Cell, source: Path, target: Path | None) -> None:
    """Move a result's files or, with no target, delete them."""
    suffixes = [".json", ".xml", ".txt"]
    if cell.suite == "perf":
        suffixes.append(".csv")
    for suffix in suffixes:
        with suppress(FileNotFoundError):
            if target:
                source.with_suffix(suffix).replace(target.with_suffix(suffix))
            else:
                source.with_suffix(suffix).unlink()
    with suppress(OSError):  # The cell's own folder is never empty: it holds the lock.
        source.parent.rmdir()


def write_run(run: Run, out: Path, table: str = "") -> Path:
    """Write the run's files, and return the path of the JSON.

    That is written last, so that a finished JSON file means that the others are there too.
    """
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
    """The run in one of our JSON files."""
    try:
        return decode_run(path.read_text(encoding="utf-8-sig", errors="replace"))
    except UsageError as error:
        raise UsageError(f"cannot read {path}: {error}") from None
