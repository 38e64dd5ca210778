"""`blasmatrix setup`."""

import argparse

from blasmatrix import architectures


def configure(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(architectures.ARCHITECTURES)
    parser.add_argument("architectures", nargs="+", metavar="ARCH", help=names)
    parser.add_argument(
        "--mirror", metavar="URL", help="a Debian archive (default: the one that apt knows)"
    )


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.commands.doctor import describe
    from blasmatrix.emulation import sysroot

    for architecture in [architectures.named(name) for name in args.architectures]:
        sysroot.set_up(architecture, args.mirror, lambda step: print(step, flush=True))
        print(describe(architecture.name))
    return 0
