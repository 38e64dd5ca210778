"""The timings of earlier runs, handed on from each report of the default branch to the next."""

from collections import deque
from pathlib import Path

from blasmatrix.results import sources, store
from blasmatrix.results.files import write_atomically
from blasmatrix.results.limits import MAX_JSON
from blasmatrix.results.manifest import decode_run
from blasmatrix.results.model import Run

MAX_RUNS = 1000


def extend(earlier: Path, results: Path, out: Path) -> None:
    """Write the earlier history, one run a line, followed by the timed runs in `results`."""
    old = earlier.read_bytes().splitlines(keepends=True) if earlier.exists() else []
    lines = deque(old, MAX_RUNS)
    for source in sources.find([results], suffixes=(".zip", ".json")):
        if not source.path.rpartition("/")[0].endswith("-perf"):
            continue
        try:
            with source.open() as file:
                run = decode_run(file.read(MAX_JSON).decode())
        except sources.UNREADABLE:
            continue  # The report names what cannot be read.
        if run.completed and run.timings:
            kept = Run(run.cell, run.properties, run.commit, run.attempt, completed=True)
            kept.timings, kept.started = run.timings, run.started
            lines.append(store.encode_run(kept))
    write_atomically(out, b"".join(lines))
