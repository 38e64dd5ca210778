"""Finding result files among files, folders and zip archives. Nothing is ever unpacked to disk."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NoReturn

from blasmatrix.errors import UsageError
from blasmatrix.results import limits
from blasmatrix.results.limits import MIB
from blasmatrix.results.text import one_line

SUFFIXES = (".xml", ".json", ".txt", ".log", ".zip")
# What opening or reading a source can raise. zipfile uses RuntimeError for encryption.
UNREADABLE = (
    UsageError,
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Source:
    """One file. It can be opened only until the next one is asked for."""

    # As the user would write it, with an archive's members under the archive.
    path: str
    # The part of `path` below the folder or archive that was given.
    relative: str
    open: Callable[[], IO[bytes]]
    # Whether the user named this very file.
    named: bool = False

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path).suffix.lower()


def find(
    paths: Iterable[Path], without: Collection[Path] = (), suffixes: tuple[str, ...] = SUFFIXES
) -> Iterator[Source]:
    """Every candidate once, in a fixed order. Folders are searched except for `without`."""
    seen: set[Path] = set()
    avoided = {path.resolve() for path in without}
    for root in paths:
        if not root.exists():
            raise UsageError(f"{one_line(str(root))} does not exist")
        named = not root.is_dir()
        files = [root] if named else _walk(root, avoided, suffixes)
        for path in files:
            if (real := path.resolve()) in seen:
                continue
            seen.add(real)
            relative = path.name if named else path.relative_to(root).as_posix()
            source = Source(one_line(str(path)), one_line(relative), partial(_open, path), named)
            if source.suffix == ".zip":
                yield from _Archive(suffixes).members(source, 1)
            else:
                yield source


def _walk(root: Path, avoided: set[Path], suffixes: tuple[str, ...]) -> Iterator[Path]:
    for folder, folders, files in os.walk(root, onerror=_raise):
        here = Path(folder)
        folders[:] = sorted(n for n in folders if _shown(n) and (here / n).resolve() not in avoided)
        for name in sorted(files):
            wanted = _shown(name) and name.lower().endswith(suffixes)
            if wanted and (here / name).resolve() not in avoided:
                yield here / name


def _shown(name: str) -> bool:
    return name == ".." or not name.startswith((".", "__MACOSX"))


def _raise(error: Exception) -> NoReturn:
    raise error


def _open(path: Path) -> IO[bytes]:
    if not path.is_file():
        raise UsageError("it is not a regular file")
    _check_size(path.stat().st_size)
    return path.open("rb")


def _check_size(size: int) -> None:
    if size > limits.MAX_FILE:
        raise UsageError(f"it is over the limit of {limits.MAX_FILE // MIB} MiB for one file")


class _Archive:
    """A zip archive and those inside it, which share one allowance of files and bytes."""

    def __init__(self, suffixes: tuple[str, ...]) -> None:
        self.suffixes = suffixes
        self.packed = self.expanded = self.count = 0

    def members(self, source: Source, depth: int) -> Iterator[Source]:
        try:
            if depth > limits.MAX_ARCHIVE_DEPTH:
                raise UsageError(f"archives nest past the limit of {limits.MAX_ARCHIVE_DEPTH}")
            with source.open() as stream:
                # Seeking back in a compressed member would decompress it again each time.
                data = stream if depth == 1 else io.BytesIO(stream.read())
                self.packed = self.packed or data.seek(0, os.SEEK_END)
                with zipfile.ZipFile(data) as archive:
                    for member in self._admit(archive, source):
                        if member.suffix == ".zip":
                            yield from self.members(member, depth + 1)
                        else:
                            yield member
        except UNREADABLE as error:
            yield replace(source, open=partial(_raise, error))

    def _admit(self, archive: zipfile.ZipFile, source: Source) -> Iterator[Source]:
        self.count += len(archive.infolist())
        if self.count > limits.MAX_MEMBERS:
            raise UsageError(f"it holds more than the limit of {limits.MAX_MEMBERS:,} files")
        entries = [(PurePosixPath(i.filename.replace("\\", "/")), i) for i in archive.infolist()]
        wanted = [
            (name, info)
            for name, info in entries
            if name.suffix.lower() in self.suffixes and all(map(_shown, name.parts))
        ]
        self.expanded += sum(info.file_size for _, info in wanted)
        by_ratio = max(limits.MAX_RATIO * self.packed, limits.RATIO_ALLOWANCE)
        if self.expanded > min(by_ratio, limits.MAX_EXPANDED):
            raise UsageError(
                f"it expands to {self.expanded // MIB:,} MiB, over the limit of {limits.MAX_RATIO} "
                f"times its size or {limits.MAX_EXPANDED // MIB:,} MiB"
            )
        folder = "" if source.named else f"{source.relative[: -len('.zip')]}/"
        for name, info in sorted(wanted, key=lambda entry: entry[0]):
            path, relative = one_line(f"{source.path}/{name}"), one_line(f"{folder}{name}")
            yield Source(path, relative, partial(_open_member, archive, info))


def _open_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    _check_size(info.file_size)
    # zipfile expands a block of bzip2 or LZMA whole, whatever size the archive declares.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UsageError("it is compressed with a method other than deflate")
    return archive.open(info)
