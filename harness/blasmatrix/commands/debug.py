"""`blasmatrix debug`: builds a call's reproducer, and stops gdb where it enters the library."""

import argparse
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blasmatrix.errors import UnavailableError
from blasmatrix.launcher import Launcher
from blasmatrix.options import CELL_OPTIONS, RUN_OPTIONS, add_options, to_settings
from blasmatrix.shell import environment, shell_line

# A reproducer ends itself with an alarm when its call takes long, as it does at a breakpoint.
_FIRST_COMMANDS = ("set breakpoint pending on", "handle SIGALRM nostop noprint nopass")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("call", metavar="CALL_ID", help="as a failure gives it")
    shared = [*(name for name in CELL_OPTIONS if name != "valgrind"), "out"]
    add_options(parser, {name: RUN_OPTIONS[name] for name in shared})
    parser.add_argument(
        "--ex",
        metavar="COMMAND",
        action="append",
        default=[],
        help="a command for gdb at the breakpoint; may be repeated. gdb ends after the last",
    )


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.engine.opening import backend_of
    from blasmatrix.repro.rerun import rerun

    settings = to_settings(vars(args))
    backend = backend_of(settings)
    debugger = "gdb-multiarch" if backend.launcher.emulator else "gdb"
    if not shutil.which(debugger):
        raise UnavailableError(f"{debugger} was not found: apt install {debugger}")
    (result,) = rerun([args.call], settings, shrinking=False)
    if not result.path:
        raise UnavailableError(f"{backend.name} has no reproducer for this call")
    source = os.fsdecode(result.path.read_bytes())
    program = _built(source, result.path.parent)
    routine = re.search(r"^#define ROUTINE (\w+)", source, re.MULTILINE)
    with (
        environment({**backend.environment, **os.environ}),
        _started(program, backend.launcher) as starting,
    ):
        *preparing, go = starting
        stop = f"break {routine[1] if routine else 'main'}"
        commands = [*_FIRST_COMMANDS, *preparing, stop, go, *args.ex]
        words = [debugger, "--batch" if args.ex else "--quiet", str(program)]
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for gdb.
        done = subprocess.run([*words, *(word for each in commands for word in ("-ex", each))])
    return 1 if done.returncode else 0


def _built(source: str, folder: Path) -> Path:
    """Build a reproducer by the first command of its opening comment, with debugging symbols."""
    build = re.findall(r"^ \*   (.+)$", source, re.MULTILINE)[0]
    if subprocess.run(["sh", "-c", f"{build} -g"], cwd=folder).returncode:
        raise UnavailableError(f"cannot build the reproducer with: {build}")
    return folder.absolute() / "repro"


@contextmanager
def _started(program: Path, launcher: Launcher) -> Iterator[list[str]]:
    """The commands by which gdb gets hold of the program. The last one lets it run."""
    if not launcher.emulator:
        wrapper = [f"set exec-wrapper {shell_line(launcher.command)}"] if launcher.command else []
        yield [*wrapper, "run"]
        return
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "gdb")
        command = [*launcher.command, "-g", str(socket), str(program)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as qemu:
            try:
                while not socket.exists() and qemu.poll() is None:
                    time.sleep(0.01)
                # gdb looks for every library below its sysroot, and so must find `/` there too.
                root = Path(folder, "root")
                root.mkdir()
                _mirror(root, launcher.emulator.root)
                yield [f"set sysroot {root}", f"target remote {socket}", "continue"]
            finally:
                qemu.kill()


def _mirror(root: Path, emulated: Path) -> None:
    """Fill a folder with links, so that it shows the files that an emulated program sees."""
    seen = {each.name: each for folder in (Path("/"), emulated) for each in folder.iterdir()}
    for name, target in seen.items():
        (root / name).symlink_to(target)
