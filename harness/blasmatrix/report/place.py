"""Giving a cell to results that do not name one, from their path and their tests' names."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from blasmatrix.results.cases import Cases
from blasmatrix.results.manifest import run_from
from blasmatrix.results.model import Cell, Run
from blasmatrix.results.names import api_of, device_of
from blasmatrix.results.sheet import Sheet, digest
from blasmatrix.results.sources import Source
from blasmatrix.settings import APIS, QUEUE_MODES

_BACKEND_WORDS = {
    "cublas": "cublas|nvidia|cuda",
    "rocblas": "rocblas|amd|rocm|hip",
    "onemkl_sycl": "onemkl_sycl|mklgpu",
    "mkl": "mkl|mklcpu",
    **{name: name for name in ("openblas64", "openblas", "blis", "netlib", "clblast", "portable")},
}
_GPUS = {
    "cublas": "NVIDIA|Tesla|Quadro|GeForce",
    "rocblas": r"gfx\d|^AMD_(?:Instinct|Radeon)|^Radeon",
}
_OUR_FOLDER = re.compile(rf"(\w+)-({'|'.join(QUEUE_MODES)})(?:-(.+))?")


def sheets_of(cases: Cases, source: Source) -> Iterator[Sheet]:
    if run := cases.run or run_from(cases.properties):
        sheet = digest(cases, run, source.path)
        # CI uploads all three files. A log by itself is what a contributor attaches.
        sheet.imported = cases.is_log
        yield sheet
        return
    for api, part in _by_api(cases):
        devices = sorted({device_of(name) for name in part.names[:64]} - {""})
        facts = {"device": ", ".join(devices)} if devices else {}
        run = Run(_cell(source, api, devices), facts, completed=True)
        sheet = digest(part, run, source.path)
        sheet.imported = sheet.foreign = True
        yield sheet


def _by_api(cases: Cases) -> list[tuple[str, Cases]]:
    """One CTest run of oneMath holds both APIs."""
    if cases.runner != "ctest":
        return [("", cases)]
    indexes: dict[str, list[int]] = {}
    for index, name in enumerate(cases.names):
        indexes.setdefault(api_of(name), []).append(index)
    return [(api, cases.subset(chosen)) for api, chosen in indexes.items()] or [("", cases)]


def _cell(source: Source, api: str, devices: list[str]) -> Cell:
    path = PurePosixPath(source.path)
    label = str(PurePosixPath(source.relative).with_suffix(""))
    api = api or next((name for name in APIS if _says(path.stem, name)), "")
    if not api:
        return Cell(label, "", "")
    if folder := _OUR_FOLDER.fullmatch(path.parent.name):
        return Cell(folder[1], folder[2], api, folder[3] or "")
    words = f"{path.parent.name}/{label}"
    backends = [
        *(name for name, pattern in _BACKEND_WORDS.items() if _says(words, pattern)),
        *(name for name, gpu in _GPUS.items() if any(re.search(gpu, each) for each in devices)),
        *devices,
        re.sub(rf"[-_.]?{api}\b", "", label) or label,
    ]
    return Cell(backends[0], next((mode for mode in QUEUE_MODES if _says(words, mode)), ""), api)


def _says(text: str, pattern: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", text.lower()))
