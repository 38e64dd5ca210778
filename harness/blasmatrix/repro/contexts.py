"""Turns the reproducer of a plain call into that of a hollow one, a dirty one, or a crowd.

The plain file calls `ROUTINE`. Here that becomes a function which calls the library in context.
"""

from collections.abc import Iterator

import jinja2

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.geometry import Geometry
from blasmatrix.cases.ids import number
from blasmatrix.dispatch import callers
from blasmatrix.dispatch.prototype import Param, Prototype
from blasmatrix.engine import contexts, marshal
from blasmatrix.engine.checker import Checker
from blasmatrix.messages import Crowd, Dirty, Hollow
from blasmatrix.repro.arguments import declared
from blasmatrix.repro.experiments import Counterexample
from blasmatrix.routines.arguments import Array, Size, Stride

_END_OF_HEADING = "*/\n"


def in_context(
    plain: str, example: Counterexample, checker: Checker, template: jinja2.Template
) -> str:
    """The file, or nothing for a sequence of calls. A plain call's is left as it is."""
    call = example.call
    if not any(each.setup.needs_host for each in example.calls):
        return plain
    if example.earlier:
        return ""
    prototype, prepared = checker.prototype(call), checker.prepare(call)
    context, operands = prepared.block.context, prepared.arena.operands
    names = [f"p{at}" for at in range(len(prototype.params))]
    arguments, hollow, held, beside = names.copy(), [], None, None
    if isinstance(context, Hollow):
        for at, param in enumerate(prototype.params):
            if isinstance(call.routine.by_name.get(param.source), Size | Stride):
                arguments[at] = _literal(call, prototype, param)
        for plan in context.operands[0]:
            start = int(operands[prototype.params[plan.column].source].addresses[0])
            hollow.append((plan, [(home - start, place) for home, place in plan.core]))
            arguments[plan.column] = f"large{plan.column}"
    if isinstance(context, Crowd):
        span = context.inputs[0] if context.inputs else context.outputs[0][0]
        operand = operands[prototype.inputs[span.column].source]
        held = span.column, int(operand.geometry.extent[0]) * operand.array.element.size
    if call.setup.beside:
        other = contexts.companion(call)
        beside = checker.prototype(other), list(_on_zeros(other, checker.prototype(other)))
    heading, _, rest = plain.partition(_END_OF_HEADING)
    return template.render(
        heading=heading + _END_OF_HEADING,
        plain=rest,
        shared=callers.source("dirty_call.c" if isinstance(context, Dirty) else "callers.c"),
        setup=call.setup,
        prototype=prototype,
        types=[declared(param) for param in prototype.params],
        arguments=arguments,
        hollow=hollow,
        held=held,
        beside=beside,
        dirty=context if isinstance(context, Dirty) else None,
        floats=callers.float_arguments(prototype),
        setter=checker.backend.info.thread_setter,
    )


def _literal(call: Calls, prototype: Prototype, param: Param) -> str:
    """A C expression for a parameter that is no operand."""
    (value,) = marshal.numbers(param, marshal.argument_values(call, prototype), 1)
    ctype = param.element.ctype
    text = f"({ctype})({number(value).replace('j', 'i')})"
    return text if param.passing == "value" else f"(void *)({ctype}[]){{{text}}}"


def _on_zeros(call: Calls, prototype: Prototype) -> Iterator[tuple[str, str]]:
    """Each argument's type and expression, with zeros for operands."""
    for param in prototype.params:
        array = call.routine.by_name.get(param.source)
        if isinstance(array, Array):
            yield "void *", f"calloc({Geometry(call, array).extent[0]}, {array.element.size})"
        else:
            yield declared(param), _literal(call, prototype, param)
