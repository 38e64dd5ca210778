"""Holds one stream back, so that a call which runs out of its turn does so every time.

Each trial notes what went wrong, and says whether it was through before its gate timed out.
"""

import threading
from collections.abc import Callable
from functools import partial

from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.driver.ordering_fixture import OrderingFixture, Region
from blasmatrix.messages import Problem, TrialResult, TryOrdering
from blasmatrix.queues.base import Handle, Stream
from blasmatrix.queues.modes import Graph, Queue
from blasmatrix.queues.timed_gate import TimedGate
from blasmatrix.rules import Rule, Symptom

# Seconds for which a gate holds a routine that is known to wait.
_BRIEF = 0.005


class OrderingTrials:
    """The trials. Calls that are known to wait for their stream get only brief gates."""

    def __init__(self, library: LoadedLibrary, request: TryOrdering) -> None:
        self.fixture, self.queue = OrderingFixture(library, request.block), library.queue
        self.known_to_wait = request.may_block and library.device.native_enqueue
        self._gate_seconds = request.gate_seconds
        self.problems: list[Problem] = []

    def expect(
        self, rule: Rule, holds: bool, otherwise: str, symptom: Symptom = Symptom.UNORDERED
    ) -> None:
        problem = Problem(rule, symptom, otherwise)
        if not holds and problem not in self.problems:
            self.problems.append(problem)

    def in_time(self, trial: Callable[[float], bool]) -> bool:
        """Whether a trial got through its submissions while its gate was shut."""
        return any(map(trial, (_BRIEF,) if self.known_to_wait else self._gate_seconds))

    def across_streams(self, held: int, seconds: float) -> bool:
        """Two streams read and then fill the operands, and later read and then blank them."""
        fixture, free = self.fixture, self.fixture.sides[1 - held]

        def exchange(half: int, kept: Region, new: Region, _: Handle) -> None:
            stream = fixture.sides[half].stream
            if half == held and new is Region.INPUTS:
                gate.hold(stream)
            fixture.copy(stream, kept, Region.LIVE, half)
            fixture.copy(stream, Region.LIVE, new, half)

        with fixture.trial(Region.BLANK), TimedGate(fixture.device, seconds) as gate:
            ready = fixture.covering(
                [
                    side.submit(partial(exchange, half, Region.BEFORE, Region.INPUTS))
                    for half, side in enumerate(fixture.sides)
                ]
            )
            before = self.queue.barrier()
            events = fixture.covering(
                [self.queue.submit(partial(fixture.call, i), ready) for i in range(fixture.count)]
            )
            in_time = not gate.expired
            free.wait()
            for half, side in enumerate(fixture.sides):
                side.submit(partial(exchange, half, Region.AFTER, Region.BLANK), events)
            fixture.settle(before)
            early = any(event.done() for event in events) and not gate.expired
        self.expect(
            Rule.WAITS_FOR_DEPENDENCIES,
            not early,
            "the call's event completed before an event that it had to wait for",
        )
        self.expect(
            Rule.WAITS_FOR_DEPENDENCIES,
            fixture.read(Region.BEFORE) == fixture.blank,
            "write after read: the call wrote before another stream had read the old values",
        )
        self.expect(
            Rule.WAITS_FOR_DEPENDENCIES,
            fixture.result(Region.AFTER) == fixture.expected,
            "read after write: with operands written on other streams, and read there after the "
            "call's event, the result is not that of the same call made alone",
        )
        self.expect(
            Rule.EVENT_COVERS_CALL,
            fixture.read(Region.LIVE) == fixture.blank,
            "write after write: the call wrote after its event, over what another stream had put",
        )
        return in_time

    def on_its_stream(self, seconds: float) -> bool:
        """The first call follows a gate and a copy on its own stream, with no event between."""
        fixture, queue, reached = self.fixture, self.queue, threading.Event()

        def first(handle: Handle) -> None:
            stream = queue.stream_of(handle)
            if not fixture.device.native_enqueue:
                reached.set()
            gate.hold(stream)
            fixture.copy(stream, Region.LIVE, Region.INPUTS)
            fixture.call_and_forget(0, handle)
            reached.set()

        with fixture.trial(Region.BLANK), TimedGate(fixture.device, seconds) as gate:
            before = queue.barrier()
            event = queue.submit(first)
            after = [] if queue.ordered else fixture.covering([event])
            later = [partial(fixture.call_and_forget, i) for i in range(1, fixture.count)]
            events = fixture.covering([event, *(queue.submit(work, after) for work in later)])
            reached.wait(seconds)
            in_time, side = not gate.expired, fixture.sides[0]
            side.submit(lambda _: fixture.copy(side.stream, Region.AFTER, Region.LIVE), events)
            fixture.settle(before)
            early = any(event.done() for event in events) and not gate.expired
        self.expect(
            Rule.EVENT_COVERS_CALL,
            not early,
            "the call's event completed while its stream was still held",
        )
        self.expect(
            Rule.STREAM_ORDER,
            fixture.result(Region.AFTER) == fixture.expected,
            "behind a copy on its own stream, and with host scalars overwritten once it had "
            "returned, the result is not that of the same call made alone",
        )
        return in_time

    def beside_the_default_stream(
        self, default: Stream, seconds: float, calling: bool = True
    ) -> bool:
        """Without `calling`, copies stand in for the calls: does the device itself wait?"""
        fixture = self.fixture

        def stand_in(_index: int, handle: Handle) -> None:
            fixture.copy(self.queue.stream_of(handle), Region.BEFORE, Region.BLANK)

        with fixture.trial(), TimedGate(fixture.device, seconds) as gate:
            with fixture.device.current():
                gate.hold(default)
            for index in range(fixture.count):
                self.queue.submit(partial(fixture.call if calling else stand_in, index))
            self.queue.wait()
            fixture.copy_now(Region.AFTER, Region.LIVE)
            in_time = not gate.expired
        there = fixture.result(Region.AFTER) == fixture.expected
        self.expect(Rule.OWN_STREAM, there or not calling, "work went to the default stream")
        return in_time

    def among_threads(self, seconds: float) -> bool:
        """Each thread has a queue and a call. All have bound a handle before any calls."""
        fixture, queues = self.fixture, self.fixture.library.queues(self.fixture.count)
        bound = threading.Barrier(len(queues), timeout=60)

        def meet(index: int, handle: Handle) -> None:
            # On a CPU the gate blocks the thread itself, so there it comes after the meeting.
            if not fixture.device.native_enqueue:
                bound.wait()
            if index == 0:
                gate.hold(queues[0].stream_of(handle))
            if fixture.device.native_enqueue:
                bound.wait()

        def submit(index: int, queue: Queue) -> None:
            queue.submit(partial(fixture.call, index, once_bound=partial(meet, index)))
            if index:
                queue.wait()

        with fixture.trial(), TimedGate(fixture.device, seconds) as gate:
            fixture.library.together([partial(submit, *each) for each in enumerate(queues)])
            fixture.settle()
            for queue in queues[1:]:  # The first call may have gone to one of these, and late.
                queue.wait()
            fixture.copy_now(Region.BEFORE, Region.LIVE)
            in_time = not gate.expired
        # Results on the host say nothing yet: a call that is waiting may have cleared its own.
        self.expect(
            Rule.QUEUE_PER_THREAD,
            not in_time or fixture.read(Region.BEFORE) == fixture.without_first,
            "with a queue for each thread and one of them held, a call did not follow its own",
        )
        self.expect(
            Rule.QUEUE_PER_THREAD,
            fixture.result(Region.LIVE) == fixture.expected,
            "with a queue for each thread, the result is not that of the same call made alone",
        )
        return in_time

    def replayed(self, queue: Graph) -> None:
        """The calls are captured on zeros, and replayed on the real inputs."""
        fixture = self.fixture
        with fixture.trial(Region.BLANK):
            graphs = [
                queue.capture(partial(fixture.call_and_forget, i)) for i in range(fixture.count)
            ]
            for data in (Region.BLANK, Region.INPUTS):
                fixture.copy_now(Region.LIVE, data)
                for graph in graphs:
                    queue.replay(graph)
                queue.wait()
        self.expect(
            Rule.GRAPH_REPLAY,
            fixture.result(Region.LIVE) == fixture.expected,
            "a graph that was captured on zeros does not give the call's result on new data",
        )


def try_ordering(library: LoadedLibrary, request: TryOrdering) -> TrialResult:
    library.backend.set_threads(1)
    trials = OrderingTrials(library, request)
    fixture, queue = trials.fixture, library.queue
    changed = fixture.expected != fixture.inputs
    trials.expect(
        Rule.EVENT_COVERS_CALL, changed, "the result was not there when the queue was idle"
    )
    waits = False
    chains: list[Callable[[float], bool]] = [partial(trials.across_streams, i) for i in (0, 1)]
    for trial in (*chains, trials.on_its_stream):
        if not trials.in_time(trial):
            waits = trials.known_to_wait = True
    if queue.path == "native":
        allowed = request.may_block or not waits
        trials.expect(Rule.ASYNCHRONOUS, allowed, "the call waits for its stream", Symptom.BLOCKS)
    if default := library.device.default_stream():
        # Streams may share a channel to the device, and then one waits for another by itself.
        beside = partial(trials.beside_the_default_stream, default)
        short, long = request.gate_seconds[0], request.gate_seconds[-1]
        free = beside(short) or not beside(short, calling=False) or beside(long)
        trials.expect(
            Rule.OWN_STREAM, free, "the call waits for the default stream", Symptom.BLOCKS
        )
    if request.among_threads and fixture.count > 1:
        trials.in_time(trials.among_threads)
    if isinstance(queue, Graph):
        trials.replayed(queue)
    for status in fixture.refusals:
        trials.expect(
            Rule.VALID_ACCEPTED, False, f"the library answered: {status}", Symptom.REFUSED
        )
    return TrialResult(trials.problems, waits if queue.path == "native" else None)
