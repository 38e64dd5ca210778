"""What one checked call costs here and in netlib's tester, both on one thread of OpenBLAS.

Our figure covers all that a test does: drawing the calls, generating the data, running them in
the driver and judging them. Start-up is left out on both sides. Each figure is the
least CPU time of several rounds, summed over all the processes that take part.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from planted import library

from blasmatrix.cases.calls import Data, Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.engine.faults import CallRunner
from blasmatrix.engine.target import Target
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import Settings

SOURCES = Path(__file__).with_name("checked_call_sources")
NETLIB_SIZES = (0, 1, 2, 3, 5, 9)
PASSED = re.compile(r"(\w+) +PASSED THE COMPUTATIONAL TESTS \( *(\d+) CALLS")
ROUNDS = 5
Counts = dict[str, int]


def descendants_seconds(process: str = "self") -> float:
    """The CPU time of the live processes under this one, to the nanosecond."""
    seconds = 0.0
    for thread in Path("/proc", process, "task").iterdir():
        seconds += sum(map(descendants_seconds, (thread / "children").read_text().split()))
        if process != "self":
            seconds += int((thread / "schedstat").read_text().split()[0]) / 1e9
    return seconds


def cpu_seconds() -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + ended.ru_utime + ended.ru_stime + descendants_seconds()


def best(action: Callable[[], object], rounds: int = ROUNDS) -> float:
    times = []
    for _ in range(rounds):
        start = cpu_seconds()
        action()
        end = cpu_seconds()
        times.append((end - start, cpu_seconds() - end))
    taken, reading_the_clock = map(min, zip(*times, strict=True))
    return taken - reading_the_clock


def in_front_of_openblas(output: Path, source: str) -> Path:
    openblas = library.openblas()
    command = ["gcc", "-shared", "-fPIC", "-O2", f"-I{SOURCES}", "-o", output, "-xc", "-"]
    command += ["-xnone", "-Wl,--no-as-needed", openblas, f"-Wl,-rpath,{openblas.parent}"]
    subprocess.run(command, input=source, text=True, check=True)
    return output


class Peers:
    """Netlib's testers and the triple loop, on OpenBLAS under the names that they expect."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = os.environ | {"LD_LIBRARY_PATH": str(folder), "OPENBLAS_NUM_THREADS": "1"}
        names = [name for name, routine in ROUTINES.items() if not routine.extension]
        jumps = (f'asm(".globl {n}_; {n}_: jmp scipy_{n}_@PLT");' for n in names)
        blas = in_front_of_openblas(folder / "libblas.so.3", "\n".join(jumps))
        command = ["gcc", "-O2", "-o", folder / "triple_loop", SOURCES / "triple_loop.c", blas]
        subprocess.run(command, check=True)

    def _run(self, *command: object, given: str = "") -> str:
        words = list(map(str, command))
        return subprocess.check_output(words, input=given, text=True, cwd=self.folder, env=self.env)

    def tester(self, letter: str, level: int, dgemm_size: int = 0) -> tuple[float, Counts]:
        """Seconds and calls with the tester's own input file, less its tests of error exits."""
        given = (library.NETLIB / f"{letter}blat{level}.in").read_text()
        given = re.sub(r"(?m)^T(?=.*ERROR EXITS)", "F", given)
        idle = given.replace(" T PUT F", " F PUT F")
        if dgemm_size:
            given = idle.replace("DGEMM  F", "DGEMM  T")
            given = re.sub(r"(?m)^6 +NUMBER OF VALUES OF N\n.*", f"1\n{dgemm_size}", given)
        run = partial(self._run, library.NETLIB / f"xblat{level}{letter}")
        start_up = best(partial(run, given=idle))
        seconds = best(partial(run, given=given)) - start_up
        passed = PASSED.findall((self.folder / f"{letter}blat{level}.out").read_text())
        return seconds, {name.lower(): int(count) for name, count in passed}

    def triple_loop(self, n: int, trans: str) -> float:
        command = self.folder / "triple_loop", n, trans, 32
        return min(float(self._run(*command)) for _ in range(3))


def ours(checker: Checker, counts: Counts, sizes: Sequence[int], data: str = "exact") -> float:
    """Seconds per call, with as many calls of each routine as `counts` says."""

    def check() -> None:
        for name, count in counts.items():
            draw = Draw(ROUTINES[name], Setup("cblas"), "standard", 1)
            runner = CallRunner(checker)
            zero = max(sizes) <= 64  # Netlib's tester has alpha = 0 too. The triple loop has not.
            runner.run([draw.calls(draw.shapes(sizes, count), zero_alpha=zero, data=Data(data))])
            if runner.checked != count or runner.faults:
                raise SystemExit(f"{name} failed its checks")

    return best(check, ROUNDS if max(sizes) < 1000 else 2) / sum(counts.values())


def compare(peers: Peers, checker: Checker) -> None:
    def row(calls: str, peer: str, theirs: float, counts: Counts, sizes: Sequence[int]) -> None:
        key = calls, *sizes
        if key not in own:
            own[key] = [ours(checker, counts, sizes, data) for data in ("exact", "random")]
        cells = (f"{mine * 1e6:,.2f} | {theirs / mine:.2f}×" for mine in own[key])
        print(f"| {calls} | {peer} | {theirs * 1e6:,.2f} | {' | '.join(cells)} |", flush=True)

    own: dict[tuple[object, ...], list[float]] = {}
    print("| Calls | Peer | Peer, µs | Exact data, µs | Speed-up | Random data, µs | Speed-up |")
    print("|---|---|---:|---:|---:|---:|---:|")
    runs = [peers.tester(letter, level) for letter in "sdcz" for level in (2, 3)]
    counts = {name: count for _, made in runs for name, count in made.items()}
    each = sum(seconds for seconds, _ in runs) / sum(counts.values())
    row(f"{len(counts)} level 2 and 3 routines, n ≤ 9", "netlib", each, counts, NETLIB_SIZES)
    seconds, counts = peers.tester("d", 3, 64)
    row("dgemm, n = 64", "netlib", seconds / counts["dgemm"], counts, [64])
    for n, count in ((512, 9), (2048, 3)):
        plain, turned = (peers.triple_loop(n, trans) for trans in "NT")
        mixed = (plain + 2 * turned) / 3  # Netlib's tester takes N, T and C in turn.
        row(f"dgemm, n = {n}", "triple loop, transa = N, T, C", mixed, {"dgemm": count}, [n])
        row(f"dgemm, n = {n}", "triple loop, transa = N only", plain, {"dgemm": count}, [n])


def share_in_library(folder: Path, target: Target, routines: str) -> None:
    """Run the standard tier on one worker, with a stopwatch around each of OpenBLAS's routines."""
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library.openblas()], text=True)
    symbols = re.findall(r"\b(scipy_(?:cblas_)?(\w+?)(?:_sub|_)?)$", listing, re.M)
    timed = (
        f"TIMED({symbol}, {'long' if name[0] == 'i' else 'Floats'})"
        for symbol, name in symbols
        if name in ROUTINES
    )
    source = "\n".join(['#include "stopwatch.h"', *timed])
    shim, total = in_front_of_openblas(folder / "libtimed.so", source), folder / "nanoseconds"
    total.write_bytes(bytes(8))
    command = [sys.executable, "-m", "blasmatrix", "run", "--backend=openblas", "--jobs=1"]
    command += [f"--library={shim}", f"--expectations={target.backend.expectations()}"]
    command += [f"--routines={routines}", f"--out={folder}"]
    env = os.environ | {"STOPWATCH": str(total)}
    start = time.perf_counter()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    whole, inside = time.perf_counter() - start, int.from_bytes(total.read_bytes(), "little") / 1e9
    print(f"\nInside the library: {inside / whole:.0%} of a standard run's {whole:.0f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routines", default="*", help="for the share of a run inside the library")
    arguments = parser.parse_args()
    if not library.available():
        parser.error(f"this needs {library.NEEDS}")
    target = detect(Settings(), loops=True)
    with tempfile.TemporaryDirectory() as name:
        with Checker(target) as checker:
            compare(Peers(Path(name)), checker)
        share_in_library(Path(name), target, arguments.routines)


if __name__ == "__main__":
    main()
