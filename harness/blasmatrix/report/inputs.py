"""Reading every input, and keeping one result for each cell."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from blasmatrix.errors import UsageError
from blasmatrix.report.infer_cell import cells_of
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Cell
from blasmatrix.results.names import identity
from blasmatrix.results.parsed import FAILING, FLAKY, PASSED
from blasmatrix.results.readers import read
from blasmatrix.results.sources import UNREADABLE, Source, find


@dataclass
class Inputs:
    results: list[CellResults] = field(default_factory=list)
    # Path -> what is wrong with it.
    damaged: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_inputs(paths: Iterable[Path], without: Collection[Path] = ()) -> Inputs:
    inputs = Inputs()
    found: list[CellResults] = []
    for source in find(paths, without):
        try:
            found += _read(source, inputs.notes)
        except UNREADABLE as error:
            inputs.damaged[source.path] = str(error) or "it is cut off"
    ours: defaultdict[Cell, list[CellResults]] = defaultdict(list)
    for result in _one_file_per_run([result for result in found if not result.foreign], inputs):
        ours[result.run.cell].append(result)
    for attempts in ours.values():
        inputs.results += _latest(attempts, inputs)
    inputs.results += _distinct([result for result in found if result.foreign], inputs.notes)
    inputs.results.sort(key=lambda result: (result.run.cell, result.imported))
    return inputs


def _read(source: Source, notes: list[str]) -> list[CellResults]:
    name = PurePosixPath(source.path).name
    with source.open() as stream:
        parsed = read(stream, source.suffix)
    if parsed:
        return list(cells_of(parsed, source))
    if source.named or name.startswith("test_main"):
        raise UsageError("it holds no results from JUnit, GoogleTest, CTest or blasmatrix")
    if name != "summary.json":
        notes.append(f"{source.path} holds no results and was left out")
    return []


def _stem(path: str) -> str:
    return str(PurePosixPath(path).with_suffix(""))


def _one_file_per_run(results: list[CellResults], inputs: Inputs) -> list[CellResults]:
    """A run's JSON, XML and log count once. The JSON says most, and the others must agree."""
    runs: dict[object, CellResults] = {}
    for result in sorted(results, key=lambda result: (result.imported, not result.detailed)):
        run = result.run
        key = (run.cell, run.commit, run.attempt, run.started or _stem(result.source))
        kept = runs.setdefault(key, result)
        if result.totals() != kept.totals() or (result.cut_off and not kept.cut_off):
            inputs.damaged[result.source] = result.cut_off or f"it disagrees with {kept.source}"
    return list(runs.values())


def _latest(results: list[CellResults], inputs: Inputs) -> list[CellResults]:
    """A contributor's log never replaces CI's run, nor one `--library` another."""
    by_library = all(s.run.cell.backend == "custom" and s.run.attempt == 1 for s in results)
    rivals: defaultdict[tuple[bool, str], list[CellResults]] = defaultdict(list)
    for result in results:
        library = result.run.properties.get("library", "") if by_library else ""
        rivals[result.imported, library].append(result)
    kept = [_last_attempt(attempts, inputs) for attempts in rivals.values()]
    if len({library for _, library in rivals}) > 1:
        named = [result for result in kept if result.run.properties.get("library")]
        _tell_apart(named, [result.run.properties["library"] for result in named])
    return kept


def _last_attempt(attempts: list[CellResults], inputs: Inputs) -> CellResults:
    commit = max(attempts, key=lambda result: result.run.started).run.commit
    *earlier, last = sorted(
        attempts, key=lambda s: (s.run.commit == commit, s.run.attempt, s.run.started)
    )
    for result in earlier:
        inputs.notes.append(f"{result.source} was replaced by the later run in {last.source}")
        if _stem(result.source) != _stem(last.source):
            for path in [path for path in inputs.damaged if _stem(path) == _stem(result.source)]:
                del inputs.damaged[path]
        if result.run.commit == commit and result.run.attempt < last.run.attempt:
            _mark_flaky(last, result)
    return last


def _mark_flaky(last: CellResults, earlier: CellResults) -> None:
    names = earlier.names()
    failed = {identity(names[index]) for index in earlier.where(FAILING)}
    states = bytearray(last.states)
    for index, name in enumerate(last.names() if failed else ()):
        if states[index] == PASSED and identity(name) in failed:
            states[index] = FLAKY
            last.messages[index] = f"failed in attempt {earlier.run.attempt}"
    last.states = bytes(states)


def _distinct(results: list[CellResults], notes: list[str]) -> list[CellResults]:
    """Each foreign file is a cell, unless it is a copy or another format of one already read."""
    cells: defaultdict[Cell, list[CellResults]] = defaultdict(list)
    seen: dict[object, CellResults] = {}
    # A log can show a crash that the XML beside it does not.
    for result in sorted(results, key=lambda result: not result.cut_off):
        content = (result.run.cell, result.packed_names, result.states)
        keys = [(content, _stem(result.source)), (content, result.checksum)]
        if twin := next((seen[key] for key in keys if key in seen), None):
            notes.append(f"{result.source} repeats {twin.source} and was counted once")
        else:
            seen |= dict.fromkeys(keys, result)
            cells[result.run.cell].append(result)
    for namesakes in cells.values():
        if len(namesakes) > 1:
            _tell_apart(namesakes, [result.source for result in namesakes])
    return [result for namesakes in cells.values() for result in namesakes]


def _tell_apart(results: list[CellResults], paths: list[str]) -> None:
    """Add to each cell's variant the shortest tail of its path that differs from the others'."""
    parts = [PurePosixPath(path).parts for path in paths]
    for length in range(1, max(map(len, parts)) + 2):
        tails = ["/".join(each[-length:]) for each in parts]
        if len(set(tails)) == len(tails):
            break
    for result, tail in zip(results, tails, strict=True):
        variant = "-".join(filter(None, (result.run.cell.variant, tail)))
        result.run.cell = replace(result.run.cell, variant=variant)
