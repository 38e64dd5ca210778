"""Holds one stream back, so that a call which runs out of its turn does so every time.

Each trial notes what went wrong, and says whether it was through before its gate timed out.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from blasmatrix.execute.program import Program
from blasmatrix.execute.site import Site
from blasmatrix.execute.trials.rig import Region, Rig
from blasmatrix.oracle.symptoms import Symptom
from blasmatrix.queues.base import Handle, Stream
from blasmatrix.queues.hold import Hold
from blasmatrix.queues.modes import Graph, Queue

# Seconds until a gate opens by itself. A call is said to wait only if it outlasts them all.
PATIENCE = (0.2, 3.0)
# For a routine that is known to wait.
_BRIEF = 0.005


@dataclass
class Outcome:
    """`waits` is whether a native enqueue waited for its stream, or None if there was none.

    `about` says, for a problem that is a leak, what grew.
    """

    problems: dict[str, Symptom] = field(default_factory=dict)
    about: dict[str, str] = field(default_factory=dict)
    waits: bool | None = None
    calls: int = 0


class Trials:
    def __init__(self, rig: Rig, blocks: bool) -> None:
        self.rig, self.queue, self.blocks = rig, rig.queue, blocks
        self.outcome = Outcome()

    def expect(self, holds: bool, otherwise: str, symptom: Symptom = Symptom.UNORDERED) -> None:
        if not holds:
            self.outcome.problems[otherwise] = symptom

    def in_time(self, trial: Callable[[float], bool]) -> bool:
        """Whether a trial got through its submissions while its gate was shut."""
        return any(map(trial, (_BRIEF,) if self.blocks else PATIENCE))

    def across_streams(self, held: int, seconds: float) -> bool:
        """Two streams read and then fill the operands, and later read and then blank them."""
        rig, free = self.rig, self.rig.sides[1 - held]

        def exchange(half: int, kept: Region, new: Region, _: Handle) -> None:
            stream = rig.sides[half].stream
            if half == held and new is Region.INPUTS:
                hold.stall(stream)
            rig.copy(stream, kept, Region.LIVE, half)
            rig.copy(stream, Region.LIVE, new, half)

        with rig.trial(Region.BLANK), Hold(rig.device, seconds) as hold:
            ready = rig.covering(
                [
                    side.submit(partial(exchange, half, Region.BEFORE, Region.INPUTS))
                    for half, side in enumerate(rig.sides)
                ]
            )
            before = self.queue.barrier()
            events = rig.covering(
                [self.queue.submit(partial(rig.call, i), ready) for i in range(rig.count)]
            )
            in_time = not hold.expired
            free.wait()
            for half, side in enumerate(rig.sides):
                side.submit(partial(exchange, half, Region.AFTER, Region.BLANK), events)
            rig.settle(before)
            early = any(event.done() for event in events) and not hold.expired
        self.expect(not early, "the call's event completed before an event that it had to wait for")
        self.expect(
            rig.read(Region.BEFORE) == rig.blank,
            "write after read: the call wrote before another stream had read the old values",
        )
        self.expect(
            rig.result(Region.AFTER) == rig.whole,
            "read after write: with operands written on other streams, and read there after the "
            "call's event, the result is not that of the same call made alone",
        )
        self.expect(
            rig.read(Region.LIVE) == rig.blank,
            "write after write: the call wrote after its event, over what another stream had put",
        )
        return in_time

    def on_its_stream(self, seconds: float) -> bool:
        """The first call follows a gate and a copy on its own stream, with no event between."""
        rig, queue, reached = self.rig, self.queue, threading.Event()

        def first(handle: Handle) -> None:
            stream = queue.stream_of(handle)
            if not rig.device.native_enqueue:
                reached.set()
            hold.stall(stream)
            rig.copy(stream, Region.LIVE, Region.INPUTS)
            rig.call_and_forget(0, handle)
            reached.set()

        with rig.trial(Region.BLANK), Hold(rig.device, seconds) as hold:
            before = queue.barrier()
            event = queue.submit(first)
            after = [] if queue.ordered else rig.covering([event])
            later = [partial(rig.call_and_forget, i) for i in range(1, rig.count)]
            events = rig.covering([event, *(queue.submit(work, after) for work in later)])
            reached.wait(seconds)
            in_time, side = not hold.expired, rig.sides[0]
            side.submit(lambda _: rig.copy(side.stream, Region.AFTER, Region.LIVE), events)
            rig.settle(before)
            early = any(event.done() for event in events) and not hold.expired
        self.expect(not early, "the call's event completed while its stream was still held")
        self.expect(
            rig.result(Region.AFTER) == rig.whole,
            "behind a copy on its own stream, and with host scalars overwritten once it had "
            "returned, the result is not that of the same call made alone",
        )
        return in_time

    def beside_the_default_stream(
        self, default: Stream, seconds: float, calling: bool = True
    ) -> bool:
        """Without `calling`, copies stand in for the calls: does the device itself wait?"""
        rig = self.rig

        def stand_in(_index: int, handle: Handle) -> None:
            rig.copy(self.queue.stream_of(handle), Region.BEFORE, Region.BLANK)

        with rig.trial(), Hold(rig.device, seconds) as hold:
            with rig.device.current():
                hold.stall(default)
            for index in range(rig.count):
                self.queue.submit(partial(rig.call if calling else stand_in, index))
            self.queue.wait()
            rig.copy_now(Region.AFTER, Region.LIVE)
            in_time = not hold.expired
        there = rig.result(Region.AFTER) == rig.whole
        self.expect(there or not calling, "work went to the default stream")
        return in_time

    def among_threads(self, seconds: float) -> bool:
        """Each thread has a queue and a call. All have bound a handle before any calls."""
        rig, queues = self.rig, self.rig.site.queues(self.rig.count)
        bound = threading.Barrier(len(queues), timeout=60)

        def meet(index: int, handle: Handle) -> None:
            # On a CPU the stall blocks the thread itself, so there it comes after the meeting.
            if not rig.device.native_enqueue:
                bound.wait()
            if index == 0:
                hold.stall(queues[0].stream_of(handle))
            if rig.device.native_enqueue:
                bound.wait()

        def submit(index: int, queue: Queue) -> None:
            queue.submit(partial(rig.call, index, before=partial(meet, index)))
            if index:
                queue.wait()

        with rig.trial(), Hold(rig.device, seconds) as hold:
            rig.site.together([partial(submit, *each) for each in enumerate(queues)])
            rig.settle()
            for queue in queues[1:]:  # The first call may have gone to one of these, and late.
                queue.wait()
            rig.copy_now(Region.BEFORE, Region.LIVE)
            in_time = not hold.expired
        # Results on the host say nothing yet: a call that is waiting may have cleared its own.
        self.expect(
            not in_time or rig.read(Region.BEFORE) == rig.rest,
            "with a queue for each thread and one of them held, a call did not follow its own",
        )
        self.expect(
            rig.result(Region.LIVE) == rig.whole,
            "with a queue for each thread, the result is not that of the same call made alone",
        )
        return in_time

    def replayed(self, queue: Graph) -> None:
        rig = self.rig
        with rig.trial(Region.BLANK):
            graphs = [queue.capture(partial(rig.call_and_forget, i)) for i in range(rig.count)]
            for data in (Region.BLANK, Region.INPUTS):
                rig.copy_now(Region.LIVE, data)
                for graph in graphs:
                    queue.replay(graph)
                queue.wait()
        self.expect(
            rig.result(Region.LIVE) == rig.whole,
            "a graph that was captured on zeros does not give the call's result on new data",
        )


def examine(site: Site, program: Program, count: int, blocks: bool, threads: bool) -> Outcome:
    """Put the program's `count` calls through every trial. `blocks` excuses them from returning."""
    site.backend.set_threads(1)
    rig = Rig(site, program, count)
    trials = Trials(rig, blocks and site.device.native_enqueue)
    trials.expect(rig.whole != rig.inputs, "the result was not there when the queue was idle")
    waits = False
    chains: list[Callable[[float], bool]] = [partial(trials.across_streams, i) for i in (0, 1)]
    for trial in (*chains, trials.on_its_stream):
        if not trials.in_time(trial):
            waits = trials.blocks = True
    if rig.queue.path == "native":
        trials.outcome.waits = waits
        trials.expect(blocks or not waits, "the call waits for its stream", Symptom.BLOCKS)
    if default := site.device.default_stream():
        # Streams may share a channel to the device, and then one waits for another by itself.
        beside = partial(trials.beside_the_default_stream, default)
        free = beside(PATIENCE[0]) or not beside(PATIENCE[0], False) or beside(PATIENCE[-1])
        trials.expect(free, "the call waits for the default stream", Symptom.BLOCKS)
    if threads and count > 1:
        trials.in_time(trials.among_threads)
    if isinstance(rig.queue, Graph):
        trials.replayed(rig.queue)
    for status in rig.refusals:
        trials.expect(False, f"the library answered: {status}", Symptom.REFUSED)
    trials.outcome.calls = rig.made
    return trials.outcome
