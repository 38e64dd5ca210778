"""What the template of a short reproducer is filled with: literal data, one call and one check."""

import textwrap
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from blasmatrix.cases.arena import Arena, Operand
from blasmatrix.cases.calls import Calls, Placement, Setup
from blasmatrix.cases.data import parts
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.engine.checker import Checker
from blasmatrix.oracle.evidence import Answers
from blasmatrix.oracle.values import ExpectedValues
from blasmatrix.repro.arguments import declared, expressions, width_of
from blasmatrix.repro.expected import ExpectedElement, expected_elements
from blasmatrix.repro.experiments import Counterexample
from blasmatrix.repro.literals import listing, literal
from blasmatrix.results.findings import WRONG_VALUES
from blasmatrix.routines.elements import D
from blasmatrix.rules import Symptom

MOST_LINES = 40
_MOST_NUMBERS = 1000
# The fields of a setup that a short file can express.
_EXPRESSED = ("interface", "layout", "data", "focus", "place", "skew", "threads", "invalid", "case")
_WRITES = (Symptom.STRAY_WRITE, Symptom.INPUT_CHANGED)
_ANSWERS = (Symptom.REFUSED, Symptom.ACCEPTED, Symptom.MISNUMBERED)
_OTHERS = (Symptom.CRASH, Symptom.EXIT, Symptom.HANG, Symptom.SANITIZER, Symptom.MODE_CHANGED)
# These may come of what lies around an operand.
_FROM_OUTSIDE = (Symptom.NOT_FINITE, Symptom.STRAY_WRITE)
_GAPS = {"GAP_FLOAT": '__builtin_nansf("")', "GAP_DOUBLE": '__builtin_nans("")'}
# The headers, and the words that call for each.
_HEADERS = {
    "complex": ("_Complex", " * I)"),
    "math": ("NAN", "INFINITY", "fabs(", "hypot(", "isfinite("),
    "stdint": ("int8_t", "int16_t", "int32_t", "int64_t"),
    "stdlib": ("amid_nans(",),
    "string": ("guarded(", "amid_nans(", "memcmp("),
    "sys/mman": ("guarded(",),
}
_HEADERS_BY_SYMPTOM = {
    **dict.fromkeys((*WRONG_VALUES, *_WRITES), ("stdio",)),
    **dict.fromkeys(_ANSWERS, ("stdio", "stdlib", "string", "unistd")),
    Symptom.EXIT: ("stdlib",),
    Symptom.HANG: ("unistd",),
}
# Where rotg leaves each of its results.
_ROTATION_RESULTS = {"r": "a", "c": "c", "s": "s", "z": "b"}


class _Check(NamedTuple):
    """The lines `before` and `after` the last call, and an expression that is true on failure."""

    before: list[str]
    after: list[str]
    wrong: str


def short_form(example: Counterexample, checker: Checker) -> dict[str, Any] | None:
    """The template's variables, or None if the example needs the long form."""
    if not _can_be_shown(example):
        return None
    prototypes = list(map(checker.prototype, example.calls))
    names = {each.symbol: each.symbol for each in prototypes} | {prototypes[-1].symbol: "ROUTINE"}
    body = []
    for call, prototype in zip(example.earlier, prototypes, strict=False):
        arena = checker.prepare(call).arena
        first, *lines = _operands(arena, example.symptom, [])
        made = _statement(arena, prototype, names[prototype.symbol])
        body += [f"{{ {first}", *(f"  {line}" for line in lines), f"  {made} }}"]
    prepared = checker.prepare(example.call)
    if not (check := _check(example, prepared.arena, prepared.answers)):
        return None
    overwritten = example.detail.spots[:1] if example.symptom in _WRITES else []
    body += [*_operands(prepared.arena, example.symptom, overwritten), *check.before]
    body += [_statement(prepared.arena, prototypes[-1], "ROUTINE"), *check.after]
    declarations = dict.fromkeys(_declaration(each, names[each.symbol]) for each in prototypes)
    text = " ".join([*declarations, *body, check.wrong])
    headers = {name for name, words in _HEADERS.items() if any(word in text for word in words)}
    return {
        "symbol": prototypes[-1].symbol,
        "declarations": declarations,
        "headers": sorted(headers.union(_HEADERS_BY_SYMPTOM.get(example.symptom, ("stddef",)))),
        "gaps": {name: value for name, value in _GAPS.items() if name in text},
        "guarded": "guarded(" in text,
        "amid_nans": "amid_nans(" in text,
        "listens": example.symptom in _ANSWERS,
        "body": [part for line in body for part in _wrapped(line)],
        "wrong": check.wrong,
    }


def _can_be_shown(example: Counterexample) -> bool:
    if example.call.setup.invalid and example.symptom not in _ANSWERS:
        return False  # xerbla may end the process before anything can be checked.
    is_expressed = example.symptom in (*WRONG_VALUES, *_WRITES, *_ANSWERS, *_OTHERS)
    return is_expressed and example.rounds == 1 and all(map(_can_be_short, example.calls))


def _declaration(prototype: Prototype, name: str) -> str:
    returned = prototype.returned.ctype if prototype.returned else "void"
    return f"{returned} {name}({', '.join(map(declared, prototype.params))})"


def _statement(arena: Arena, prototype: Prototype, name: str) -> str:
    arguments = (text.removeprefix("(void *)") for text, _ in expressions(arena, prototype))
    call = f"{name}({', '.join(arguments)});"
    if prototype.result and prototype.returned:
        return f"*({prototype.result.element.ctype} *)result = {call}"
    return call


def _can_be_short(call: Calls) -> bool:
    unusual = [f.name for f in fields(Setup) if getattr(call.setup, f.name) != f.default]
    if call.setup.place is Placement.FAR or not set(unusual) <= set(_EXPRESSED):
        return False
    is_narrow = any(array.element.is_narrow for array in call.routine.arrays)
    strides = [abs(call[a.stride][0]) for a in call.routine.arrays if a.stride]
    return not is_narrow and max([call.footprint()[0], *strides]) <= _MOST_NUMBERS


def _wrapped(line: str) -> list[str]:
    if line.startswith("printf"):
        return [line]
    return textwrap.wrap(
        line, 112, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


def _operands(arena: Arena, symptom: Symptom, overwritten: list[tuple[str, int]]) -> Iterator[str]:
    """The definition of each operand, of which the name is the address."""
    setup = arena.calls.setup
    for name, operand in arena.operands.items():
        if operand.array.alias:
            continue
        element, width = operand.array.element.real, width_of(operand)
        first, end = _stretch(arena, operand, overwritten)
        values = parts(operand.elements(arena.image)).ravel()
        listed = listing(values[first * width : end * width], element, values[:1])
        numbers = "{" + " ".join(listed.split()) + "}"
        size = max(end - first, 0) * width * element.size
        lead = (int(operand.start[0]) - first) * width
        shift = (operand.base + first * width * element.size) % 64
        copy = f"({element.ctype}[]){numbers}, {size}"
        if setup.guarded and name == setup.focus:
            access = "PROT_READ" if operand.array.role == "in" else "PROT_READ | PROT_WRITE"
            made = f"guarded({copy}, {int(setup.place is Placement.END)}, {access})"
        elif lead or (not operand.array.scalar and (shift or symptom in _FROM_OUTSIDE)):
            made = f"amid_nans({copy}, {shift})"
        else:
            yield f"_Alignas(64) {element.ctype} {name}[] = {numbers};"
            continue
        address = f"({element.ctype} *){made} + {lead}" if lead else made
        yield f"{element.ctype} *{name} = {address};"


def _stretch(arena: Arena, operand: Operand, spots: list[tuple[str, int]]) -> tuple[int, int]:
    """The first element to list and the one past the last, with any that was overwritten."""
    name, start = operand.array.name, int(operand.start[0])
    sharers = [o for o in arena.operands.values() if name in (o.array.name, o.array.alias)]
    end = max(int((each.start + each.geometry.extent).max()) for each in sharers)
    overwritten = [start + index for about, index in spots if about == name]
    return min([start, *overwritten]), max([end, *(each + 1 for each in overwritten)])


def _check(example: Counterexample, arena: Arena, answers: Answers) -> _Check | None:
    """The check of the first element that was wrong, or None if that cannot be written briefly."""
    detail = example.detail
    if example.symptom not in (*WRONG_VALUES, *_WRITES):
        return _Check([], [], "")
    if example.call.routine.makes_rotation:
        name = _ROTATION_RESULTS.get(example.about, "")
        if name not in arena.operands or not detail.expected:
            return None
        return _comparison(arena.operands[name], ExpectedElement(0, *detail.expected))
    if not detail.spots:
        return None
    name, offset = detail.spots[0]
    if example.symptom in _WRITES:
        return _untouched(arena.operands[name], offset)
    assert isinstance(answers, ExpectedValues)
    found = [each for each in expected_elements(answers, name, example) if each.offset == offset]
    return _comparison(arena.operands[name], found[0]) if found else None


def _untouched(operand: Operand, offset: int) -> _Check:
    width = width_of(operand)
    element = f"{operand.array.name}[{offset * width}]"
    kept = f"{operand.array.element.real.ctype} before[{width}];"
    return _Check(
        [f"{kept} memcpy(before, &{element}, sizeof before);"],
        [f'printf("{element} was %g, and is %g\\n", (double)*before, (double){element});'],
        f"memcmp(before, &{element}, sizeof before) != 0",
    )


def _comparison(operand: Operand, expected: ExpectedElement) -> _Check:
    name, width = operand.array.alias or operand.array.name, width_of(operand)
    got = [f"{name}[{expected.offset * width + part}]" for part in range(width)]
    right = [literal(part, D) for part in (expected.value.real, expected.value.imag)[:width]]
    pairs = list(zip(got, right, strict=True))
    text = f"{', '.join(got)}: expected {', '.join(right)}; got {', '.join(['%.17g'] * width)}"
    shown = ", ".join(f"(double){each}" for each in got)
    if np.isnan(expected.value):
        wrong = " && ".join(f"isfinite({each})" for each in got)
    elif not expected.tolerance:
        wrong = " || ".join(f"{one} != {other}" for one, other in pairs)
    else:
        errors = ", ".join(f"(double){one} - ({other})" for one, other in pairs)
        wrong = (
            f"!({'hypot' if width == 2 else 'fabs'}({errors}) <= {expected.tolerance * 1.01:.3g})"
        )
        if expected.is_real and width == 2:
            wrong += f" || {got[1]} != 0"
    return _Check([], [f'printf("{text}\\n", {shown});'], wrong)
