"""Prepares the blocks that only a CPU library gets: hollow, dirty, or for a crowd of callers."""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from blasmatrix import linux
from blasmatrix.cases import hollow
from blasmatrix.cases.arena import Arena, Memory, Operand
from blasmatrix.cases.calls import Calls, Column, Context, Data, Setup
from blasmatrix.cases.data import has_exact_reciprocal
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.geometry import Geometry
from blasmatrix.dispatch import callers
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.engine import byte_order, marshal
from blasmatrix.engine.marshal import PreparedBlock
from blasmatrix.engine.target import Target
from blasmatrix.errors import LeftOutError
from blasmatrix.messages import Companion, Crowd, Dirty, Hollow, HollowOperand, Span
from blasmatrix.oracle import bounds
from blasmatrix.oracle.evidence import Detail, Evidence
from blasmatrix.oracle.values import ExpectedValues
from blasmatrix.routines import ROUTINES
from blasmatrix.routines.arguments import Size, Stride
from blasmatrix.routines.elements import INT64
from blasmatrix.rules import Symptom

# A hollow call that has a cutoff may take this much memory, or so much for each millisecond.
_LEAST_MEMORY, _MEMORY_RATE = 400 << 20, 1 << 19


def prepare(
    target: Target,
    calls: Calls,
    prototype: Prototype,
    memory: Memory,
    added: Mapping[str, int] | None = None,
) -> PreparedBlock:
    """As `marshal.prepare`, for calls in any context."""
    setup = calls.setup
    if setup.cutoff and target.backend.launcher.interprets:
        raise LeftOutError("they are cut off by CPU time, which an emulator or valgrind distorts")
    if setup.data is Data.HOLLOW:
        return _hollow(target, calls, prototype, memory)
    prepared = marshal.prepare(calls, prototype, memory, added)
    context: Crowd | Dirty | None = None
    if setup.context is Context.DIRTY:
        context = _dirty(target, calls)
    elif setup.is_crowd:
        context = _crowd(target, prepared)
    return (
        replace(prepared, block=replace(prepared.block, context=context)) if context else prepared
    )


def code(target: Target) -> Path:
    """The built `dispatch/callers.c`. Without a compiler, the calls that need it are left out."""
    if not target.loops:
        raise LeftOutError(f"they must be made from C: {target.no_loops}")
    return callers.build(target.backend.launcher.toolchain)


def seconds_allowed(target: Target, calls: Calls) -> float:
    """How long the slowest of these calls may take, on top of the usual timeout."""
    setup = calls.setup
    if setup.cutoff:
        return setup.cutoff / 50  # It counts CPU time, of which a busy machine may give little.
    return target.backend.allowance(calls) * (setup.callers if setup.is_crowd else 1)


def rounds_upward(calls: Calls) -> Column:
    """Which dirty calls round upward: those whose results no rounding touches."""
    if calls.routine.makes_rotation:
        return np.zeros(len(calls), bool)
    members, owner = calls.members()
    rounds = ~bounds.is_exact(members) | bounds.quotient_rounds(members)
    if "alpha" in members.columns:  # ATLAS divides by it, and multiplies by it again.
        rounds |= ~has_exact_reciprocal(members["alpha"])
    return np.asarray(np.bincount(owner, rounds, len(calls)) == 0)


def companion(calls: Calls) -> Calls:
    """The call that half of the callers make `beside` these."""
    setup = calls.setup
    routine = ROUTINES[setup.beside]
    size = max(int(calls[name].max()) for name in calls.routine.dimensions)
    draw = Draw(routine, Setup(setup.interface), "standard", 0)
    call = draw.calls(dict.fromkeys(routine.dimensions, min(size, 400)), zero_alpha=0)
    return draw.strided(call, tight=1)


def _dirty(target: Target, calls: Calls) -> Dirty:
    if (machine := target.backend.launcher.machine) not in callers.CONVENTIONS:
        raise LeftOutError(f"there is no check of the calling convention of {machine}")
    return Dirty(code(target), rounds_upward(calls).tolist())


def _crowd(target: Target, prepared: PreparedBlock) -> Crowd:
    arena, prototype = prepared.arena, prepared.block.prototype
    routine, setup = arena.calls.routine, arena.calls.setup
    written = [array.alias or array.name for array in routine.outputs]
    read = [array.name for array in routine.data if array.name not in written]
    outputs = zip(*(_spans(arena, prototype, name) for name in written), strict=True)
    beside = None
    if setup.beside:
        if reason := target.backend.skip_reason(ROUTINES[setup.beside], setup.interface, ""):
            raise LeftOutError(reason)
        call = companion(arena.calls)
        other = marshal.prepare(
            call, target.backend.prototype(call.routine, setup.interface), _own_memory()
        )
        if target.backend.launcher.byte_order != sys.byteorder:
            byte_order.swap(other.arena.contents.data, other.block)
        beside = Companion(other.block, other.arena.contents.tobytes())
    return Crowd(
        code(target),
        str(setup.context),
        list(outputs),
        _spans(arena, prototype, read[0]) if read else [],
        target.backend.info.thread_setter,
        beside,
    )


def _own_memory() -> Memory:
    pages = np.zeros(32 << 20, np.uint8)
    return lambda _: pages


def _column_of(prototype: Prototype, name: str) -> int:
    return prototype.inputs.index(prototype.param(name))


def _spans(arena: Arena, prototype: Prototype, name: str) -> list[Span]:
    """Each call's operand, with the poison on both sides of it."""
    operand = arena.operands[name]
    starts = operand.addresses[arena.firsts]
    edges = [operand.base, *starts[1:].tolist(), operand.end]
    return [Span(_column_of(prototype, name), *pair) for pair in pairwise(edges)]


@dataclass(frozen=True)
class HollowBlock(PreparedBlock):
    """Its arena is the cores'. From `reports` on, each operand of each call has two words there.

    They say whether the driver found a number outside the core that is not zero, and its index.
    """

    reports: int
    names: tuple[str, ...]

    def judge(self, after: Column) -> list[Evidence]:
        shape = len(self.arena.calls), len(self.names), 2
        words = after[self.reports :][: 8 * math.prod(shape)].view(np.int64).reshape(shape)
        found, words[...] = words.copy(), 0
        evidence = [
            replace(each, describe=partial(_in_core, each.describe))
            for each in super().judge(after)
        ]
        for at, name in enumerate(self.names):
            if (calls := np.flatnonzero(found[:, at, 0])).size:
                describe = partial(_not_zero, name, found[:, at, 1])
                evidence.append(Evidence(Symptom.WRONG, calls, describe, name))
        return evidence


def _in_core(describe: Callable[[int], Detail], call: int) -> Detail:
    return Detail(f"{describe(call).message} (in the core of the hollow data)")


def _not_zero(name: str, places: Column, call: int) -> Detail:
    return Detail(f"{name}[{places[call]}] in memory should be zero, and is not")


def _hollow(target: Target, calls: Calls, prototype: Prototype, memory: Memory) -> HollowBlock:
    core = hollow.core(calls)
    integers = [each for each in calls.routine.arguments if isinstance(each, Size | Stride)]
    larger = {each.name: calls[each.name] - core[each.name] for each in integers}
    prepared = marshal.prepare(core, prototype, memory, larger)
    arena = prepared.arena
    if calls.routine.finds_index:
        assert isinstance(prepared.answers, ExpectedValues)
        found = prepared.answers.outputs["result"]
        places = found.values.ravel() - prototype.index_base
        large = [hollow.indexes(calls.take([i]), "n")[place] for i, place in enumerate(places)]
        found.values = np.reshape(large, found.values.shape) + prototype.index_base
    operands = [each for each in arena.operands.values() if not each.array.scalar]
    reports = arena.append_table(np.zeros(2 * len(calls) * len(operands)), INT64)
    plans = [
        [
            _plan(calls, index, operand, prototype, reports + 16 * (index * len(operands) + at))
            for at, operand in enumerate(operands)
        ]
        for index in range(len(calls))
    ]
    share, cutoff = linux.memory_bytes() // (2 * len(linux.cores())), calls.setup.cutoff
    most = min(share, max(_LEAST_MEMORY, cutoff * _MEMORY_RATE)) if cutoff else share
    context = Hollow(code(target), plans, cutoff / 1000, most, fenced=calls.routine.level > 1)
    block = replace(prepared.block, size=arena.size, context=context)
    names = tuple(operand.array.name for operand in operands)
    return HollowBlock(arena, prepared.answers, block, reports, names)


def _plan(
    calls: Calls, index: int, operand: Operand, prototype: Prototype, report: int
) -> HollowOperand:
    call, array = calls.take([index]), operand.array
    width, written = array.element.size, array.role != "in"
    small, large = hollow.places(call, array)
    homes = operand.addresses[index] + small * width
    lead = int(call.get(f"{array.name}_offset")[0]) * width
    size = lead + int(Geometry(call, array).extent[0]) * width
    return HollowOperand(
        _column_of(prototype, array.name),
        size,
        lead,
        width,
        array.element.real.size,
        written,
        # Many threads fill huge pages faster than a call can be cut off.
        dense=not written or size < _LEAST_MEMORY // 2,
        core=list(zip(homes.tolist(), (large * width).tolist(), strict=True)),
        report=report,
    )
