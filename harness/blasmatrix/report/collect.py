"""Reading every input, and keeping one result for each cell."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from blasmatrix.errors import UsageError
from blasmatrix.report.place import sheets_of
from blasmatrix.results.cases import FAILING, FLAKY, PASSED
from blasmatrix.results.model import Cell
from blasmatrix.results.names import identity
from blasmatrix.results.readers import read
from blasmatrix.results.sheet import Sheet
from blasmatrix.results.sources import UNREADABLE, Source, find


@dataclass
class Results:
    sheets: list[Sheet] = field(default_factory=list)
    # Path -> what is wrong with it.
    damaged: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def collect(paths: Iterable[Path], without: Collection[Path] = ()) -> Results:
    results = Results()
    found: list[Sheet] = []
    for source in find(paths, without):
        try:
            found += _read(source, results.notes)
        except UNREADABLE as error:
            results.damaged[source.path] = str(error) or "it is cut off"
    ours: defaultdict[Cell, list[Sheet]] = defaultdict(list)
    for sheet in _one_file_per_run([sheet for sheet in found if not sheet.foreign], results):
        ours[sheet.run.cell].append(sheet)
    for attempts in ours.values():
        results.sheets += _latest(attempts, results)
    results.sheets += _distinct([sheet for sheet in found if sheet.foreign], results.notes)
    results.sheets.sort(key=lambda sheet: (sheet.run.cell, sheet.imported))
    return results


def _read(source: Source, notes: list[str]) -> list[Sheet]:
    name = PurePosixPath(source.path).name
    with source.open() as stream:
        cases = read(stream, source.suffix)
    if cases:
        return list(sheets_of(cases, source))
    if source.named or name.startswith("test_main"):
        raise UsageError("it holds no results from JUnit, GoogleTest, CTest or blasmatrix")
    if name != "summary.json":
        notes.append(f"{source.path} holds no results and was left out")
    return []


def _stem(path: str) -> str:
    return str(PurePosixPath(path).with_suffix(""))


def _one_file_per_run(sheets: list[Sheet], results: Results) -> list[Sheet]:
    """A run's JSON, XML and log count once. The JSON says most, and the others must agree."""
    runs: dict[object, Sheet] = {}
    for sheet in sorted(sheets, key=lambda sheet: (sheet.imported, not sheet.detailed)):
        run = sheet.run
        key = (run.cell, run.commit, run.attempt, run.started or _stem(sheet.source))
        kept = runs.setdefault(key, sheet)
        if sheet.totals() != kept.totals() or (sheet.cut_off and not kept.cut_off):
            results.damaged[sheet.source] = sheet.cut_off or f"it disagrees with {kept.source}"
    return list(runs.values())


def _latest(sheets: list[Sheet], results: Results) -> list[Sheet]:
    """A contributor's log never replaces CI's run, nor one `--library` another."""
    by_library = all(s.run.cell.backend == "custom" and s.run.attempt == 1 for s in sheets)
    rivals: defaultdict[tuple[bool, str], list[Sheet]] = defaultdict(list)
    for sheet in sheets:
        library = sheet.run.properties.get("library", "") if by_library else ""
        rivals[sheet.imported, library].append(sheet)
    kept = [_last_attempt(attempts, results) for attempts in rivals.values()]
    if len({library for _, library in rivals}) > 1:
        named = [sheet for sheet in kept if sheet.run.properties.get("library")]
        _tell_apart(named, [sheet.run.properties["library"] for sheet in named])
    return kept


def _last_attempt(attempts: list[Sheet], results: Results) -> Sheet:
    commit = max(attempts, key=lambda sheet: sheet.run.started).run.commit
    *earlier, last = sorted(
        attempts, key=lambda s: (s.run.commit == commit, s.run.attempt, s.run.started)
    )
    for sheet in earlier:
        results.notes.append(f"{sheet.source} was replaced by the later run in {last.source}")
        if _stem(sheet.source) != _stem(last.source):
            for path in [path for path in results.damaged if _stem(path) == _stem(sheet.source)]:
                del results.damaged[path]
        if sheet.run.commit == commit and sheet.run.attempt < last.run.attempt:
            _mark_flaky(last, sheet)
    return last


def _mark_flaky(last: Sheet, earlier: Sheet) -> None:
    names = earlier.names()
    failed = {identity(names[index]) for index in earlier.where(FAILING)}
    states = bytearray(last.states)
    for index, name in enumerate(last.names() if failed else ()):
        if states[index] == PASSED and identity(name) in failed:
            states[index] = FLAKY
            last.messages[index] = f"failed in attempt {earlier.run.attempt}"
    last.states = bytes(states)


def _distinct(sheets: list[Sheet], notes: list[str]) -> list[Sheet]:
    """Each foreign file is a cell, unless it is a copy or another format of one already read."""
    cells: defaultdict[Cell, list[Sheet]] = defaultdict(list)
    seen: dict[object, Sheet] = {}
    # A log can show a crash that the XML beside it does not.
    for sheet in sorted(sheets, key=lambda sheet: not sheet.cut_off):
        content = (sheet.run.cell, sheet.packed_names, sheet.states)
        keys = [(content, _stem(sheet.source)), (content, sheet.checksum)]
        if twin := next((seen[key] for key in keys if key in seen), None):
            notes.append(f"{sheet.source} repeats {twin.source} and was counted once")
        else:
            seen |= dict.fromkeys(keys, sheet)
            cells[sheet.run.cell].append(sheet)
    for namesakes in cells.values():
        if len(namesakes) > 1:
            _tell_apart(namesakes, [sheet.source for sheet in namesakes])
    return [sheet for namesakes in cells.values() for sheet in namesakes]


def _tell_apart(sheets: list[Sheet], paths: list[str]) -> None:
    """Add to each cell's variant the shortest tail of its path that differs from the others'."""
    parts = [PurePosixPath(path).parts for path in paths]
    for length in range(1, max(map(len, parts)) + 2):
        tails = ["/".join(each[-length:]) for each in parts]
        if len(set(tails)) == len(tails):
            break
    for sheet, tail in zip(sheets, tails, strict=True):
        variant = "-".join(filter(None, (sheet.run.cell.variant, tail)))
        sheet.run.cell = replace(sheet.run.cell, variant=variant)
