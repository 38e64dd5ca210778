"""Making text from a library under test, or from a pull request, safe to show."""

import re
from collections.abc import Sequence

MAX_PROPERTY = 100_000  # Characters. A list of every routine fits.
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# What XML forbids, what a terminal obeys, and what reorders the text around it.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def printable(text: str) -> str:
    """Drop colours, and spell out control characters and bytes that were not UTF-8."""
    plain = uncoloured(text).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], plain)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def abridged(text: str, limit: int) -> str:
    """Both ends of a long message, which starts with what failed and ends with its command."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n…\n{text[3 - limit // 2 :]}"


def one_line(text: str, limit: int = 1000) -> str:
    """Printable text with single spaces, clipped to `limit` characters."""
    return clipped(" ".join(printable(text[: 4 * limit]).split()), limit)


def listed(words: Sequence[str], limit: int = 6) -> str:
    """`a, b and c`, or the first few and how many more."""
    shown = [*words[:limit], f"{len(words) - limit:,} more"] if len(words) > limit + 1 else words
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
