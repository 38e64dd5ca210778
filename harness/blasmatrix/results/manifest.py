"""The stored forms of a run: its JSON document, and the properties in its XML and log."""

import json
import math
import re
from dataclasses import MISSING, fields, is_dataclass, replace
from sys import float_info
from typing import TypeVar

import msgspec

from blasmatrix.errors import UsageError
from blasmatrix.results import migration
from blasmatrix.results.model import Cell, Expectation, Omission, Run, TestResult
from blasmatrix.results.text import MAX_PROPERTY, one_line, printable

# Earlier versions refuse a later format. They can still read a later revision.
FORMAT, REVISION = 1, 1
REPORT_FORMAT = 1  # Of summary.json.
KIND = "blasmatrix-run"
# How the XML and the log say what JUnit and GoogleTest have no word for.
KNOWN = "known deviation:"
FLAKY = "[  FLAKY   ] failed, then passed when retried"
ERROR = "[  ERROR   ] the test could not be carried out"
PROPERTY = "[ PROPERTY ]"
MARKER_LOOKALIKE = re.compile(r"\[([ =A-Z-]{10})\]")
# The properties that hold JSON: one for the run, and one for each test that needs it.
_RUN_DETAILS, _TEST_DETAILS = "blasmatrix_run", "blasmatrix_test_"

_Shape = TypeVar("_Shape")


class Header(msgspec.Struct):
    """What any of our JSON documents starts with."""

    kind: str = ""
    format: int = 0
    revision: int = 0

    def require(self, known: int) -> None:
        if self.format > known:
            raise UsageError(
                f"it has format {self.format}, and this version reads up to {known}: "
                "upgrade blasmatrix"
            )


class _RunDocument(Header, kw_only=True):
    run: Run


class _RunDetails(msgspec.Struct):
    """The fields of a run that are no plain text."""

    stale: list[str] = []
    left_out: list[Omission] = []
    expectations: list[Expectation] | None = None
    printed: list[str] = []


def decode(text: str, shape: type[_Shape]) -> _Shape:
    """Read JSON, checking each field against its type, since a pull request can write the file."""
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"it is cut off or damaged: {error}") from None


def encode_run(run: Run) -> bytes:
    """The run's JSON document, on one line."""
    document = {"kind": KIND, "format": FORMAT, "revision": REVISION, "run": _plain(run)}
    return msgspec.json.encode(document) + b"\n"


def decode_run(text: str) -> Run:
    """The run in a JSON document of any revision."""
    header = decode(text, Header)
    if header.kind != KIND:
        raise UsageError("it does not hold a blasmatrix run")
    header.require(FORMAT)
    run = decode(text, _RunDocument).run
    if not header.revision:
        migration.upgrade(run)
    return run


def properties_of(run: Run) -> dict[str, str]:
    """What the XML and the log say of the run as a whole. Each name and value is one line."""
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
        "blasmatrix_revision": str(REVISION),
    }
    plain = {name: value for name, value in own.items() if value}
    plain |= {name: str(value) for name, value in run.properties.items() if name not in own}
    details = {name: getattr(run, name) for name in _RunDetails.__struct_fields__}
    lines = {one_line(name): one_line(value, MAX_PROPERTY) for name, value in plain.items()}
    return lines | {_RUN_DETAILS: _json_line(details)}


def properties_of_test(index: int, test: TestResult) -> dict[str, str]:
    """What the XML and the log say of a failure or a known deviation, beyond its message."""
    if not (test.failing or test.findings):
        return {}
    findings = [replace(each, reproducer="", picture=[], spread={}) for each in test.findings]
    details = replace(test, seconds=0.0, message="", findings=findings, accuracy=[], behaviour={})
    return {f"{_TEST_DETAILS}{index}": _json_line(details)}


def _json_line(value: object) -> str:
    """JSON in ASCII, in whose strings nothing looks like one of a log's markers."""
    return MARKER_LOOKALIKE.sub(r"\\u005b\1]", json.dumps(_plain(value)))


def run_from(properties: dict[str, str]) -> tuple[Run, dict[int, TestResult] | None] | None:
    """The run that the properties describe, and the details of its tests by their index.

    None if they name no cell. The details are None in revision 0, which had none.
    """
    rest = dict(properties)
    if not rest.keys() >= {"backend", "queue", "api"}:
        return None
    try:
        Header(KIND, int(rest.pop("blasmatrix_format", FORMAT))).require(FORMAT)
        index, count = map(int, rest.pop("shard", "1/1").split("/"))
        attempt = int(rest.pop("attempt", "1"))
        tests = {
            int(name.removeprefix(_TEST_DETAILS)): decode(rest.pop(name), TestResult)
            for name in properties
            if name.startswith(_TEST_DETAILS)
        }
    except ValueError as error:
        raise UsageError(f"one of its properties is damaged: {error}") from None
    axes = {name: rest.pop(name, "") for name in ("backend", "queue", "api", "variant", "suite")}
    cell = Cell(**axes, shard=(index, count))
    details = msgspec.structs.asdict(decode(rest.pop(_RUN_DETAILS, "{}"), _RunDetails))
    run = Run(cell, rest, rest.pop("commit", ""), attempt, **details)
    run.completed, run.started = rest.pop("completed", "") != "false", rest.pop("started", "")
    return run, tests if rest.pop("blasmatrix_revision", "") else None


def _plain(value: object) -> object:
    """What JSON can hold: no stray bytes in text, finite numbers, and no field at its default."""
    if isinstance(value, str):
        return str(value) if value.isprintable() else printable(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else float_info.max
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        members = ((field, getattr(value, field.name)) for field in fields(value))
        return {
            field.name: _plain(item)
            for field, item in members
            if isinstance(value, Run)
            or (item != field.default if field.default_factory is MISSING else item)
        }
    # A numpy scalar gives its Python value.
    return _plain(value.item()) if hasattr(value, "item") else value
