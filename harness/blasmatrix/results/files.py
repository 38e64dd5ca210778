"""Writing a file so that a reader sees the old content or the new, never a part."""

import os
from pathlib import Path

from blasmatrix.errors import UsageError


def make_folder(folder: Path) -> None:
    """Make a folder and those above it, or name the file that is in the way."""
    for each in (folder, *folder.parents):
        if each.is_file():
            raise UsageError(f"{each} is a file, and a folder is needed")
    folder.mkdir(parents=True, exist_ok=True)


def write_atomically(path: Path, data: str | bytes) -> None:
    """Replace `path`, making its folder if needed. Text is written as UTF-8."""
    make_folder(path.parent)
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data.encode(errors="backslashreplace") if isinstance(data, str) else data)
        draft.replace(path)
    except OSError as error:  # That of a full disk names no file.
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
