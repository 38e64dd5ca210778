"""Checked calls a second in one cell and in several, beside another installation's.

Only the families of tests that both have are run. The peer takes one cell for each command.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FAMILIES = "sizes threads exact numerics memory arguments advisory ordering leaks".split()  # noqa: SIM905
OPENBLAS = {
    "axes": {"backend": "openblas", "variant": ["SkylakeX", "Haswell", "Sandybridge"]},
    "rules": [{"match": {"backend": "openblas"}, "env": {"OPENBLAS_CORETYPE": "{variant}"}}],
}
MODES = ["in_order", "discard_events", "out_of_order", "host_task", "graph", "external"]


def measure(command: list[str], folder: Path) -> tuple[int, float, float]:
    """The checked calls, the seconds, and the seconds of CPU time."""

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    out = Path(tempfile.mkdtemp(dir=folder))
    only = ["--out", str(out), "--", "-k", " or ".join(f"test_{name}" for name in FAMILIES)]
    start = clocks()
    subprocess.run([*command, *only], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    seconds, cpu = (after - before for before, after in zip(start, clocks(), strict=True))
    runs = (json.loads(file.read_text())["run"] for file in out.glob("*/*.json"))
    return sum(int(run["properties"]["checked_calls"]) for run in runs), seconds, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the other installation's blasmatrix command")
    parser.add_argument("--backend", choices=("openblas", "cublas"), default="openblas")
    parser.add_argument("--queues", nargs="+", default=MODES, help="of cuBLAS's cells")
    parser.add_argument("--tier", default="standard")
    args = parser.parse_args()
    ours, theirs = [sys.executable, "-m", "blasmatrix"], [str(args.peer.absolute())]
    cublas = {"axes": {"backend": "cublas", "queue": args.queues}}
    matrix = (OPENBLAS if args.backend == "openblas" else cublas) | {
        "defaults": {"tier": args.tier}
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "matrix.yaml").write_text(json.dumps(matrix))
        listing = subprocess.check_output([*ours, "matrix"], cwd=folder, text=True)
        cells = [word for word in listing.split() if word.startswith(f"{args.backend}-")]
        print("| Cells | Peer's calls | s | CPU s | Our calls | s | CPU s | Speed-up |")
        print("|--:|--:|--:|--:|--:|--:|--:|--:|")
        peers = []
        for chosen in (cells[:1], cells):
            options = [f"--cell={name}" for name in chosen]
            peers += [measure([*theirs, "run", option], folder) for option in options[len(peers) :]]
            peer = tuple(map(sum, zip(*peers, strict=True)))
            own = measure([*ours, "run", *options], folder)
            both = " | ".join(f"{calls:,} | {s:.1f} | {cpu:.1f}" for calls, s, cpu in (peer, own))
            ratio = own[0] / own[1] / (peer[0] / peer[1])
            print(f"| {len(chosen)} | {both} | {ratio:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
