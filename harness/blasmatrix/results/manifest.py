"""The stored forms of a run: its JSON document, and the properties in its XML and log."""

import msgspec

from blasmatrix.errors import UsageError
from blasmatrix.results.model import Cell, Run

FORMAT = 1
KIND = "blasmatrix-run"
# How the XML and the log say what JUnit and GoogleTest have no word for.
KNOWN = "known deviation: "
FLAKY = "[  FLAKY   ] failed, then passed when retried"
PROPERTY = "[ PROPERTY ]"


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


class _Document(Header, kw_only=True):
    run: Run


def decode_run(data: bytes | str) -> Run:
    """Every field is checked against its type, since a pull request can write this file."""
    try:
        header = msgspec.json.decode(data, type=Header)
        if header.kind != KIND:
            raise UsageError("it does not hold a blasmatrix run")
        header.require(FORMAT)
        return msgspec.json.decode(data, type=_Document).run
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"it is damaged: {error}") from None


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
    """The inverse of `properties_of`, without tests. None where another tool wrote the file."""
    rest = dict(properties)
    try:
        if not (version := rest.pop("blasmatrix_format", "")):
            return None
        Header(KIND, int(version)).require(FORMAT)
        index, count = map(int, rest.pop("shard", "1/1").split("/"))
        attempt = int(rest.pop("attempt", "1"))
    except ValueError as error:
        raise UsageError(f"one of its properties is damaged: {error}") from None
    names = ("backend", "queue", "api", "variant", "suite", "commit", "started", "completed")
    backend, queue, api, variant, suite, commit, started, done = (rest.pop(n, "") for n in names)
    cell = Cell(backend, queue, api, variant, suite, (index, count))
    return Run(cell, rest, commit, attempt, completed=done == "true", started=started)
