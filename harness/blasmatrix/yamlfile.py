"""Read a YAML file that a person wrote, and name the file, line and cause of any mistake."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastjsonschema
import yaml

from blasmatrix.errors import UsageError, unknown

MAX_BYTES = 4 << 20
MAX_DEPTH = 40
MAX_VALUES = 500_000  # with every alias expanded

_MERGE = "tag:yaml.org,2002:merge"
_TEXT = "tag:yaml.org,2002:str"
_DATE = "tag:yaml.org,2002:timestamp"
_KINDS = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "null": "empty",
}
# What patterns, placeholders and comparisons are written with, and YAML reads as its own syntax.
_NEEDS_QUOTES = re.compile(r"[*?>]|\{\w+\}|\[\w+\](?=\w)")
_Loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


@dataclass(frozen=True)
class Document:
    """A YAML file that has been read. A path of keys and list indexes names a place in it."""

    path: Path
    data: Any
    root: yaml.Node

    def line(self, *where: str | int) -> int:
        """The line of that place, or of the nearest enclosing one that exists."""
        return int(self._find(where)[0].start_mark.line) + 1

    def text(self, *where: str | int) -> str:
        """A scalar as it was typed: `1.10` and `ON`, which YAML reads as 1.1 and true."""
        return str(self._find(where)[1].value)

    def error(self, message: str, *where: str | int) -> UsageError:
        return UsageError(f"{self.path}:{self.line(*where)}: {message}")

    @contextmanager
    def reading(self, *where: str | int) -> Iterator[None]:
        """Give the line of that place to any `UsageError` of the block."""
        try:
            yield
        except UsageError as error:
            raise self.error(str(error), *where) from None

    def _find(self, where: Iterable[str | int]) -> tuple[yaml.Node, yaml.Node]:
        label = node = self.root
        for step in map(str, where):
            if isinstance(node, yaml.MappingNode):
                pairs = {key.value: (key, value) for key, value in node.value}
                if step not in pairs:
                    break
                label, node = pairs[step]
            elif (
                isinstance(node, yaml.SequenceNode)
                and step.isdecimal()
                and int(step) < len(node.value)
            ):
                label = node = node.value[int(step)]
            else:
                break
        return label, node


def load(path: Path, schema: Mapping[str, Any]) -> Document:
    """Read `path` and check it against a JSON Schema (draft 7). Keys and dates stay text."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise UsageError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    document = _parse(path, raw)
    try:
        fastjsonschema.compile(dict(schema), use_default=False)(document.data)
    except fastjsonschema.JsonSchemaValueException as error:
        raise _explain(document, error) from None
    return document


def as_tuple(value: Any) -> tuple[Any, ...]:
    """The values of a key that takes a list, or a single value in its place."""
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _parse(path: Path, raw: bytes) -> Document:
    try:
        _check_size(raw)
        loader = _Loader(raw)
        root = loader.get_single_node()
        if root is None:
            raise UsageError(f"{path}:1: the file is empty")
        _check_nodes(root, set())
        return Document(path, loader.construct_document(root), root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cause = str(error.problem)
        text = b"".join(raw.splitlines()[line : line + 1]).decode(errors="replace")
        if text.lstrip(" ").startswith("\t"):
            cause = "this line is indented with a tab; YAML needs spaces"
        elif error.problem_mark and (sign := _unquoted(text, error.problem_mark.column)):
            cause += f"; if {sign} is part of a value, put the value in quotes"
        elif error.context and error.context_mark:
            cause += f" ({error.context} on line {error.context_mark.line + 1})"
        raise UsageError(f"{path}:{line + 1}: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = raw.count(b"\n", 0, error.position) + 1
        raise UsageError(f"{path}:{line}: {error.reason}; save the file as UTF-8") from None
    except (ValueError, LookupError, AttributeError) as error:
        raise UsageError(f"{path}: a value does not fit its type: {error!s:.120}") from None


def _unquoted(line: str, column: int) -> str:
    """What may need quotes in the word at which YAML stopped, or nothing."""
    for word in re.finditer(r"\S+", line):
        if word.start() <= column <= word.end() and (sign := _NEEDS_QUOTES.search(word[0])):
            return sign[0]
    return ""


def _refuse(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _check_size(raw: bytes) -> None:
    """Count from the parser's events, before anything is built or an alias is followed."""
    total = 0
    sizes: dict[str | None, tuple[int, int]] = {}  # anchor -> (values, depth)
    unclosed: list[list[Any]] = []  # [anchor, values before it, deepest level reached in it]
    for event in yaml.parse(raw, _Loader):
        level = len(unclosed)
        if isinstance(event, yaml.CollectionStartEvent):
            level += 1
            unclosed.append([event.anchor, total, level])
            sizes[event.anchor] = (MAX_VALUES, 0)  # what contains itself has no end
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, level = unclosed.pop()
            sizes[anchor] = (total - before, level - len(unclosed))
        elif isinstance(event, yaml.AliasEvent):
            values, depth = sizes.get(event.anchor, (1, 0))
            total, level = total + values, level + depth
        else:
            total += 1
        if unclosed:
            unclosed[-1][2] = max(unclosed[-1][2], level)
        if level > MAX_DEPTH:
            raise _refuse(f"nested deeper than the limit of {MAX_DEPTH}", event.start_mark)
        if total > MAX_VALUES:
            raise _refuse(f"more than {MAX_VALUES:,} values, aliases expanded", event.start_mark)


def _check_nodes(node: yaml.Node, seen: set[int]) -> None:
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _refuse("a key must be text; quote what starts with { or [", key.start_mark)
            if key.value in lines:
                problem = f"'{key.value}' is already set on line {lines[key.value]}"
                raise _refuse(problem, key.start_mark)
            lines[key.value] = key.start_mark.line + 1
            if key.tag != _MERGE:
                key.tag = _TEXT
            _check_nodes(value, seen)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_nodes(item, seen)
    elif node.tag == _DATE:
        node.tag = _TEXT


def _explain(document: Document, error: Any) -> UsageError:
    where, value, rule = error.path[1:], error.value, error.rule_definition
    keys = [step for step in where if not step.isdecimal()]
    subject = f"'{keys[-1]}'" if keys else "the file"
    if keys and where[-1].isdecimal():
        subject = f"an entry of {subject}"
    # A key that is missing may be there, misspelt.
    if isinstance(value, dict) and error.definition.get("additionalProperties") is False:
        known = error.definition.get("properties", {})
        if strangers := [key for key in value if key not in known]:
            return document.error(unknown("key", strangers[0], known), *where, strangers[0])
    if error.rule == "required":
        message = f"{subject} needs '{next(key for key in rule if key not in value)}'"
    elif error.rule == "enum":
        message = unknown(keys[-1] if keys else "value", value, rule)
    elif error.rule == "type":
        kinds = [rule] if isinstance(rule, str) else rule
        found = "empty" if value is None else f"{value!r:.60}"
        message = f"{subject} must be {' or '.join(_KINDS[kind] for kind in kinds)}, not {found}"
        # YAML reads `{api}`, and `?gemm` in a list, as a key with no value.
        is_bare_key = isinstance(value, dict) and list(value.values()) == [None]
        if "string" in kinds and (isinstance(value, int | float) or is_bare_key):
            message += "; put it in quotes"
    else:
        cause = error.definition.get("errorMessage") or error.message.removeprefix(error.name)
        message = f"{subject} {cause.strip()}"
    return document.error(message, *where)
