import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix import yamlfile
from blasmatrix.errors import UsageError

ENTRY = {
    "type": "object",
    "required": ["name"],
    "additionalProperties": False,
    "properties": {"name": {"type": "string"}, "tier": {"enum": ["quick", "full"]}},
}
SCHEMA = {"type": "object", "properties": {"entries": {"type": "array", "items": ENTRY}}}
TEXT = "# café\nentries:\n  - name: é\n  - name: 2030-01-01\n    tier: quick\non: 1.10\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)
LADDER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(900))


def load(folder, content):
    path = folder / "file.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return yamlfile.load(path, SCHEMA)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    document = load(tmp_path, TEXT.replace("\n", newline).encode(encoding))
    entries = [{"name": "é"}, {"name": "2030-01-01", "tier": "quick"}]
    assert document.data == {"entries": entries, "on": 1.1}
    assert document.line("entries", 1, "tier") == 5
    assert document.text("on") == "1.10"


def test_a_merged_key_may_be_overridden(tmp_path):
    document = load(tmp_path, "entries:\n- &a {name: x, tier: full}\n- <<: *a\n  name: y\n")
    assert document.data["entries"][1] == {"name": "y", "tier": "full"}
    assert document.line("entries", 1, "name") == 4
    assert document.line("entries", 1, "tier") == 2


MISTAKES = {
    "1: the file is empty": "# nothing\n",
    "1: the file must be a mapping": "- a\n",
    "3: 'a' is already set on line 1": "a: 1\nb: 2\na: 3\n",
    "2: this line is indented with a tab": "entries:\n\t- name: x\n",
    "3: unknown key 'teir'; did you mean 'tier'?": "entries:\n- name: x\n  teir: quick\n",
    "3: unknown tier 'slow'; choose from quick, full": "entries:\n- name: x\n  tier: slow\n",
    "3: an entry of 'entries' needs 'name'": "entries:\n- name: x\n- tier: full\n",
    "2: 'name' must be text, not 1.5; put it in quotes": "entries:\n- name: 1.5\n",
    "2: a key must be text": "a: 1\nb: {{x}}\n",
    "flow sequence on line 1": "a: [1, 2\nb: 3\n",
    "2: could not determine a constructor": "a: 1\nb: !!python/name:os.getcwd\n",
    "save the file as UTF-8": "a: 1\nb: café\n".encode("latin-1"),
    "6: more than 500,000 values": BOMB,
    "1: more than 500,000 values": "a: &a [*a]\n",
    "1: nested deeper than the limit": "[" * 50 + "]" * 50,
    "nest": "[" * 100_000,
    "40: nested deeper than the limit": LADDER,
    "larger than the limit of 4 MiB": "#" * (5 << 20),
    "a value does not fit its type": "a: !!int x\n",
}


@pytest.mark.parametrize("said", MISTAKES)
def test_a_mistake_is_named_with_its_line(tmp_path, said):
    with pytest.raises(UsageError, match=r"file\.yaml:") as caught:
        load(tmp_path, MISTAKES[said])
    assert said in str(caught.value)


PIECES = [*"\n\n  \t[]{},'\"#?|", "- ", ": ", "a", "entries", "name", "&x ", "*x ", "<<: ", "---"]
PIECES += ["!!set ", "!!bool ", "!!int ", "!!float ", "!!binary ", "!!omap ", "0x_", "=", "\0"]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused_with_a_message(tmp_path_factory, text):
    with contextlib.suppress(UsageError):
        assert isinstance(load(tmp_path_factory.getbasetemp(), text).data, dict)


@pytest.mark.parametrize(
    "entry",
    [
        "{tier: quick, name: ?gemm, other: x.so}",
        "{name: build/test_main_blas_{api}}",
        "{name: >0}",
        "name: *gemm",
        "name: *",
        "name: [sd]gemm",
        "name: {toolchain}/bin",
        "name: {api}",
    ],
)
def test_a_pattern_or_a_placeholder_without_quotes_gets_that_advice(tmp_path, entry):
    with pytest.raises(UsageError, match=r"file\.yaml:2: .* in quotes$"):
        load(tmp_path, f"entries:\n- {entry}\n")


def test_a_misspelt_key_is_named_before_the_one_that_is_missing(tmp_path):
    with pytest.raises(UsageError, match="3: unknown key 'names'; did you mean 'name'"):
        load(tmp_path, "entries:\n- tier: full\n  names: x\n")
