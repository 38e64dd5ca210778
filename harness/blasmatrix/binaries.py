"""Reads a library's file without loading it: what it is, what it is for, and what it needs."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from blasmatrix import linux
from blasmatrix.architectures import ARCHITECTURES
from blasmatrix.errors import UsageError

_ELF, _ARCHIVE, _THIN_ARCHIVE = b"\x7fELF", b"!<arch>\n", b"!<thin>\n"
_OTHER_FILES = {
    b"MZ": "is a library for Windows",
    b"\xcf\xfa\xed\xfe": "is a library for macOS",
    b"\xca\xfe\xba\xbe": "is a library for macOS",
    b"PK\x03\x04": "is a zip file, such as a wheel: unpack it, and name the library inside",
    b"\x1f\x8b": "is compressed: unpack it",
    b"version https://git-lfs": "is a pointer of Git LFS: run git lfs pull",
}
_OBJECT, _PROGRAM, _SHARED = 1, 2, 3
# Where a symbol's name, section and address lie in an entry of the symbol table, by ELF class.
_ENTRIES = {32: ("II6xH", (0, 2, 1)), 64: ("I2xHQ8x", (0, 1, 2))}


@dataclass(frozen=True)
class Binary:
    """A shared library or a static archive, and the `machine` that its code is for."""

    machine: str
    is_archive: bool = False


class Linkage(NamedTuple):
    """A library's symbols with their addresses, those that it leaves open, and its libraries."""

    defined: dict[str, int]
    undefined: set[str]
    needed: list[str]


def identify(path: Path) -> Binary:
    """Raises `UsageError`, with the cause, if the file is no library that could be tested."""
    with path.open("rb") as file:
        start = file.read(4096)
        if start.startswith(_THIN_ARCHIVE):
            return Binary(linux.MACHINE, is_archive=True)
        if start.startswith(_ARCHIVE):
            if not (header := next((h for h in _members(file) if h.startswith(_ELF)), None)):
                raise _refusal(path, "is an archive without ELF object files")
            return Binary(_machine(path, header), is_archive=True)
    if not start.startswith(_ELF) or len(start) < 64:
        raise _refusal(path, _other_file(start))
    machine, (kind,) = _machine(path, start), _fields(start, 16, "H")
    if kind == _OBJECT:
        raise _refusal(path, "is an object file: link it with -shared, or put it in an archive")
    if kind != _SHARED:
        raise _refusal(path, "is a program" if kind == _PROGRAM else "is no shared library")
    # The table of sections comes last. The loader would die on the pages that are not there.
    table, size, count = _fields(start, *((40, "Q10xHH") if start[4] == 2 else (32, "I10xHH")))
    if (whole := table + size * count) > path.stat().st_size:
        raise _refusal(path, f"is cut short: it has {path.stat().st_size:,} of {whole:,} bytes")
    return Binary(machine)


def linkage(library: Path) -> Linkage:
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile

    found = Linkage({}, set(), [])
    try:
        with library.open("rb") as file:
            elf = ELFFile(file)
            if not (tables := list(elf.iter_sections("SHT_DYNSYM"))):
                return found
            # pyelftools would take a second over a large library's symbols, one by one.
            entries, names = tables[0].data(), elf.get_section(tables[0]["sh_link"]).data()
            for dynamic in elf.iter_sections("SHT_DYNAMIC"):
                assert isinstance(dynamic, DynamicSection)
                found.needed.extend(
                    _name(names, tag["d_val"]) for tag in dynamic.iter_tags("DT_NEEDED")
                )
        layout, order = _ENTRIES[elf.elfclass]
        for entry in struct.iter_unpack(("<" if elf.little_endian else ">") + layout, entries):
            start, section, address = (entry[at] for at in order)
            name = _name(names, start)
            if section:
                found.defined[name] = address
            else:
                found.undefined.add(name)
    except Exception as error:  # pyelftools raises whatever a wild offset or size leads to.
        raise _refusal(library, f"is damaged: {error}") from None
    return found


def _name(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode(errors="replace")


def _members(archive: BinaryIO) -> Iterator[bytes]:
    """The first bytes of each file in an archive."""
    at = len(_ARCHIVE)
    while archive.seek(at) and len(entry := archive.read(124)) == 124:
        yield entry[60:]
        if not (size := entry[48:58].strip()).isdigit():
            return
        at += 60 + int(size) + int(size) % 2


def _fields(header: bytes, offset: int, layout: str) -> tuple[int, ...]:
    return struct.unpack_from((">" if header[5] == 2 else "<") + layout, header, offset)


def _target(header: bytes) -> tuple[int, int, str]:
    """An ELF header's machine, word size and byte order."""
    return _fields(header, 18, "H")[0], 32 * header[4], "big" if header[5] == 2 else "little"


def _machine(path: Path, header: bytes) -> str:
    target = _target(header)
    for each in ARCHITECTURES.values():
        if target == (each.elf_machine, each.bits, each.byte_order):
            return each.name
    with Path("/proc/self/exe").open("rb") as python:
        if target == _target(python.read(64)):
            return linux.MACHINE
    from elftools.elf.enums import ENUM_E_MACHINE

    number, bits, order = target
    names = (name.removeprefix("EM_") for name, value in ENUM_E_MACHINE.items() if value == number)
    built_for = f"{bits}-bit {order}-endian {next(names, f'machine {number}')}"
    raise _refusal(path, f"is for {built_for}, and only {', '.join(ARCHITECTURES)} are emulated")


def _other_file(start: bytes) -> str:
    if not start:
        return "is empty"
    for magic, description in _OTHER_FILES.items():
        if start.startswith(magic):
            return description
    if start.startswith(_ELF):
        return "is cut short"
    if b"INPUT" in start or b"GROUP" in start:
        return "is a linker script: name the library that it lists"
    return "is no ELF file"


def _refusal(path: Path, cause: str) -> UsageError:
    return UsageError(f"cannot load {path} as a shared library: it {cause}")
