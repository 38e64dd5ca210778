"""Keeping untrusted text as text. HTML is left to the template engine and `textContent`."""

import re

from blasmatrix.results.text import clipped, one_line, printable


def code(text: str, limit: int = 300) -> str:
    """A Markdown code span, the one place where GitHub makes no link, mention or image."""
    line = one_line(text, limit).replace("`", "'")
    return f"`{line}`" if line else ""


def fenced(text: str, limit: int = 1000, language: str = "text") -> str:
    """A Markdown code block that its content cannot close."""
    body = clipped(printable(text[: limit + 1]).strip(), limit)
    longest = max(map(len, re.findall("`+", body)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def table_row(cells: list[str]) -> str:
    """GitHub splits a row at pipes before it looks for code spans."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def csv_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    clean = printable(text)
    return f"'{clean}" if clean.lstrip().startswith(("=", "+", "-", "@")) else clean


def log_line(text: str) -> str:
    """One line that the Actions runner cannot take for a command, in either of its syntaxes."""
    line = one_line(text).replace("##[", "## [")
    return f"'{line}" if line.startswith("::") else line
