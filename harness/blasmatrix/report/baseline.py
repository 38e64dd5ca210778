"""The baseline: earlier results, or the outcomes that an earlier report kept in summary.json."""

import zlib
from pathlib import Path

import msgspec

from blasmatrix.errors import UsageError
from blasmatrix.report.inputs import Inputs, read_inputs
from blasmatrix.report.plan import assign
from blasmatrix.results.cell_results import CellResults, digest, inflate
from blasmatrix.results.manifest import REPORT_FORMAT, Header, decode
from blasmatrix.results.model import Cell, Expectation, Kernels, Run
from blasmatrix.results.parsed import STATES, ParsedFile
from blasmatrix.results.readers import text_of
from blasmatrix.results.readers.documents import joined
from blasmatrix.results.sources import UNREADABLE, find

KIND = "blasmatrix-report"


class _CellOutcomes(msgspec.Struct):
    """Every test of one cell. The bytes are zlib streams, which JSON holds as base64."""

    cell: Cell
    properties: dict[str, str]
    commit: str
    imported: bool
    foreign: bool
    # An index into `names`: cells with the same tests share one list.
    names: int
    states: bytes
    symptoms: dict[int, dict[str, int]]
    answers: list[tuple[str, str]]
    ran_as: Cell | None = None
    started: str = ""
    # `Run.kernels`, as JSON.
    kernels: bytes = b""


class _Outcomes(msgspec.Struct):
    names: list[bytes]
    cells: list[_CellOutcomes]


class _CellEntry(msgspec.Struct):
    """What a baseline needs of an entry of `cells`. Those with a `source` have outcomes too."""

    state: str
    source: str
    expectations: list[Expectation] | None = None


class _SummaryJson(msgspec.Struct):
    cells: list[_CellEntry]
    outcomes: _Outcomes


def outcomes_of(results: list[CellResults]) -> object:
    """Each test's outcome, as summary.json keeps it."""
    names: dict[bytes, int] = {}
    cells = [
        _CellOutcomes(
            cell=result.cell,
            properties=result.run.properties,
            commit=result.run.commit,
            imported=result.imported,
            foreign=result.foreign,
            names=names.setdefault(result.packed_names, len(names)),
            states=zlib.compress(result.states, 1),
            symptoms=result.symptoms,
            answers=result.answers(),
            ran_as=result.run.cell,
            started=result.run.started,
            kernels=_packed(result.run.kernels),
        )
        for result in results
    ]
    return _Outcomes(list(names), cells)


def _packed(kernels: dict[str, Kernels]) -> bytes:
    return zlib.compress(msgspec.json.encode(kernels), 6) if kernels else b""


def read_baseline(path: Path) -> Inputs:
    """The results at `path` or, where it has none, the summary.json of an earlier report."""
    inputs = read_inputs([path])
    if inputs.results:
        assign(inputs.results, {})
        return inputs
    for source in find([path]):
        if source.named or source.path.endswith("/summary.json"):
            try:
                with source.open() as stream:
                    text = joined(text_of(stream))
                if KIND in text[:200]:
                    return Inputs(_read_summary(text, source.path))
            except UNREADABLE as error:
                raise UsageError(f"cannot read the baseline {source.path}: {error}") from None
    reasons = "".join(f"; {name}: {why}" for name, why in list(inputs.damaged.items())[:1])
    raise UsageError(f"the baseline {path} holds no results and no earlier report{reasons}")


def _read_summary(text: str, source: str) -> list[CellResults]:
    decode(text, Header).require(REPORT_FORMAT)
    document, results = decode(text, _SummaryJson), []
    entries, outcomes = [entry for entry in document.cells if entry.source], document.outcomes
    if len(entries) != len(outcomes.cells):
        raise UsageError("its cells do not fit their outcomes")
    for entry, stored in zip(entries, outcomes.cells, strict=True):
        if not 0 <= stored.names < len(outcomes.names):
            raise UsageError("a cell points at no list of tests")
        states = bytearray(inflate(stored.states))
        names = inflate(outcomes.names[stored.names]).decode().split("\0") if states else []
        if len(names) != len(states) or states.translate(None, STATES):
            raise UsageError("a cell's outcomes do not fit its tests")
        run = Run(stored.ran_as or stored.cell, stored.properties, stored.commit)
        run.completed = entry.state not in ("cut off", "unreadable")
        run.started, run.expectations = stored.started, entry.expectations
        if stored.kernels:
            run.kernels = decode(inflate(stored.kernels).decode(), dict[str, Kernels])
        result = digest(ParsedFile(names, states), run, source)
        result.cell, result.imported, result.foreign = stored.cell, stored.imported, stored.foreign
        result.symptoms = stored.symptoms
        result.behaviour = {("", asked): answer for asked, answer in stored.answers}
        results.append(result)
    return results
