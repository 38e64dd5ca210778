"""Starting a GoogleTest binary, reading what it prints, and asking it for its cases."""

import contextlib
import os
import re
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from blasmatrix.errors import BlasmatrixError, UsageError
from blasmatrix.results.text import printable
from blasmatrix.shell import shell_line

KEPT_BYTES = 4096  # of a case's output, at each end
# Flags that would hide a case's start or end, or run it other than once.
_TAKEN = ("output", "brief", "repeat", "color", "fail_fast", "list_tests", "print_time")
_TAKEN_ENV = {f"GTEST_{name.upper()}" for name in (*_TAKEN, "total_shards", "shard_index")}
_DISABLED = re.compile(r"(^|[./])DISABLED_")


class Case(NamedTuple):
    """One test of a binary, named as in `Suite.Name`."""

    suite: str
    name: str

    def __str__(self) -> str:
        return f"{self.suite}.{self.name}"


class Output:
    """The start and the end of a stretch of output, however long it is."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - 2 * KEPT_BYTES) > 0:
            del self._kept[KEPT_BYTES : KEPT_BYTES + excess]
            self._dropped += excess

    def __str__(self) -> str:
        gap = b"\n[%d bytes left out]\n" % self._dropped if self._dropped else b""
        data = self._kept[:KEPT_BYTES] + gap + self._kept[KEPT_BYTES:]
        return printable(data.decode(errors="backslashreplace")).strip()


class Process:
    """A running binary. It is stopped when `timeout` seconds pass without `progressed()`."""

    def __init__(self, child: subprocess.Popen[bytes], binary: "Binary") -> None:
        self._child, self._binary = child, binary
        self.hung = False
        self.progressed()

    def progressed(self) -> None:
        self.since = time.monotonic()

    def lines(self) -> Iterator[bytes]:
        """Its output until it ends, hangs or is cancelled. A huge line comes in pieces."""
        assert self._child.stdout
        pipe, rest, closed = self._child.stdout.fileno(), b"", False
        while not self._binary.cancelled.is_set():
            # A process that it left behind may keep the pipe open, so its end is no sign.
            ended = self._child.poll() is not None
            if closed:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._child.wait(0.05)
            elif select.select([pipe], [], [], 0 if ended else 0.05)[0]:
                data = os.read(pipe, 1 << 16)
                closed, ended = not data, False
                *whole, rest = (rest + data).split(b"\n")
                yield from (line + b"\n" for line in whole)
                if len(rest) > 1 << 16:
                    yield rest[:-KEPT_BYTES]
                    rest = rest[-KEPT_BYTES:]
            if ended:
                break
            if time.monotonic() - self.since > self._binary.timeout:
                self.hung = self._child.poll() is None
                break
        yield rest

    @property
    def status(self) -> int | None:
        return self._child.returncode

    @property
    def ending(self) -> str:
        """How it ended, in words."""
        if self.hung or self.status is None:
            return f"hung: stopped after {self._binary.timeout:g} s"
        if self.status < 0:
            return f"crashed: {signal.strsignal(-self.status)} (signal {-self.status})"
        return f"exited with status {self.status}"


@dataclass(frozen=True)
class Binary:
    """A GoogleTest binary, and how to start it. `timeout` is the limit for one case."""

    path: Path
    timeout: float
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: Path | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)

    @contextlib.contextmanager
    def start(self, flags: Sequence[str], device: Mapping[str, str]) -> Iterator[Process]:
        """Run it in a process group of its own, which ends with the block."""
        env = {**os.environ, **self.env, **device}
        taken = {f"--gtest_{name}" for name in _TAKEN}
        args = [arg for arg in self.args if arg.partition("=")[0] not in taken]
        with _process_group() as group:
            try:
                child = subprocess.Popen(
                    [self.path.absolute(), *args, "--gtest_color=no", *flags],
                    cwd=self.cwd,
                    env={key: value for key, value in env.items() if key not in _TAKEN_ENV},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    process_group=group,
                )
            except OSError as error:
                raise UsageError(f"cannot run {self.path}: {error.strerror}") from None
            with child:
                try:
                    yield Process(child, self)
                finally:
                    os.killpg(group, signal.SIGKILL)
                    child.kill()  # In case it has left the group.

    def cases(self) -> list[Case]:
        """Its cases, from the XML listing, which no banner on the console can disturb."""
        output = Output()
        with tempfile.TemporaryDirectory(prefix="blasmatrix-") as folder:
            listing = Path(folder, "cases.xml")
            with self.start(["--gtest_list_tests", f"--gtest_output=xml:{listing}"], {}) as process:
                for line in process.lines():
                    output.add(line)
            try:
                root = ElementTree.fromstring(listing.read_text("utf-8", "replace"))
            except (FileNotFoundError, ElementTree.ParseError):
                if process.status != 0:
                    problem = f"{self.path} {process.ending} while listing its cases"
                    raise BlasmatrixError(f"{problem}\n{output}".strip()) from None
                raise UsageError(
                    f"{self.path} wrote no list of cases: it is no binary of GoogleTest 1.8.1 "
                    "or later, or it does not know one of its --gtest_ arguments"
                ) from None
        found = (
            Case(suite.attrib["name"], case.attrib["name"])
            for suite in root.iter("testsuite")
            for case in suite.iter("testcase")
        )
        return list(dict.fromkeys(found))

    def disables(self, case: Case) -> bool:
        wanted = {**os.environ, **self.env}.get("GTEST_ALSO_RUN_DISABLED_TESTS", "0") != "0"
        if wanted or {"--gtest_also_run_disabled_tests"} & set(self.args):
            return False
        return bool(_DISABLED.search(str(case)))

    def command(self, cases: Sequence[Case]) -> str:
        """The shell command that runs just these cases."""
        args = [arg for arg in self.args if not arg.startswith("--gtest_filter=")]
        path = os.path.relpath(self.path, self.cwd)
        words = [path if "/" in path else f"./{path}", *args, filter_flag(cases)]
        settings = [f"{key}={shell_line([value])}" for key, value in self.env.items()]
        line = " ".join([*settings, shell_line(words)])
        folder = os.path.relpath(self.cwd or ".")
        return line if folder == "." else f"(cd {shell_line([f'./{folder}'])} && {line})"


@contextlib.contextmanager
def _process_group() -> Iterator[int]:
    """A new process group that ends with the block, or with this process however that is killed.

    Its leader is a shell that waits for its input to close, and then kills the group.
    """
    script = "read -r line; kill -s KILL 0"
    with subprocess.Popen(
        ["/bin/sh", "-c", script], stdin=subprocess.PIPE, process_group=0
    ) as shell:
        yield shell.pid


def filter_flag(cases: Sequence[Case]) -> str:
    """The flag that selects these cases. With no escapes, `?` stands for special characters."""
    return "--gtest_filter=" + ":".join(re.sub("[-:*]", "?", str(case)) for case in cases)
