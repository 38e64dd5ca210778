"""`blasmatrix tune`: measure the portable backend's kernels and write their tuning table."""

import argparse
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from blasmatrix.errors import UsageError
from blasmatrix.routines import listed_patterns


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--routines", default="*", metavar="PATTERNS", help="such as 'sdot,?nrm2' (default: all)"
    )
    parser.add_argument(
        "--largest",
        type=int,
        choices=range(12, 33),
        metavar="POWER",
        help="measure inputs of up to 2^POWER bytes, 12 to 32 (default: 29, or 24 on a CPU)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("portable-tuning.yaml"),
        metavar="FILE",
        help="the table; its other targets and routines are kept (default: %(default)s)",
    )


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.backends.portable import autotune, devices, tuning
    from blasmatrix.backends.portable.kernels import REDUCTIONS

    chosen = set()
    for pattern in listed_patterns(args.routines) or [""]:
        if not (names := [name for name in REDUCTIONS if fnmatchcase(name, pattern)]):
            raise UsageError(f"no routine matches '{pattern}'; there are {', '.join(REDUCTIONS)}")
        chosen |= {REDUCTIONS[name].tuned_as for name in names}
    table = tuning.read(args.out) if args.out.exists() else {}
    stream = devices.new_stream()
    target = devices.runtime(stream.native).target
    largest = 1 << (args.largest or (24 if target.is_cpu else 29))

    print(target.name)
    print("routine              bytes  group size  groups  unroll  local memory        us")
    for routine, contiguous in product(sorted(chosen, key=tuning.TUNED.index), (True, False)):
        key, rows = REDUCTIONS[routine].tuning_key(contiguous), {}
        for size, shape, seconds in autotune.search(stream, routine, contiguous, largest):
            rows[size] = shape
            print(
                f"{key:14} {size:11} {shape.group_size:11} {shape.groups:7} {shape.unroll:7} "
                f"{'yes' if shape.local_memory else 'no':>13} {seconds * 1e6:9.2f}",
                flush=True,
            )
        table.setdefault(target.name, {})[key] = autotune.merged(rows)
        tuning.write(args.out, table)
    print(f"Wrote {args.out}. To use it, set {tuning.VARIABLE} to its path.")
    return 0
