"""Giving a cell to results that do not name one, from their path and their tests' names."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from blasmatrix.results.cell_results import CellResults, digest
from blasmatrix.results.model import RESULT_STEM, Cell, Run
from blasmatrix.results.names import api_of, device_of
from blasmatrix.results.parsed import ParsedFile
from blasmatrix.results.sources import Source
from blasmatrix.settings import APIS, QUEUE_MODES

_BACKEND_WORDS = {
    "cublas": "cublas|nvidia|cuda",
    "rocblas": "rocblas|amd|rocm|hip",
    # oneMath's backends on oneMKL are neither of ours.
    **{name: name for name in ("mklcpu", "mklgpu", "onemkl_sycl", "mkl")},
    **{name: name for name in ("openblas64", "openblas", "blis", "netlib", "clblast", "portable")},
}
_GPUS = {
    "cublas": "NVIDIA|Tesla|Quadro|GeForce",
    "rocblas": r"gfx\d|^AMD_(?:Instinct|Radeon)|^Radeon",
}
# With more values than this, the end of a name is a parameter and not a device.
_MOST_PARTS = 8
_OUR_FOLDER = re.compile(rf"(\w+)-({'|'.join(QUEUE_MODES)})(?:-(.+))?")


def cells_of(parsed: ParsedFile, source: Source) -> Iterator[CellResults]:
    """The results in one file: those of its own cell, or of each cell that it seems to hold."""
    if parsed.run:
        result = digest(parsed, parsed.run, source.path)
        # CI uploads all three files. A log by itself is what a contributor attaches.
        result.imported = parsed.is_log
        yield result
        return
    path = PurePosixPath(source.path)
    named_api = next((api for api in APIS if _says(path.stem, api)), "")
    for prefix, of_api in _split(parsed, api_of if parsed.runner == "ctest" else None).items():
        api = prefix or named_api
        parts = _split(of_api, device_of if api else None)
        for device, part in parts.items():
            cell = _cell(source, api, device, alone=len(parts) == 1)
            run = Run(cell, {"device": device} if device else {}, completed=True)
            run.properties["unrecorded"] = "library,args"
            if parsed.is_log and "filter" in parsed.properties:
                run.properties["filter"] = parsed.properties["filter"]
            result = digest(part, run, source.path)
            result.imported = result.foreign = True
            yield result


def _split(parsed: ParsedFile, key: Callable[[str], str] | None) -> dict[str, ParsedFile]:
    """The cases by API or by device. One run of oneMath's tests may hold several of each."""
    if not key:
        return {"": parsed}
    indexes: dict[str, list[int]] = {}
    for index, value in enumerate(map(key, parsed.names)):
        indexes.setdefault(value, []).append(index)
    stated = indexes.keys() - {""}
    if not 1 < len(stated) <= _MOST_PARTS:
        return {stated.pop() if len(stated) == 1 else "": parsed}
    return {value: parsed.subset(chosen) for value, chosen in indexes.items()}


def _cell(source: Source, api: str, device: str, *, alone: bool) -> Cell:
    """The cell that a path and a device suggest. The path counts only for a device `alone`."""
    path = PurePosixPath(source.path)
    label = str(PurePosixPath(source.relative).with_suffix(""))
    if not api:
        return Cell(label, "", "")
    if alone and (folder := _OUR_FOLDER.fullmatch(path.parent.name)):
        return Cell(folder[1], folder[2], api, folder[3] or "")
    words = f"{path.parent.name}/{label}"
    rest = re.sub(rf"[-_.]?{api}\b", "", label) or label
    backends = [
        *(name for name, pattern in _BACKEND_WORDS.items() if alone and _says(words, pattern)),
        *(name for name, pattern in _GPUS.items() if re.search(pattern, device)),
        device or ("unknown" if rest == RESULT_STEM else rest),
    ]
    queue = next((mode for mode in QUEUE_MODES if _says(words, mode)), "")
    return Cell(backends[0], queue, api, "" if alone or backends[0] == device else device)


def _says(text: str, pattern: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", text.lower()))
