"""Reading every input, and keeping each run that no later attempt replaces."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from blasmatrix.errors import UsageError
from blasmatrix.report.infer_cell import cells_of
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import RESULT_STEM, Cell
from blasmatrix.results.names import identity
from blasmatrix.results.parsed import FAILING, FLAKY, PASSED
from blasmatrix.results.readers import read
from blasmatrix.results.sources import UNREADABLE, Source, find
from blasmatrix.results.work import replaces


@dataclass
class Inputs:
    """What the files that were given hold."""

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
    # A contributor's log never replaces CI's run.
    ours: defaultdict[tuple[Cell, bool], list[CellResults]] = defaultdict(list)
    for result in _one_file_per_run([result for result in found if not result.foreign], inputs):
        ours[result.cell, result.imported].append(result)
    for attempts in ours.values():
        inputs.results += _not_replaced(attempts, inputs)
    inputs.results += _distinct([result for result in found if result.foreign], inputs.notes)
    inputs.results.sort(key=lambda result: (result.run.cell, result.imported))
    return inputs


def _read(source: Source, notes: list[str]) -> list[CellResults]:
    name = PurePosixPath(source.path).name
    with source.open() as stream:
        parsed = read(stream, source.suffix)
    if parsed:
        return list(cells_of(parsed, source))
    if source.named or name.startswith(RESULT_STEM):
        raise UsageError("it holds no results from JUnit, GoogleTest, CTest or blasmatrix")
    if name != "summary.json":
        notes.append(f"{source.path} holds no results and was left out")
    return []


def _stem(path: str) -> str:
    return str(PurePosixPath(path).with_suffix(""))


def _one_file_per_run(results: list[CellResults], inputs: Inputs) -> list[CellResults]:
    """The fullest of each run's JSON, XML and log. The others must agree with it."""
    runs: dict[object, CellResults] = {}
    for result in sorted(results, key=lambda result: (result.imported, not result.detailed)):
        run = result.run
        key = (run.cell, run.commit, run.attempt, run.started or _stem(result.source), result.work)
        kept = runs.setdefault(key, result)
        if result.totals() != kept.totals() or (result.cut_off and not kept.cut_off):
            inputs.damaged[result.source] = result.cut_off or f"it disagrees with {kept.source}"
    return list(runs.values())


def _not_replaced(attempts: list[CellResults], inputs: Inputs) -> list[CellResults]:
    """The attempts at one cell that still count. The latest commit's highest one is the last."""
    commit = max(attempts, key=lambda result: result.run.started).run.commit
    attempts.sort(key=lambda each: (each.run.commit == commit, each.run.attempt, each.run.started))
    kept: list[CellResults] = []
    for result in reversed(attempts):
        later = next((each for each in kept if _replaces(each, result)), None)
        if not later:
            kept.append(result)
            continue
        inputs.notes.append(f"{result.source} was replaced by the later run in {later.source}")
        if _stem(result.source) != _stem(later.source):
            for path in [path for path in inputs.damaged if _stem(path) == _stem(result.source)]:
                del inputs.damaged[path]
        if result.run.commit == later.run.commit and result.run.attempt < later.run.attempt:
            _mark_flaky(later, result)
    return kept


def _replaces(later: CellResults, earlier: CellResults) -> bool:
    if later.run.never_ran and not earlier.run.never_ran:
        return False  # It comes from a machine that never ran the cell.
    return replaces(later.run, earlier.run, earlier_green=earlier.green)


def _mark_flaky(last: CellResults, earlier: CellResults) -> None:
    names = earlier.names()
    failed = {identity(names[index]) for index in earlier.where(FAILING)}
    if not failed:
        return
    states = bytearray(last.states)
    for index, name in enumerate(last.names()):
        if states[index] == PASSED and identity(name) in failed:
            states[index] = FLAKY
            last.messages[index] = f"failed in attempt {earlier.run.attempt}"
    last.states = bytes(states)


def _distinct(results: list[CellResults], notes: list[str]) -> list[CellResults]:
    """Other tools' results, each as a cell, less copies and other formats of those already read."""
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
            tails = distinct_tails([result.source for result in namesakes])
            for result, tail in zip(namesakes, tails, strict=True):
                result.cell = result.run.cell = with_variant(result.cell, tail)
    return [result for namesakes in cells.values() for result in namesakes]


def distinct_tails(paths: list[str]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    parts = [PurePosixPath(path).parts for path in paths]
    for length in range(1, max(map(len, parts)) + 2):
        tails = ["/".join(each[-length:]) for each in parts]
        if len(set(tails)) == len(tails):
            break
    return tails


def with_variant(cell: Cell, more: str) -> Cell:
    return replace(cell, variant="-".join(filter(None, (cell.variant, more))))
