"""`blasmatrix doctor`."""

import argparse
from concurrent.futures import ThreadPoolExecutor

from blasmatrix.errors import BlasmatrixError
from blasmatrix.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("backends", nargs="*", metavar="BACKEND", help="default: all of them")


def execute(args: argparse.Namespace) -> int:
    """Exit status 3 if a backend that was asked for by name cannot run."""
    from blasmatrix import backends

    names = args.backends or [name for name in backends.names() if name != "custom"]
    for name in args.backends:
        backends.kind(name)
    with ThreadPoolExecutor() as pool:
        findings = list(pool.map(_examine, names))
    width = max(map(len, names))
    for name, (ready, lines) in zip(names, findings, strict=True):
        print(f"{name:{width}}  {'ready  ' if ready else 'missing'}  {lines[0]}")
        for line in lines[1:]:
            print(f"{'':{width + 11}}{line}")
    return 3 if args.backends and not all(ready for ready, _ in findings) else 0


def _examine(name: str) -> tuple[bool, list[str]]:
    from blasmatrix.engine.detect import detect
    from blasmatrix.routines import ROUTINES

    try:
        backend = detect(Settings(backend=name)).backend
    except BlasmatrixError as error:
        return False, str(error).splitlines()
    count = sum("" in backend.interfaces(routine).values() for routine in ROUTINES.values())
    try:
        backend.compile()
        apis = "rt and ct"
    except BlasmatrixError as error:
        apis = f"rt only ({' '.join(str(error).splitlines()[:2])})"
    properties = backend.properties
    return True, [
        f"{properties['library_version']} on {properties['device']}",
        properties["library"],
        f"{count} routines; queues: {', '.join(backend.modes)}; APIs: {apis}",
    ]
