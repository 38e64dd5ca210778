"""One module per vendor. Other packages add theirs under the entry point `blasmatrix.backends`."""

import importlib
from importlib import metadata
from pathlib import Path

from blasmatrix.backends.base import Backend
from blasmatrix.errors import UsageError, unknown
from blasmatrix.settings import BACKENDS


def names() -> list[str]:
    return [*BACKENDS, *metadata.entry_points(group="blasmatrix.backends").names]


def kind(name: str) -> type[Backend]:
    """A backend's class: `BACKEND` in its module here, or what its entry point names."""
    if name not in BACKENDS and name not in names():
        raise UsageError(unknown("backend", name, names()))
    found: type[Backend] = (
        importlib.import_module(f"{__name__}.{name}").BACKEND
        if name in BACKENDS
        else metadata.entry_points(group="blasmatrix.backends")[name].load()
    )
    return found


def create(name: str, library: Path | None = None) -> Backend:
    """Find a backend's library, or take the one given in its place. Nothing is loaded yet."""
    return kind(name).given(name, library) if library else kind(name)(name, None)
