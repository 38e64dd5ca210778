"""What the runs say of themselves beyond their tests: what they tested, loaded and left out."""

from collections.abc import Callable, Iterable, Iterator

from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.text import one_line

# A line of text -> the cells of which it is true.
Remarks = dict[str, list[str]]

NOT_COMPARED, STALE, NOT_RUN = "Not compared with the baseline", "Stale expectations", "Not run"
FAMILIES_LEFT_OUT, LEFT_OUT = "Families of tests left out", "Left out"


def remarks_of(results: list[CellResults]) -> dict[str, Remarks]:
    """The remarks under each heading. Cells that say the same share a line."""
    sections: dict[str, Remarks] = {}
    for heading, lines in _SECTIONS.items():
        remarks = sections[heading] = {}
        for result in results:
            for line in dict.fromkeys(lines(result)):
                remarks.setdefault(line, []).append(result.name)
    return sections


def _tested(result: CellResults) -> Iterator[str]:
    work, properties = result.work, result.run.properties
    parts = [f"{work.tier} tier"] if work.tier else []
    if work.tier and "*" in work.routines and not work.filter:
        parts.append("all routines")
    parts += work.narrowing
    stated = {
        "seed": work.seed if work.tier else "",
        "interfaces": properties.get("interfaces", ""),
        "on": properties.get("device", "") if "emulator" in properties else "",
        "checked by": properties.get("checked_by", ""),
        "symbols": work.symbols,
        "arguments": work.args,
        "against": work.against,
    }
    parts += [f"{name} {value}" for name, value in stated.items() if value]
    if parts and not result.run.obstacle:
        yield "; ".join(parts)


def _loaded(result: CellResults) -> Iterator[str]:
    work = result.work
    if work.library and not result.run.obstacle:
        files = result.run.properties.get("loaded_files", "").split(",")
        others = ", ".join(file for file in files if file not in ("", work.library))
        version = f", version {work.version}" if work.version else ""
        yield f"{work.library}{version}" + (f", with {others}" if others else "")


def _families_left_out(result: CellResults) -> Iterator[str]:
    for omission in result.run.left_out:
        if omission.subject in result.work.without:
            yield f"{omission.subject}: {omission.reason}"


def _left_out(result: CellResults) -> Iterator[str]:
    for omission in result.run.left_out:
        if omission.subject in result.work.without:
            continue
        amount = f"{omission.kind} ({omission.count:,})" if omission.count else omission.kind
        yield f"{amount} {one_line(omission.subject, 200)}: {omission.reason}"


def _unconfirmed(result: CellResults) -> Iterator[str]:
    for entry in result.run.expectations or []:
        if entry.unconfirmed:
            yield f"{entry.origin}, unconfirmed on {result.work.version}: {entry.reason}"


_SECTIONS: dict[str, Callable[[CellResults], Iterable[str]]] = {
    STALE: lambda result: result.run.stale,
    "Unconfirmed expectations": _unconfirmed,
    FAMILIES_LEFT_OUT: _families_left_out,
    "Tested": _tested,
    LEFT_OUT: _left_out,
    "Loaded": _loaded,
    "Printed by the library": lambda result: result.run.printed,
}
