"""One module per vendor. Other packages add theirs under the entry point `blasmatrix.backends`."""

import importlib
import pkgutil
from importlib.metadata import entry_points
from pathlib import Path

from blasmatrix import yamlfile
from blasmatrix.backends.base import Backend
from blasmatrix.errors import UsageError

# Modules of this package that several vendors share.
_SHARED = ("base", "host", "expectations")


def _built_in() -> list[str]:
    modules = pkgutil.iter_modules(__path__)
    return [m.name for m in modules if m.name not in _SHARED and not m.name.startswith("_")]


def names() -> list[str]:
    return [*_built_in(), *entry_points(group="blasmatrix.backends").names]


def kind(name: str) -> type[Backend]:
    """A backend's class: `BACKEND` in its module here, or what its entry point names."""
    if name not in _built_in() and name not in names():
        raise UsageError(yamlfile.unknown("backend", name, names()))
    found: type[Backend] = (
        importlib.import_module(f"{__name__}.{name}").BACKEND
        if name in _built_in()
        else entry_points(group="blasmatrix.backends")[name].load()
    )
    return found


def create(name: str, library: Path | None = None) -> Backend:
    """Find a backend's library, or take the one given in its place. Nothing is loaded yet."""
    if library and not library.is_file():
        raise UsageError(
            f"the library {library} {'is a folder' if library.exists() else 'does not exist'}"
        )
    return kind(name)(name, library.absolute() if library else None)
