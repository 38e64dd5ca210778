"""Compile-time dispatch: every kernel of the device's target is built before any call is made."""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from blasmatrix.backends.portable import devices
from blasmatrix.backends.portable.kernels import KernelVariant
from blasmatrix.backends.portable.launcher import Launcher
from blasmatrix.errors import BlasmatrixError


def in_new_process(source: Path, folder: Path) -> None:
    """The process that runs the tests never opens a device."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "kernels")
        script = f"import {__name__} as module; module.main()"
        done = subprocess.run(
            [sys.executable, "-c", script, source, draft], capture_output=True, text=True
        )
        if done.returncode:
            raise BlasmatrixError(f"the kernels were not built: {done.stderr[-2000:]}")
        with suppress(OSError):  # Another run was first.
            draft.rename(folder)


def main() -> None:
    source, folder = map(Path, sys.argv[1:])
    folder.mkdir()
    stream = devices.new_stream()
    launcher = Launcher(devices.runtime(stream.native), source, folder)

    def build(variant: KernelVariant) -> None:
        launcher.binary(variant).write_bytes(launcher.runtime.compile(variant.source(source)))

    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(build, launcher.variants()))
    except BlasmatrixError as error:
        sys.exit(str(error))
