"""Finding each cell's counterpart in the baseline, and each test's within it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.model import Cell
from blasmatrix.results.names import identity
from blasmatrix.results.parsed import PASSED, SKIPPED

# One test: its cell's results, and its index there.
TestRef = tuple[CellResults, int]
# The shards of one cell. They are compared together, since a test may move between them.
Shards = list[CellResults]


def by_cell(results: Iterable[CellResults]) -> list[Shards]:
    cells: defaultdict[tuple[Cell, bool], Shards] = defaultdict(list)
    for result in results:
        cells[result.cell.whole, result.imported].append(result)
    return list(cells.values())


def pair_cells(now: list[Shards], before: list[Shards]) -> Iterator[tuple[Shards, Shards]]:
    """Each cell with its counterpart. One that has none, on either side, comes with no shards."""
    # `report head.xml --baseline base.xml`: the names differ, and the intent is plain.
    if len(now) == len(before) == 1 and now[0][0].foreign and before[0][0].foreign:
        yield now[0], before[0]
        return
    earlier: defaultdict[object, list[Shards]] = defaultdict(list)
    for shards in before:
        for key in _keys(shards[0]):
            earlier[key].append(shards)
    for shards in now:
        candidates = [each for key in _keys(shards[0]) for each in earlier[key]]
        yield shards, max(candidates, key=lambda old: _likeness(shards[0], old[0]), default=[])
    present = {key for shards in now for key in _keys(shards[0])}
    yield from (([], shards) for shards in before if present.isdisjoint(_keys(shards[0])))


def _keys(result: CellResults) -> list[object]:
    """A cell goes by the name under which it is shown, and by that under which it ran."""
    cells = dict.fromkeys([result.cell.whole, result.run.cell.whole])
    # Another tool's log may take the name of a planned cell, and is never its counterpart.
    return [(cell, result.imported, result.foreign) for cell in cells]


def _likeness(new: CellResults, old: CellResults) -> tuple[object, ...]:
    """Of several earlier runs, that of the same library and work is best, then the latest."""
    lacking = new.work.lacks(old.work) | old.work.lacks(new.work)
    return "library" not in lacking, not lacking, old.run.started


def pair_tests(before: Shards, after: Shards) -> Iterator[tuple[TestRef, TestRef | None]]:
    """Each earlier test with its successor: by name, else by name without device and addresses.

    Tests that passed both times, or were skipped both times, may be left out.
    """
    if [result.packed_names for result in before] == [result.packed_names for result in after]:
        for old, new in zip(before, after, strict=True):
            for index, (then, now) in enumerate(zip(old.states, new.states, strict=True)):
                if then != now or now not in (PASSED, SKIPPED):
                    yield (old, index), (new, index)
        return
    waiting, offered = list(_named(before)), list(_named(after))
    for key in (str, identity):
        by_key: defaultdict[str, list[tuple[str, TestRef]]] = defaultdict(list)
        for name, test in reversed(offered):
            by_key[key(name)].append((name, test))
        unmatched = []
        for name, test in waiting:
            if candidates := by_key.get(key(name)):
                yield test, candidates.pop()[1]
            else:
                unmatched.append((name, test))
        waiting, offered = unmatched, [each for rest in by_key.values() for each in reversed(rest)]
    yield from ((test, None) for _, test in waiting)


def _named(shards: Shards) -> Iterator[tuple[str, TestRef]]:
    return ((name, (result, i)) for result in shards for i, name in enumerate(result.names()))
