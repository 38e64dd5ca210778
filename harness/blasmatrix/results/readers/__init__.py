"""Reading any result file. Its content decides the format, never its name."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

from blasmatrix.errors import UsageError
from blasmatrix.results.parsed import ParsedFile
from blasmatrix.results.readers.documents import read_json
from blasmatrix.results.readers.junit import read_junit
from blasmatrix.results.readers.logs import read_log
from blasmatrix.results.text import uncoloured

_CHUNK = 1 << 20
# GitHub's raw logs, `gh run view --log` with its job and step columns, Jenkins, GitLab and `ts`.
_TIMESTAMP = re.compile(
    r"^(?:[^\t\n]{1,200}+\t[^\t\n]{1,200}+\t)?\ufeff?\[?"
    r"(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2} \d\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"(?:Z|[+-]\d\d:?\d\d)?\]?(?: \d\d[OE])?(?: |$)",
    re.MULTILINE,
)
_XML = re.compile(r"<(?:\?xml|!--|!DOCTYPE|testsuite)")
_DECLARES_LATIN = re.compile(rb"\s*<\?xml[^>]*encoding=.(?i:iso-8859-1|windows-1252)\b")
_PROMISED = {".xml": "JUnit XML", ".json": "JSON"}
_JSON = re.compile(r'\{\s*(?:"|$)')


def read(stream: IO[bytes], suffix: str = "") -> ParsedFile | None:
    """The file's cases, or None if it is not a result. Raises UsageError if it is damaged."""
    chunks = text_of(stream)
    head = next(chunks, "").lstrip()
    whole = chain([head], chunks)
    parsed: ParsedFile | None
    if _XML.match(head):
        parsed = read_junit(whole)
    elif _JSON.match(head):
        parsed = read_json(whole)
    else:
        parsed = read_log(line for chunk in whole for line in uncoloured(chunk).splitlines())
        if parsed is None and suffix in _PROMISED and (suffix, head[:1]) != (".json", "["):
            raise UsageError(f"it is not {_PROMISED[suffix]}" if head else "it is empty")
    if parsed:
        parsed.checksum = hash(head)
        parsed.read_properties()
    return parsed


def text_of(stream: IO[bytes]) -> Iterator[str]:
    """Whole lines, about a megabyte at a time, without the timestamps that CI puts before them."""
    start = stream.read(100)
    stream.seek(0)
    encoding = "cp1252" if _DECLARES_LATIN.match(start) else json.detect_encoding(start)
    text = io.TextIOWrapper(stream, encoding, errors="replace")
    bare_document = None
    while chunk := text.read(_CHUNK) + text.readline(_CHUNK):
        if bare_document is None:
            bare_document = chunk.lstrip().startswith(("<", "{"))
        yield chunk if bare_document else _TIMESTAMP.sub("", chunk)
