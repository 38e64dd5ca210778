"""Answers to advisory questions that a user requires of their own library."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from blasmatrix.cases.generators import advisory, process
from blasmatrix.errors import UsageError, unknown
from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Rule
from blasmatrix.yamlfile import Document, as_tuple

_TEXTS = {"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1}
SCHEMA = {
    "type": "array",
    "items": {
        "type": "object",
        "additionalProperties": False,
        "required": ["rule", "answer"],
        "properties": {
            "rule": {"type": "string"},
            "routines": _TEXTS,
            "question": _TEXTS,
            "answer": _TEXTS,
        },
    },
}
_ADVISORY = sorted({*(each.rule for each in advisory.QUESTIONS), *process.RULES.values()})


@dataclass(frozen=True)
class Requirement:
    """One entry under `required`. `questions` holds pairs of a routine's name and a question."""

    origin: str
    questions: frozenset[tuple[str, str]]
    answers: tuple[str, ...]

    def accepts(self, answer: str) -> bool:
        return _matches(answer, self.answers)


def read(document: Document) -> list[Requirement]:
    """Those of an expectations file. One that no question would test is an error."""
    found = []
    for index, entry in enumerate(document.data.get("required", [])):
        origin = f"{document.path.name}:{document.line('required', index)}"
        with document.reading("required", index):
            found.append(Requirement(origin, _questions(entry), as_tuple(entry["answer"])))
    return found


def concerning(
    required: Sequence[Requirement], routine: Routine, question: str
) -> list[Requirement]:
    return [each for each in required if (routine.name, question) in each.questions]


def _questions(entry: dict[str, Any]) -> frozenset[tuple[str, str]]:
    rule = entry["rule"]
    if rule not in _ADVISORY:
        raise UsageError(unknown("advisory rule", rule, _ADVISORY))
    routines = select(",".join(as_tuple(entry.get("routines", "*"))))
    asked = {(each.name, text) for each in routines for text in _asked(each, Rule(rule))}
    if not asked:
        raise UsageError(f"none of these routines is asked about {rule}")
    patterns = as_tuple(entry.get("question", "*"))
    if not (chosen := frozenset(pair for pair in asked if _matches(pair[1], patterns))):
        raise UsageError(unknown("question", patterns[0], sorted({text for _, text in asked})))
    return chosen


def _asked(routine: Routine, rule: Rule) -> list[str]:
    about_values = advisory.BY_ROUTINE.get(routine.name, [])
    return [
        *(question.text for question in about_values if question.rule is rule),
        *(str(each) for each in process.circumstances(routine) if process.RULES[each] is rule),
    ]


def _matches(text: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)
