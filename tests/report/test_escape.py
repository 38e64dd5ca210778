"""Text from a pull request stays text."""

import csv
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from blasmatrix.cli import main
from blasmatrix.report.escape import code, csv_cell, fenced, table_row
from report.hostile import PAYLOAD, write_hostile_run

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SYNTAX = st.text("`|\\<>[]()!@#*_~&\n\r\u2028\x00 a:", max_size=30)


def leaves(text):
    for token in MARKDOWN.parse(text):
        yield from token.children or [token]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(SYNTAX)
def test_any_text_stays_inside_its_span_or_block(text):
    span = code(f"x{text}")
    table = "\n".join(map(table_row, (["a", "b"], ["---", "---"], [span, "c"])))
    tokens = [
        t for t in leaves(f"{table}\n\n{fenced(text)}\n\nd") if t.content or t.type == "fence"
    ]
    assert [t.type for t in tokens] == ["text", "text", "code_inline", "text", "fence", "text"]
    assert tokens[3].content == "c"


def test_markdown_and_csv_hold_the_payload_only_as_text(report):
    write_hostile_run("head")
    report(baseline="head")
    for name in ("summary.md", "vendors.md"):
        holders = {t.type for t in leaves(Path("out", name).read_text()) if "victim" in t.content}
        assert {"code_inline"} <= holders <= {"code_inline", "fence"}
    with Path("out/failures.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row if "victim" in cell]
    assert cells
    assert not any(cell.startswith("=") for cell in cells)
    assert [csv_cell(text) for text in ("\t=1", "-2+3", "a=1")] == ["'\t=1", "'-2+3", "a=1"]


def test_the_terminal_gets_no_workflow_command(report, capsys):
    name = "::error::x ##[error]y\n::stop-commands::z.xml"
    Path(name).write_text(PAYLOAD)
    assert main(["report", name]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert any("stop-commands" in line for line in lines)
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in lines)
