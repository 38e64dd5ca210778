"""`blasmatrix doctor`."""

import argparse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from blasmatrix import linux
from blasmatrix.architectures import ARCHITECTURES
from blasmatrix.errors import BlasmatrixError, UnavailableError
from blasmatrix.settings import Settings

# Whether something is ready, and what was found or what to do.
Readiness = tuple[bool, str]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "backends",
        nargs="*",
        metavar="NAME",
        help="backends and architectures (default: all of them)",
    )
    parser.add_argument(
        "--runner",
        action="store_true",
        help="also check what a GitHub job needs, and try one routine on each backend",
    )


def execute(args: argparse.Namespace) -> int:
    """Exit status 3 if a backend that was asked for by name, or a runner's need, is missing."""
    from blasmatrix import backends

    foreign = [name for name in ARCHITECTURES if name != linux.MACHINE]
    names = args.backends or [*(name for name in backends.names() if name != "custom"), *foreign]
    for name in args.backends:
        if name not in ARCHITECTURES:
            backends.kind(name)
    with ThreadPoolExecutor() as pool:
        checks = (partial(describe, name) for name in names)
        readiness = dict(zip(names, pool.map(_readiness, checks), strict=True))
    needed = list(args.backends)
    if args.runner:
        from blasmatrix.commands import runner_checks

        ready = [name for name in names if readiness[name][0] and name not in ARCHITECTURES]
        for name, check in runner_checks.checks(names, ready).items():
            readiness[name] = _readiness(check)
            needed.append(name)
    width = max(map(len, readiness))
    for name, (found, text) in readiness.items():
        indented = text.replace("\n", "\n" + " " * (width + 11))
        print(f"{name:{width}}  {'ready  ' if found else 'missing'}  {indented}")
    return 0 if all(readiness[name][0] for name in needed) else UnavailableError.status


def _readiness(check: Callable[[], str]) -> Readiness:
    try:
        return True, check()
    except BlasmatrixError as error:
        return False, str(error)


def describe(name: str) -> str:
    """A backend's library or an architecture's OpenBLAS, and how it can be tested here."""
    from blasmatrix.engine.detect import detect
    from blasmatrix.routines import ROUTINES

    settings = Settings(backend=name)
    if name in ARCHITECTURES:
        settings = Settings(arch=name, cpu=ARCHITECTURES[name].cpu)
    backend = detect(settings).backend
    count = sum("" in backend.interfaces(routine).values() for routine in ROUTINES.values())
    try:
        backend.compile()
        apis = "rt and ct"
    except BlasmatrixError as error:
        apis = f"rt only ({' '.join(str(error).splitlines()[:2])})"
    properties = backend.properties
    return (
        f"{properties['library_version']} on {properties['device']}\n"
        f"{properties['library']}\n"
        f"{count} routines; queues: {', '.join(backend.modes)}; APIs: {apis}"
    )
