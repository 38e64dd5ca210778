"""Chooses the calls for the queue suite's trials, and has the driver try them."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from blasmatrix.cases.calls import Calls, Column
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.trials import candidates
from blasmatrix.messages import Block, Problem, Request, TrialResult, TryLeaks, TryOrdering
from blasmatrix.oracle.evidence import Detail
from blasmatrix.oracle.expectations import covered, naming_their_calls
from blasmatrix.pytest_plugin.routine_test import RoutineTest
from blasmatrix.repro.experiments import Counterexample
from blasmatrix.rules import Rule, Symptom

_CALLS = 3
# Calls that are known to go wrong in these ways say nothing about the queue.
_WRONG_BY_THEMSELVES = set(Symptom) - {
    Symptom.UNORDERED,
    Symptom.BLOCKS,
    Symptom.LEAK,
    Symptom.UNIMPLEMENTED,  # Its entry covers every call, and only making one can tell.
}
# The rules that a reproducer can show to be broken, by filling a call's operands late.
_SHOWN_BY_DELAY = (Rule.WAITS_FOR_DEPENDENCIES, Rule.STREAM_ORDER)
# By level. Vectors this long are reduced in two kernels. Integer kernels want multiples of four.
_SIZES = {1: (40, 300, 1100), 2: (8, 12, 20), 3: (8, 12, 16)}
Trial = Callable[[Calls, Block], Request[TrialResult]]


def try_ordering(test: RoutineTest) -> None:
    routine, backend = test.routine, test.checker.backend
    if reason := backend.properties.get("no_gates"):
        test.skip(reason)

    def trial(calls: Calls, block: Block) -> TryOrdering:
        risky = _known_to_fail(test, calls.under(callers=4)).any()
        return TryOrdering(block, backend.blocks_host(routine, block.interface), not risky)

    interfaces = _interfaces(test)
    if test.settings.tier == "quick":
        interfaces = [interfaces[zlib.crc32(routine.name.encode()) % len(interfaces)]]
    for interface in interfaces:
        _try(test, trial, interface, _SIZES[routine.level], _CALLS)
    test.conclude()


def try_leaks(test: RoutineTest, times: int) -> None:
    # On a shared GPU, each call that waits for its stream costs a time slice.
    interface = min(_interfaces(test), key=partial(test.checker.backend.blocks_host, test.routine))
    _try(test, lambda _, block: TryLeaks(block, times), interface, (4,), 1)
    test.conclude()


def _known_to_fail(test: RoutineTest, calls: Calls) -> Column:
    return covered(naming_their_calls(test.deviations), calls, _WRONG_BY_THEMSELVES)


def _interfaces(test: RoutineTest) -> list[str]:
    """A device's interfaces differ in where scalars lie, so each is tried. A CPU's do not.

    A separate route has a test of its own.
    """
    backend, setup = test.checker.backend, test.route.setup
    if backend.device == "host" or test.route.separate:
        return [setup.interface]
    skips = backend.interfaces(test.routine, setup.layout, test.settings.queue)
    return [name for name in skips if not skips[name] and not backend.conventions[name].sampled]


def _try(test: RoutineTest, trial: Trial, interface: str, sizes: Sequence[int], count: int) -> None:
    checker, settings = test.checker, test.settings
    setup = replace(test.route.setup, interface=interface)
    draw = partial(Draw, test.routine, setup, settings.tier, settings.seed)
    (drawn,) = checker.sharing.drawn((setup, *sizes), lambda: [candidates(draw(), sizes)])
    fit = checker.backend.supports(drawn) & ~_known_to_fail(test, drawn)
    calls = drawn.take(np.flatnonzero(fit)[:count])
    # Calls that fail by themselves are reported so, and get no verdict on their queue.
    if not len(calls) or not test.make(lambda: [calls]):
        return

    def send() -> Sequence[Problem]:
        prepared, _ = checker.stage(calls)
        timeout = checker.timeout(calls) + 2 * sum(TryOrdering.gate_seconds)
        result = checker.driver.send(trial(calls, prepared.block), timeout)
        if result.waits:
            question = f"{test.routine.name}: enqueue through the {interface} interface"
            test.record.behaviour[question] = "waits for the stream"
        return result.problems

    # An expectation must cover all that were drawn: where these are known, the next are tried.
    earlier = len(test.record.findings)
    test.add_problems(calls, test.trial(send), drawn)
    for finding in test.record.findings[earlier:]:
        if finding.rule in _SHOWN_BY_DELAY:
            from blasmatrix.repro.source import reproducer

            example = Counterexample(calls.take([0]), Symptom.UNORDERED, Detail(finding.message))
            finding.reproducer = reproducer(example, checker)
