"""Writes a counterexample as a C or SYCL file that needs nothing but the library."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from blasmatrix.backends.base import Backend, Dialect
from blasmatrix.binaries import linkage
from blasmatrix.cases.arena import Arena
from blasmatrix.cases.calls import Calls, Context, Placement
from blasmatrix.cases.data import parts
from blasmatrix.cases.validity import position
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.engine import marshal
from blasmatrix.engine.checker import Checker
from blasmatrix.oracle.values import ExpectedValues
from blasmatrix.repro import contexts, sycl_call
from blasmatrix.repro.arguments import declared, expressions, number, width_of
from blasmatrix.repro.expected import expected_elements
from blasmatrix.repro.experiments import Counterexample, repeated
from blasmatrix.repro.literals import compress, listing, literal
from blasmatrix.repro.short import MOST_LINES, short_form
from blasmatrix.routines.checks import Formula, Matmul, Rotation
from blasmatrix.routines.elements import D
from blasmatrix.rules import Symptom
from blasmatrix.shell import shell_line

_CHECKED_IN_C = (Formula, Rotation, Matmul)
# A reproducer gets published, so no wider prefix: NVIDIA_ would take in NVIDIA_API_KEY.
_LIBRARY_VARIABLES = (
    "OPENBLAS_", "MKL_", "BLIS_", "OMP_NUM", "NVIDIA_TF32_", "CUBLAS_", "ROCBLAS_",
    "LD_LIBRARY_PATH", "OCL_ICD_", "ONEAPI_DEVICE_SELECTOR", "SYCL_QUEUE_", "ACPP_RT_",
    "ACPP_VISIBILITY_MASK",
)  # fmt: skip
# Runtimes that read none of those, and the symbols by which a library could, or load one that does.
_PLAIN_RUNTIME = re.compile(r"lib(c|m|pthread|gcc_s|stdc\+\+)\.so|ld-linux")
_READS_VARIABLES = re.compile("getenv|environ|^dl(m?open|v?sym)$")


@dataclass
class _Memory:
    """An operand in the C file. `first` is the index of its address, in real parts."""

    name: str
    ctype: str
    count: int
    first: int
    values: str
    runs: list[tuple[int, int, int]]
    place: str


def reproducer(example: Counterexample, checker: Checker, stem: str = "repro") -> str:
    """The file, or nothing if the backend has no dialect that can show the example."""
    backend, call = checker.backend, example.call
    dialect = backend.dialect(call.setup.interface)
    # A GPU's handle is opened for one interface.
    if dialect is None or any(backend.dialect(c.setup.interface) != dialect for c in example.calls):
        return ""
    if not isinstance(call.routine.check, _CHECKED_IN_C):
        return ""
    if example.symptom is Symptom.UNORDERED and not dialect.can_delay:
        return ""
    variants = repeated(call, min(example.rounds, 2))
    library = [] if dialect.is_sycl else [str(backend.path), f"-Wl,-rpath,{backend.path.parent}"]
    file = stem + dialect.suffix
    build = [dialect.compiler, file, "-o", "repro", *library, *dialect.flags, "-lm"]
    variables = sorted(_environment(example, checker).items())
    environment = ["env", *map("=".join, variables)] if variables else []
    seconds = checker.target.timeout + example.rounds * sum(map(backend.allowance, example.calls))
    shared = {
        "example": example,
        "properties": backend.properties,
        "build": shell_line(build),
        "run": shell_line([*environment, *dialect.launcher, "./repro"]),
        "seconds": int(seconds + checker.target.warm_up_seconds) + 5,
        "position": position(call) if example.symptom is Symptom.MISNUMBERED else 0,
        "Symptom": Symptom,
    }
    if not dialect.runtime and (short := short_form(example, checker)):
        threads = dialect.threads if call.setup.threads > 1 else ""
        text = template("short.c.j2").render(shared | short, threads=threads)
        if text.count("\n") <= MOST_LINES:
            return text
    plain = template("reproducer.c.j2").render(
        shared,
        routine=call.routine,
        setup=call.setup,
        dialect=dialect,
        prototype=checker.prototype(call),
        places={each.setup.place.name for each in example.calls},
        earlier=[_step(each, checker, dialect, None) for each in example.earlier],
        attempts=[
            _step(variants.take([i]), checker, dialect, example) for i in range(len(variants))
        ],
        given={
            name: number(column[0])
            for name, column in call.columns.items()
            if column.dtype.kind in "fc"
        },
    )
    return contexts.in_context(plain, example, checker, template("context.c.j2"))


def _environment(example: Counterexample, checker: Checker) -> dict[str, str]:
    ambient = {**checker.backend.environment, **os.environ}
    # In other contexts the file itself may use OpenMP.
    is_plain = all(call.setup.context is Context.PLAIN for call in example.calls)
    needs_none = is_plain and _reads_no_variables(checker.backend)
    prefixes = "LD_LIBRARY_PATH" if needs_none else _LIBRARY_VARIABLES
    chosen = {name: text for name, text in ambient.items() if name.startswith(prefixes)}
    heap_checks = checker.heap_checker.variables if example.heap_checked else {}
    if example.symptom is Symptom.SANITIZER:
        chosen["UBSAN_OPTIONS"] = "halt_on_error=1"  # Or it only prints.
    if example.symptom in (Symptom.REFUSED, Symptom.MISNUMBERED) or example.call.setup.invalid:
        chosen["GFORTRAN_UNBUFFERED_ALL"] = "y"  # Or xerbla's words come too late to be judged.
    return {**chosen, **checker.target.settings.env, **heap_checks}


def _reads_no_variables(backend: Backend) -> bool:
    """Whether neither the library nor anything that it loads has a way to read its environment."""
    if backend.device != "host" or backend.properties["library_version"] != "unknown":
        return False
    defined, undefined, needed = linkage(backend.path)
    reads = any(map(_READS_VARIABLES.search, [*defined, *undefined]))
    return bool(defined) and not reads and all(map(_PLAIN_RUNTIME.match, needed))


def _step(
    call: Calls, checker: Checker, dialect: Dialect, judged: Counterexample | None
) -> dict[str, Any]:
    """One call for the template. Only that of a `judged` example has its outputs checked."""
    prototype, prepared = checker.prototype(call), checker.prepare(call)
    arena, answers = prepared.arena, prepared.answers
    checks, untouched = [], []
    if judged:
        untouched = list(_untouched(arena, judged))
    if judged and isinstance(answers, ExpectedValues):
        checks = [check for name in answers.outputs for check in _checks(answers, name, judged)]
    step = {
        "prototype": prototype,
        "setup": call.setup,
        "memories": list(_memories(arena, prototype)),
        "checks": checks,
        "untouched": untouched,
    }
    if dialect.is_sycl:
        return step | {"sycl_call": sycl_call.spell(arena, prototype, dialect)}
    arguments = list(expressions(arena, prototype, checker.backend.device != "host"))
    values = {name: each[0] for name, each in marshal.argument_values(call, prototype).items()}
    spelled = {name: expression for expression, name in arguments}
    return step | {
        "declaration": [declared(param) for param in prototype.params],
        "arguments": arguments,
        "statements": dialect.spell(prototype, values, spelled) if dialect.spell else "",
    }


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"comment": _commented, "command": lambda line: _commented(line, "''")}
    return environment.get_template(name)


def _commented(text: object, gap: str = " ") -> str:
    """Text that cannot end the C comment in which it stands.

    In a command those characters are within quotes, so an empty pair of quotes can part them.
    """
    one_line = re.sub(r"[\x00-\x1f]", " ", str(text))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", gap, one_line)


def _memories(arena: Arena, prototype: Prototype) -> Iterator[_Memory]:
    setup = arena.calls.setup
    for name, operand in arena.operands.items():
        if operand.array.alias:
            continue
        element, width, geometry = operand.array.element.real, width_of(operand), operand.geometry
        values = parts(operand.elements(arena.image)).ravel()
        gap, first = values[:1], int(operand.start[0]) * width
        place = f"ALIGNED, {operand.base % 64}, 0, 0, 0"
        if name == setup.focus and setup.guarded:
            end = int((operand.start + geometry.extent).max()) * width
            values, first = values[first:end], 0
            size, lines = element.size * width, "0, 0, 0"
            if setup.place is Placement.FAR:
                span = int(geometry.span[0]) if operand.array.matrix else 1
                stride = int(arena.calls[operand.array.stride][0])
                far = int(marshal.far_stride(arena.calls, prototype)[0])
                lines = f"{span * size}, {stride * size}, {far * size}"
            access = " | READ_ONLY" if operand.array.role == "in" else ""
            place = f"{setup.place.name}{access}, 0, {lines}"
        elif any(
            p.source == name and p.passing == "host" and not p.table for p in prototype.inputs
        ):
            place = "ON_HOST, 0, 0, 0, 0"
        listed, runs = compress(values)
        yield _Memory(
            name, element.ctype, len(values), first, listing(listed, element, gap), runs, place
        )


def _checks(
    answers: ExpectedValues, name: str, example: Counterexample
) -> Iterator[dict[str, Any]]:
    """The output's elements, as (index, real part, imaginary part, tolerance)."""
    operand = answers.arena.operands[name]
    rows = [
        f"{{{i}, {_real(e.real)}, {_real(e.imag)}, {t * 1.01:.3g}{', 1' if r else ''}}}"
        for i, e, t, r in expected_elements(answers, name, example)
    ]
    if rows:
        element = operand.array.element
        yield {
            "name": operand.array.alias or name,
            "width": width_of(operand),
            "rows": rows,
            "element": element.real.name,
        }


def _real(value: float) -> str:
    return literal(value, D)


def _untouched(arena: Arena, example: Counterexample) -> Iterator[tuple[str, int, int]]:
    """The elements that the call changed and should not have, as (operand, index, real parts)."""
    if example.symptom in (Symptom.INPUT_CHANGED, Symptom.STRAY_WRITE):
        for name, index in example.detail.spots:
            yield name, index, width_of(arena.operands[name])
