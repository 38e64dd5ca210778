"""How long each command takes to answer, as a user would time it: the best wall time of a few."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MATRIX = Path(__file__).parents[1] / "matrix.yaml"
CALL = "dgemm:transa=N,transb=T,m=65,n=3,k=2,alpha=1,beta=0"
# What to run, and how many times. The first ct run builds its binding, in a cache of its own.
COMMANDS = [
    ("--help", 5),
    (f"matrix --file {MATRIX}", 5),
    ("run --routines ddot --out small", 3),
    ("report small --out small", 5),
    ("run --routines dgemm", 3),
    ("run --routines ztrsm", 3),
    ("run --routines dgemm --api ct", 1),
    ("run --routines dgemm --api ct", 3),
    (f"repro {CALL}", 3),
    ("doctor openblas", 3),
    ("run --tier quick", 2),
    ("report reports --out reports", 3),
    ("run --jobs 1", 1),
    ("run --jobs 2", 1),
]


def seconds(words: str, folder: str) -> float:
    command = [Path(sys.executable).with_name("blasmatrix"), *words.split()]
    environment = os.environ | {"XDG_CACHE_HOME": folder}
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    print("| Command | Runs | Seconds |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for words, runs in COMMANDS:
            best = min(seconds(words, folder) for _ in range(runs))
            print(
                f"| `{words.replace(str(MATRIX), MATRIX.name)}` | {runs} | {best:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
