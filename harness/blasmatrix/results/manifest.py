"""The stored forms of a run: its JSON document, and the properties in its XML and log."""

from typing import TypeVar

import msgspec

from blasmatrix.errors import UsageError
from blasmatrix.results.model import Cell, Run

FORMAT = 1
REPORT_FORMAT = 1  # Of summary.json.
KIND = "blasmatrix-run"
# How the XML and the log say what JUnit and GoogleTest have no word for.
KNOWN = "known deviation:"
FLAKY = "[  FLAKY   ] failed, then passed when retried"
ERROR = "[  ERROR   ] the test could not be carried out"
PROPERTY = "[ PROPERTY ]"

_Shape = TypeVar("_Shape")


class Header(msgspec.Struct):
    """What any of our JSON documents starts with."""

    kind: str = ""
    format: int = 0

    def require(self, known: int) -> None:
        if self.format > known:
            raise UsageError(
                f"it has format {self.format}, and this version reads up to {known}: "
                "upgrade blasmatrix"
            )


class _RunDocument(Header, kw_only=True):
    run: Run


def decode(text: str, shape: type[_Shape]) -> _Shape:
    """Every field is checked against its type, since a pull request can write the file."""
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"it is cut off or damaged: {error}") from None


def decode_run(text: str) -> Run:
    header = decode(text, Header)
    if header.kind != KIND:
        raise UsageError("it does not hold a blasmatrix run")
    header.require(FORMAT)
    return decode(text, _RunDocument).run


def properties_of(run: Run) -> dict[str, str]:
    cell = run.cell
    own = {
        "backend": cell.backend,
        "queue": cell.queue,
        "api": cell.api,
        "variant": cell.variant,
        "suite": cell.suite,
        "shard": "{}/{}".format(*cell.shard),
        "commit": run.commit,
        "attempt": str(run.attempt),
        "started": run.started,
        "completed": str(run.completed).lower(),
        "blasmatrix_format": str(FORMAT),
    }
    given = {name: str(value) for name, value in run.properties.items() if name not in own}
    return {name: value for name, value in own.items() if value} | given


def run_from(properties: dict[str, str]) -> Run | None:
    """The inverse of `properties_of`, without tests. None if they name no cell."""
    rest = dict(properties)
    if not rest.keys() >= {"backend", "queue", "api"}:
        return None
    try:
        Header(KIND, int(rest.pop("blasmatrix_format", FORMAT))).require(FORMAT)
        index, count = map(int, rest.pop("shard", "1/1").split("/"))
        attempt = int(rest.pop("attempt", "1"))
    except ValueError as error:
        raise UsageError(f"one of its properties is damaged: {error}") from None
    names = ("backend", "queue", "api", "variant", "suite", "commit", "started", "completed")
    backend, queue, api, variant, suite, commit, started, done = (rest.pop(n, "") for n in names)
    cell = Cell(backend, queue, api, variant, suite, (index, count))
    return Run(cell, rest, commit, attempt, completed=done != "false", started=started)
